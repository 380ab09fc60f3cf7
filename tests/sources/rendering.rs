//! A chart whose CRDs are in its templates, rendered by the real helm.

use serde_json::{Value, json};

use super::{fixtures::*, server::Server};
use crate::{files::helpers::*, support::*};

const RELEASE: &str = "--helm-release shop/web";
const SECRET: &str = "apiVersion: v1\nkind: Secret\nmetadata: {name: a}\nstringData: {a: '{{ .Values.password }}'}\n";

fn chart(template: &str) -> Folder {
    Folder::new().with("Chart.yaml", CHART).with("templates/crds.yaml", template)
}

fn switched(word: &str) -> String {
    format!("{{{{- if .Values.crds.enabled }}}}\n{}{{{{- end }}}}\n", crd(word))
}

/// The flags may name files in `chart`.
fn rendered(chart: &Folder, flags: &str) -> impl Fn(Cli) -> Cli {
    move |mut cli| {
        cli.command.current_dir(chart.path());
        cli.flags("-f .").flags(flags).with_tools()
    }
}

#[test]
#[ignore = "needs helm"]
fn with_tools_a_folder_and_its_package_at_a_url_give_the_crds_that_helm_prints() {
    let chart = chart(&format!("{}---\n{SECRET}", edited("420", "{{ add 400 20 }}")))
        .with("Chart.yaml", format!("{CHART}kubeVersion: '>=9.0.0'\n"))
        .with("crds/a.yaml", crd("a"));
    let expected = [crd("a").digests(), CLEAN.digests()].concat();
    assert_eq!(rendered(&chart, "").digests(), expected);

    let out = Folder::new();
    output_of(binaries().join("helm"), &["package", chart.path().to_str().unwrap()], &out);
    let server = Server::of(std::fs::read(out.join("demo-1.2.0.tgz")).unwrap());
    let fetched = list(server.url("http", "/demo.tgz")).with_tools().report().named("demo", Some("1.2.0"));
    assert_eq!(fetched.crds().iter().map(|crd| crd["digest"].clone()).collect::<Vec<_>>(), expected);
}

#[test]
#[ignore = "needs helm"]
fn with_tools_a_chart_that_renders_no_crd_names_its_switch_and_later_values_win() {
    let chart = chart(&switched("a"))
        .with("values.yaml", "crds: {enabled: false, keep: false}\nmetrics: {enabled: false}\n")
        .with("off.yaml", "crds: {enabled: false}")
        .with("-on,%zz.yaml", "crds: {enabled: yes}");
    rendered(&chart, "").is_refused("Chart.yaml: the chart renders no CRD; crds.enabled: true may turn them on");
    rendered(&chart, "--values off.yaml --values=-on,%zz.yaml").listed().holds("a");
    rendered(&chart, "--values http://localhost/a.yaml").is_refused("values are not downloaded");
    rendered(&chart, "--values -").is_refused("no values came from this pipe");
    let chart = chart.with("crds/b.yaml", crd("b"));
    rendered(&chart, "").listed().holds("b").says("its templates render no CRD; crds.enabled: true may");
}

#[test]
#[ignore = "needs helm"]
fn with_tools_values_switch_a_subchart_off() {
    let chart = Folder::new()
        .with("Chart.yaml", format!("{CHART}dependencies: [{{name: sub, version: 1.2.0, condition: sub.enabled}}]"))
        .with("crds/a.yaml", crd("a"))
        .with("charts/sub/Chart.yaml", CHART.replace("demo", "sub"))
        .with("charts/sub/crds/b.yaml", crd("b"))
        .with("mine.yaml", "sub: {enabled: false}");
    rendered(&chart, "--values mine.yaml").listed().holds("a");
}

#[test]
#[ignore = "needs helm"]
fn with_tools_no_value_is_printed_or_left_on_disk_whether_helm_succeeds_or_fails() {
    let temporary = Folder::new();
    let export = |template: &str| {
        let chart = chart(&crd("a")).with("templates/other.yaml", template).with("mine.yaml", PASSWORD);
        let cli = rendered(&chart, "--values -")(Cli::new("bundle export")).stdin(format!("password: {PASSWORD}"));
        let outcome = cli.with_env("TMPDIR", temporary.path()).with_env("HELM_DEBUG", "true").run();
        outcome.keeps_secrets()
    };
    export(SECRET).exits(0).never_says("Secret");
    export("{{ fail .Values.password }}").exits(2).says("may quote a secret");
    export("{{ fail (printf \"user:%s\" .Values.password | b64enc) }}").exits(2).says("demo/templates/other.yaml:1");
    export("a: {{ printf \"{{%s: a}: b}\" .Values.password }}")
        .exits(2)
        .says("helm fails at demo/templates/other.yaml");
    export("{{ required \"set a host\" .Values.host }}").exits(2).says("set a host").says("--values");
    assert_eq!(std::fs::read_dir(temporary.path()).unwrap().count(), 0);
}

#[test]
#[ignore = "needs helm"]
fn with_tools_helm_asks_no_cluster_and_a_chart_that_insists_on_an_api_renders() {
    let proxy = Proxy::start(ControlPlane::shared());
    let lookup = "# {{ lookup \"v1\" \"Namespace\" \"\" \"default\" }}\n";
    let insists = "{{ if not (.Capabilities.APIVersions.Has \"example.com/v1\") }}{{ fail \"no API\" }}{{ end }}";
    let chart = chart(&format!("{lookup}{}", crd("a"))).with("templates/monitor.yaml", insists);
    let listed = rendered(&chart, "")(Cli::new("bundle list")).kubeconfig(&proxy.kubeconfig).report();
    listed.holds("a").says("asks about the cluster, and helm is shown none");
    assert_eq!(proxy.count(|_| true), 0);
}

#[test]
#[ignore = "needs helm"]
fn with_tools_a_ca_that_is_generated_is_left_out_and_one_from_the_values_is_kept() {
    let bundle = "        caBundle: {{ .Values.ca | default (genSelfSignedCertWithKey \"a\" nil nil 9 (genPrivateKey \
                  \"ecdsa\")).Cert | b64enc }}\n        service:\n";
    let chart = chart(&with_webhook(CLEAN, "shop", "shop/cert").replace("        service:\n", bundle))
        .with("mine.yaml", json!({"ca": super::server::IDENTITY.cert.pem()}).to_string());
    let ca = |flags: &str| {
        let export = rendered(&chart, flags)(Cli::new("bundle export")).report().exits(0);
        (export.json()["items"][0]["spec"]["conversion"]["webhook"]["clientConfig"]["caBundle"].is_string(), export)
    };
    let (has_ca, generated) = ca(RELEASE);
    generated.says("left out what the chart makes at random: the conversion webhook's caBundle");
    assert_eq!((has_ca, ca("--values mine.yaml").0), (false, true));
}

#[test]
#[ignore = "needs helm"]
fn with_tools_a_release_is_asked_for_only_where_it_decides_something() {
    let labelled = crd("a").replace("tier: core", "tier: {{ .Release.Name }}");
    let hooked = with_webhook(&crd("b"), "{{ .Release.Namespace }}", "{{ .Release.Namespace }}/cert");
    let chart = chart(&format!("{labelled}---\n{hooked}"));
    rendered(&chart, "")
        .is_refused("the address of the conversion webhook of widgets.b.example.com depends on the release")
        .says("--helm-release NAMESPACE/NAME");
    assert_eq!(webhook_of(&rendered(&chart, RELEASE).exported()[1]), ["shop", "shop/cert"]);
    assert_eq!(webhook_of(&rendered(&chart, "--webhook-namespace mine").exported()[1]), ["mine", "mine/cert"]);
    assert_eq!(rendered(&chart, "--exclude *.b.*").exported()[0]["metadata"]["labels"], Value::Null);

    let chart = chart.with("templates/crds.yaml", with_webhook(CLEAN, "shop", "shop/{{ .Release.Name }}"));
    rendered(&chart, "").is_refused("the CA injection annotation of");
    let chart = chart.with("templates/crds.yaml", edited("420", "{{ randInt 1 1000000000 }}"));
    rendered(&chart, RELEASE).is_refused(&format!("the spec of {NAME} differs at each rendering"));
}

#[test]
#[ignore = "needs helm"]
fn with_tools_only_what_helm_would_own_is_marked_for_the_release() {
    let hook = crd("c").replace("\nmetadata:\n", "\nmetadata:\n  annotations: {helm.sh/hook: pre-install}\n");
    let dumped = format!("---\n# Source: demo/templates/a.yaml\n{}", crd("a"));
    let chart = chart(&format!("{}---\n{hook}", crd("b"))).with("crds/a.yaml", dumped);
    let owners = |flags| -> Value {
        let crds = rendered(&chart, flags).exported();
        crds.iter().map(|crd| crd["metadata"]["annotations"]["meta.helm.sh/release-name"].clone()).collect()
    };
    assert_eq!((owners(RELEASE), owners("")), (json!([null, "web", null]), json!([null, null, null])));
}

#[test]
#[ignore = "needs helm"]
fn with_tools_a_pod_gets_rendered_crds_only_inline() {
    let chart = chart(&crd("a"));
    let job = |flags| rendered(&chart, flags)(Cli::new("manifests job --image example.com/a:1")).run();
    job("").exits(2).says("which the pod does not have; use --inline");
    job("--inline --helm-release shop/web").exits(0).says("--from=/crds/demo-1.json.gz").never_says("helm-release");
}

#[test]
#[ignore = "needs helm"]
fn with_tools_advised_commands_keep_the_values_the_release_and_the_namespace() {
    let chart = chart(CLEAN).with("my values.yaml", "a: b");
    let plan = rendered(&chart, "--helm-release shop/web --webhook-namespace shop --allow data-loss=gone.example.com");
    let advised = "--values 'my values.yaml' --webhook-namespace=shop --helm-release=shop/web";
    plan(Cli::new("plan --values").arg("my values.yaml")).run().exits(2).says(advised);
}

#[test]
fn values_or_a_release_without_a_chart_are_refused() {
    for flags in [RELEASE, "--values a.yaml"] {
        (|cli: Cli| CLEAN.given_to(cli).flags(flags))
            .is_refused("are for a Helm chart, and no source has a Chart.yaml");
    }
}

#[test]
fn the_earlier_release_of_a_chart_need_not_be_one() {
    let chart = Folder::new().with("Chart.yaml", CHART).with("crds/a.yaml", CLEAN);
    Cli::new("plan --against -").stdin(CLEAN).from(chart.path()).flags(RELEASE).run().exits(0);
}
