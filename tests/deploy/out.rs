//! `--out`: kubelet must never see half a manifest.

use std::{
    fs,
    os::unix::fs::{PermissionsExt, symlink},
    path::{Path, PathBuf},
    process::{Command, Output},
};

use tempfile::TempDir;

use crate::support::*;

fn folder_with_old_manifest() -> (TempDir, PathBuf) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("pod.yaml");
    fs::write(&path, "old").unwrap();
    (folder, path)
}

fn names(folder: &Path) -> Vec<String> {
    let name = |entry: std::io::Result<fs::DirEntry>| entry.unwrap().file_name().into_string().unwrap();
    let mut names: Vec<String> = fs::read_dir(folder).unwrap().map(name).collect();
    names.sort();
    names
}

/// Writing stops after one block: by a signal, unless `prelude` ignores it.
fn write_with_no_room(prelude: &str, path: &Path) -> Output {
    let script = format!(r#"{prelude} ulimit -c 0; ulimit -f 1; exec "$0" manifests static-pod --out "$1""#);
    Command::new("sh").args(["-c", &script, env!("CARGO_BIN_EXE_crd-bootstrap")]).arg(path).output().unwrap()
}

#[test]
fn file_gets_what_would_be_printed_and_keeps_its_mode() {
    let (folder, path) = folder_with_old_manifest();
    fs::set_permissions(&path, fs::Permissions::from_mode(0o600)).unwrap();

    assert_eq!(Cli::new("manifests static-pod --out").arg(&path).run().exits(0).stdout, "");

    assert_eq!(fs::read_to_string(&path).unwrap(), Cli::new("manifests static-pod").run().stdout);
    assert_eq!(fs::metadata(&path).unwrap().permissions().mode() & 0o777, 0o600);
    assert_eq!(names(folder.path()), ["pod.yaml"]);
}

#[test]
fn killed_while_writing_it_leaves_the_old_file_and_only_a_dotfile_beside_it() {
    let (folder, path) = folder_with_old_manifest();

    assert_eq!(write_with_no_room("", &path).status.code(), None);

    assert_eq!(fs::read_to_string(&path).unwrap(), "old");
    let names = names(folder.path());
    assert!(matches!(&names[..], [partial, _] if partial.starts_with('.')), "{names:?}");
}

#[test]
fn failed_write_leaves_the_folder_as_it_was() {
    let (folder, path) = folder_with_old_manifest();

    assert_eq!(write_with_no_room("trap '' XFSZ;", &path).status.code(), Some(1));

    assert_eq!(fs::read_to_string(&path).unwrap(), "old");
    assert_eq!(names(folder.path()), ["pod.yaml"]);
}

#[test]
fn only_a_regular_file_in_an_existing_folder_is_replaced() {
    let (folder, path) = folder_with_old_manifest();
    let link = folder.path().join("link.yaml");
    symlink(&path, &link).unwrap();
    let write = |path: &Path| Cli::new("manifests guard --out").arg(path).run().exits(2);

    write(&link).says("not a regular file");
    write(folder.path()).says("not a regular file");
    write(&folder.path().join("absent/pod.yaml")).says("check that its folder exists");

    assert!(link.is_symlink());
    assert_eq!(names(folder.path()), ["link.yaml", "pod.yaml"]);
}
