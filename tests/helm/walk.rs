//! The commands of docs/start.md, from a cluster that helm has filled.

use serde_json::json;

use super::{User, publish, text};
use crate::support::*;

#[test]
#[ignore = "needs helm"]
fn with_tools_init_update_and_apply_take_charts_to_the_newest_release_that_passes_and_helm_follows() {
    let cluster = ControlPlane::start();
    let scene = Scene::on(&cluster);
    let user = User::new(&scene);
    let shop = |version, crd: Crd| {
        let crd = text(&crd.annotated("example.com/team", "{{ .Values.team }}-{{ .Release.Namespace }}"));
        let templated = ("templates/crds.yaml", format!("{{{{ if .Values.team }}}}\n{crd}{{{{ end }}}}"));
        user.chart("shop", version, &[templated])
    };
    let widgets = || scene.widgets("v1*");
    let (kept, dropped) = (Crd::new("routes", "edge.example.com", "v1*"), Crd::new("paths", "edge.example.com", "v1*"));
    let edge = |version, crds: String| user.chart("edge", version, &[("crds/all.yaml", crds)]);
    let charts = [
        shop("1.0.0", widgets().field("tint")),
        shop("1.1.0", widgets().field("tint").field("shape")),
        shop("2.0.0", widgets()),
        edge("1.0.0", text(&kept) + &text(&dropped)),
        edge("1.1.0", text(&kept.clone().field("host"))),
    ];
    let _repository = publish(&user, "main", &charts.each_ref().map(String::as_str));
    user.helm("install store main/shop --version 1.0.0 -n stores --create-namespace --set team=blue");
    user.helm("install edge main/edge --version 1.0.0");
    scene.put("v1", "a", &json!({"tint": "red"}));

    let printed = user.cli("bundle init").run().exits(0).stdout;
    user.write("bundles.yaml", &printed);
    user.cli("plan --bundles bundles.yaml").run().exits(2).says("values: is FILL-IN");
    user.write("store.yaml", &user.try_helm("get values -o yaml store --namespace=stores").unwrap());
    user.write("bundles.yaml", &printed.replace("FILL-IN", "store.yaml"));
    user.cli("bundle update --bundles bundles.yaml").run().exits(0).says("shop 2.0.0 is refused");
    user.cli("apply --bundles bundles.yaml --drain-time 500ms").run().exits(0);
    user.helm("upgrade store main/shop --version 1.1.0 -n stores");
    user.helm("upgrade edge main/edge");

    user.cli("status --current --bundles bundles.yaml").run().exits(0);
    assert_eq!((scene.stamped_version(), &scene.stored()[0]["spec"]), (json!("1.1.0"), &json!({"tint": "red"})));
    assert_eq!(scene.live()["metadata"]["annotations"]["example.com/team"], "blue-stores");
    assert!(cluster.api.crd(&kept.name())["spec"].to_string().contains("host"));
    user.cli("bundle init").run().exits(0).says("# No longer in their charts: paths.edge").never_says("edge-2");
}
