//! An operator that brings its CRDs up to date as it starts. It writes to the cluster of your current kubeconfig:
//!
//! ```sh
//! cargo run --example operator
//! ```

use crd_bootstrap::{Bundle, Installer};
use include_dir::{Dir, include_dir};

static CRDS: Dir = include_dir!("$CARGO_MANIFEST_DIR/examples/crds");

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let client = kube::Client::try_default().await?;

    let bundle =
        Bundle::builder().name("widget-operator").version(env!("CARGO_PKG_VERSION")).embedded(&CRDS).build()?;
    let report = Installer::new(client).apply(&bundle).await?;

    // Every CRD is served by now, so controllers can start their watches.
    for crd in &report.crds {
        println!("{}: {}", crd.name, crd.action);
        crd.findings.iter().for_each(|finding| println!("  {finding}"));
    }
    Ok(())
}
