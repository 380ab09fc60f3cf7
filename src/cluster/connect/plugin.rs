//! Runs a kubeconfig's credential plugin. Its output is the credential, so no message quotes that.

use std::{
    io::{self, IsTerminal},
    process::Stdio,
    time::Duration,
};

use base64::{Engine, engine::general_purpose::STANDARD};
use k8s_openapi::jiff::Timestamp;
use kube::config::{Cluster, ExecConfig, ExecInteractiveMode};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::{process::Command, time::timeout};

use super::kuberc;
use crate::{cluster::DEFAULT_TIMEOUT, text::printable};

const CLUSTER_EXTENSION: &str = "client.authentication.k8s.io/exec";

#[derive(Clone)]
pub(super) struct Plugin {
    config: ExecConfig,
    /// `spec.cluster` of the plugin's input, if `provideClusterInfo` is set.
    cluster: Option<Value>,
}

#[derive(Deserialize)]
struct ExecCredential {
    status: Status,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Status {
    pub expiration_timestamp: Option<Timestamp>,
    pub token: Option<String>,
    pub client_certificate_data: Option<String>,
    pub client_key_data: Option<String>,
}

impl Plugin {
    pub fn new(config: &ExecConfig, cluster: &Cluster, authority: Option<Vec<u8>>) -> Self {
        let extension = cluster.extensions.iter().flatten().find(|it| it.name == CLUSTER_EXTENSION);
        let fields = [
            ("server", json!(cluster.server)),
            ("tls-server-name", json!(cluster.tls_server_name)),
            ("insecure-skip-tls-verify", json!(cluster.insecure_skip_tls_verify)),
            ("certificate-authority-data", json!(authority.map(|pem| STANDARD.encode(pem)))),
            ("proxy-url", json!(cluster.proxy_url)),
            ("disable-compression", json!(cluster.disable_compression)),
            ("config", json!(extension.map(|it| &it.extension))),
        ];
        let told = fields.into_iter().filter(|(_, value)| !value.is_null()).collect();
        Self { config: config.clone(), cluster: config.provide_cluster_info.then_some(told) }
    }

    pub async fn run(&self) -> Result<Status, String> {
        let program = self.config.command.as_deref().unwrap_or_default();
        let fault = |cause: &str| printable(&format!("the credential plugin {program} {cause}"));
        kuberc::check(program).map_err(|cause| fault(&cause))?;
        let is_interactive =
            self.config.interactive_mode != Some(ExecInteractiveMode::Never) && io::stdin().is_terminal();
        if self.config.interactive_mode == Some(ExecInteractiveMode::Always) && !is_interactive {
            return Err(fault("needs a terminal on standard input; run this in one, and give --from no pipe"));
        }
        let child = self.command(program, is_interactive).spawn().map_err(|error| {
            let hint = self.config.install_hint.as_deref().filter(|hint| !hint.is_empty());
            let hint = hint.unwrap_or("install it, or check the kubeconfig's user");
            fault(&format!("cannot be run: {error}; {}", hint.split_whitespace().collect::<Vec<_>>().join(" ")))
        })?;
        // A person may take any time to log in.
        let limit = if is_interactive { Duration::MAX } else { DEFAULT_TIMEOUT };
        let cause = match timeout(limit, child.wait_with_output()).await {
            Ok(Ok(output)) if output.status.success() => match serde_saphyr::from_slice(&output.stdout) {
                Ok(ExecCredential { status }) => return Ok(status),
                Err(_) => "printed no ExecCredential".to_owned(),
            },
            Ok(Ok(output)) => format!("failed ({})", output.status),
            Ok(Err(error)) => format!("failed ({error})"),
            Err(_) => format!("did not finish in {} s", limit.as_secs()),
        };
        Err(fault(&format!("{cause}; log in, and see what kubectl says with it")))
    }

    fn command(&self, program: &str, is_interactive: bool) -> Command {
        let mut spec = json!({"interactive": is_interactive});
        if let Some(cluster) = &self.cluster {
            spec["cluster"] = cluster.clone();
        }
        let request = json!({"apiVersion": self.config.api_version, "kind": "ExecCredential", "spec": spec});
        let variables = self.config.env.iter().flatten();
        let mut command = Command::new(program);
        command
            .args(self.config.args.iter().flatten())
            .envs(variables.filter_map(|it| Some((it.get("name")?, it.get("value").map_or("", String::as_str)))))
            .env("KUBERNETES_EXEC_INFO", request.to_string())
            .stdin(if is_interactive { Stdio::inherit() } else { Stdio::null() })
            .stdout(Stdio::piped())
            .kill_on_drop(true);
        command
    }
}
