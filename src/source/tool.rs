//! Runs helm or kubectl on local files, with no way to a cluster.

use std::{
    fs,
    io::{self, Write},
    path::PathBuf,
    process::{Command, Stdio},
    thread,
};

use tempfile::TempDir;

use super::folder::Folder;
use crate::model::BundleError;

/// A copy of a folder on disk, until it is dropped.
pub(super) struct Scratch(TempDir);

impl Scratch {
    pub fn of(folder: &Folder) -> Result<Self, BundleError> {
        let unwritable =
            |error| BundleError::new(format!("cannot be copied to a temporary folder: {error}; set TMPDIR"));
        let mut builder = tempfile::Builder::new();
        #[cfg(unix)]
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
        let scratch = Self(builder.prefix("crd-bootstrap-").tempdir().map_err(unwritable)?);
        for (path, source) in folder.files.iter().filter(|(_, source)| !source.is_dead_link()) {
            let (path, bytes) = (scratch.path().join(path), source.read_bytes()?);
            let written = path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(&path, bytes));
            written.map_err(|error| unwritable(error).in_file(&source.name))?;
        }
        Ok(scratch)
    }

    /// Absolute, so no program takes it for an option or an address.
    pub fn path(&self) -> PathBuf {
        self.0.path().to_owned()
    }
}

/// What the program printed, or if it failed, what it complained of. Either may hold secrets.
pub(super) fn run(mut command: Command, input: &[u8]) -> io::Result<Result<Vec<u8>, String>> {
    // Helm's variables can name a server or a namespace, and turn on debugging.
    for (name, _) in std::env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"HELM_")) {
        command.env_remove(name);
    }
    command.env("KUBECONFIG", if cfg!(windows) { "NUL" } else { "/dev/null" }).env_remove("KUBERNETES_SERVICE_HOST");
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
    let stdin = child.stdin.take();
    let output = thread::scope(|scope| {
        // A program that stops reading says why by its exit status.
        scope.spawn(|| stdin.map(|mut pipe| pipe.write_all(input)));
        child.wait_with_output()
    })?;
    Ok(match output.status.success() {
        true => Ok(output.stdout),
        false => Err(String::from_utf8_lossy(&output.stderr).into_owned()),
    })
}

pub(super) fn why_not_started(program: &str, error: &io::Error) -> String {
    match error.kind() {
        io::ErrorKind::NotFound => format!("{program} is not in PATH"),
        _ => format!("{program} cannot be run ({error})"),
    }
}
