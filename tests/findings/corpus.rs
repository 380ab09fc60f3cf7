//! Real projects' rules and patterns, on their example objects and on seeded mutations of them, against the server.
//!
//! `ORACLE_SEED` and `ORACLE_CASES` choose other or more objects.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
};

use fastrand::Rng;
use serde_json::{Map, Value, json};

use super::{
    is_old_server, object,
    oracle::{Verdict, ours, try_objects},
};
use crate::support::*;

const RULES: &str = "x-kubernetes-validations";
const WORDS: &[&str] = &[
    "",
    "a",
    "b",
    "/a",
    "/a//b",
    "/a/..",
    "*.a",
    "a.b/c",
    "é",
    "0s",
    "1s",
    "5m",
    "10",
    "10.0.0.1",
    "10.0.0.0/8",
    "::/0",
];

fn documents_in(folder: &Path) -> Vec<Value> {
    let files = walkdir::WalkDir::new(folder).sort_by_file_name().into_iter().flatten();
    files
        .filter(|it| it.path().extension().is_some_and(|it| it == "yaml"))
        .flat_map(|it| documents(it.path()))
        .collect()
}

fn children(schema: &mut Value) -> impl Iterator<Item = &mut Value> {
    schema.as_object_mut().into_iter().flatten().flat_map(|(keyword, value)| match keyword.as_str() {
        "properties" => value.as_object_mut().unwrap().values_mut().collect(),
        "items" | "additionalProperties" => vec![value],
        _ => Vec::new(),
    })
}

fn visit(schema: &mut Value, edit: &mut impl FnMut(&mut Map<String, Value>)) {
    schema.as_object_mut().into_iter().for_each(&mut *edit);
    children(schema).for_each(|child| visit(child, edit));
}

/// Makes and mutates objects, with the words of the rules around each field.
struct Mutator {
    rng: Rng,
    /// The rules whose fields some object has set.
    reached: BTreeSet<String>,
}

impl Mutator {
    fn value(&mut self, schema: &Value, example: Option<&Value>, around: &str) -> Value {
        let rules = schema[RULES].as_array().map_or(&[][..], Vec::as_slice);
        self.reached.extend(rules.iter().map(|it| it["message"].as_str().unwrap().to_owned()));
        let around = rules.iter().fold(around.to_owned(), |text, it| text + it["rule"].as_str().unwrap());
        let example = example.filter(|it| it.is_object() || self.rng.u8(..8) > 0);
        match schema["type"].as_str().unwrap_or("string") {
            "object" => self.fields(schema, example, &around),
            "array" => {
                let length = self.rng.usize(1..=3).min(schema["maxItems"].as_u64().unwrap_or(3) as usize);
                let mut items: Vec<Value> = (0..length)
                    .map(|index| self.value(&schema["items"], example.and_then(|it| it.get(index)), &around))
                    .collect();
                if length > 1 && self.rng.u8(..4) == 0 {
                    items[1] = items[0].clone();
                }
                items.into()
            }
            _ if example.is_some() => example.cloned().unwrap(),
            _ if schema["enum"].is_array() => self.rng.choice(schema["enum"].as_array().unwrap()).unwrap().clone(),
            "boolean" => self.rng.bool().into(),
            "integer" | "number" => (*self.rng.choice(&[0, 1, 2, 80, 443]).unwrap()).into(),
            _ if schema["format"] == "date-time" => "2020-01-31T10:00:00Z".into(),
            _ if schema["format"] == "byte" => "YQ==".into(),
            _ => {
                let quoted: Vec<&str> = around.split(['\'', '"']).skip(1).step_by(2).collect();
                let words = if quoted.is_empty() || self.rng.bool() { WORDS } else { &quoted };
                let word = self.rng.choice(words).unwrap();
                word.chars().take(schema["maxLength"].as_u64().unwrap_or(99) as usize).collect::<String>().into()
            }
        }
    }

    fn fields(&mut self, schema: &Value, example: Option<&Value>, around: &str) -> Value {
        let mut fields = Map::new();
        for (name, field) in schema["properties"].as_object().into_iter().flatten() {
            let example = example.and_then(|it| it.get(name));
            let is_required = schema["required"].as_array().is_some_and(|it| it.contains(&name.as_str().into()));
            let matters = example.is_some() || around.contains(&format!(".{name}")) || field[HAS_RULES] == true;
            if is_required || name == "spec" || matters && self.rng.u8(..4) > 0 {
                fields.insert(name.clone(), self.value(field, example, around));
            }
        }
        if schema["additionalProperties"].is_object() {
            let key = self.rng.choice(WORDS).unwrap();
            fields.insert((*key).into(), self.value(&schema["additionalProperties"], None, around));
        }
        fields.into()
    }
}

/// Marks a schema with rules in it, so that mutations go there.
const HAS_RULES: &str = "hasRules";

fn mark(schema: &mut Value) -> bool {
    let has_rules = children(schema).fold(false, |found, child| mark(child) | found) || schema.get(RULES).is_some();
    schema.as_object_mut().map(|it| it.insert(HAS_RULES.into(), has_rules.into()));
    has_rules
}

#[derive(Debug, Default)]
struct Score {
    rules: usize,
    evaluated: usize,
    verdicts: BTreeMap<String, usize>,
}

/// Gives each rule a number for a message, so that the server's verdict can be had rule by rule.
fn try_rules(cluster: &ControlPlane, crd: &Value, examples: &[Value], score: &mut Score) {
    let storage = crd["spec"]["versions"].as_array().unwrap().iter().find(|it| it["storage"] == true).unwrap();
    let (mut strict, mut rules) = (storage["schema"]["openAPIV3Schema"].clone(), Vec::new());
    visit(&mut strict, &mut |node| {
        // A mutation that fails these would keep the server from evaluating any rule.
        let others = "description pattern minLength minItems minProperties minimum maximum anyOf oneOf allOf not";
        node.retain(|keyword, _| !others.split(' ').any(|it| it == keyword));
        node.retain(|keyword, _| !keyword.starts_with("x-kubernetes-list-"));
        for rule in node.get_mut(RULES).into_iter().flat_map(|it| it.as_array_mut().unwrap()) {
            rules.push((format!("rule-{}-", rules.len()), rule["rule"].clone()));
            rule["message"] = rules.last().unwrap().0.as_str().into();
            rule.as_object_mut().unwrap().remove("messageExpression");
        }
    });
    if rules.is_empty() {
        return;
    }
    let (mut loose, mut marked) = (strict.clone(), strict.clone());
    visit(&mut loose, &mut |node| drop(node.remove(RULES)));
    mark(&mut marked);
    let mut mutator = Mutator { rng: Rng::with_seed(setting("ORACLE_SEED", 1) as u64), reached: BTreeSet::new() };
    let examples: Vec<&Value> = examples.iter().filter(|it| it["kind"] == crd["spec"]["names"]["kind"]).collect();
    let mutation = |index: usize| mutator.value(&marked, examples.get(index % (examples.len() + 2)).copied(), "");
    let mutations: Vec<Value> = (0..setting("ORACLE_CASES", 30)).map(mutation).collect();
    let objects: Vec<Value> = examples.into_iter().cloned().chain(mutations).collect();

    let trials = try_objects(&Scene::on(cluster), &loose, &strict, &objects);

    let name = &crd["metadata"]["name"];
    assert!(trials.iter().flatten().count() * 2 > objects.len(), "{name} rejects most mutations");
    for (object, trial) in objects.iter().zip(&trials).filter_map(|(object, it)| Some((object, it.as_ref()?))) {
        let (ours, servers) = (ours(&trial.diagnosis), trial.servers(|_| true));
        assert!(
            ours == servers || ours == Verdict::NotEvaluated,
            "{name}: doctor says {ours:?}, the server {servers:?} of {object}"
        );
    }
    for (id, rule) in &rules {
        let is_about = |it: &Value| it["message"].as_str().unwrap().contains(id);
        let mut is_evaluated = mutator.reached.contains(id);
        for (object, trial) in objects.iter().zip(&trials).filter_map(|(object, it)| Some((object, it.as_ref()?))) {
            let (ours, servers) = (ours(trial.findings.iter().filter(|it| is_about(it))), trial.servers(is_about));
            is_evaluated &= ours != Verdict::NotEvaluated;
            assert!(
                ours == servers || ours == Verdict::NotEvaluated,
                "{name}: {rule}: we say {ours:?}, the server {servers:?} of {object}"
            );
            *score.verdicts.entry(format!("{ours:?}")).or_default() += 1;
        }
        (score.rules, score.evaluated) = (score.rules + 1, score.evaluated + usize::from(is_evaluated));
    }
}

fn try_releases(releases: &[&str]) -> Score {
    let (corpus, cluster, mut score) = (corpus(), ControlPlane::start(), Score::default());
    let examples: Vec<Value> = ["gateway-api", "prometheus-operator", "cluster-api"]
        .iter()
        .flat_map(|it| documents_in(&corpus.join(it).join("objects")))
        .collect();
    for crd in releases.iter().flat_map(|release| documents_in(&corpus.join(release))) {
        if crd["kind"] == "CustomResourceDefinition" {
            try_rules(&cluster, &crd, &examples, &mut score);
        }
    }
    println!("{releases:?}: {score:?}");
    assert!(
        score.verdicts["Invalid"] > 50 && score.verdicts["Valid"] > 50,
        "too one-sided to prove anything: {score:?}"
    );
    score
}

#[test]
#[ignore = "needs CRD_CORPUS"]
fn nearly_all_of_gateway_apis_rules_are_evaluated_and_none_otherwise_than_by_the_server() {
    let score = try_releases(&[if is_old_server() { "gateway-api-experimental/v1.2.1" } else { "gateway-api/v1.6.1" }]);
    assert!(score.evaluated * 100 >= score.rules * 95, "{score:?}");
}

#[test]
#[ignore = "needs CRD_CORPUS"]
fn other_projects_rules_are_never_evaluated_otherwise_than_by_the_server() {
    let releases = [
        "karpenter/v1.14.1",
        "source-controller/v1.9.1",
        "external-snapshotter/v8.6.0",
        "prometheus-operator/v0.93.0",
        "cluster-api/v1.14.0",
    ];
    try_releases(&releases[..if is_old_server() { 3 } else { 5 }]);
}

#[test]
#[ignore = "needs CRD_CORPUS"]
fn real_patterns_and_formats_match_what_the_servers_match() {
    let (corpus, mut checks, mut words) = (corpus(), BTreeSet::new(), BTreeSet::new());
    let releases = [
        "gateway-api/v1.6.1",
        "karpenter/v1.14.1",
        "source-controller/v1.9.1",
        "prometheus-operator/v0.93.0",
        "cluster-api/v1.14.0",
    ];
    for mut crd in releases.iter().flat_map(|release| documents_in(&corpus.join(release))) {
        for version in crd.pointer_mut("/spec/versions").into_iter().flat_map(|it| it.as_array_mut().unwrap()) {
            visit(&mut version["schema"]["openAPIV3Schema"], &mut |node| {
                let text = |keyword: &'static str| Some((keyword, node.get(keyword)?.as_str()?.to_owned()));
                checks.extend(text("pattern").into_iter().chain(text("format").filter(|_| node["type"] == "string")));
                words.extend(text("default").map(|(_, word)| word));
            });
        }
    }
    let mut rng = Rng::with_seed(setting("ORACLE_SEED", 1) as u64);
    words.extend(
        WORDS
            .iter()
            .chain(&["https://example.com/a?b#c", "1h30m", "1.5Gi", "50%", "0 9 * * *", "HTTP"])
            .map(|it| (*it).to_owned()),
    );
    let mutate = |word: &String| {
        let mut characters: Vec<char> = word.chars().collect();
        characters
            .insert(rng.usize(..=characters.len()), rng.choice("0a-._/ \nÉ٣ſ".chars().collect::<Vec<_>>()).unwrap());
        characters.into_iter().collect::<String>()
    };
    let mutations: Vec<String> = words.iter().map(mutate).collect();
    let fields = || checks.iter().enumerate().map(|(index, check)| (format!("f{index}"), check));
    let loose = object(json!({"spec": object(fields().map(|(name, _)| (name, json!({"type": "string"}))).collect())}));
    let strict = fields().map(|(name, (keyword, argument))| (name, json!({"type": "string", *keyword: argument})));
    let words: Vec<String> = words.iter().cloned().chain(mutations).collect();
    let objects: Vec<Value> = words
        .iter()
        .map(|word| json!({"spec": fields().map(|(name, _)| (name, word.as_str())).collect::<Value>()}))
        .collect();

    let trials = try_objects(&Scene::new(), &loose, &object(json!({"spec": object(strict.collect())})), &objects);

    for (word, trial) in words.iter().zip(trials) {
        let trial = trial.unwrap();
        for (name, check) in fields() {
            let ours = ours(trial.findings.iter().filter(|it| it["path"] == format!(".spec.{name}")));
            assert_eq!(ours, trial.servers(|it| it["field"] == format!("spec.{name}")), "{word:?} and {check:?}");
        }
    }
    println!("{} patterns and formats, {} values", checks.len(), words.len());
    assert!(checks.len() > 30);
}

#[test]
#[ignore = "needs CRD_CORPUS"]
fn prometheus_operators_upgrade_fits_in_thirty_lines() {
    let (releases, cluster) = (corpus().join("prometheus-operator"), ControlPlane::start());
    cluster.cli("apply").from(releases.join("v0.60.1")).run().exits(0);
    let plan = |flags| cluster.cli("plan").flags(flags).from(releases.join("v0.93.0")).run().exits(0);

    let (text, findings) = (plan("").stdout, plan("-o json").findings());

    assert!(text.lines().count() <= 30 && findings.len() > 100, "{text}");
    let folded = findings.iter().filter(|it| !text.contains(it["message"].as_str().unwrap())).count();
    assert!(text.contains(&format!("{folded} more findings")), "{text}");
}
