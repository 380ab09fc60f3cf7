//! An installer's settings.

use std::{path::PathBuf, sync::Arc, time::Duration};

use super::{Installer, Progress};
use crate::{
    model::{Allowance, LeaseName, Policy, Rule},
    render::Voice,
};

pub(crate) const DEFAULT_SETTLE_TIME: Duration = Duration::from_secs(5);
/// The API server ends a write after 34 s.
pub(crate) const DEFAULT_DRAIN_TIME: Duration = Duration::from_secs(35);

#[derive(Clone, Debug)]
pub(crate) struct Options {
    pub policy: Policy,
    pub voice: Voice,
    /// A limit on a whole operation. Without one, only a step that stalls times out.
    pub timeout: Option<Duration>,
    /// `None` follows the server's pace.
    pub concurrency: Option<usize>,
    pub settle_time: Duration,
    pub drain_time: Duration,
    /// `None` for the bundle's default.
    pub lease: Option<LeaseName>,
    /// A folder or `secrets://NAMESPACE`. `None` for the state folder.
    pub backup: Option<PathBuf>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            policy: Policy::default(),
            voice: Voice::default(),
            timeout: None,
            concurrency: None,
            settle_time: DEFAULT_SETTLE_TIME,
            drain_time: DEFAULT_DRAIN_TIME,
            lease: None,
            backup: None,
        }
    }
}

impl Installer {
    /// Accepts what `rule` finds, in every CRD. It has no effect on a rule that cannot be allowed.
    pub fn allow(mut self, rule: Rule) -> Self {
        self.options.policy.allowances.push(Allowance::new(rule, None, None));
        self
    }

    /// As [`allow`](Self::allow), for one CRD.
    pub fn allow_for(mut self, rule: Rule, crd: impl Into<String>) -> Self {
        self.options.policy.allowances.push(Allowance::new(rule, Some(crd.into()), None));
        self
    }

    /// As [`allow`](Self::allow), for one field and those below it. `path` is as in [`Finding::path`](crate::Finding::path).
    pub fn allow_field(mut self, rule: Rule, crd: impl Into<String>, path: impl Into<String>) -> Self {
        self.options.policy.allowances.push(Allowance::new(rule, Some(crd.into()), Some(path.into())));
        self
    }

    /// Makes findings name every object, and not only the first ten.
    pub fn all_objects(mut self, all: bool) -> Self {
        self.options.policy.names_all_objects = all;
        self
    }

    /// Makes warnings refuse.
    pub fn strict(mut self, strict: bool) -> Self {
        self.options.policy.strict = strict;
        self
    }

    /// Lets `apply` rewrite objects, so that old versions can be retired.
    pub fn migrate(mut self, migrate: bool) -> Self {
        self.options.policy.migrate = migrate;
        self
    }

    /// Limits each call as a whole. By default a call gives up only after 90 s without progress.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.options.timeout = Some(timeout);
        self
    }

    /// How long other API servers get to notice a change, and a conversion webhook to answer. 5 s by default.
    pub fn settle_time(mut self, settle_time: Duration) -> Self {
        self.options.settle_time = settle_time;
        self
    }

    /// How long to wait for writes that began before a change, where their end cannot be seen. 35 s by default.
    pub fn drain_time(mut self, drain_time: Duration) -> Self {
        self.options.drain_time = drain_time;
        self
    }

    /// Etcd's limit on a request, which bounds CRDs and objects alike. 1.5 MiB by default.
    pub fn max_crd_bytes(mut self, bytes: usize) -> Self {
        self.options.policy.max_crd_bytes = bytes;
        self
    }

    /// Fixes the number of requests in flight, from 1 to 128. By default it is 4 beside the API server, up to 64 at a
    /// distance while answers stay quick, and fewer after a 429.
    pub fn concurrency(mut self, requests: usize) -> Self {
        self.options.concurrency = Some(requests.clamp(1, 128));
        self
    }

    /// Where objects are saved before they lose values, are rewritten or move behind a conversion webhook: a folder, or
    /// `secrets://NAMESPACE`. By default that is `crd-bootstrap` in the user's state folder, and a pod has none. A change
    /// that cannot be saved first is not made. Files are written on the calling task.
    pub fn backup_to(mut self, destination: impl Into<PathBuf>) -> Self {
        (self.options.policy.backs_up, self.options.backup) = (true, Some(destination.into()));
        self
    }

    /// Saves nothing, so that a value which is lost has no copy.
    pub fn no_backup(mut self) -> Self {
        self.options.policy.backs_up = false;
        self
    }

    /// Tells `progress` how far each call is.
    pub fn progress(self, progress: impl Progress + 'static) -> Self {
        Self { progress: Arc::new(progress), ..self }
    }
}
