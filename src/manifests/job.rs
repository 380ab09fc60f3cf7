//! `apply` as an upgrade's pre-step: a Job, with its ServiceAccount and RBAC.

use k8s_openapi::api::{
    batch::v1::{
        Job, JobSpec, PodFailurePolicy, PodFailurePolicyOnExitCodesRequirement, PodFailurePolicyOnPodConditionsPattern,
        PodFailurePolicyRule,
    },
    core::v1::{ConfigMap, ExecAction, PersistentVolumeClaimVolumeSource, PodSpec, Probe, Volume},
};
use serde_json::{Value, json};

use super::{Workload, pod, rbac, strings, workload::digests};
use crate::model::{EVENT_NAMESPACE, permissions};

const BACKUP_FOLDER: &str = "/backup";

/// The exit codes for bad input and for a refusal. A retry would end the same way.
const FINAL_EXIT_CODES: [i32; 2] = [2, 3];
const RETRIES: i32 = 4;
/// After five minutes Helm deletes the Job's ServiceAccount, under a running pod or a retry. The rest of that time is for
/// the pod to start, and for a wait that no timeout cuts short.
const HELM_TIMEOUT: &str = "3m30s";
/// Each release has a Job of its own. A week is time enough to read its log.
const KEPT_SECONDS: i32 = 7 * 24 * 60 * 60;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub(crate) enum Hook {
    Helm,
    #[value(name = "argocd")]
    ArgoCd,
}

/// The volume that takes the backup.
pub(crate) struct Backup<'a> {
    pub claim: &'a str,
    /// The group that kubelet gives the volume to. `None` for the pod's own, if it names one.
    pub group: Option<u32>,
}

pub(crate) fn render(
    workload: &Workload<'_>,
    host_network: bool,
    hook: Option<Hook>,
    backup: Option<Backup<'_>>,
) -> Vec<Value> {
    let component = workload.component("job");
    let (mut arguments, is_for_helm) = (workload.arguments("apply"), hook == Some(Hook::Helm));
    arguments.extend((is_for_helm && workload.shared.timeout.is_none()).then(|| format!("--timeout={HELM_TIMEOUT}")));
    let mut container = workload.container(arguments);
    if workload.is_managed() {
        (container.liveness_probe, container.readiness_probe) = (Some(harmless_probe()), Some(harmless_probe()));
    }
    let mut pod = PodSpec { restart_policy: Some("Never".into()), ..workload.pod(container, host_network) };
    let config_maps = workload.mount_crds(component, &mut pod);
    let mut permissions = workload.permissions_to_apply();
    if let Some(backup) = backup {
        back_up_to(&backup, &mut pod);
        permissions.extend(workload.platform.grantable([permissions::to_record_events(EVENT_NAMESPACE)]));
    }
    let spec = JobSpec {
        template: workload.template(component, pod),
        backoff_limit: Some(if is_for_helm { 0 } else { RETRIES }),
        pod_failure_policy: Some(failure_policy()),
        ttl_seconds_after_finished: Some(KEPT_SECONDS),
        ..Default::default()
    };
    // A Job runs once and cannot be edited, so other CRDs, another image or other flags need another name.
    let name = match workload.bundles {
        [(bundle, _)] if !workload.is_listed => component.release_name(bundle.id(), &(digests(bundle), &spec)),
        _ => component.content_name(&(workload.content(), &spec)),
    };
    let metadata = component.metadata(&name, Some(workload.namespace));

    let mut prerequisites = [rbac::with_account(component, workload.namespace, &permissions), config_maps].concat();
    let mut job = json!(Job { metadata, spec: Some(spec), status: None });
    let mut namespace = workload.backups.namespace();
    if let Some(hook) = hook {
        namespace.iter_mut().for_each(|object| object["metadata"]["annotations"] = hook.for_namespace());
        prerequisites.iter_mut().for_each(|object| object["metadata"]["annotations"] = hook.for_prerequisites());
        job["metadata"]["annotations"] = hook.for_job();
    }
    let marker = (hook == Some(Hook::ArgoCd)).then(|| release_marker(workload, name));
    namespace.into_iter().chain(prerequisites).chain([job]).chain(marker).collect()
}

/// Argo CD leaves hooks out when it compares, so a release that changed only hooks would never be synced. This is no
/// hook, changes with the Job, and is applied only once the Job has succeeded.
fn release_marker(workload: &Workload<'_>, job: String) -> Value {
    let component = workload.component("release");
    let metadata = component.metadata(&component.account_name(), Some(workload.namespace));
    json!(ConfigMap { metadata, data: Some([("job".into(), job)].into()), ..Default::default() })
}

/// AKS Automatic wants probes on every container. `apply` has deadlines of its own, so this one never ends it.
fn harmless_probe() -> Probe {
    Probe {
        exec: Some(ExecAction { command: Some(strings(["/crd-bootstrap", "--version"])) }),
        period_seconds: Some(60),
        timeout_seconds: Some(10),
        failure_threshold: Some(i32::MAX),
        ..Default::default()
    }
}

fn back_up_to(backup: &Backup<'_>, pod: &mut PodSpec) {
    let source = PersistentVolumeClaimVolumeSource { claim_name: backup.claim.into(), read_only: None };
    let volume = Volume { persistent_volume_claim: Some(source), ..Default::default() };
    pod::mount(pod, "backup", volume, BACKUP_FOLDER, false);
    for container in &mut pod.containers {
        container.args.get_or_insert_default().push(format!("--backup={BACKUP_FOLDER}"));
    }
    let security = pod.security_context.get_or_insert_default();
    security.fs_group = backup.group.map(i64::from).or(security.run_as_group);
    // Otherwise kubelet would open earlier backups to the group at each mount.
    security.fs_group_change_policy = Some("OnRootMismatch".into());
}

fn failure_policy() -> PodFailurePolicy {
    let is_final = PodFailurePolicyOnExitCodesRequirement {
        container_name: Some(pod::CONTAINER_NAME.into()),
        operator: "In".into(),
        values: FINAL_EXIT_CODES.into(),
    };
    let is_evicted = PodFailurePolicyOnPodConditionsPattern { type_: "DisruptionTarget".into(), status: "True".into() };
    let rules = vec![
        PodFailurePolicyRule { action: "FailJob".into(), on_exit_codes: Some(is_final), on_pod_conditions: None },
        PodFailurePolicyRule {
            action: "Ignore".into(),
            on_exit_codes: None,
            on_pod_conditions: Some(vec![is_evicted]),
        },
    ];
    PodFailurePolicy { rules }
}

/// Wraps the `yaml` of the backups' Namespace in a Helm condition, because that hook is never deleted and Helm 3 fails
/// to create a hook that exists. The condition is in comments, so that the file is still YAML.
pub(crate) fn as_template(object: &Value, yaml: String) -> String {
    if object["kind"] != "Namespace" || object["metadata"]["annotations"]["helm.sh/hook"].is_null() {
        return yaml;
    }
    let name = &object["metadata"]["name"];
    format!("# {{{{ if not (lookup \"v1\" \"Namespace\" \"\" {name}) }}}}\n{yaml}# {{{{ end }}}}\n")
}

impl Hook {
    /// Made before the Role in it, and never deleted.
    fn for_namespace(self) -> Value {
        match self {
            // Helm deletes a hook that has no policy before each run. Argo CD does so with any, so it must skip this.
            Self::Helm => {
                let mut annotations = helm("-30", "never");
                annotations["argocd.argoproj.io/hook"] = "Skip".into();
                annotations
            }
            // Argo CD syncs a namespace ahead of whatever is in it, hooks included.
            Self::ArgoCd => json!({"argocd.argoproj.io/sync-options": "Prune=false,Delete=false"}),
        }
    }

    /// Made first, and removed on success, so that neither the right to write CRDs nor a ConfigMap outlasts the upgrade.
    fn for_prerequisites(self) -> Value {
        match self {
            Self::Helm => helm("-20", "before-hook-creation,hook-succeeded"),
            Self::ArgoCd => argo_cd("-20", "BeforeHookCreation,HookSucceeded"),
        }
    }

    /// The Job runs before the application's own hooks, which may need the CRDs. It is kept for its log.
    fn for_job(self) -> Value {
        match self {
            Self::Helm => helm("-10", "before-hook-creation"),
            Self::ArgoCd => argo_cd("-10", "BeforeHookCreation"),
        }
    }
}

fn helm(weight: &str, deletion: &str) -> Value {
    json!({
        "helm.sh/hook": "pre-install,pre-upgrade",
        "helm.sh/hook-weight": weight,
        "helm.sh/hook-delete-policy": deletion,
    })
}

fn argo_cd(wave: &str, deletion: &str) -> Value {
    json!({
        "argocd.argoproj.io/hook": "PreSync",
        "argocd.argoproj.io/sync-wave": wave,
        "argocd.argoproj.io/hook-delete-policy": deletion,
    })
}
