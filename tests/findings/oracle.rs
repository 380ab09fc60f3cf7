//! Stores objects under a loose schema, upgrades to a strict one, and sets our findings beside the server's dry runs.

use serde_json::{Value, json};

use super::object;
use crate::support::*;

pub struct Trial {
    /// The findings that name the object.
    pub findings: Vec<Value>,
    /// Those of `doctor`, afterwards.
    pub diagnosis: Vec<Value>,
    /// The causes for which the server rejects a copy of it, and a write that changes nothing.
    pub on_create: Vec<Value>,
    pub on_rewrite: Vec<Value>,
    pub loses_managed_fields: bool,
}

#[derive(Debug, PartialEq)]
pub enum Verdict {
    Valid,
    Invalid,
    Unwritable,
    NotEvaluated,
}

/// `None` for each object that even the loose schema rejects.
pub fn try_objects(scene: &Scene, loose: &Value, strict: &Value, objects: &[Value]) -> Vec<Option<Trial>> {
    let crd = |schema: &Value| scene.widgets("v1*").set("spec/versions/0/schema/openAPIV3Schema", schema.clone());
    let (widgets, json) = (scene.widgets_path("v1"), "application/json");
    let named = |object: &Value, name: &str| {
        let mut widget = object.clone();
        widget["apiVersion"] = format!("{}/v1", scene.group).into();
        (widget["kind"], widget["metadata"]) = ("Widget".into(), json!({"name": name}));
        widget
    };
    scene.apply("1.0.0", &[&crd(loose)]).exits(0);
    let store =
        |(index, object)| Some(scene.api.call("POST", &widgets, json, Some(&named(object, &format!("o{index}")))));
    let stored: Vec<_> = objects.iter().enumerate().map(|it| store(it).filter(|(code, _)| *code == 201)).collect();

    // The marker shows when the server has adopted the new schema.
    let strict = crd(strict)
        .set("spec/versions/0/schema/openAPIV3Schema/properties/marker", json!({"type": "boolean", "default": true}));
    let findings = scene
        .release("apply --allow unwritable-objects --all-objects", "2.0.0", &[&strict])
        .report()
        .exits(0)
        .findings();
    wait_until("the new schema", || {
        scene.api.items(&format!("{widgets}?limit=1")).iter().all(|it| it["marker"] == true)
    });

    let diagnosis = scene.cluster.cli("doctor --all-objects").arg(&scene.name).report().findings();

    let causes = |(code, answer): &(u16, Value)| {
        assert!([200, 201, 422].contains(code), "{code} {answer}");
        answer["details"]["causes"].as_array().cloned().unwrap_or_default()
    };
    let trial = |(_, object): (u16, Value)| {
        let name = object["metadata"]["name"].as_str().unwrap();
        let is_named = |it: &&Value| it["objects"].as_array().unwrap().contains(&format!("default/{name}").into());
        let copy = scene.api.call("POST", &format!("{widgets}?dryRun=All"), json, Some(&named(&object, "copy")));
        let path = format!("{widgets}/{name}?dryRun=All");
        let rewrite = scene.api.call("PATCH", &path, "application/merge-patch+json", Some(&json!({})));
        Trial {
            findings: findings.iter().filter(is_named).cloned().collect(),
            diagnosis: diagnosis.iter().filter(is_named).cloned().collect(),
            on_create: causes(&copy),
            on_rewrite: causes(&rewrite),
            loses_managed_fields: rewrite.0 == 200 && rewrite.1["metadata"]["managedFields"].is_null(),
        }
    };
    stored.into_iter().map(|it| it.map(trial)).collect()
}

pub fn ours<'a>(findings: impl IntoIterator<Item = &'a Value> + Clone) -> Verdict {
    let has = |rule: &str| findings.clone().into_iter().any(|it| it["rule"] == rule && it["notEvaluated"] != true);
    match () {
        () if has("unwritable-objects") => Verdict::Unwritable,
        () if has("invalid-objects") => Verdict::Invalid,
        () if findings.clone().into_iter().any(|it| it["notEvaluated"] == true) => Verdict::NotEvaluated,
        () => Verdict::Valid,
    }
}

impl Trial {
    /// By the causes that `is_about` picks.
    pub fn servers(&self, is_about: impl Fn(&Value) -> bool) -> Verdict {
        if self.on_rewrite.iter().any(&is_about) || self.loses_managed_fields {
            Verdict::Unwritable
        } else if self.on_create.iter().any(&is_about) {
            Verdict::Invalid
        } else {
            Verdict::Valid
        }
    }
}

/// A field before and after, and values of it.
pub struct Case {
    pub loose: Value,
    pub strict: Value,
    pub values: Value,
}

/// Every value must get the server's verdict. Returns the verdicts.
#[track_caller]
pub fn assert_agreement(cases: &[Case]) -> Vec<Verdict> {
    let field = |index: usize| format!("f{index}");
    let schema = |pick: fn(&Case) -> &Value| {
        object(
            json!({"spec": object(cases.iter().enumerate().map(|(index, case)| (field(index), pick(case).clone())).collect())}),
        )
    };
    let values = |(index, case): (usize, &Case)| {
        case.values.as_array().unwrap().iter().map(|value| (index, value.clone())).collect::<Vec<_>>()
    };
    let values: Vec<(usize, Value)> = cases.iter().enumerate().flat_map(values).collect();
    let objects: Vec<Value> = values.iter().map(|(index, value)| json!({"spec": {field(*index): value}})).collect();

    let trials = try_objects(&Scene::new(), &schema(|it| &it.loose), &schema(|it| &it.strict), &objects);

    let (mut verdicts, mut disagreements) = (Vec::new(), Vec::new());
    for ((index, value), trial) in values.iter().zip(trials) {
        let trial = trial.unwrap_or_else(|| panic!("{} rejects {value}", cases[*index].loose));
        let servers = trial.servers(|_| true);
        for (who, ours) in [("apply", ours(&trial.findings)), ("doctor", ours(&trial.diagnosis))] {
            if ours != servers {
                let (strict, causes) = (&cases[*index].strict, json!(trial.on_create));
                disagreements
                    .push(format!("{value} under {strict}: {who} says {ours:?}, the server {servers:?} {causes}"));
            }
        }
        verdicts.push(servers);
    }
    assert!(disagreements.is_empty(), "{}", disagreements.join("\n"));
    verdicts
}
