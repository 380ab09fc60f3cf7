//! An operator's own client and bundles.

use std::path::Path;

use crd_bootstrap::{Action, Bundle, Installer, Report};
use kube::{Client, Config, config::Kubeconfig};

use crate::support::*;

pub async fn client(kubeconfig: &Path) -> Client {
    let kubeconfig = Kubeconfig::read_from(kubeconfig).unwrap();
    Config::from_custom_kubeconfig(kubeconfig, &Default::default()).await.unwrap().try_into().unwrap()
}

pub async fn installer(scene: &Scene<'_>) -> Installer {
    Installer::new(client(&scene.cluster.kubeconfig).await).backup_to(scene.cluster.scratch_file("backups"))
}

pub fn release(scene: &Scene<'_>, version: &str, crd: &Crd) -> Bundle {
    Bundle::builder().name(&scene.bundle).version(version).crd(&crd.0).build().unwrap()
}

pub fn actions(report: &Report) -> Vec<Action> {
    report.crds.iter().map(|crd| crd.action).collect()
}
