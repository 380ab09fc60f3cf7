//! Finds what `docker login` or `helm registry login` has stored for a registry.

use std::{
    env, fs,
    io::ErrorKind,
    path::{Path, PathBuf},
    sync::mpsc,
    thread,
    time::Duration,
};

use docker_credential::{CredentialRetrievalError as Error, DockerCredential, get_credential_from_reader};
use oci_client::Reference;
use serde_json::{Map, Value, json};

/// A helper may wait for a keychain that nobody is there to unlock.
const HELPER_DEADLINE: Duration = Duration::from_secs(60);

/// Every login that is stored, each looked up only when it is asked for, since an earlier one may have expired. An error
/// says why a place gave none. It never quotes a helper, whose output may hold a secret.
pub(super) fn stored(registry: &str) -> impl Iterator<Item = Result<DockerCredential, String>> {
    let server = key(registry);
    let places = files().flat_map(|path| places(&path).into_iter().map(move |it| (path.clone(), it)));
    places.filter_map(move |(path, config)| {
        let found = config.and_then(|config| look_up(config, server.clone()));
        found.map_err(|cause| format!("{} {cause}", path.display())).transpose()
    })
}

/// The key in `config.json`. Docker stores the login for Docker Hub, the default registry, under a legacy URL.
fn key(registry: &str) -> String {
    let is_own = |own: &Reference| format!(".{registry}").ends_with(&format!(".{}", own.registry()));
    let own = "name".parse().ok().filter(is_own);
    own.map_or_else(|| registry.to_owned(), |own| format!("https://{}/v1/", own.resolve_registry()))
}

/// The file's helpers, and then its own entries. The crate would put a leftover entry before the helper.
fn places(path: &Path) -> Vec<Result<Value, String>> {
    let mut config = match fs::read(path).map(|bytes| serde_json::from_slice::<Map<String, Value>>(&bytes)) {
        Ok(Ok(config)) => config,
        Ok(Err(_)) => return vec![Err("is not valid".into())],
        Err(error) if error.kind() == ErrorKind::NotFound => return Vec::new(),
        Err(error) => return vec![Err(format!("cannot be read: {error}"))],
    };
    let mut auths = config.remove("auths").unwrap_or_default();
    let entries = auths.as_object_mut().into_iter().flat_map(Map::values_mut).filter_map(Value::as_object_mut);
    entries.for_each(|entry| entry.retain(|_, value| value != ""));
    vec![Ok(config.into()), Ok(json!({"auths": auths}))]
}

fn look_up(config: Value, server: String) -> Result<Option<DockerCredential>, String> {
    let (sender, receiver) = mpsc::channel();
    let ask = move || sender.send(get_credential_from_reader(config.to_string().as_bytes(), &server));
    thread::Builder::new().spawn(ask).map_err(|error| format!("cannot be used: {error}"))?;
    Err(match receiver.recv_timeout(HELPER_DEADLINE) {
        Ok(Ok(credential)) => return Ok(Some(credential)),
        Ok(Err(Error::NoCredentialConfigured)) => return Ok(None),
        Ok(Err(Error::HelperFailure { stdout, .. })) if stdout.contains("credentials not found") => return Ok(None),
        Ok(Err(Error::HelperFailure { helper, .. })) => format!("names {helper}, which failed"),
        Ok(Err(Error::HelperCommunicationError)) => "names a credential helper that cannot be run".into(),
        Ok(Err(Error::MalformedHelperResponse)) => "names a credential helper whose answer is not valid".into(),
        Ok(Err(_)) => "is not valid".into(),
        Err(_) => "names a credential helper that did not answer".into(),
    })
}

fn files() -> impl Iterator<Item = PathBuf> {
    let docker = set("DOCKER_CONFIG").or_else(|| in_home(".docker")).map(|folder| folder.join("config.json"));
    docker.into_iter().chain(helm_file("HELM_REGISTRY_CONFIG", "registry/config.json"))
}

/// The file that `variable` names, or else `name` in Helm's configuration folder.
pub(super) fn helm_file(variable: &str, name: &str) -> Option<PathBuf> {
    let preferences = if cfg!(target_os = "macos") { "Library/Preferences" } else { ".config" };
    let helm = set("HELM_CONFIG_HOME").or_else(|| Some(set("XDG_CONFIG_HOME").or(in_home(preferences))?.join("helm")));
    set(variable).or(helm.map(|folder| folder.join(name)))
}

fn set(variable: &str) -> Option<PathBuf> {
    env::var_os(variable).filter(|it| !it.is_empty()).map(PathBuf::from)
}

fn in_home(path: &str) -> Option<PathBuf> {
    Some(env::home_dir()?.join(path))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_dockers_own_hosts_share_its_login() {
        let own = "name".parse::<Reference>().unwrap().registry().to_owned();
        let (old_address, lookalike) = (format!("https://index.{own}/v1/"), format!("not{own}"));
        assert_eq!([key(&own), key(&format!("registry-1.{own}"))], [old_address.clone(), old_address]);
        assert_eq!(key(&lookalike), lookalike);
    }
}
