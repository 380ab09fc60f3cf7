//! The cluster's moves against the files', on random schemas, moves, objects and ways to write them.
//!
//! `ORACLE_SEED` and `ORACLE_CASES` choose other or more cases.

use std::{collections::BTreeMap, fs};

use fastrand::Rng;
use serde_json::{Map, Value, json};

use super::{object, text};
use crate::support::*;

const OBJECTS_IN_A_CASE: usize = 5;
const SPEC: &str = "spec/versions/0/schema/openAPIV3Schema/properties/spec";
const TEXTS: [&str; 10] =
    ["a", "", "yes", "010", "a: b # c", "it's \"é\"", "one\n  # two\n\nthree\n", " x", "[1, 2]", "1.5"];

/// Makes one CRD's two schemas, and the moves between them.
struct Author<'a> {
    rng: &'a mut Rng,
    names: usize,
    moves: Vec<Value>,
}

impl Author<'_> {
    fn name(&mut self) -> String {
        self.names += 1;
        format!("f{}", self.names)
    }

    /// The old and the new schema of a map at `path`. With no path, nothing in it moves.
    fn map(&mut self, path: Option<&str>, depth: usize) -> [Value; 2] {
        let (mut old, mut new, group) = (object(json!({})), object(json!({})), self.name());
        for _ in 0..self.rng.usize(2..5) {
            let (name, other) = (self.name(), self.name());
            let fate = path.map_or(0, |_| self.rng.u8(..10));
            let at = |name: &str| format!("{}.{name}", path.unwrap_or_default());
            let [was, mut is] = self.field(path.filter(|_| fate < 4).map(|_| at(&name)), depth);
            let (fields, from) = (&mut new["properties"], at(&name));
            let any = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
            match fate {
                4 => {
                    fields[&other] = is;
                    self.moves.push(json!({"from": from, "to": at(&other)}));
                }
                5 | 6 => {
                    (fields[&group]["type"], fields[&group]["properties"][&other]) = ("object".into(), is);
                    self.moves.push(json!({"from": from, "to": at(&format!("{group}.{other}"))}));
                }
                7 if was["type"] == "integer" => {
                    fields[&name] = text();
                    self.moves.push(json!({"from": from, "value": "string(self)"}));
                }
                7 => self.moves.push(json!({"from": from, "value": "null"})),
                8 => {
                    fields[&other] = any;
                    let value = "{'was': self, 'all': [self, {'of': object.kind}, []]}";
                    self.moves.push(json!({"from": from, "to": at(&other), "value": value}));
                }
                9 if was["properties"].is_object() => {
                    let (inner, schema) = is["properties"].as_object().unwrap().clone().into_iter().next().unwrap();
                    is["properties"].as_object_mut().unwrap().remove(&inner);
                    (fields[&other], fields[&name]) = (schema, is);
                    self.moves.push(json!({"from": format!("{from}.{inner}"), "to": at(&other)}));
                }
                9 if was == any => {
                    (fields[&other], fields[&name]) = (text(), is);
                    self.moves.push(json!({"from": format!(r#"{from}["a.b"]"#), "to": at(&other)}));
                }
                _ => fields[&name] = is,
            }
            old["properties"][name] = was;
        }
        [old, new]
    }

    fn field(&mut self, path: Option<String>, depth: usize) -> [Value; 2] {
        let same = |schema: Value| [schema.clone(), schema];
        let inside = |step: &str| path.as_ref().map(|it| format!("{it}{step}"));
        match self.rng.u8(..if depth == 0 { 3 } else { 7 }) {
            0 => same(text()),
            1 => same(json!({"type": "integer"})),
            2 => same(json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true})),
            3 => self.map(inside("[*]").as_deref(), depth - 1).map(|it| json!({"type": "array", "items": it})),
            4 => self
                .map(inside(".*").as_deref(), depth - 1)
                .map(|it| json!({"type": "object", "additionalProperties": it})),
            _ => self.map(path.as_deref(), depth - 1),
        }
    }
}

fn value(rng: &mut Rng, schema: &Value) -> Value {
    let fields = match schema["type"].as_str().unwrap() {
        "string" => return TEXTS[rng.usize(..TEXTS.len())].into(),
        "integer" => return rng.i32(-5..100).into(),
        "array" => return (0..rng.usize(..3)).map(|_| value(rng, &schema["items"])).collect(),
        _ => schema.get("properties").cloned().unwrap_or_else(|| {
            let each = schema.get("additionalProperties").cloned().unwrap_or_else(text);
            json!({"a.b": each, "on": each})
        }),
    };
    let field = |(name, schema): (&String, _)| (rng.u8(..4) > 0).then(|| (name.clone(), value(rng, schema)));
    fields.as_object().unwrap().iter().filter_map(field).collect::<Map<_, _>>().into()
}

/// Writes YAML as people do. No two comments are the same.
struct Typist<'a> {
    rng: &'a mut Rng,
    comments: usize,
}

impl Typist<'_> {
    fn comment(&mut self, before: &str) -> String {
        self.comments += 1;
        if self.rng.u8(..4) == 0 { format!("{before}# remark {};", self.comments) } else { String::new() }
    }

    fn entries(&mut self, map: &Map<String, Value>, column: usize) -> String {
        let (line_break, mut entries) = (format!("\n{:column$}", ""), Vec::from_iter(map));
        self.rng.shuffle(&mut entries);
        let entry = |(name, value): (&String, &Value)| {
            let above =
                Some(self.comment("")).filter(|it| !it.is_empty()).map(|it| it + &line_break).unwrap_or_default();
            let key = if name == "on" || self.rng.u8(..8) == 0 { format!("'{name}'") } else { name.clone() };
            format!("{above}{key}:{}{}", self.tail(value, column), if self.rng.u8(..10) == 0 { "\n" } else { "" })
        };
        entries.into_iter().map(entry).collect::<Vec<_>>().join(&line_break)
    }

    fn tail(&mut self, value: &Value, column: usize) -> String {
        let (comment, is_block, inner) = (self.comment(" "), self.rng.u8(..5) > 0, column + self.rng.usize(1..5));
        match value {
            Value::Object(map) if is_block && !map.is_empty() => {
                format!("{comment}\n{:inner$}{}", "", self.entries(map, inner))
            }
            Value::Array(items) if is_block && !items.is_empty() => {
                let dash = if self.rng.bool() { column } else { inner };
                let item = |item: &Value| match item.as_object().filter(|it| !it.is_empty()) {
                    Some(map) => format!("\n{:dash$}- {}", "", self.entries(map, dash + 2)),
                    None => format!("\n{:dash$}- {item}", ""),
                };
                comment + &items.iter().map(item).collect::<String>()
            }
            Value::String(text) if is_block && text.ends_with('\n') => {
                text.lines().fold(format!(" |{comment}"), |all, line| format!("{all}\n{:inner$}{line}", ""))
            }
            Value::String(text) if is_block && text == "a" => format!(" a{comment}"),
            Value::String(text) if is_block => format!(" '{}'{comment}", text.replace('\'', "''")),
            _ if self.rng.bool() => {
                format!(" {}{comment}", format!("{value:#}").replace('\n', &format!("\n{:inner$}", "")))
            }
            _ => format!(" {value}{comment}"),
        }
    }

    fn file(&mut self, object: &Value) -> String {
        let text = match self.rng.u8(..8) {
            0 => format!("{object:#}\n"),
            _ => format!("---\n{}\n", self.entries(object.as_object().unwrap(), 0)),
        };
        if self.rng.u8(..4) == 0 { text.replace('\n', "\r\n") } else { text }
    }
}

#[test]
fn cluster_and_files_agree_on_random_schemas_moves_and_objects() {
    let (scene, seed) = (Scene::new(), setting("ORACLE_SEED", 1));
    let (mut rng, mut old, mut new, mut moves) = (Rng::with_seed(seed as u64), Vec::new(), Vec::new(), Vec::new());
    let (git, mut files) = (scene.cluster.scratch_file("git"), BTreeMap::new());
    fs::create_dir(&git).unwrap();
    for number in 0..setting("ORACLE_CASES", 12) {
        let (plural, version) = (format!("case{number:04}s"), if rng.bool() { "v1" } else { "v1beta1" });
        let mut author = Author { rng: &mut rng, names: 0, moves: Vec::new() };
        let [was, is] = author.map(Some(".spec"), 2);
        let crd = Crd::new(&plural, &scene.group, &format!("{version}*")).set(SPEC, was.clone());
        author.moves.iter_mut().for_each(|it| it["crd"] = crd.name().into());
        moves.append(&mut author.moves);
        for index in 0..OBJECTS_IN_A_CASE {
            let name = format!("o{number}-{index}");
            let mut object = scene.widget(version, &name, &value(&mut rng, &was));
            object["kind"] = crd.0["spec"]["names"]["kind"].clone();
            let text = Typist { rng: &mut rng, comments: 0 }.file(&object);
            fs::write(git.join(format!("{name}.yaml")), &text).unwrap();
            files.insert(name, text);
        }
        new.push(Crd::new(&plural, &scene.group, "v1*").set(SPEC, is));
        old.push(crd);
    }
    let [old, new] = [&old, &new].map(|crds| scene.file(&crds.iter().collect::<Vec<_>>()));
    let folder = scene.cluster.scratch_file("moves");
    fs::create_dir(&folder).unwrap();
    fs::write(folder.join("bundle.yaml"), json!({"moves": moves}).to_string()).unwrap();
    let upgrade = |words| scene.cli(words, "2.0.0").from(&new).from(folder.join("bundle.yaml"));
    let kubectl =
        |words: &str| scene.cluster.kubectl(&words.split(' ').chain(["-f", git.to_str().unwrap()]).collect::<Vec<_>>());
    let by_name = |objects: Vec<Value>| -> BTreeMap<String, Value> {
        let essence = |it: &Value| json!([it["apiVersion"], it["spec"]]);
        objects.iter().map(|it| (it["metadata"]["name"].as_str().unwrap().to_owned(), essence(it))).collect()
    };
    let stored = || by_name(scene.cluster.stored(&format!("{}/", scene.group)));
    scene.cli("apply", "1.0.0").from(&old).run().exits(0);
    kubectl("apply --server-side --validate=false");
    let before = stored();

    upgrade("apply --migrate").run().exits(0);
    upgrade("convert --in-place").arg(&git).arg("--against").arg(&old).run().exits(0);

    let printed = kubectl("create --dry-run=client --validate=false -o json");
    let converted = by_name(serde_json::Deserializer::from_str(&printed).into_iter().map(Result::unwrap).collect());
    let after = stored();
    for (name, was) in &files {
        let is = fs::read_to_string(git.join(format!("{name}.yaml"))).unwrap();
        let story = format!("seed {seed}:\n{was}\n{is}");
        assert_eq!(converted[name], after[name], "{story}");
        assert!(was.lines().filter_map(|it| it.split_once("# remark")).all(|it| is.contains(it.1)), "{story}");
        assert_eq!(
            is.matches("\r\n").count(),
            if was.contains('\r') { is.matches('\n').count() } else { 0 },
            "{story}"
        );
    }
    assert!(files.keys().filter(|it| before[*it][1] != after[*it][1]).count() * 3 > files.len(), "too few have moved");
    assert_eq!(upgrade("convert").arg(&git).run().exits(0).stdout, "");
    kubectl("apply --server-side --validate=false");
    assert_eq!(stored(), after);
}

#[test]
fn manager_whose_only_value_is_removed_does_not_stop_the_migration() {
    let scene = Scene::new();
    scene.apply("1.0.0", &[&scene.widgets("v1*").field("unused")]).exits(0);
    scene.put("v1", "alone", &json!({"unused": "a"}));
    scene.put("v1", "shared", &json!({"size": 1}));
    scene.api.apply("tuner", &scene.widget("v1", "shared", &json!({"unused": "a"})));
    let file = scene.cluster.scratch_file("moves").join("bundle.yaml");
    fs::create_dir(file.parent().unwrap()).unwrap();
    fs::write(&file, json!({"moves": [{"crd": scene.name, "from": ".spec.unused", "value": "null"}]}).to_string())
        .unwrap();

    scene.release("apply --migrate", "2.0.0", &[&scene.widgets("v1*")]).from(&file).run().exits(0);

    let stored = scene.stored();
    assert_eq!([&stored[0]["spec"], &stored[1]["spec"]], [&json!({}), &json!({"size": 1})]);
    assert_eq!((stored[0]["metadata"].get("managedFields"), super::managers(&stored[1])), (None, vec!["owner"]));
}
