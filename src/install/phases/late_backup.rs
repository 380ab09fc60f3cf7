//! Saves the values that clients write between the backup and the end of the old definition.

use std::{collections::HashSet, pin::pin};

use futures::future::try_join_all;
use tokio::time::{Instant, timeout};

use super::{Job, way_back};
use crate::{
    cluster::{Watch, Watched},
    install::{
        error::Failure,
        lookout::Lookout,
        saving::{Coverage, Saver},
        teardown::{MAX_TEARDOWN, MIN_TEARDOWN},
        undo::UNDO_LIMIT,
    },
    plan::{
        Depth, Live, Losses, Object, Update,
        run::{Outcome, Phase},
    },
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
    /// Runs `phase`, which writes the target. That is taken back if a value may have gone unsaved.
    pub(super) async fn run_saving_late_writes(&mut self, phase: Phase, update: &Update) -> Result<Outcome, Failure> {
        let (operation, live) = (self.operation, self.crd.live.clone());
        let losses = Losses::accepted(&live, &Update::to(update.target.clone(), &live), operation.policy);
        let mut streams = self.open_streams(&live, &losses).await?;
        if streams.is_empty() {
            return self.run(phase, Some(update)).await;
        }
        let way_to_interim = update.migrates.then(|| self.way_to_interim(update));
        let (result, saved) = {
            let mut work = pin!(self.run(phase, Some(update)));
            let mut saving = pin!(try_join_all(streams.iter_mut().map(Stream::save_watched)));
            tokio::select! {
                saved = &mut saving => (work.await, saved),
                result = &mut work => match result {
                    Ok(_) => (result, timeout(MAX_TEARDOWN, saving).await.unwrap_or(Ok(Vec::new()))),
                    Err(_) => (result, Ok(Vec::new())),
                },
            }
        };
        let done = match result? {
            Outcome::Done(done) => done,
            reverted => return Ok(reverted),
        };
        self.crd.cluster = operation.cluster.regardless(UNDO_LIMIT);
        let is_complete = match saved {
            Ok(_) => self.close_streams(update, streams, &losses).await,
            Err(failure) => Err(failure),
        };
        let way = way_to_interim.unwrap_or_else(|| way_back(self.planned, update, done.notes.written_at.clone()));
        match is_complete.map_err(|failure| operation.unless_unsaved(failure)) {
            Ok(true) => Ok(Outcome::Done(done)),
            // The next attempt's backup has whatever was written.
            Ok(false) => self.refuse_and_revert(Vec::new(), &way).await,
            Err(Failure::Refused(findings)) => self.refuse_and_revert(findings, &way).await,
            Err(failure) => operation.revert(&mut self.crd, &way).await.and(Err(failure)),
        }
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
