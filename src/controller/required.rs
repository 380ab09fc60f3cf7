//! The objects that the gate still waits for, and why.

use std::{collections::BTreeMap, time::Duration};

use futures::future::join_all;
use tokio::time::Instant;

use super::Replica;
use crate::{
    cluster::{Cluster, ClusterErrorKind, Collection, TimeLimit},
    model::{Required, Resource, permissions},
    text::{first_few, printable},
};

const TIME_LIMIT: TimeLimit = TimeLimit::PerStep(Duration::from_secs(3));

/// Each has the reason that was logged last.
pub(super) struct Awaited<'a> {
    replica: &'a Replica,
    objects: BTreeMap<&'a Required, Option<Lack>>,
}

#[derive(Clone, PartialEq)]
enum Lack {
    Absent,
    Unserved,
    /// For want of this permission.
    Forbidden(String),
    Unread(String),
}

impl<'a> Awaited<'a> {
    pub fn new(replica: &'a Replica) -> Self {
        Self { replica, objects: replica.settings.gate_requires.iter().map(|it| (it, None)).collect() }
    }

    /// For a denial, which any user can read. `None` once all have been seen.
    pub fn summary(&self) -> Option<String> {
        let describe = |(object, lack): (&&Required, &Option<Lack>)| match lack {
            Some(Lack::Unserved) => format!("{object} (its kind is not served)"),
            Some(Lack::Forbidden(_)) => format!("{object} (the gate may not read it)"),
            Some(Lack::Unread(_)) => format!("{object} (it cannot be read)"),
            Some(Lack::Absent) | None => object.to_string(),
        };
        let objects = &self.objects;
        (!objects.is_empty()).then(|| printable(&first_few(objects.iter().map(describe), objects.len())))
    }

    /// Returns how long the requests took.
    pub async fn strike_off_present(&mut self) -> Duration {
        // With a queue of its own, it holds up no work on a CRD.
        let cluster = self.replica.cluster().await.for_a_call(None).with_limit(TIME_LIMIT).quiet();
        let started = Instant::now();
        let objects: Vec<&Required> = self.objects.keys().copied().collect();
        let kinds = objects.chunk_by(|one, next| (&one.group, &one.kind) == (&next.group, &next.kind));
        let lacks = join_all(kinds.map(|objects| look_for_all(&cluster, objects))).await;
        for (object, lack) in objects.iter().zip(lacks.into_iter().flatten()) {
            match lack {
                None => _ = self.objects.remove(object),
                Some(lack) if self.objects.insert(object, Some(lack.clone())) != Some(Some(lack.clone())) => {
                    self.log(object, &lack);
                }
                Some(_) => {}
            }
        }
        started.elapsed()
    }

    fn log(&self, object: &Required, lack: &Lack) {
        let waits = printable(&format!("the gate waits for {object}"));
        match lack {
            Lack::Absent => tracing::info!("{waits}: it does not exist, or is being deleted"),
            Lack::Unserved => tracing::info!("{waits}: its kind is not served"),
            Lack::Unread(error) => tracing::warn!("{waits}: {error}"),
            Lack::Forbidden(permission) => {
                let rbac = self.replica.options.voice.shell.with_source("manifests rbac --gate-requires PATH");
                tracing::error!("{waits}: missing permission: {permission}; print the rules to grant with: {rbac}");
            }
        }
    }
}

/// `objects` are of one kind.
async fn look_for_all(cluster: &Cluster, objects: &[&Required]) -> Vec<Option<Lack>> {
    let lack = match cluster.find_kind(&objects[0].group, &objects[0].kind).await {
        Ok(Some(kind)) => return join_all(objects.iter().map(|object| look_for(cluster, &kind, object))).await,
        Ok(None) => Lack::Unserved,
        Err(error) => Lack::Unread(error.to_string()),
    };
    vec![Some(lack); objects.len()]
}

async fn look_for(cluster: &Cluster, (of, resource): &(Collection, Resource), object: &Required) -> Option<Lack> {
    match cluster.has_object(of, object.namespace_in(resource), &object.name).await {
        Ok(exists) => (!exists).then_some(Lack::Absent),
        Err(error) if error.kind() == ClusterErrorKind::Forbidden => {
            Some(Lack::Forbidden(printable(&permissions::to_await(object, resource).to_string())))
        }
        Err(error) => Some(Lack::Unread(error.to_string())),
    }
}
