//! A lane's admission and conversion webhooks, and the switches that make them misbehave.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU16, Ordering},
    },
    thread,
    time::Duration,
};

use serde_json::{Value, json};

use crate::{migration::webhooks::*, support::*};

/// No client writes this widget, so only the binary can damage it.
pub const VICTIM: &str = "w3";
/// The webhook denies a widget of this name with this status, which shows that a server consults it.
pub const CANARY: (&str, u16) = ("canary", 418);
/// Well within `actors::WAIT`, since nothing is promised of a write that outlasts that.
const SLOW_CREATE: Duration = Duration::from_millis(1200);
const SLOW_UPDATE: Duration = Duration::from_millis(200);

#[derive(Clone, Default)]
pub struct Switches {
    pub is_slow: Flag,
    pub has_held_create: Flag,
    /// The status with which real updates are denied, or 0.
    pub denial: Arc<AtomicU16>,
    pub drops_value: Flag,
    pub has_dropped_value: Flag,
    pub is_lossy: Flag,
}

pub struct Hooks {
    pub admission: Webhook,
    pub converter: Webhook,
    pub switches: Switches,
}

impl Hooks {
    pub fn install(scene: &Scene) -> Self {
        let switches = Switches::default();
        let (admitting, is_lossy) = (switches.clone(), switches.is_lossy.clone());
        let admission = Webhook::start(move |request| admitting.admit(request));
        let rule = json!({
            "apiGroups": [scene.group], "apiVersions": ["*"], "resources": ["widgets"], "operations": ["CREATE", "UPDATE"],
        });
        let configuration = json!({
            "apiVersion": "admissionregistration.k8s.io/v1",
            "kind": "MutatingWebhookConfiguration",
            "metadata": {"name": scene.bundle},
            "webhooks": [{
                "name": webhook_name(scene),
                "rules": [rule],
                "clientConfig": admission.client_config,
                "sideEffects": "None",
                "admissionReviewVersions": ["v1"],
            }],
        });
        scene.api.apply("test", &configuration);
        let converter = converting(move |object| {
            if is_lossy.is_raised() {
                lose_colour(object, VICTIM);
            }
        });
        Self { admission, converter, switches }
    }

    /// A round that fails can leave a fault on, which the next must not inherit.
    pub fn mend(&self) {
        let Switches { is_slow, denial, drops_value, is_lossy, .. } = &self.switches;
        for switch in [is_slow, drops_value, is_lossy] {
            switch.set(false);
        }
        denial.store(0, Ordering::SeqCst);
        [&self.admission, &self.converter].into_iter().for_each(|webhook| webhook.set_up(true));
    }
}

impl Switches {
    fn admit(&self, request: &Value) -> Value {
        let (is_create, denial) = (request["operation"] == "CREATE", self.denial.load(Ordering::SeqCst));
        if request["name"] == CANARY.0 {
            return deny(request, CANARY.1);
        }
        if self.is_slow.is_raised() {
            if is_create {
                self.has_held_create.set(true);
            }
            thread::sleep(if is_create { SLOW_CREATE } else { SLOW_UPDATE });
        }
        if denial != 0 && is_real_update(request) {
            return deny(request, denial);
        }
        // Dry runs too: a value that only a real write drops is lost if the process dies before it has put it back.
        if self.drops_value.is_raised() && request["name"] == VICTIM {
            self.has_dropped_value.set(true);
            return drop_colour();
        }
        allow()
    }
}
