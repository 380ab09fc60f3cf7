//! Judges the objects that clients have written since storage moved behind a webhook. Such a write destroys what the
//! webhook drops, and with it the evidence. Etcd's history still has that.

use std::collections::HashSet;

use super::Job;
use crate::{
    change::{Update, migration::Harm},
    cluster::{ClusterErrorKind, Collection, WriteMode},
    install::{
        Operation,
        crd::Crd,
        error::Failure,
        restore::editor::Editor,
        rewriter::{MAX_ATTEMPTS, Rewriter},
        rollback::ROLLBACK_LIMIT,
    },
    model::{ApiVersion, Depth, Object, Tally},
    rules::{Harms, NotRestored},
    run::restore::{Destination, Event, evidence},
};

impl Job<'_> {
    /// Just before storage moves behind a webhook: completes the backup, and returns the objects' resourceVersion.
    pub(super) async fn read_before_move(&self, update: &Update) -> Result<Option<String>, Failure> {
        let Some(objects) = Collection::of(self.planned.spec()).filter(|_| update.objects.needs_probe) else {
            return Ok(None);
        };
        self.top_up_backup(update, |_| true).await?;
        // Objects that cannot be read have been refused or allowed by now.
        Ok(self.crd.cluster.for_each_object(&objects, Depth::Existence, |_| {}).await.ok())
    }

    /// Adds to `harms` what the objects that were written after `read_at` have lost to the webhook.
    pub(super) async fn find_overwritten_losses(
        &self,
        rewriter: &Rewriter<'_>,
        read_at: &str,
        harms: &mut Harms,
    ) -> Result<(), Failure> {
        let (spec, version) = (&rewriter.rewriting.spec, &rewriter.collection.version);
        let judge = |then: Object, is_historic: bool| async move {
            let found = match is_historic {
                true => lost_since(rewriter, &then).await?,
                false => evidence::owned_and_absent(&then, spec, version),
            };
            rewriter.note_dropped(&found);
            Ok(found)
        };
        visit_overwritten(rewriter, read_at, harms, judge).await
    }
}

impl Operation<'_> {
    /// Once storage is back. Returns what to tell the user, if any object had lost a value.
    pub async fn put_back_overwritten(&self, crd: &Crd, versions: &[ApiVersion], read_at: &str) -> Option<String> {
        let (spec, mut mended) = (crd.live.spec(), Tally::default());
        for version in versions.iter().chain(spec.storage().filter(|it| !versions.contains(it) && spec.serves(it))) {
            if let Err(failure) = self.put_back_through(crd, version, read_at, &mut mended).await {
                let restore = self.restore_advice().unwrap_or_else(|| "restore the backup from before the move".into());
                let why = self.describe(crd.live.name(), &failure);
                return Some(format!("what clients' writes lost meanwhile is not all back: {why}; {restore}"));
            }
        }
        (!mended.is_empty()).then(|| format!("the values that {} had before the move are back", mended.objects()))
    }

    async fn put_back_through(
        &self,
        crd: &Crd,
        version: &ApiVersion,
        read_at: &str,
        mended: &mut Tally,
    ) -> Result<(), Failure> {
        let (live, lost) = (&crd.live, self.backup.dropped(crd.live.name(), version));
        let Some(destination) = Destination::new(live.spec(), live.spec(), version, &lost) else { return Ok(()) };
        let mut rewriter = Rewriter::new(self, live, version);
        rewriter.cluster = rewriter.cluster.regardless(ROLLBACK_LIMIT);
        let editor = Editor::new(&rewriter.cluster, rewriter.collection.clone(), WriteMode::Write(crd.permit));
        let (rewriter, editor, destination, mended) =
            (&rewriter, &editor, &destination, &std::sync::Mutex::new(mended));
        let put_back = |then: Object, is_historic: bool| async move {
            if !is_historic {
                return Err(Failure::Failed("etcd no longer has the objects as they were".into()));
            }
            let mut events = Vec::new();
            for _ in 0..MAX_ATTEMPTS {
                let Some(now) = now_of(rewriter, &then).await? else { return Ok(Vec::new()) };
                match editor.put_values_back(destination, &then, now, &mut events).await {
                    Err(error) if error.is_conflict() => continue,
                    // The printed roles cannot write a status, which comes last.
                    Err(error) if error.kind() == ClusterErrorKind::Forbidden && events.contains(&Event::Restored) => {}
                    result => result?,
                }
                if events
                    .iter()
                    .any(|event| matches!(event, Event::Missed(NotRestored::NotHeld(_) | NotRestored::Unplaced(_))))
                {
                    break;
                }
                if let Some(mut mended) = mended.lock().ok().filter(|_| events.contains(&Event::Restored)) {
                    mended.add(&then.name());
                }
                return Ok(Vec::new());
            }
            Err(Failure::Failed(format!("{} does not take them", then.name())))
        };
        visit_overwritten(rewriter, read_at, &mut Harms::new(self.policy), put_back).await
    }
}

/// Visits each object that has been written after `read_at`: as it was then, or with `false` as it is now.
async fn visit_overwritten<F: Future<Output = Result<Vec<Harm>, Failure>>>(
    rewriter: &Rewriter<'_>,
    read_at: &str,
    harms: &mut Harms,
    visit: impl Fn(Object, bool) -> F,
) -> Result<(), Failure> {
    let (cluster, collection, mut written) = (&rewriter.cluster, &rewriter.collection, HashSet::new());
    let note = |object: &Object| {
        written.extend((object.is_written_after(read_at) != Some(false)).then(|| object.uid().to_owned()));
    };
    cluster.for_each_object(collection, Depth::Metadata, note).await?;
    let mut pages = cluster.objects(collection, Depth::Content).at_revision(Some(read_at));
    while !written.is_empty()
        && let Some(page) = pages.next().await?
    {
        let (is_historic, mut objects) = (page.resource_version() == read_at, page.items);
        objects.retain(|object| written.remove(object.uid()));
        rewriter.operation.progress.extend(objects.len());
        rewriter.visit_all(objects, harms, |object| visit(object, is_historic)).await?;
    }
    Ok(())
}

async fn now_of(rewriter: &Rewriter<'_>, then: &Object) -> Result<Option<Object>, Failure> {
    Ok(rewriter.cluster.object(&rewriter.collection, &then.name()).await?.filter(|now| now.uid() == then.uid()))
}

/// A client may have removed a value on purpose. A dry run that writes it again shows whether it would have stayed.
async fn lost_since(rewriter: &Rewriter<'_>, then: &Object) -> Result<Vec<Harm>, Failure> {
    let Some(now) = now_of(rewriter, then).await? else { return Ok(Vec::new()) };
    let missing = evidence::in_content(rewriter.rewriting.damage(then, &now).harms());
    if missing.is_empty() {
        return Ok(missing);
    }
    let patch = (evidence::content_patch(then), false);
    match rewriter.cluster.edit_object(&rewriter.collection, &then.name(), patch, WriteMode::DryRun).await {
        Ok(answer) => Ok(evidence::in_content(rewriter.damage(then, &answer).await.harms())),
        Err(error) if error.harm(&[]).is_some() || error.is_conflict() => Ok(evidence::pruned_since(then, &now)),
        Err(error) => Err(error.into()),
    }
}
