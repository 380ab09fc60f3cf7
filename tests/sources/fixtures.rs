//! Small CRDs, the archives that hold them, and what a loaded bundle is checked for.

use std::{ffi::OsStr, io::Write};

use flate2::{Compression, write::GzEncoder};
use sha2::{Digest, Sha256};
use tar::{Builder, EntryType, Header};

use crate::{files::helpers::*, support::*};

pub const CHART: &str = "apiVersion: v2\nname: demo\nversion: 1.2.0\n";
/// No YAML until it is rendered.
pub const TEMPLATE: &str = "{{- if true }}\napiVersion: v1\nkind: ServiceAccount\nmetadata:\n  name: a\n{{- end }}\n";
pub const PASSWORD: &str = "s3cret-pa55";
/// `user:` and the password, in base64.
pub const BASIC: &str = "dXNlcjpzM2NyZXQtcGE1NQ==";

/// A CRD of the group `<word>.example.com`.
pub fn crd(word: &str) -> String {
    CLEAN.replace("files.example.com", &format!("{word}.example.com"))
}

/// `crd`, with a conversion webhook whose Service is in `namespace` and whose certificate is in `certificate`.
pub fn with_webhook(crd: &str, namespace: &str, certificate: &str) -> String {
    let conversion = format!(
        "\nspec:\n  conversion:\n    strategy: Webhook\n    webhook:\n      conversionReviewVersions: [v1]\n      \
         clientConfig:\n        service:\n          name: hook\n          namespace: {namespace}\n"
    );
    let annotation = format!("\nmetadata:\n  annotations:\n    cert-manager.io/inject-ca-from: {certificate}\n");
    crd.replace("\nspec:\n", &conversion).replace("\nmetadata:\n", &annotation)
}

/// The namespace of the webhook's Service, and the CA injection annotation.
pub fn webhook_of(crd: &serde_json::Value) -> [&str; 2] {
    ["/spec/conversion/webhook/clientConfig/service/namespace", "/metadata/annotations/cert-manager.io~1inject-ca-from"]
        .map(|path| crd.pointer(path).and_then(|it| it.as_str()).unwrap_or_default())
}

pub fn gzip(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes.as_ref()).unwrap();
    encoder.finish().unwrap()
}

pub fn sha256(bytes: impl AsRef<[u8]>) -> String {
    Sha256::digest(bytes).iter().fold("sha256:".into(), |text, byte| format!("{text}{byte:02x}"))
}

/// Takes any path, which tar itself would not.
pub fn header(kind: EntryType, path: &str, size: u64) -> Header {
    let mut header = Header::new_gnu();
    header.as_old_mut().name[..path.len()].copy_from_slice(path.as_bytes());
    header.set_entry_type(kind);
    header.set_size(size);
    header.set_cksum();
    header
}

pub struct Tar(Builder<Vec<u8>>);

impl Tar {
    pub fn new() -> Self {
        Self(Builder::new(Vec::new()))
    }

    pub fn with(mut self, path: &str, content: impl AsRef<[u8]>) -> Self {
        let content = content.as_ref();
        self.0.append(&header(EntryType::Regular, path, content.len() as u64), content).unwrap();
        self
    }

    pub fn with_link(mut self, kind: EntryType, path: &str, target: &str) -> Self {
        self.0.append_link(&mut header(kind, "", 0), path, target).unwrap();
        self
    }

    pub fn plain(self) -> Vec<u8> {
        self.0.into_inner().unwrap()
    }

    pub fn gzipped(self) -> Vec<u8> {
        gzip(self.plain())
    }
}

/// `bundle list`, of one source.
pub fn list(from: impl AsRef<OsStr>) -> Cli {
    Cli::new("bundle list").from(from)
}

impl Cli {
    /// It finds the real helm and kubectl.
    pub fn with_tools(self) -> Self {
        self.with_env("PATH", binaries())
    }

    pub fn without_tools(self) -> Self {
        self.with_env("PATH", "/nonexistent")
    }

    pub fn with_env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }
}

impl Outcome {
    /// Exit 0, with the CRDs made from exactly these words, in order and separated by spaces.
    #[track_caller]
    pub fn holds(self, words: &str) -> Self {
        let listed = self.exits(0);
        let word = |crd: &serde_json::Value| crd["name"].as_str().unwrap().split('.').nth(1).unwrap().to_owned();
        assert_eq!(listed.crds().iter().map(word).collect::<Vec<_>>().join(" "), words, "{}", listed.stderr);
        listed
    }

    #[track_caller]
    pub fn named(self, name: &str, version: Option<&str>) -> Self {
        assert_eq!(self.json()["bundle"], serde_json::json!({"name": name, "version": version}));
        self
    }

    #[track_caller]
    pub fn keeps_secrets(self) -> Self {
        self.never_says(PASSWORD).never_says(BASIC)
    }
}
