//! A Helm chart gives all of its CRDs, or says why it cannot.

use super::{fixtures::*, tools::*};
use crate::{files::helpers::*, support::*};

const PIPE: &str = "run: helm template RELEASE CHART -n NAMESPACE --include-crds | crd-bootstrap apply -f -";

fn packaged(name: &str) -> Tar {
    Tar::new().with(&format!("{name}/Chart.yaml"), CHART.replace("demo", name))
}

fn demo() -> Tar {
    packaged("demo").with("demo/crds/a.yaml", crd("a"))
}

/// It would load as plain files too.
fn plain_folder() -> Folder {
    Folder::new().with("Chart.yaml", CHART).with("crds/a.yaml", crd("a"))
}

fn folder() -> Folder {
    plain_folder().with("templates/account.yaml", TEMPLATE)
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
fn only_a_package_names_the_bundle_and_only_if_nothing_else_does() {
    let archive = demo().gzipped();
    archive.listed().named("demo", Some("1.2.0"));
    list("-").stdin(&*archive).flags("--bundle-name mine").report().named("mine", Some("1.2.0"));
    list("-").stdin(&*archive).flags("--bundle-version 2.0.0").report().named("demo", Some("2.0.0"));
    demo().with("demo/bundle.yaml", "name: own").gzipped().listed().named("own", Some("1.2.0"));
    let embedded = Cli::new("bundle list").report().json()["bundle"].clone();
    assert_eq!(list("-").stdin(archive).flags("--with-embedded").report().json()["bundle"], embedded);
    folder().listed().holds("a").named("default", None);
    folder().with("bundle.yaml", "name: own").listed().named("own", None);
}

#[test]
fn a_name_or_version_that_no_bundle_may_have_needs_a_flag() {
    let odd = Tar::new().with("x/Chart.yaml", "name: My_Chart\nversion: 1.10").with("x/crds/a.yaml", CLEAN).gzipped();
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
        let refused = demo().with(&format!("demo/{path}"), &text).gzipped().is_refused(&format!("demo/{path}:1: "));
        refused.says(&format!("{PIPE} --bundle-name demo --bundle-version 1.2.0"));
        folder().with(path, text).is_refused(PIPE);
    }
    let renamed = list("-").stdin(demo().with("demo/files/b", crd("b")).gzipped()).flags("--bundle-name mine");
    renamed.run().exits(2).says("--bundle-name mine --bundle-version 1.2.0");
    let subchart = packaged("sub").with("sub/templates/b.yaml", templated("b")).gzipped();
    demo().with("demo/charts/sub.tgz", subchart).gzipped().is_refused("charts/sub.tgz/sub/templates/b.yaml:1: ");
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
    plain_folder().with("charts/sub.tgz", &demo().gzipped()[..200]).is_refused("the archive is damaged");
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
fn a_folder_that_loads_as_plain_files_keeps_its_name_and_its_crds() {
    let chart = plain_folder().with("templates/b.yaml", crd("b")).with("files/c.yaml", crd("c"));
    chart.listed().holds("a b c").named("default", None).says("taken as it is written").says(PIPE);
}

#[test]
fn such_a_folder_gives_its_packaged_subcharts_and_says_what_may_be_missing() {
    let subchart = packaged("sub").with("sub/crds/b.yaml", crd("b")).with("sub/templates/c.yaml", templated("c"));
    let subchart = subchart.gzipped();
    plain_folder().with("charts/sub.tgz", &subchart).listed().holds("a b").says("CRDs may be missing").says(PIPE);
    Folder::new().with("Chart.yaml", CHART).with("charts/sub.tgz", subchart).is_refused(PIPE);
}

#[test]
fn charts_below_a_folder_are_read_beside_its_other_files() {
    let repository = Folder::new()
        .with("b.yaml", crd("b"))
        .with("charts/demo/Chart.yaml", CHART)
        .with("charts/demo/crds/a.yaml", crd("a"))
        .with("charts/demo/templates/account.yaml", TEMPLATE);
    repository.listed().holds("a b").named("default", None);
    repository.with("charts/demo/templates/c.yaml", templated("c")).is_refused(PIPE);
}

#[test]
#[ignore = "needs CRD_CORPUS"]
fn cert_managers_templated_crds_are_refused() {
    let chart = folder().with_link("templates/crds", corpus().join("cert-manager-templated/v1.18.6"));
    chart.is_refused("templates/crds/crd-certificaterequests.yaml:1: ").says(PIPE);
}
