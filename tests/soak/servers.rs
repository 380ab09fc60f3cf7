//! Two API servers on one etcd, which all lanes share.

use std::sync::Mutex;

use crate::{migration::widgets::announce_second_server, support::*};

/// The binary reads `/metrics`, and these histograms would be most of that work.
const FLAGS: [&str; 2] = [
    "--authorization-mode=RBAC",
    "--disabled-metrics=apiserver_request_duration_seconds,apiserver_request_sli_duration_seconds,\
     apiserver_request_body_size_bytes,apiserver_response_sizes,apiserver_watch_events_sizes,\
     apiserver_watch_cache_read_wait_seconds,apiserver_watch_list_duration_seconds,etcd_request_duration_seconds",
];

pub struct Servers {
    second: ApiServer,
    pub cluster: ControlPlane,
    restarting: Mutex<()>,
    compacting: Mutex<()>,
}

impl Servers {
    pub fn start() -> Self {
        let cluster = ControlPlane::start_with(&FLAGS);
        announce_second_server(&cluster);
        Self {
            second: cluster.second_server_with(&FLAGS),
            cluster,
            restarting: Mutex::default(),
            compacting: Mutex::default(),
        }
    }

    pub fn both(&self) -> [&ApiServer; 2] {
        [&self.cluster, &self.second]
    }

    /// Kills a server, does `meanwhile`, and starts it again. Does nothing and returns false if one is down already.
    pub fn restart(&self, index: usize, meanwhile: impl FnOnce()) -> bool {
        let Ok(_alone) = self.restarting.try_lock() else { return false };
        // That Lease lasts an hour, and a soak can last longer.
        announce_second_server(&self.cluster);
        self.both()[index].stop();
        meanwhile();
        self.both()[index].resume();
        true
    }

    pub fn compact(&self) {
        // Etcd rejects a compaction that another has overtaken.
        let _alone = self.compacting.lock().unwrap();
        self.cluster.compact();
    }
}
