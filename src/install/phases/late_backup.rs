//! Saves the values that clients write between the backup and the end of the old definition.

use std::{collections::HashSet, pin::pin};

use futures::future::try_join_all;
use tokio::time::{Instant, timeout};

use super::Job;
use crate::{
    change::Update,
    cluster::{Watch, Watched},
    install::{
        error::Failure,
        lookout::Lookout,
        rollback::ROLLBACK_LIMIT,
        saving::{Coverage, Saver},
        teardown::{MAX_TEARDOWN, MIN_TEARDOWN},
    },
    model::{Depth, Live, Object},
    rules::Losses,
    run::{Alarm, Outcome},
};

/// The writes through one version.
struct Stream<'a> {
    saver: Saver<'a>,
    losses: &'a Losses,
    watch: Option<Watch>,
    /// Every write up to this resourceVersion is saved, and these are the owners of what is.
    seen: String,
    owners: HashSet<u64>,
    /// Busy clients would never let a mere suspicion pass, so a second attempt suspects only new owners.
    is_exact: bool,
    /// When the server ended the watch in the regular way.
    ended_at: Option<Instant>,
}

impl Job<'_> {
    /// Writes the target, and raises an alarm if a value may have gone unsaved.
    pub(super) async fn write_saving_late_values(&mut self, update: &Update) -> Result<Outcome, Failure> {
        let (operation, live) = (self.operation, self.crd.live.clone());
        let losses =
            update.needs_late_backup(operation.policy).then(|| Losses::accepted(&live, update, operation.policy));
        let Some(losses) = losses.filter(|it| it.versions().next().is_some()) else {
            return Box::pin(self.write_guarded(update)).await;
        };
        let mut streams = self.open_streams(&live, &losses).await?;
        let (outcome, saved) = {
            let mut work = Box::pin(self.write_guarded(update));
            let mut saving = pin!(try_join_all(streams.iter_mut().map(Stream::save_watched)));
            tokio::select! {
                saved = &mut saving => (work.await?, saved),
                result = &mut work => (result?, timeout(MAX_TEARDOWN, saving).await.unwrap_or(Ok(Vec::new()))),
            }
        };
        self.crd.cluster = operation.cluster.regardless(ROLLBACK_LIMIT);
        let is_complete = match saved {
            Ok(_) => self.close_streams(update, streams, &losses).await,
            Err(failure) => Err(failure),
        };
        Err(Failure::Alarm(match is_complete.map_err(|failure| operation.unless_unsaved(failure)) {
            Ok(true) => return Ok(outcome),
            // The next attempt's backup has whatever was written.
            Ok(false) => Alarm::Suspicion,
            Err(Failure::Refused(findings)) => Alarm::Hurt(findings),
            Err(failure) => Alarm::Unchecked(operation.report_failure(live.name(), failure)),
        }))
    }

    async fn open_streams<'b>(&self, live: &'b Live, losses: &'b Losses) -> Result<Vec<Stream<'b>>, Failure>
    where
        Self: 'b,
    {
        let (operation, is_exact, mut streams) = (self.operation, !self.notes.was_taken_back, Vec::new());
        for version in losses.versions() {
            let (mut saver, mut owners) = (Saver::new(operation, live, version, Coverage::Losses), HashSet::new());
            let lost = |object: &Object| {
                owners.extend(losses.owners_in(object, is_exact));
                Some(losses.of(version, object)).filter(|paths| !paths.is_empty())
            };
            let seen = saver.list(None, lost).await?;
            let watch = operation.cluster.watch_objects(&saver.collection, &seen).await.ok();
            saver.finish().await?;
            let saver = Saver::new(operation, live, version, Coverage::Losses);
            streams.push(Stream { saver, losses, watch, seen, owners, is_exact, ended_at: None });
        }
        operation.commit_backup().await?;
        Ok(streams)
    }

    /// Returns whether no write that the watches have missed looks as if it had a value to save.
    async fn close_streams(
        &mut self,
        update: &Update,
        streams: Vec<Stream<'_>>,
        losses: &Losses,
    ) -> Result<bool, Failure> {
        let (written, is_exact) = (self.written.unwrap_or_else(Instant::now), !self.notes.was_taken_back);
        let is_watched = streams.iter().all(|it| it.ended_at.is_some_and(|end| end > written + MIN_TEARDOWN / 2));
        let (mut seen, mut owners) = (Vec::new(), HashSet::new());
        for stream in streams {
            seen.push(stream.seen);
            owners.extend(stream.owners);
            stream.saver.finish().await?;
        }
        self.operation.commit_backup().await?;
        // Controllers write a status all the time, and go on owning what was pruned from it.
        let until = match losses.are_all_in_status() {
            true if is_watched => return Ok(true),
            true => written + MIN_TEARDOWN,
            false => self.end_of_drain(update, is_watched).await,
        };
        if is_watched && until <= Instant::now() {
            return Ok(true);
        }
        let is_unsaved = |object: &Object| losses.owners_in(object, is_exact).iter().any(|it| !owners.contains(it));
        let lookout = Lookout { may_be_hurt: Box::new(is_unsaved), depth: Depth::Metadata, seen };
        Ok(!self.look_out(lookout, until).await?)
    }
}

impl Stream<'_> {
    async fn save_watched(&mut self) -> Result<(), Failure> {
        while let Some(watch) = &mut self.watch {
            match watch.next().await {
                Watched::Written(object) => {
                    let lost = self.losses.of(&self.saver.collection.version, &object);
                    if !lost.is_empty() {
                        self.saver.save(&object, &lost).await?;
                    }
                    self.owners.extend(self.losses.owners_in(&object, self.is_exact));
                    object.resource_version().clone_into(&mut self.seen);
                }
                Watched::End => (self.watch, self.ended_at) = (None, Some(Instant::now())),
                Watched::Broken => self.watch = None,
            }
        }
        Ok(())
    }
}
