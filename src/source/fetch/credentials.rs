//! Finds what `docker login` or `helm registry login` has stored for a registry.

use std::{env, fs::File, io::BufReader, path::PathBuf, sync::mpsc, thread, time::Duration};

use docker_credential::{CredentialRetrievalError as Error, DockerCredential, get_credential_from_reader};
use oci_client::Reference;

/// A helper may wait for a keychain that nobody is there to unlock.
const HELPER_DEADLINE: Duration = Duration::from_secs(60);

/// The error says why there are none. It never quotes a helper, whose output may hold a secret.
pub(super) fn find(registry: &str) -> Result<DockerCredential, String> {
    let server = key(registry);
    let (sender, receiver) = mpsc::channel();
    thread::Builder::new().spawn(move || sender.send(search(&server))).map_err(|error| error.to_string())?;
    receiver.recv_timeout(HELPER_DEADLINE).unwrap_or_else(|_| Err("the credential helper did not answer".into()))
}

/// The key in `config.json`. Docker stores the login for Docker Hub, the default registry, under a legacy URL.
fn key(registry: &str) -> String {
    let is_own = |own: &Reference| format!(".{registry}").ends_with(&format!(".{}", own.registry()));
    let own = "name".parse().ok().filter(is_own);
    own.map_or_else(|| registry.to_owned(), |own| format!("https://{}/v1/", own.resolve_registry()))
}

fn search(server: &str) -> Result<DockerCredential, String> {
    let mut trouble = None;
    for path in files() {
        let cause = match File::open(&path).map(|file| get_credential_from_reader(BufReader::new(file), server)) {
            Ok(Ok(credential)) => return Ok(credential),
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => continue,
            Ok(Err(Error::NoCredentialConfigured)) => continue,
            Ok(Err(Error::HelperFailure { stdout, .. })) if stdout.contains("credentials not found") => continue,
            Ok(Err(Error::HelperFailure { helper, .. })) => format!("names {helper}, which failed"),
            Ok(Err(Error::HelperCommunicationError)) => "names a credential helper that cannot be run".into(),
            Ok(Err(Error::MalformedHelperResponse)) => "names a credential helper whose answer is not valid".into(),
            Ok(Err(_)) => "is not valid".into(),
            Err(error) => format!("cannot be read: {error}"),
        };
        trouble.get_or_insert(format!("{} {cause}", path.display()));
    }
    Err(trouble.unwrap_or_else(|| "no credentials are stored for it".into()))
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
