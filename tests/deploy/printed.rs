//! The objects that a `manifests` command printed.

use serde_json::{Value, json};

use crate::support::*;

pub struct Printed(pub Vec<Value>);

impl Printed {
    #[track_caller]
    pub fn by(cli: Cli) -> Self {
        Self(serde_saphyr::from_multiple(&cli.run().exits(0).stdout).unwrap())
    }

    #[track_caller]
    pub fn the(&self, kind: &str) -> &Value {
        self.0.iter().find(|object| object["kind"] == kind).unwrap_or_else(|| panic!("no {kind}"))
    }

    /// The spec of the one workload's pods.
    pub fn pod(&self) -> &Value {
        let in_template = self.0.iter().find_map(|object| object.pointer("/spec/template/spec"));
        in_template.unwrap_or_else(|| &self.the("Pod")["spec"])
    }

    pub fn container(&self) -> &Value {
        &self.pod()["containers"][0]
    }

    pub fn arguments(&self) -> Vec<String> {
        words(&self.container()["args"])
    }

    pub fn apply(&self, api: &Api) {
        self.0.iter().for_each(|object| drop(api.apply("test", object)));
    }

    /// Applies them, and waits until each binding has taken effect for `user`.
    pub fn grant(&self, api: &Api, user: &str) {
        self.apply(api);
        for role in self.0.iter().filter(|object| object["rules"].is_array()) {
            let namespace = role["metadata"]["namespace"].as_str().unwrap_or("default");
            let review = json!({"spec": {"namespace": namespace}});
            wait_until("the roles to take effect", || {
                let answer = api.as_user(user).create("/apis/authorization.k8s.io/v1/selfsubjectrulesreviews", &review);
                let granted = answer["status"]["resourceRules"].as_array().unwrap().clone();
                role["rules"].as_array().unwrap().iter().all(|rule| granted.contains(rule))
            });
        }
    }
}

pub fn words(list: &Value) -> Vec<String> {
    list.as_array().into_iter().flatten().map(|word| word.as_str().unwrap().to_owned()).collect()
}
