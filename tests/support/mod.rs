//! What the integration tests share: a real control plane, and ways to drive and disturb the binary.
// Each benchmark uses a different part.
#![allow(dead_code, unused_imports, clippy::unwrap_used)]

mod api;
mod command;
mod control_plane;
mod crd;
mod http;
mod process;
mod proxy;
mod random;
mod replica;
mod scene;
mod shared;
mod webhook;
mod wire;

use std::{
    path::PathBuf,
    thread,
    time::{Duration, Instant},
};

pub use api::{Api, crd_path};
pub use command::{Cli, Outcome};
pub use control_plane::{ADMIN_TOKEN, ApiServer, ControlPlane, binaries};
pub use crd::Crd;
pub use http::{Listener, Request, respond};
pub use process::{Process, free_port};
pub use proxy::{Fault, Proxy};
pub use random::{Cases, setting};
pub use replica::Replica;
pub use scene::Scene;
pub use webhook::Webhook;
pub use wire::Wire;

/// Generous, because only a failing test ever waits this long.
pub const PATIENCE: Duration = Duration::from_secs(120);

#[track_caller]
pub fn wait_for<T>(what: &str, mut attempt: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + PATIENCE;
    let mut pause = Duration::from_millis(5);
    loop {
        if let Some(value) = attempt() {
            return value;
        }
        assert!(Instant::now() < deadline, "timed out waiting for {what}");
        thread::sleep(pause);
        pause = (pause * 3 / 2).min(Duration::from_millis(100));
    }
}

#[track_caller]
pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    wait_for(what, || condition().then_some(()));
}

/// A file in `tests/cases`.
pub fn case(path: &str) -> String {
    format!("{}/tests/cases/{path}", env!("CARGO_MANIFEST_DIR"))
}

/// The folder of real CRD releases. A test that calls this is marked `#[ignore = "needs CRD_CORPUS"]`.
#[track_caller]
pub fn corpus() -> PathBuf {
    let folder = std::env::var_os("CRD_CORPUS").filter(|folder| !folder.is_empty());
    folder.expect("this test needs CRD_CORPUS: set it to a folder of real CRD releases").into()
}

/// `rule`, in a form that only the API server can evaluate.
pub fn for_the_server(rule: &str) -> String {
    format!("'%.1f'.format([0.5]) == '0.5' && {rule}")
}

/// The documents of a YAML file.
pub fn documents(path: impl AsRef<std::path::Path>) -> Vec<serde_json::Value> {
    serde_saphyr::from_multiple(&std::fs::read_to_string(path).unwrap()).unwrap()
}

/// The binary's own choice. A second provider in the build would leave kube unable to pick one.
#[allow(deprecated, reason = "ring has no post-quantum key exchange, which loopback can do without")]
fn cryptography() -> std::sync::Arc<rustls::crypto::CryptoProvider> {
    rustls::crypto::ring::default_provider().into()
}
