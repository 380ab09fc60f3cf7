//! Real releases, from the folder in `CRD_CORPUS`.

use std::{
    fs,
    path::{Path, PathBuf},
};

use super::{export::assert_round_trip, helpers::*};
use crate::support::*;

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path())
}

fn releases(corpus: &Path) -> impl Iterator<Item = PathBuf> {
    let folders = entries(corpus).filter(|project| project.is_dir()).flat_map(|project| entries(&project));
    folders.filter(|release| release.is_dir() && !release.ends_with("objects"))
}

#[test]
#[ignore = "needs CRD_CORPUS"]
fn every_release_survives_export_unless_it_is_written_for_the_removed_api() {
    let corpus = corpus();
    let mut exported = 0;
    for release in releases(&corpus) {
        println!("{}", release.display());
        let is_obsolete = |file| fs::read_to_string(file).unwrap().contains("apiVersion: apiextensions.k8s.io/v1beta1");
        if entries(&release).any(is_obsolete) {
            release.is_refused("has not been served since Kubernetes 1.22");
        } else {
            assert_round_trip(&*release);
            exported += 1;
        }
    }
    assert!(exported > 0, "no releases in {}", corpus.display());
}

#[test]
#[ignore = "needs CRD_CORPUS"]
fn the_aws_provider_loads_as_one_stream() {
    let corpus = corpus();
    let archive = corpus.canonicalize().unwrap().join("provider-upjet-aws/v1.23.0.tar.xz");
    let stream = output_of("tar", &["-xOf", archive.to_str().unwrap()], &Folder::new());
    assert!(stream.len() > 60_000_000);
    assert_eq!(stream.digests().len(), 974);
}
