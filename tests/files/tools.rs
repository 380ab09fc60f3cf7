//! What kubectl, kustomize and Helm really print.

use super::helpers::*;
use crate::support::*;

fn chart() -> Folder {
    let template = format!("{{{{- if .Values.enabled }}}}\n{}{{{{- end }}}}\n", edited("420", "{{ .Values.size }}"));
    Folder::new()
        .with("Chart.yaml", "apiVersion: v2\nname: widgets\nversion: 1.0.0\n")
        .with("values.yaml", "enabled: true\nsize: 420\n")
        .with("crds/widgets.yaml", CLEAN)
        .with("templates/widgets.yaml", template)
        .with("templates/account.yaml", "apiVersion: v1\nkind: ServiceAccount\nmetadata:\n  name: a\n")
}

#[test]
fn kubectl_get() {
    for flags in [&["-oyaml", NAME][..], &["-ojson", NAME], &["-oyaml", "-ltier=core", "--show-managed-fields"]] {
        let output = cluster().kubectl(&[&["get", "crd"], flags].concat());
        assert!(output.contains("crd-bootstrap/digest") && output.contains("storedVersions"), "{output}");
        output.is_clean();
    }
}

#[test]
fn the_api_servers_own_list() {
    let path = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions?labelSelector=tier%3Dcore";
    cluster().kubectl(&["get", "--raw", path]).is_clean();
}

#[test]
fn kubectl_apply_with_its_last_applied_annotation() {
    let file = Folder::new().with("a.yaml", CLEAN);
    let output = cluster().kubectl(&["apply", "--dry-run=server", "-oyaml", "-f", file.path().to_str().unwrap()]);
    assert!(output.contains("last-applied-configuration"), "{output}");
    output.is_clean();
}

#[test]
fn kustomize_build() {
    let folder = Folder::new()
        .with("a.yaml", edited("  labels:\n    tier: core\n", ""))
        .with("kustomization.yaml", "resources: [a.yaml]\nlabels: [{pairs: {tier: core}}]\n");
    output_of(binaries().join("kubectl"), &["kustomize"], &folder).is_clean();
}

#[test]
#[ignore = "needs helm"]
fn with_tools_helm_template() {
    let helm = binaries().join("helm");
    output_of(&helm, &["template", "."], &chart()).is_clean().says("skipped 1 ServiceAccount document");
    output_of(&helm, &["template", ".", "--set=enabled=false", "--include-crds"], &chart()).is_clean();
}

#[test]
#[ignore = "needs helm"]
fn with_tools_a_chart_with_its_crd_in_crds_and_in_templates() {
    let chart = chart();
    assert_eq!((|cli: Cli| cli.from(chart.path()).with_tools()).digests(), CLEAN.digests());
    chart.join("crds").is_clean();
}
