//! Restores one object: its lost values if it is still there, and otherwise all of it.

use std::{
    collections::HashMap,
    sync::{Mutex, MutexGuard, PoisonError},
};

use serde_json::{Value, json};

use super::{order::Order, sources::Source};
use crate::{
    backup::BackupError,
    cluster::{Cluster, ClusterError, ClusterErrorKind, Collection, Mode},
    install::Error,
    plan::{
        Object, ObjectName,
        migration::Harm,
        restore::{self, Destination, Event},
    },
    text::pointer_key,
};

/// How often an object that clients keep changing is tried.
const MAX_ATTEMPTS: usize = 20;

/// By the uid that saved objects know it by: each owner's namespace, and the fields of a reference to it now.
#[derive(Default)]
pub(super) struct Owners(Mutex<HashMap<String, (String, Value)>>);

impl Owners {
    fn known(&self) -> MutexGuard<'_, HashMap<String, (String, Value)>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub(super) struct Restorer<'a> {
    cluster: &'a Cluster,
    source: &'a Source<'a>,
    destination: &'a Destination,
    collection: Collection,
    mode: Mode,
    owners: &'a Owners,
    /// Whether the CRD exists only as a dry run, so that the server cannot be asked about its objects.
    is_imagined: bool,
}

impl<'a> Restorer<'a> {
    pub fn new(
        cluster: &'a Cluster,
        source: &'a Source<'a>,
        destination: &'a Destination,
        mode: Mode,
        owners: &'a Owners,
        is_imagined: bool,
    ) -> Self {
        Self {
            cluster,
            source,
            destination,
            collection: Collection::new(&destination.spec, &destination.version),
            mode,
            owners,
            is_imagined,
        }
    }

    pub async fn visit(
        &self,
        saved: Result<Object, BackupError>,
        is_superseded: bool,
        order: &Order,
    ) -> Result<(ObjectName, Vec<Event>), Error> {
        let (saved, mut events) = (saved?, Vec::new());
        if saved.try_value().is_none() {
            return Ok((saved.name(), vec![Event::TooDeep]));
        }
        for _ in 0..MAX_ATTEMPTS {
            match self.attempt(&saved, self.source.recreates && !is_superseded, order, &mut events).await {
                Ok(()) => {
                    // A later backup brings it back.
                    events.retain(|event| !is_superseded || *event != Event::Gone);
                    return Ok((saved.name(), events));
                }
                Err(error) if error.is_conflict() => {}
                Err(error) => return Ok((saved.name(), vec![Event::Rejected(error.harm(&[]).ok_or(error)?)])),
            }
        }
        Ok((saved.name(), vec![Event::Rejected(Harm::Denied("clients that keep changing them. Pause those".into()))]))
    }

    async fn attempt(
        &self,
        saved: &Object,
        recreates: bool,
        order: &Order,
        events: &mut Vec<Event>,
    ) -> Result<(), ClusterError> {
        let Some(name) = self.destination.name_of(saved).filter(|_| !order.collides(saved)) else {
            let why = if order.collides(saved) { Event::Collides } else { Event::NeedsNamespace };
            events.push(if recreates { why } else { Event::Gone });
            return Ok(());
        };
        let live = match self.is_imagined {
            true => None,
            false => self.cluster.get_object(&self.collection, &name).await?,
        };
        let uid = live.as_ref().map(|live| live.uid().to_owned());
        let uid = match live {
            Some(live) if live.uid() == saved.uid() => self.put_values_back(saved, live, events).await.map(|()| uid)?,
            // An earlier run has created it, and ended before it was whole.
            Some(live) if recreates && live.is_managed_by_us() => {
                self.complete(saved, live, events).await.map(|()| uid)?
            }
            Some(live) => {
                let is_wanted = recreates || self.destination.has_lost_paths();
                events.extend((is_wanted && !restore::stands_in_for(saved, &live)).then_some(Event::Replaced));
                uid
            }
            None if recreates && !saved.is_being_deleted() => Some(self.create(saved, &name, events).await?),
            None => {
                events.push(if saved.is_being_deleted() { Event::WasBeingDeleted } else { Event::Gone });
                None
            }
        };
        if let Some(uid) = uid.filter(|_| order.is_owner(saved)) {
            let now =
                json!({"apiVersion": self.destination.api_version(), "kind": self.destination.spec.kind(), "uid": uid});
            self.owners.known().insert(saved.uid().to_owned(), (name.namespace, now));
        }
        Ok(())
    }

    async fn put_values_back(&self, saved: &Object, live: Object, events: &mut Vec<Event>) -> Result<(), ClusterError> {
        let repair = self.destination.repair(saved, &live);
        events.extend(repair.unplaced.iter().cloned().map(Event::Unplaced));
        events.extend(repair.doubtful.iter().cloned().map(Event::Doubtful));
        let mut now = live.clone();
        for is_status in [false, true] {
            let fields = self.destination.fields_of(&repair, is_status);
            if fields != json!({}) {
                let written = self.set(&now, &fields, is_status, events).await?;
                let is_changed =
                    matches!(self.mode, Mode::DryRun) || written.resource_version() != now.resource_version();
                events.extend(is_changed.then_some(Event::Restored));
                now = written;
            }
        }
        self.give_back(&live, now).await
    }

    async fn create(&self, saved: &Object, name: &ObjectName, events: &mut Vec<Event>) -> Result<String, ClusterError> {
        let mut owners = Vec::new();
        for reference in saved.owner_references() {
            match self.mend(reference, &name.namespace).await? {
                Some(mended) => owners.push(mended),
                None => events.push(Event::Orphaned),
            }
        }
        let object = self.destination.creation(saved, name, owners);
        events.extend(self.destination.pruned_from(saved).into_iter().map(Event::NotHeld));
        if self.is_imagined {
            events.push(Event::Recreated);
            return Ok(saved.uid().to_owned());
        }
        let created = self.cluster.create_object(&self.collection, name, &object, self.mode).await?;
        let (uid, not_held) = (created.uid().to_owned(), self.destination.not_held(&object, &created));
        events.extend(not_held.into_iter().map(Event::NotHeld).chain([Event::Recreated]));
        if let Mode::Write(_) = self.mode {
            self.complete(saved, created, events).await?;
        }
        Ok(uid)
    }

    /// Gives a new object its status, unless its controller has been quicker, and then its field managers.
    async fn complete(&self, saved: &Object, mut live: Object, events: &mut Vec<Event>) -> Result<(), ClusterError> {
        let status = saved.to_value()["status"].take();
        if !status.is_null() && self.destination.has_status_subresource() && !live.has_status_manager() {
            live = self.set(&live, &json!({"status": status}), true, events).await?;
            events.push(Event::Recreated);
        }
        self.give_back(saved, live).await
    }

    /// Sets top-level `fields`, and notes those that the server does not keep.
    async fn set(
        &self,
        live: &Object,
        fields: &Value,
        is_status: bool,
        events: &mut Vec<Event>,
    ) -> Result<Object, ClusterError> {
        let pointer = |key: &str| format!("/{}", pointer_key(key));
        let sets = fields.as_object().into_iter().flatten().map(|(key, value)| (pointer(key), value.clone()));
        let patch = (restore::patch(live, sets), is_status);
        let answer = self.cluster.edit_object(&self.collection, &live.name(), patch, self.mode).await?;
        events.extend(self.destination.not_held(fields, &answer).into_iter().map(Event::NotHeld));
        Ok(answer)
    }

    /// A write makes us the owner of what it changes, and the real owner's next apply would conflict.
    async fn give_back(&self, before: &Object, mut now: Object) -> Result<(), ClusterError> {
        for _ in 0..MAX_ATTEMPTS {
            let owners = self.destination.owners(before, &now);
            if matches!(self.mode, Mode::DryRun) || !now.is_managed_by_us() || owners == json!(now.managed_fields()) {
                break;
            }
            let patch = (restore::patch(&now, [("/metadata/managedFields".to_owned(), owners)]), false);
            match self.cluster.edit_object(&self.collection, &now.name(), patch, self.mode).await {
                Err(error) if error.is_conflict() => {
                    match self.cluster.get_object(&self.collection, &now.name()).await? {
                        Some(fresh) if fresh.uid() == now.uid() => now = fresh,
                        _ => break,
                    }
                }
                other => return other.map(drop),
            }
        }
        Ok(())
    }

    /// `None` if the owner cannot be found, or cannot own an object in `namespace`.
    async fn mend(&self, reference: &Value, namespace: &str) -> Result<Option<Value>, ClusterError> {
        let old_uid = reference["uid"].as_str().unwrap_or_default();
        let known = self.owners.known().get(old_uid).cloned();
        let owner = match known {
            Some(owner) => Some(owner),
            None => match self.cluster.owner_uid(reference, namespace).await {
                Err(error) if error.kind() == ClusterErrorKind::Forbidden => None,
                other => other?.map(|uid| (String::new(), json!({"uid": uid}))),
            },
        };
        let Some((_, now)) = owner.filter(|(theirs, _)| theirs.is_empty() || theirs == namespace) else {
            return Ok(None);
        };
        let mut mended = reference.clone();
        now.as_object().into_iter().flatten().for_each(|(key, value)| mended[key] = value.clone());
        Ok(Some(mended))
    }
}
