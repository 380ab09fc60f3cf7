//! One pass over a CRD's objects, which saves its position so that the next run goes on from there.

use std::time::Duration;

use tokio::time::Instant;

use super::{Operation, crd::Crd, error::Failure, rewriter::Rewriter};
use crate::{
    change::migration::Harm,
    cluster::Pages,
    model::{ApiVersion, Checkpoint, Depth, Object, Position},
    rules::Harms,
};

/// The first save comes early, so that even a short run gets somewhere.
const FIRST_SAVE: Duration = Duration::from_millis(300);
const SAVE_PERIOD: Duration = Duration::from_secs(1);

pub(super) struct Pass<'a> {
    pub pages: Pages,
    /// How many objects this run has listed.
    pub listed: usize,
    version: ApiVersion,
    checkpoint: Checkpoint,
    save_at: Instant,
    operation: &'a Operation<'a>,
}

impl Rewriter<'_> {
    /// A whole pass that saves no position. Returns what `visit` has found, and how many objects there are.
    pub async fn visit_due<F: Future<Output = Result<Vec<Harm>, Failure>>>(
        &self,
        is_due: impl Fn(&Object) -> bool,
        visit: impl Fn(Object) -> F,
    ) -> Result<(Harms, usize), Failure> {
        let (mut pass, mut harms) = (Pass::new(self, Checkpoint::default()), Harms::new(self.operation.policy));
        while let Some(objects) = pass.next(&is_due).await? {
            self.visit_all(objects, &mut harms, &visit).await?;
        }
        Ok((harms, pass.listed))
    }

    /// The same, for a dry run of each.
    pub async fn dry_run_due(&self, is_due: impl Fn(&Object) -> bool) -> Result<(Harms, usize), Failure> {
        let (mut pass, mut harms) = (Pass::new(self, Checkpoint::default()), Harms::new(self.operation.policy));
        while let Some(objects) = pass.next(&is_due).await? {
            self.dry_run_all(objects, &mut harms).await?;
        }
        Ok((harms, pass.listed))
    }
}

impl<'a> Pass<'a> {
    /// It begins with one object, because nothing is known yet of how long one takes.
    pub fn new(rewriter: &Rewriter<'a>, checkpoint: Checkpoint) -> Self {
        let version = rewriter.collection.version.clone();
        let position = checkpoint.position.clone().filter(|position| position.version == version);
        let pages = rewriter.cluster.objects(&rewriter.collection, Depth::Content);
        Self {
            pages: pages.starting_at(position.map(|it| it.r#continue).unwrap_or_default(), 1),
            listed: 0,
            version,
            checkpoint,
            save_at: Instant::now() + FIRST_SAVE,
            operation: rewriter.operation,
        }
    }

    /// The next page, with only the objects that are `due`.
    pub async fn next(&mut self, is_due: impl Fn(&Object) -> bool) -> Result<Option<Vec<Object>>, Failure> {
        let Some(page) = self.pages.next().await? else { return Ok(None) };
        if self.listed == 0 {
            self.operation.progress.extend(page.items.len() + page.remaining());
        }
        let (listed, mut objects) = (page.items.len(), page.items);
        objects.retain(is_due);
        self.listed += listed;
        self.operation.progress.advance(listed - objects.len());
        Ok(Some(objects))
    }

    /// To be called after a page, as long as every object so far has passed.
    pub async fn save(&mut self, crd: &mut Crd) -> Result<(), Failure> {
        if let Some(token) = self.pages.token().filter(|_| Instant::now() >= self.save_at) {
            self.checkpoint.position = Some(Position { version: self.version.clone(), r#continue: token.to_owned() });
            // The next run will not see again what these objects lose.
            self.operation.commit_dropped().await?;
            crd.save(Some(&self.checkpoint)).await?;
            self.save_at = Instant::now() + SAVE_PERIOD;
        }
        Ok(())
    }

    /// Whether this run or an earlier one has saved a position.
    pub fn is_saved(&self) -> bool {
        self.checkpoint.position.is_some()
    }
}
