//! Admission and conversion webhooks, and an admission policy, for a scene's widgets.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

use base64::{Engine, engine::general_purpose::STANDARD};
use serde_json::{Value, json};

use crate::support::*;

/// A switch that a test shares with a webhook or a proxy.
#[derive(Clone, Default)]
pub struct Flag(Arc<AtomicBool>);

impl Flag {
    pub fn raised() -> Self {
        Self(Arc::new(AtomicBool::new(true)))
    }

    /// Returns what it was.
    pub fn set(&self, is_raised: bool) -> bool {
        self.0.swap(is_raised, Ordering::SeqCst)
    }

    pub fn is_raised(&self) -> bool {
        self.0.load(Ordering::SeqCst)
    }
}

pub fn allow() -> Value {
    json!({"allowed": true})
}

/// As controller-runtime passes on an API error that a validator met.
pub fn deny(request: &Value, code: u16) -> Value {
    let reason = match code {
        404 => "NotFound",
        409 => "Conflict",
        _ => "Forbidden",
    };
    let details = json!({"name": request["name"], "group": request["resource"]["group"], "kind": "widgets"});
    json!({"allowed": false, "status": {"code": code, "reason": reason, "message": "not now", "details": details}})
}

pub fn mutate(patch: &Value) -> Value {
    json!({"allowed": true, "patchType": "JSONPatch", "patch": STANDARD.encode(patch.to_string())})
}

pub fn drop_colour() -> Value {
    mutate(&json!([{"op": "remove", "path": "/spec/colour"}]))
}

pub fn is_real_update(request: &Value) -> bool {
    request["operation"] == "UPDATE" && request["dryRun"] != true
}

pub fn webhook_name(scene: &Scene) -> String {
    format!("guard.{}", scene.group)
}

pub fn validating(scene: &Scene, answer: impl Fn(&Value) -> Value + Clone + Send + 'static) -> Webhook {
    admitting(scene, "ValidatingWebhookConfiguration", answer)
}

pub fn mutating(scene: &Scene, answer: impl Fn(&Value) -> Value + Clone + Send + 'static) -> Webhook {
    admitting(scene, "MutatingWebhookConfiguration", answer)
}

/// Makes each real update take `delay` longer while `is_slow` is raised.
pub fn slowing(scene: &Scene, delay: Duration, is_slow: &Flag) -> Webhook {
    let is_slow = is_slow.clone();
    validating(scene, move |request| {
        if is_real_update(request) && is_slow.is_raised() {
            thread::sleep(delay);
        }
        allow()
    })
}

/// Puts `answer` before creates and updates of widgets, and waits until the server consults it.
fn admitting(scene: &Scene, kind: &str, answer: impl Fn(&Value) -> Value + Clone + Send + 'static) -> Webhook {
    let is_consulted = Flag::default();
    let consulted = is_consulted.clone();
    let webhook = Webhook::start(move |request| {
        consulted.set(true);
        if request["name"] == "canary" { allow() } else { answer(request) }
    });
    let configuration = json!({
        "apiVersion": "admissionregistration.k8s.io/v1",
        "kind": kind,
        "metadata": {"name": scene.bundle},
        "webhooks": [{
            "name": webhook_name(scene),
            "rules": [rule(scene, &["CREATE", "UPDATE"])],
            "clientConfig": webhook.client_config,
            "sideEffects": "None",
            "timeoutSeconds": 30,
            "admissionReviewVersions": ["v1"],
        }],
    });
    scene.api.apply("test", &configuration);
    let (path, canary) =
        (scene.widgets_path("v1alpha1") + "?dryRun=All", scene.widget("v1alpha1", "canary", &json!({})));
    wait_until("the webhook", || {
        scene.api.call("POST", &path, "application/json", Some(&canary));
        is_consulted.is_raised()
    });
    webhook
}

fn rule(scene: &Scene, operations: &[&str]) -> Value {
    json!({"apiGroups": [scene.group], "apiVersions": ["*"], "resources": ["widgets"], "operations": operations})
}

/// Denies updates of `w1` by a ValidatingAdmissionPolicy, and returns its name.
pub fn freeze_by_policy(scene: &Scene) -> String {
    let name = format!("freeze-{}", scene.group);
    let object = |kind: &str, spec: Value| json!({"apiVersion": "admissionregistration.k8s.io/v1", "kind": kind, "metadata": {"name": name}, "spec": spec});
    let validation =
        json!({"expression": "object.metadata.name != 'w1'", "messageExpression": "'it is ' + object.spec.colour"});
    let policy =
        json!({"matchConstraints": {"resourceRules": [rule(scene, &["UPDATE"])]}, "validations": [validation]});
    scene.api.apply("test", &object("ValidatingAdmissionPolicy", policy));
    let binding = json!({"policyName": name, "validationActions": ["Deny"]});
    scene.api.apply("test", &object("ValidatingAdmissionPolicyBinding", binding));
    let path = scene.widgets_path("v1alpha1") + "/w1?dryRun=All";
    wait_until("the policy", || {
        scene.api.call("PATCH", &path, "application/merge-patch+json", Some(&json!({}))).0 == 422
    });
    name
}

/// A conversion webhook that relabels each object, and then shows it to `edit`.
pub fn converting(edit: impl Fn(&mut Value) + Clone + Send + 'static) -> Webhook {
    Webhook::start(move |request| {
        let mut objects = request["objects"].as_array().unwrap().clone();
        for object in &mut objects {
            object["apiVersion"] = request["desiredAPIVersion"].clone();
            edit(object);
        }
        json!({"result": {"status": "Success"}, "convertedObjects": objects})
    })
}

/// Drops the colour of the widget called `name`, on its way to v1.
pub fn lose_colour(object: &mut Value, name: &str) {
    if object["metadata"]["name"] == name && object["apiVersion"].as_str().unwrap().ends_with("/v1") {
        object.get_mut("spec").and_then(Value::as_object_mut).map(|spec| spec.remove("colour"));
    }
}

/// A client's create of the widget `held`, which a webhook keeps in flight.
pub struct HeldCreate {
    is_held: Flag,
    is_released: Flag,
    client: std::sync::Mutex<Option<JoinHandle<(u16, Value)>>>,
    _webhook: Webhook,
}

impl HeldCreate {
    /// The create is let go `hold` after the CRD's spec next changes, or by `finish`.
    pub fn prepare(scene: &Scene, hold: Duration) -> Self {
        let (is_held, is_released) = (Flag::default(), Flag::default());
        let (held, released, api, crd) = (is_held.clone(), is_released.clone(), scene.api.clone(), scene.name.clone());
        let webhook = validating(scene, move |request| {
            if request["operation"] == "CREATE" && request["name"] == "held" {
                let generation = || api.crd(&crd)["metadata"]["generation"].clone();
                let first = generation();
                held.set(true);
                wait_until("a change of the CRD", || released.is_raised() || generation() != first);
                let changed = Instant::now();
                wait_until("the end of the hold", || released.is_raised() || changed.elapsed() > hold);
            }
            allow()
        });
        Self { is_held, is_released, client: Default::default(), _webhook: webhook }
    }

    /// Sends it through v1alpha1, and returns once the webhook has it.
    pub fn begin(&self, scene: &Scene, spec: &Value) {
        let (api, widget) = (scene.api.clone(), scene.widget("v1alpha1", "held", spec));
        let path = scene.widgets_path("v1alpha1") + "?fieldManager=owner";
        let client = thread::spawn(move || api.call("POST", &path, "application/json", Some(&widget)));
        *self.client.lock().unwrap() = Some(client);
        wait_until("the create to be held", || self.is_held.is_raised());
    }

    /// Returns once the server has acknowledged it.
    #[track_caller]
    pub fn finish(&self) {
        self.is_released.set(true);
        let (code, answer) = self.client.lock().unwrap().take().expect("it never began").join().unwrap();
        assert_eq!(code, 201, "{answer}");
    }
}
