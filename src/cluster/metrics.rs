//! What the API server's own metrics show of its clients.

use std::{collections::HashMap, time::Duration};

use super::{Cluster, request::Request};
use crate::model::{ApiVersion, Spec};

const LONG_RUNNING: &str = "apiserver_longrunning_requests{";
const TIME_LIMIT: Duration = Duration::from_secs(5);
const MAX_BYTES: usize = 32 << 20;

/// By group, resource and version, on the one server that answered.
#[derive(Default)]
pub(crate) struct OpenWatches(HashMap<[String; 3], usize>);

impl Cluster {
    /// None are known if `/metrics` cannot be read. Few users may, so that is no error.
    pub async fn open_watches(&self) -> OpenWatches {
        let request = Request::get("/metrics").accept("text/plain").answer_at_most(MAX_BYTES);
        match self.send_once(&request, TIME_LIMIT).await {
            Some(text) => OpenWatches::parse(&String::from_utf8_lossy(&text)),
            None => OpenWatches::default(),
        }
    }
}

impl OpenWatches {
    fn parse(text: &str) -> Self {
        let mut watches = HashMap::new();
        for (labels, count) in text.lines().filter_map(|line| line.strip_prefix(LONG_RUNNING)?.split_once("} ")) {
            let label = |name: &str| {
                let value = labels.split(',').find_map(|label| label.strip_prefix(name)?.strip_prefix('='));
                value.unwrap_or_default().trim_matches('"').to_owned()
            };
            if label("verb") == "WATCH" {
                *watches.entry(["group", "resource", "version"].map(label)).or_default() += count.parse().unwrap_or(0);
            }
        }
        Self(watches)
    }

    pub fn of(&self, spec: &Spec, version: &ApiVersion) -> usize {
        self.0.get(&[spec.group(), spec.plural(), version.as_str()].map(str::to_owned)).copied().unwrap_or(0)
    }
}
