//! Checks the replica's permissions, at the start and from then on.

use std::{sync::Arc, time::Duration};

use tokio::time::{Instant, sleep_until};

use super::{Replica, health::Activity};
use crate::{cluster::TimeLimit, model::permissions};

const PERIOD: Duration = Duration::from_secs(25);
/// While something is wrong, so that a grant takes effect promptly.
const PERIOD_IN_TROUBLE: Duration = Duration::from_secs(3);
const TIME_LIMIT: TimeLimit = TimeLimit::PerStep(Duration::from_secs(5));

pub(super) async fn keep_checking(replica: Arc<Replica>) {
    let (migrate, events) = (replica.options.policy.migrate, &replica.settings.event_namespace);
    let needed = permissions::to_run(&replica.bundle, migrate, replica.lease().as_ref(), events);
    loop {
        let cluster = replica.cluster().await.with_limit(TIME_LIMIT);
        let started = Instant::now();
        let result = cluster.missing_permissions(&needed).await;
        replica.note_result(Activity::Permissions, &result);
        let is_well = result.as_ref().is_ok_and(Vec::is_empty);
        if let Ok(missing) = result {
            record(&replica, missing.iter().map(ToString::to_string).collect());
        }
        sleep_until(started + if is_well { PERIOD } else { PERIOD_IN_TROUBLE }).await;
    }
}

fn record(replica: &Replica, missing: Vec<String>) {
    let before = replica.health().missing_permissions.replace(missing.clone()).unwrap_or_default();
    for permission in missing.iter().filter(|permission| !before.contains(permission)) {
        let rbac = replica.options.voice.shell.with_source("manifests rbac");
        tracing::error!("missing permission: {permission}; print the rules to grant with: {rbac}");
    }
    if missing.is_empty() && !before.is_empty() {
        tracing::info!("all permissions are granted");
        replica.rewatch.notify_one();
    }
}
