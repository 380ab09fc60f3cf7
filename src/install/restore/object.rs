//! Restores one object: its lost values if it is still there, and otherwise all of it.

use serde_json::{Value, json};

use super::{
    editor::Editor,
    order::Order,
    owners::{Owner, Owners},
    sources::Source,
};
use crate::{
    backup::BackupError,
    change::migration::Harm,
    cluster::{ClusterError, ClusterErrorKind},
    install::{Error, rewriter::MAX_ATTEMPTS},
    model::{Object, ObjectName},
    rules::NotRestored,
    run::restore::{self, Destination, Event},
};

pub(super) struct Restorer<'a> {
    pub editor: Editor<'a>,
    pub source: &'a Source<'a>,
    pub destination: &'a Destination,
    pub order: &'a Order,
    pub owners: &'a Owners,
    /// Whether the CRD exists only as a dry run, so that the server cannot be asked about its objects.
    pub is_imagined: bool,
    /// Whether it takes any object for now.
    pub is_relaxed: bool,
}

impl Restorer<'_> {
    pub fn name_to_read(&self, saved: &Object) -> Option<ObjectName> {
        self.destination.name_of(saved).filter(|_| !self.is_imagined)
    }

    /// `listed` is what a list has shown under its name. If it `is_superseded`, another copy is the one to recreate it
    /// from.
    pub async fn visit(
        &self,
        saved: Result<Object, BackupError>,
        mut listed: Option<Option<Object>>,
        is_superseded: bool,
    ) -> Result<(ObjectName, Vec<Event>), Error> {
        let (saved, mut events) = (saved?, Vec::new());
        if saved.try_value().is_none() {
            return Ok((saved.name(), vec![Event::Missed(NotRestored::TooDeep)]));
        }
        for _ in 0..MAX_ATTEMPTS {
            let (is_listed, recreates) = (listed.is_some(), self.source.recreates && !is_superseded);
            let harm = match self.attempt(&saved, listed.take(), recreates, &mut events).await {
                Ok(()) => {
                    events.retain(|event| {
                        !is_superseded || !matches!(event, Event::Missed(NotRestored::Gone | NotRestored::Replaced))
                    });
                    return Ok((saved.name(), events));
                }
                Err(error) if error.is_conflict() => continue,
                // It has been deleted since the list.
                Err(error) if is_listed && error.status_code() == Some(404) => continue,
                Err(error) => error.harm(&[]).ok_or(error)?,
            };
            if matches!(harm, Harm::Invalid(_)) && self.can_excuse() {
                let is_new = self.owners.renewed(saved.uid()).is_some();
                return Ok((
                    saved.name(),
                    vec![Event::Excused, if is_new { Event::Recreated } else { Event::Restored }],
                ));
            }
            return Ok((saved.name(), vec![Event::Missed(NotRestored::Rejected(harm))]));
        }
        let busy = Harm::Denied("clients that keep changing them. Pause those".into());
        Ok((saved.name(), vec![Event::Missed(NotRestored::Rejected(busy))]))
    }

    fn can_excuse(&self) -> bool {
        self.destination.is_as_saved && !self.is_relaxed
    }

    async fn attempt(
        &self,
        saved: &Object,
        listed: Option<Option<Object>>,
        recreates: bool,
        events: &mut Vec<Event>,
    ) -> Result<(), ClusterError> {
        let (editor, destination) = (&self.editor, self.destination);
        let Some(name) = destination.name_of(saved).filter(|_| !self.order.collides(saved)) else {
            let why = if self.order.collides(saved) {
                Event::Missed(NotRestored::Collides)
            } else {
                Event::Missed(NotRestored::NeedsNamespace)
            };
            events.push(if recreates { why } else { Event::Missed(NotRestored::Gone) });
            return Ok(());
        };
        let live = match listed {
            _ if self.is_imagined => None,
            Some(listed) => listed,
            None => editor.cluster.get_object(&editor.collection, &name).await?,
        };
        let is_back = |live: &Object| {
            live.uid() == saved.uid()
                || self.owners.get(saved.uid()).is_some_and(|it| it.is_back && it.reference["uid"] == live.uid())
        };
        match live {
            // An earlier run has created it, and ended before it was whole.
            Some(live) if recreates && live.uid() != saved.uid() && live.is_managed_by_us() => {
                self.record(saved, &name, Some(live.uid()), true);
                self.complete(saved, live, events).await
            }
            Some(live) if is_back(&live) || self.source.matches_by_name => {
                if recreates {
                    self.record(saved, &name, Some(live.uid()), true);
                }
                editor.put_values_back(destination, saved, live, events).await
            }
            Some(live) => {
                let stands_in = restore::stands_in_for(saved, &live);
                if recreates {
                    self.record(saved, &name, Some(live.uid()), stands_in);
                }
                events.extend(
                    ((recreates || destination.has_lost_paths) && !stands_in)
                        .then_some(Event::Missed(NotRestored::Replaced)),
                );
                Ok(())
            }
            None if saved.is_being_deleted() && !self.source.was_terminating => {
                events.push(Event::Missed(NotRestored::WasBeingDeleted));
                Ok(())
            }
            None if recreates => self.create(saved, &name, events).await,
            None => {
                events.push(Event::Missed(NotRestored::Gone));
                Ok(())
            }
        }
    }

    /// `uid` is that of the object that has its name, or `None` until there is one.
    fn record(&self, saved: &Object, name: &ObjectName, uid: Option<&str>, is_back: bool) {
        let (destination, is_renewed) = (self.destination, uid != Some(saved.uid()));
        // In a dry run any uid will do for the references to it.
        let uid = uid.or((!self.editor.writes()).then(|| saved.uid()));
        if let Some(uid) = uid.filter(|_| is_renewed || self.order.is_owner(saved)) {
            let reference =
                json!({"apiVersion": destination.api_version(), "kind": destination.spec.kind(), "uid": uid});
            let (crd, namespace) = (self.source.crd().to_owned(), name.namespace.clone());
            self.owners.insert(saved.uid(), Owner { crd, namespace, reference, is_renewed, is_back });
        }
    }

    async fn create(&self, saved: &Object, name: &ObjectName, events: &mut Vec<Event>) -> Result<(), ClusterError> {
        let (editor, destination, mut owners) = (&self.editor, self.destination, Vec::new());
        self.record(saved, name, None, false);
        for reference in saved.owner_references() {
            match self.mend(reference, &name.namespace).await? {
                Some(mended) => owners.push(mended),
                None => events.push(Event::Missed(NotRestored::Orphaned)),
            }
        }
        let (object, pruned) = (destination.creation(saved, name, owners), destination.pruned_from(saved));
        if !pruned.is_empty() && self.can_excuse() {
            events.extend([Event::Excused, Event::Recreated]);
            return Ok(());
        }
        events.extend(pruned.into_iter().filter(|_| !self.is_relaxed).map(NotRestored::NotHeld).map(Event::Missed));
        if self.is_imagined {
            events.push(Event::Recreated);
            return Ok(());
        }
        let created = editor.cluster.create_object(&editor.collection, name, &object, editor.mode).await?;
        events.extend(
            destination
                .not_held(&object, &created)
                .into_iter()
                .map(NotRestored::NotHeld)
                .map(Event::Missed)
                .chain([Event::Recreated]),
        );
        if editor.writes() {
            self.record(saved, name, Some(created.uid()), true);
            self.complete(saved, created, events).await?;
        }
        Ok(())
    }

    /// Gives a new object its status, unless its controller has been quicker, and then its field managers.
    async fn complete(&self, saved: &Object, mut live: Object, events: &mut Vec<Event>) -> Result<(), ClusterError> {
        let (status, destination) = (saved.to_value()["status"].take(), self.destination);
        if !status.is_null() && destination.has_status_subresource() && !live.has_status_manager() {
            live = self.editor.set(destination, &live, &json!({"status": status}), true, events).await?;
        }
        events.push(Event::Recreated);
        self.editor.give_back(&destination.owners_after_creation(saved, &live), live).await.map(drop)
    }

    /// `None` if the owner cannot be found, or cannot own an object in `namespace`.
    async fn mend(&self, reference: &Value, namespace: &str) -> Result<Option<Value>, ClusterError> {
        if let Some(owner) = self.owners.get(reference["uid"].as_str().unwrap_or_default()) {
            return Ok(owner.mend(reference, namespace));
        }
        let uid = match self.editor.cluster.owner_uid(reference, namespace).await {
            Err(error) if error.kind() == ClusterErrorKind::Forbidden => None,
            other => other?,
        };
        Ok(uid.map(|uid| {
            let mut mended = reference.clone();
            mended["uid"] = uid.into();
            mended
        }))
    }
}
