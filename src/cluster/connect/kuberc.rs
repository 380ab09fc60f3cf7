//! The user's policy on credential plugins, which kubectl reads from its kuberc.

use std::{env, fs, io::ErrorKind, path::PathBuf};

use serde::Deserialize;

use crate::{source::decode, text::printable};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Preference {
    credential_plugin_policy: Option<String>,
    credential_plugin_allowlist: Option<Vec<Entry>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Entry {
    /// kubectl 1.35 calls it `name`.
    #[serde(alias = "name")]
    command: String,
}

/// Why `program` may not run, if it may not. A kuberc that cannot be understood may have been meant to forbid it.
pub(super) fn check(program: &str) -> Result<(), String> {
    let named = env::var_os("KUBERC").filter(|it| !it.is_empty());
    let is_off = named.as_ref().is_some_and(|it| it == "off")
        || env::var("KUBECTL_KUBERC").is_ok_and(|it| it.eq_ignore_ascii_case("false"));
    let usual = || Some(env::home_dir()?.join(".kube/kuberc"));
    let Some(file) = named.clone().map(PathBuf::from).or_else(usual).filter(|_| !is_off) else { return Ok(()) };
    let fault = |cause: &str| printable(&format!("may not run: {} {cause}", file.display()));
    let text = match fs::read(&file) {
        Err(error) if named.is_none() && matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            return Ok(());
        }
        Err(error) => return Err(fault(&format!("cannot be read: {error}; check it, or set KUBERC=off"))),
        Ok(bytes) => decode(&bytes).ok(),
    };
    let documents: Option<Vec<Preference>> = text.and_then(|text| serde_saphyr::from_multiple(&text).ok());
    let documents = documents.ok_or_else(|| fault("is not a valid kuberc; correct it, or set KUBERC=off"))?;
    documents.iter().try_for_each(|preference| preference.allows(program).map_err(fault))
}

impl Preference {
    fn allows(&self, program: &str) -> Result<(), &'static str> {
        let found = which::which(program).ok();
        let is_it = |it: &Entry| it.command == program || found.is_some() && which::which(&it.command).ok() == found;
        match (self.credential_plugin_policy.as_deref().unwrap_or_default(), &self.credential_plugin_allowlist) {
            ("" | "AllowAll", None) => Ok(()),
            ("Allowlist", Some(entries)) if entries.iter().any(is_it) => Ok(()),
            ("Allowlist", _) => Err("does not have it in credentialPluginAllowlist; add it there if you trust it"),
            ("DenyAll", _) => Err("has credentialPluginPolicy: DenyAll; use other credentials, or change that"),
            (_, None) => Err("has an unknown credentialPluginPolicy; use AllowAll, DenyAll or Allowlist"),
            (_, Some(_)) => Err("has a credentialPluginAllowlist, which needs credentialPluginPolicy: Allowlist"),
        }
    }
}
