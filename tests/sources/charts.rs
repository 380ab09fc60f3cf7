//! A Helm chart gives all of its CRDs, or says why it cannot.

use crd_bootstrap::Bundle;

use super::{fixtures::*, tools::*};
use crate::{files::helpers::*, support::*};

const NO_HELM: &str = "Chart.yaml: the chart must be rendered, and helm is not in PATH; install Helm 3 or 4";

fn packaged(name: &str) -> Tar {
    Tar::new().with(&format!("{name}/Chart.yaml"), CHART.replace("demo", name))
}

fn demo() -> Tar {
    packaged("demo").with("demo/crds/a.yaml", crd("a"))
}

fn folder() -> Folder {
    Folder::new().with("Chart.yaml", CHART).with("crds/a.yaml", crd("a")).with("templates/account.yaml", TEMPLATE)
}

fn templated(word: &str) -> String {
    format!("{{{{- if .Values.crds }}}}\n{}{{{{- end }}}}\n", crd(word))
}

#[test]
#[ignore = "needs hack/registry-tools"]
fn with_tools_the_crds_of_a_chart_archive_load_and_install() {
    let tools = Tools::get();
    let out = Folder::new();
    tools.run(&format!("helm package {}", case("chart-archive/chart")), &out);
    let applied = cluster().cli("apply").from(out.join("demo-1.0.0.tgz")).report();
    applied.exits(0).does("create").named("demo", Some("1.0.0"));
    let stamp = "-ojsonpath={.metadata.annotations.crd-bootstrap/version}";
    assert_eq!(cluster().kubectl(&["get", "crd", "widgets.example.com", stamp]), "1.0.0");
}

#[test]
#[ignore = "needs hack/registry-tools"]
fn with_tools_a_chart_and_its_package_have_the_crds_that_helm_shows() {
    let tools = Tools::get();
    let inner = packaged("inner").with("inner/crds/d.yaml", crd("d")).gzipped();
    let packed = packaged("packed").with("packed/crds/c.yaml", crd("c")).with("packed/charts/inner-1.2.0.tgz", inner);
    let chart = folder()
        .with("Chart.yaml", format!("{CHART}dependencies: [{{name: loose, version: 1.2.0, condition: x.enabled}}]"))
        .with("crds/deeper/e.YML", crd("e"))
        .with("crds/README.md", "kind: CustomResourceDefinition")
        .with("charts/loose/Chart.yaml", CHART.replace("demo", "loose"))
        .with("charts/loose/crds/b.yaml", crd("b"))
        .with("charts/packed-1.2.0.tgz", packed.gzipped())
        .with(".helmignore", "# drafts\ndraft-*\n/crds/old/\n")
        .with("crds/deeper/draft-y.yaml", crd("y"))
        .with("crds/old/x.yaml", crd("x"))
        .with("charts/_off/Chart.yaml", CHART)
        .with("charts/_off/crds/z.yaml", crd("z"));
    let out = Folder::new();
    tools.run(&format!("helm package {}", shown(chart.path())), &out);
    let by_helm = tools.run("helm template demo-1.2.0.tgz --include-crds", &out);
    by_helm.listed().holds("a b c d e");
    assert_eq!(chart.digests(), by_helm.digests());
    assert_eq!(out.join("demo-1.2.0.tgz").digests(), by_helm.digests());
    chart.listed().says("the CRDs of the optional subchart loose are taken");
}

#[test]
fn a_chart_names_the_bundle_if_nothing_else_does() {
    let archive = demo().gzipped();
    archive.listed().named("demo", Some("1.2.0"));
    list("-").stdin(&*archive).flags("--bundle-name mine").report().named("mine", Some("1.2.0"));
    list("-").stdin(&*archive).flags("--bundle-version 1.2.0-1").report().named("demo", Some("1.2.0-1"));
    demo().with("demo/bundle.yaml", "name: own").gzipped().listed().named("own", Some("1.2.0"));
    let embedded = Cli::new("bundle list").report().json()["bundle"].clone();
    assert_eq!(list("-").stdin(archive).flags("--with-embedded").report().json()["bundle"], embedded);
    list(folder().path()).without_tools().report().holds("a").named("demo", Some("1.2.0"));
    folder().with("bundle.yaml", "name: own").listed().named("own", Some("1.2.0"));
}

#[test]
fn a_name_or_version_that_no_bundle_may_have_needs_a_flag() {
    let odd = Tar::new().with("x/Chart.yaml", "name: My_Chart\nversion: latest").with("x/crds/a.yaml", CLEAN).gzipped();
    odd.is_refused("x/Chart.yaml: the bundle name \"My_Chart\" is not valid").says("or give --bundle-name");
    list("-").stdin(&*odd).flags("--bundle-name a").run().exits(2).says("or give --bundle-version");
    list("-").stdin(odd).flags("--bundle-name a --bundle-version 1.10.0").report().named("a", Some("1.10.0"));
}

#[test]
fn two_packages_must_agree_on_the_name() {
    let other = packaged("other").with("other/crds/b.yaml", crd("b"));
    let both = Folder::new().with("a.tgz", demo().gzipped()).with("b.tgz", other.gzipped());
    let both = |cli: Cli| cli.from(both.join("a.tgz")).from(both.join("b.tgz"));
    both.is_refused("gives the bundle name other, and another chart gives demo").says("--bundles");
}

#[test]
fn a_crd_that_helm_would_render_is_never_left_out() {
    let by_helper = "apiVersion: {{ include \"crd.api\" . }}\nkind: \"CustomResourceDefinition\"\n";
    let hiding_places = [
        ("templates/crds/b.yaml", templated("b")),
        ("templates/b.yaml", crd("b")),
        ("templates/_b.tpl", by_helper.into()),
        ("templates/b", "apiVersion: apiextensions.k8s.io/v1\nkind: {{ .Values.kind }}\n".into()),
        ("templates/b.yaml", "{{ dict \"kind\" \"CustomResourceDefinition\" | toYaml }}".into()),
        ("files/b.json", clean_json().to_string()),
        ("files/b.crd", crd("b")),
        ("files/b", crd("b")),
        ("crds/b.yaml.in", crd("b")),
    ];
    for (path, text) in hiding_places {
        let chart = folder().with(path, text);
        list(chart.path()).without_tools().run().exits(2).says(NO_HELM);
        let refusal = Bundle::builder().path(chart.path()).build().unwrap_err().to_string();
        assert!(refusal.contains(&format!("{path}:1: ")) && refusal.contains("renders no templates"), "{refusal}");
    }
    let subchart = packaged("sub").with("sub/templates/b.yaml", templated("b")).gzipped();
    list("-")
        .stdin(demo().with("demo/charts/sub.tgz", subchart).gzipped())
        .without_tools()
        .run()
        .exits(2)
        .says(NO_HELM);
}

#[test]
fn talk_of_crds_is_no_crd() {
    folder()
        .with("templates/role.yaml", "apiGroups: [apiextensions.k8s.io]\nresources: [customresourcedefinitions]\n")
        .with("templates/check.yaml", "{{ lookup \"apiextensions.k8s.io/v1\" \"CustomResourceDefinition\" \"\" \"\" }}")
        .with("values.yaml", "extra: []\n  # - kind: CustomResourceDefinition\n")
        .with("tests/crds_test.yaml", "documentSelector: {kind: CustomResourceDefinition}")
        .listed()
        .holds("a");
}

#[test]
fn a_subchart_that_is_missing_or_damaged_is_refused() {
    let needs = "dependencies:\n- name: sub\n";
    let missing = "the subchart sub is not in charts/, and may have CRDs; run: helm dependency build";
    folder().with("Chart.yaml", format!("{CHART}{needs}")).is_refused(&format!("Chart.yaml:5: {missing}"));
    demo().with("demo/requirements.yaml", needs).gzipped().is_refused(&format!("requirements.yaml:2: {missing}"));
    folder().with("charts/sub.tgz", &demo().gzipped()[..200]).is_refused("the archive is damaged");
    folder().with("charts/sub.tgz", "version https://example.com/lfs").is_refused("sub.tgz: is no packaged chart");
}

#[test]
fn crds_may_be_a_link_to_a_folder_that_is_passed_over() {
    let chart = folder().with("charts/sub/Chart.yaml", "name: sub").with("charts/_shared/b.yaml", crd("b"));
    chart.with_link("charts/sub/crds", "../_shared").listed().holds("a b");
    folder().with("ci/gen/b.yaml", crd("b")).with_link("crds/gen", "../ci/gen").listed().holds("a b");
}

#[test]
fn what_is_skipped_and_may_stand_for_crds_is_named() {
    Folder::new().with("a.yaml", crd("a")).with_link("gen", "../gone").listed().says("gen: skipped: this link leads");
    folder().with("crds/b.yaml.gz", gzip(crd("b"))).listed().holds("a").says("b.yaml.gz: skipped");
    demo().with("demo/crds/b.yaml.gz", gzip(crd("b"))).gzipped().listed().holds("a").says("b.yaml.gz: skipped");
}

#[test]
fn subcharts_may_not_nest_without_end() {
    let nested = (0..20).fold(demo().gzipped(), |inner, _| demo().with("demo/charts/demo.tgz", inner).gzipped());
    nested.is_refused("subcharts are nested more than 16 deep");
}

#[test]
fn a_dead_link_in_a_chart_may_stand_for_crds() {
    folder().with_link("files", "../gone").is_refused("files: cannot be read");
    let archive = demo().with_link(tar::EntryType::Symlink, "demo/files", "../../gone");
    archive.gzipped().is_refused("demo/files: this link leads to no file");
}

#[test]
fn charts_below_a_folder_are_read_beside_its_other_files() {
    let repository = Folder::new()
        .with("b.yaml", crd("b"))
        .with("charts/demo/Chart.yaml", CHART)
        .with("charts/demo/crds/a.yaml", crd("a"))
        .with("charts/demo/templates/account.yaml", TEMPLATE);
    repository.listed().holds("a b").named("default", None);
    let repository = repository.with("charts/demo/templates/c.yaml", templated("c"));
    list(repository.path()).without_tools().run().exits(2).says(NO_HELM);
}
