//! Edits an object so that its field managers stay as they were.

use jsonptr::PointerBuf;
use serde_json::{Value, json};

use crate::{
    cluster::{Cluster, ClusterError, Collection, WriteMode},
    install::rewriter::MAX_ATTEMPTS,
    model::{Object, pointer, setting_patch},
    rules::NotRestored,
    run::restore::{self, Destination, Event},
};

pub(in crate::install) struct Editor<'a> {
    pub cluster: &'a Cluster,
    pub collection: Collection,
    pub mode: WriteMode,
}

impl<'a> Editor<'a> {
    pub fn new(cluster: &'a Cluster, collection: Collection, mode: WriteMode) -> Self {
        Self { cluster, collection, mode }
    }

    pub fn writes(&self) -> bool {
        matches!(self.mode, WriteMode::Write(_))
    }

    pub async fn put_values_back(
        &self,
        destination: &Destination,
        saved: &Object,
        mut now: Object,
        events: &mut Vec<Event>,
    ) -> Result<(), ClusterError> {
        let (repair, owners) = (destination.repair(saved, &now), destination.owners_after_repair(saved, &now));
        events.extend(repair.unplaced.iter().cloned().map(NotRestored::Unplaced).map(Event::Missed));
        events.extend(repair.doubtful.iter().cloned().map(NotRestored::Doubtful).map(Event::Missed));
        events.extend(repair.defaulted.iter().cloned().map(NotRestored::Defaulted).map(Event::Missed));
        for is_status in [false, true] {
            let (fields, before) = (destination.fields_of(&repair, is_status), now.resource_version().to_owned());
            let has_fields = fields != json!({});
            if has_fields {
                now = self.set(destination, &now, &fields, is_status, events).await?;
            }
            now = self.give_back(&owners, now).await?;
            events
                .extend((has_fields && !self.writes() || now.resource_version() != before).then_some(Event::Restored));
        }
        Ok(())
    }

    /// Sets top-level `fields`, and notes those that the server does not keep.
    pub async fn set(
        &self,
        destination: &Destination,
        live: &Object,
        fields: &Value,
        is_status: bool,
        events: &mut Vec<Event>,
    ) -> Result<Object, ClusterError> {
        let sets = fields.as_object().into_iter().flatten().map(|(key, value)| (pointer(&[key]), value.clone()));
        let answer = self.patch(live, sets.collect(), is_status).await?;
        events.extend(destination.not_held(fields, &answer).into_iter().map(NotRestored::NotHeld).map(Event::Missed));
        Ok(answer)
    }

    /// Sets `fields` if the object is still `live`.
    pub async fn patch(
        &self,
        live: &Object,
        fields: Vec<(PointerBuf, Value)>,
        is_status: bool,
    ) -> Result<Object, ClusterError> {
        self.cluster
            .edit_object(
                &self.collection,
                &live.name(),
                (setting_patch(Some(live.resource_version()), fields), is_status),
                self.mode,
            )
            .await
    }

    /// A write makes us the owner of what it changes, and the real owner's next apply would conflict.
    pub async fn give_back(&self, owners: &[Value], mut now: Object) -> Result<Object, ClusterError> {
        let mut attempts = 0;
        // The write that mends a value of the wrong type wipes the managedFields.
        while self.writes() && (now.is_managed_by_us() || !now.has_managers() && !owners.is_empty()) {
            let entries = (pointer(&["metadata", "managedFields"]), restore::with_later_owners(owners, &now));
            attempts += 1;
            match self.patch(&now, vec![entries], false).await {
                Err(error) if error.is_conflict() && attempts < MAX_ATTEMPTS => {
                    match self.cluster.object(&self.collection, &now.name()).await? {
                        Some(fresh) if fresh.uid() == now.uid() => now = fresh,
                        _ => break,
                    }
                }
                other => return other,
            }
        }
        Ok(now)
    }
}
