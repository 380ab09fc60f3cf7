//! Which kubeconfig counts, and what its fields mean. As in Go, an empty field is one that is not set.
//!
//! No message quotes a value that could be a secret.

use std::{
    env, fs,
    path::{Path, PathBuf},
};

use base64::{Engine, engine::general_purpose::STANDARD};
use kube::{
    Config,
    config::{AuthInfo, Cluster, Kubeconfig, KubeconfigError},
};
use secrecy::{ExposeSecret, SecretString};

use super::{
    ConnectError, Target,
    authenticator::Source,
    plugin::Plugin,
    proxy::Proxy,
    settings::{Settings, is_loopback, is_tls, parse_url},
    tls::{Identity, Trust},
};
use crate::text::{first_few, list, printable, quote};

/// `load` appends the `kubectl config view` command to a message that ends in this.
const CHECK: &str = "check it with:";

/// The settings, and the contents of the kubeconfig files.
pub(super) fn load(target: &Target) -> Result<(Settings, Vec<Vec<u8>>), ConnectError> {
    let named = named_files(target);
    let usual = env::home_dir().map(|home| home.join(".kube/config")).filter(|file| file.exists());
    let files = named.clone().unwrap_or_else(|| usual.into_iter().collect());
    let view =
        target.flags().iter().fold("kubectl config view".to_owned(), |all, flag| format!("{all} {}", quote(flag)));
    let fault = |cause: String| ConnectError::Kubeconfig {
        files: if files.is_empty() { "of the pod".into() } else { list(files.iter().map(|file| file.display())) },
        cause: printable(&if cause.ends_with(CHECK) { format!("{cause} {view}") } else { cause }),
    };
    // Read before they are parsed, so that a file which is replaced in between shows as changed. A pipe reads only once.
    let contents = files.iter().filter(|file| file.is_file()).flat_map(std::fs::read).collect();
    let configs = files.iter().map(|file| read(file)).collect::<Result<Vec<_>, _>>().map_err(fault)?;
    // A file that was asked for must never fall through to the pod's cluster.
    let (cluster, mut user) = match named.is_none() && configs.iter().all(|config| config.contexts.is_empty()) {
        true => in_pod().filter(|_| target.context.is_none()).ok_or(ConnectError::NotConfigured)?,
        false => choose(&configs, target.context.as_deref()).map_err(fault)?,
    };
    user.impersonate = target.as_user.clone().or(user.impersonate);
    user.impersonate_groups = Some(target.as_groups.clone()).filter(|it| !it.is_empty()).or(user.impersonate_groups);
    let mut settings = interpret(&cluster, &user).map_err(fault)?;
    // A service account ignores HTTPS_PROXY, because a pod's NO_PROXY often omits its own API server.
    if settings.proxy.is_none() && configs.iter().any(|config| !config.contexts.is_empty()) {
        settings.proxy = Proxy::from_environment(&settings.server).map_err(fault)?;
    }
    Ok((settings, contents))
}

/// Missing files in `KUBECONFIG` are passed over, unless all are.
fn named_files(target: &Target) -> Option<Vec<PathBuf>> {
    if let Some(file) = &target.kubeconfig {
        return Some(vec![file.clone()]);
    }
    let listed = env::var_os("KUBECONFIG")?;
    let listed: Vec<PathBuf> = env::split_paths(&listed).filter(|file| !file.as_os_str().is_empty()).collect();
    let present: Vec<PathBuf> = listed.iter().filter(|file| file.exists()).cloned().collect();
    [present, listed].into_iter().find(|files| !files.is_empty())
}

fn read(file: &Path) -> Result<Kubeconfig, String> {
    // A relative command with no slash left in it would be looked for in PATH.
    Kubeconfig::read_from(std::path::absolute(file).unwrap_or_default()).map_err(|error| match error {
        KubeconfigError::ReadConfig(cause, _) => format!("{cause}; check the path"),
        // The YAML error is withheld, because it quotes nearby lines, which may hold a secret.
        _ => format!("it is not a valid kubeconfig; {CHECK}"),
    })
}

fn in_pod() -> Option<(Cluster, AuthInfo)> {
    let config = Config::incluster().ok()?;
    let cluster = Cluster {
        server: Some(config.cluster_url.to_string()),
        certificate_authority: Some(config.root_cert_file?.to_str()?.to_owned()),
        ..Cluster::default()
    };
    Some((cluster, config.auth_info))
}

/// The first file that sets the current context, or that has an entry of some name, decides it.
fn choose(configs: &[Kubeconfig], chosen: Option<&str>) -> Result<(Cluster, AuthInfo), String> {
    let contexts = || configs.iter().flat_map(|config| &config.contexts);
    let choose_one = match contexts().count() {
        0 => format!("it has no contexts; {CHECK}"),
        count => format!("choose among {} with --context", first_few(contexts().map(|it| &it.name), count)),
    };
    let name =
        chosen.filter(|name| !name.is_empty()).or_else(|| configs.iter().find_map(|it| set(&it.current_context)));
    let name = name.ok_or_else(|| format!("no context is current; {choose_one}"))?;
    let context = contexts().find(|it| it.name == name).and_then(|it| it.context.as_ref());
    let context = context.ok_or_else(|| format!("there is no context {name:?}; {choose_one}"))?;

    let cluster = configs.iter().flat_map(|it| &it.clusters).find(|it| it.name == context.cluster);
    let cluster = cluster.and_then(|it| it.cluster.clone());
    let cluster = cluster.ok_or_else(|| format!("there is no cluster {:?}; {CHECK}", context.cluster))?;
    let user = configs.iter().flat_map(|it| &it.auth_infos).find(|it| Some(&*it.name) == set(&context.user));
    Ok((cluster, user.and_then(|it| it.auth_info.clone()).unwrap_or_default()))
}

fn interpret(cluster: &Cluster, user: &AuthInfo) -> Result<Settings, String> {
    let mut warnings = Vec::new();
    let authority =
        pem("certificate-authority", set(&cluster.certificate_authority_data), &cluster.certificate_authority)?;
    let trust = match (cluster.insecure_skip_tls_verify == Some(true), authority.clone()) {
        (true, authority) => {
            let ignored = "insecure-skip-tls-verify is set, so the kubeconfig's certificate authority is not used";
            warnings.extend(authority.map(|_| ignored.to_owned()));
            Trust::Anyone
        }
        (false, authority) => authority.map_or(Trust::System, Trust::Authority),
    };
    let identity = identity(user)?;

    let scheme = if trust == Trust::System && identity.is_none() { "http" } else { "https" };
    let server = set(&cluster.server).and_then(|server| parse_url(server, scheme)).map(|(server, _)| server);
    let server = server.filter(|server| matches!(server.scheme_str(), Some("http" | "https")));
    let server = server.ok_or("its server is no address; write one such as https://example.com:6443")?;

    let mut delegated = impersonation(user)?;
    let mut source = source(cluster, authority, user, identity.is_some());
    delegated.auth_provider = user.auth_provider.clone().filter(|provider| provider.name != "oidc");
    if !is_tls(&server) && !is_loopback(&server) {
        if !matches!(source, Source::None) || delegated.auth_provider.is_some() {
            warnings.push("the server's address is plain HTTP, so no credentials are sent to it".to_owned());
        }
        (source, delegated.auth_provider) = (Source::None, None);
    }
    Ok(Settings {
        proxy: set(&cluster.proxy_url).map(|url| Proxy::parse(url, "proxy-url")).transpose()?,
        tls_server_name: set(&cluster.tls_server_name).map(str::to_owned),
        // On one machine, compressing costs more than it saves.
        compresses: cluster.disable_compression != Some(true) && !is_loopback(&server),
        server,
        trust,
        identity,
        source,
        delegated,
        warnings,
    })
}

fn identity(user: &AuthInfo) -> Result<Option<Identity>, String> {
    let Some(certificate) = pem("client-certificate", set(&user.client_certificate_data), &user.client_certificate)?
    else {
        return Ok(None);
    };
    let key = pem("client-key", secret(&user.client_key_data), &user.client_key)?;
    Ok(Some(Identity { certificate, key: key.ok_or("its client certificate has no key; add client-key")? }))
}

/// A plugin runs only if there are no other credentials.
fn source(cluster: &Cluster, authority: Option<Vec<u8>>, user: &AuthInfo, has_certificate: bool) -> Source {
    let token = secret(&user.token).map(SecretString::from);
    let oidc = user.auth_provider.as_ref().filter(|provider| provider.name == "oidc");
    if let Some(path) = set_path(&user.token_file) {
        Source::File { path: path.into(), fallback: token }
    } else if let Some(token) = token {
        Source::Token(token)
    } else if let Some(name) = set(&user.username) {
        Source::Password(format!("{name}:{}", secret(&user.password).unwrap_or_default()).into())
    } else if let Some(provider) = oidc {
        Source::Token(provider.config.get("id-token").cloned().unwrap_or_default().into())
    } else {
        let exec = user.exec.as_ref().filter(|_| !has_certificate);
        exec.map_or(Source::None, |exec| Source::Plugin(Box::new(Plugin::new(exec, cluster, authority))))
    }
}

fn impersonation(user: &AuthInfo) -> Result<AuthInfo, String> {
    let chosen = AuthInfo {
        impersonate: set(&user.impersonate).map(str::to_owned),
        impersonate_uid: set(&user.impersonate_uid).map(str::to_owned),
        impersonate_groups: user.impersonate_groups.clone().filter(|groups| !groups.is_empty()),
        impersonate_user_extra: user.impersonate_user_extra.clone().filter(|extra| !extra.is_empty()),
        ..AuthInfo::default()
    };
    let has_details = chosen.impersonate_uid.is_some()
        || chosen.impersonate_groups.is_some()
        || chosen.impersonate_user_extra.is_some();
    match chosen.impersonate {
        None if has_details => Err("a group, uid or extra is to be impersonated, and no user; add --as USER".into()),
        _ => Ok(chosen),
    }
}

/// From `<field>-data`, or else from the file that `<field>` names.
fn pem(field: &str, data: Option<&str>, file: &Option<String>) -> Result<Option<Vec<u8>>, String> {
    let decode = |data: &str| {
        let decoded = STANDARD.decode(data.split_whitespace().collect::<String>());
        decoded.map_err(|_| format!("{field}-data is not base64; encode the PEM file with: base64 -w0"))
    };
    let read = |file| fs::read(file).map_err(|error| format!("{field} {file}: {error}; check the path"));
    data.map(decode).or_else(|| set_path(file).map(read)).transpose()
}

fn set(field: &Option<String>) -> Option<&str> {
    field.as_deref().filter(|text| !text.is_empty())
}

fn secret(field: &Option<SecretString>) -> Option<&str> {
    field.as_ref().map(ExposeSecret::expose_secret).filter(|text| !text.is_empty())
}

/// kube resolves an empty path to the kubeconfig's folder, with a slash at its end.
fn set_path(field: &Option<String>) -> Option<&str> {
    set(field).filter(|path| !path.ends_with('/'))
}
