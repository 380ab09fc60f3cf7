//! What a webhook says can quote an object, so only the log has it.

use serde_json::json;

use crate::support::*;

const PASSWORD: &str = "hunter2";

#[test]
fn webhooks_words_reach_the_log_and_no_report_readyz_or_event() {
    let converter = Webhook::start(|_| json!({"result": {"status": "Failure", "message": format!("bad {PASSWORD}")}}));
    let admitter = Webhook::start(|_| {
        let details = json!({"causes": [{"field": "spec", "message": PASSWORD}]});
        json!({"allowed": false, "status": {"code": 422, "message": format!("bad {PASSWORD}"), "details": details}})
    });
    for is_conversion in [true, false] {
        let scene = Scene::new();
        scene.apply("1.0.0", &[&scene.widgets("v1alpha1* v1").field("tint")]).exits(0);
        scene.put("v1alpha1", "blue", &json!({"size": 1}));
        let mut next = scene.widgets("v1alpha1 v1*");
        if is_conversion {
            let conversion = json!({"spec": {"conversion": converter.conversion()}});
            scene.api.merge(&crd_path(&scene.name), "installer", &conversion);
            wait_until("the webhook", || {
                scene.api.call("GET", &(scene.widgets_path("v1") + "/blue"), "", None).0 == 500
            });
            next = next.set("spec/conversion", converter.conversion());
            let checkup = scene.cluster.cli("doctor -o markdown").arg(&scene.name).run().exits(3);
            assert!(!checkup.stdout.contains(PASSWORD) && checkup.stderr.contains(PASSWORD), "{checkup:?}");
        } else {
            deny_updates_of_the_crd(&scene, &admitter);
        }

        let report = scene.release("apply -o markdown", "2.0.0", &[&next]).run().exits(3);
        let replica = scene.replica("2.0.0", &[&next]);
        replica.wait_until_unready("the log has its words");
        let event = wait_for("an Event", || scene.events("Refused").pop());

        for shown in [report.stdout, replica.readiness(), event.to_string()] {
            assert!(shown.contains("the log has its words") && !shown.contains(PASSWORD), "{shown}");
        }
        assert!(report.stderr.contains(PASSWORD) && replica.log().contains(PASSWORD), "{}", report.stderr);
    }
}

fn deny_updates_of_the_crd(scene: &Scene, webhook: &Webhook) {
    let rule = json!({"apiGroups": ["apiextensions.k8s.io"], "apiVersions": ["*"], "resources": ["*"], "operations": ["UPDATE"]});
    let configuration = json!({
        "apiVersion": "admissionregistration.k8s.io/v1",
        "kind": "ValidatingWebhookConfiguration",
        "metadata": {"name": scene.bundle},
        "webhooks": [{
            "name": scene.name,
            "rules": [rule],
            "objectSelector": {"matchLabels": {"crd-bootstrap/bundle": scene.bundle}},
            "clientConfig": webhook.client_config,
            "sideEffects": "None",
            "admissionReviewVersions": ["v1"],
        }],
    });
    scene.api.apply("test", &configuration);
    let path = crd_path(&scene.name) + "?dryRun=All";
    wait_until("the webhook", || {
        scene.api.call("PATCH", &path, "application/merge-patch+json", Some(&json!({}))).0 == 422
    });
}
