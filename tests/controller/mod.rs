//! `run`, as real processes against a real API server.

mod chaos;
mod election;
mod endpoints;
mod migration;
mod outages;
mod probes;
mod repair;
mod secrets;
mod split_versions;

use std::path::Path;

use crate::support::{Crd, Replica, Scene};
use serde_json::Value;

impl Scene<'_> {
    fn replica(&self, version: &str, crds: &[&Crd]) -> Replica {
        self.replica_with("", &self.cluster.kubeconfig, version, crds)
    }

    fn replica_with(&self, flags: &str, kubeconfig: &Path, version: &str, crds: &[&Crd]) -> Replica {
        let timings = if flags.contains("--leader-elect-") { "" } else { Replica::BRISK };
        let run = self.release("run", version, crds).flags(timings).flags(flags).kubeconfig(kubeconfig);
        Replica::start(run, &self.cluster.scratch_file("replica.log"))
    }

    /// A leader that has installed its release.
    fn leader(&self, version: &str, crds: &[&Crd]) -> Replica {
        let replica = self.replica(version, crds);
        replica.wait_until_leading();
        replica.wait_until_ready();
        replica
    }

    fn lease_path(&self) -> String {
        format!("/apis/coordination.k8s.io/v1/namespaces/kube-system/leases/crd-bootstrap-{}", self.bundle)
    }

    fn holder(&self) -> Value {
        self.api.get(&self.lease_path())["spec"]["holderIdentity"].clone()
    }

    /// Lets time pass as the election counts it.
    fn wait_for_renewals(&self, count: usize) {
        for _ in 0..count {
            let renewed = || self.api.get(&self.lease_path())["spec"]["renewTime"].clone();
            let last = renewed();
            crate::support::wait_until("a renewal", || renewed() != last);
        }
    }

    /// The Events on the widgets' CRD that have `reason`.
    fn events(&self, reason: &str) -> Vec<Value> {
        self.api.items(&format!("/api/v1/events?fieldSelector=involvedObject.name={},reason={reason}", self.name))
    }
}

/// More renewals than fit in `Replica::BRISK`'s lease duration.
const A_WHOLE_LEASE: usize = 20;
/// For a test that counts requests or changes of leader, which a stall on a busy machine must not add to.
const STEADY: &str =
    "--leader-elect-lease-duration 60s --leader-elect-renew-deadline 50s --leader-elect-retry-period 200ms";
