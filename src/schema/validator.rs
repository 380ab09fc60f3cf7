//! Tries objects against a whole schema. A place in it is prepared when an object first has a value there, which most
//! places never do.

use std::{
    collections::HashMap,
    sync::{Arc, OnceLock},
};

use serde_json::Value;

use super::{
    Constraint, Detector, Effect, Impact, Node, Path, SchemaChange, Schemas, Segment, Side,
    detector::MAX_COST_OF_AN_OBJECT,
    keywords,
    ratchet::{self, Found},
    scale,
    types::Type,
};
use crate::text::{list, shorten};

pub(crate) struct Validator {
    schemas: Arc<Schemas>,
    root: Site,
    /// These hold also where no schema applies.
    scale: Vec<Detector>,
}

/// One way in which an object fails its schema.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Violation {
    pub impact: Impact,
    pub path: String,
    /// "the maximum of .spec.size".
    pub what: String,
}

struct Search<'a> {
    /// The object as it was read, if a write would add defaults to it.
    undefaulted: Option<&'a Value>,
    budget: u64,
    /// The way to the value in hand.
    trail: Vec<Key<'a>>,
    violations: Vec<(Violation, Vec<Key<'a>>)>,
}

#[derive(Clone, Copy)]
pub(super) enum Key<'a> {
    Name(&'a str),
    Index(usize),
}

impl Search<'_> {
    fn add(&mut self, impact: Impact, path: &Path, what: String) {
        self.violations.push((Violation { impact, path: path.text(), what }, self.trail.clone()));
    }
}

struct Site {
    path: Path,
    rules: OnceLock<Option<Rules>>,
}

struct Rules {
    wanted: Type,
    detectors: Vec<Detector>,
    fields: HashMap<String, Site>,
    other_keys: Box<Site>,
    items: Box<Site>,
}

impl Validator {
    /// `minor` is the release of Kubernetes, if that is known.
    pub fn new(side: Side<'_>, minor: Option<u32>) -> Self {
        // No version has an empty name, so no old schema is parsed.
        let schemas = Arc::new(Schemas::of(Side(side.0, &"".into()), side).on_release(minor));
        let demands = side.0.version(side.1).map(scale::demands).unwrap_or_default();
        let scale = demands.into_iter().map(|demand| Detector::new(demand, schemas.clone())).collect();
        Self { schemas, root: Site::at(Path::default()), scale }
    }

    /// `object` must have been read through this version.
    pub fn violations(&self, object: &Value) -> Vec<Violation> {
        let search = |object, undefaulted| {
            let found = self.search(Found::root(&self.schemas.new, object), undefaulted);
            found.into_iter().map(|(violation, _)| violation).collect::<Vec<_>>()
        };
        let violations = search(object, None);
        // An object stored in another version gets this version's defaults on a write, so it is judged with them.
        let defaulted = (!violations.is_empty()).then(|| self.schemas.read(object));
        defaulted.as_ref().filter(|it| *it != object).map_or(violations, |it| search(it, Some(object)))
    }

    pub(super) fn schemas(&self) -> &Schemas {
        &self.schemas
    }

    /// Each violation, with the way to its value.
    pub(super) fn search<'a>(&self, root: Found<'a>, undefaulted: Option<&'a Value>) -> Vec<(Violation, Vec<Key<'a>>)> {
        let mut search =
            Search { undefaulted, budget: MAX_COST_OF_AN_OBJECT, trail: Vec::new(), violations: Vec::new() };
        self.visit(&self.root, root, &mut search);
        for detector @ Detector { change: SchemaChange { path, effect, .. }, .. } in &self.scale {
            let Effect::Rejects(constraint) = effect else { continue };
            for found in ratchet::find(path, &self.schemas.new, root.place.value) {
                if let Some(impact) = detector.judge(constraint, &found, &mut search.budget) {
                    search.add(impact, path, describe(constraint, path));
                }
            }
        }
        search.violations
    }

    fn visit<'a>(&self, site: &Site, found: Found<'a>, search: &mut Search<'a>) {
        let Some(rules) = site.rules.get_or_init(|| self.rules_at(&site.path)) else { return };
        let (path, value) = (&site.path, found.place.value);
        if !rules.wanted.accepts(value) {
            return search.add(Impact::BreaksApply, path, format!("the type of {path} ({})", rules.wanted));
        }
        for detector in &rules.detectors {
            if let Effect::Rejects(constraint) = &detector.change.effect
                && let Some(impact) = detector.judge(constraint, &found, &mut search.budget)
                // The metadata of an embedded resource has no schema to fail.
                && (constraint, impact) != (&Constraint::EmbeddedResource, Impact::NotEvaluated)
            {
                // Only a value that the write leaves as it is can be excused.
                let is_changed = search.undefaulted.is_some_and(|stored| !path.any(stored, |it| it == value));
                let impact = if impact == Impact::Hit && is_changed { Impact::TakesNoWrite } else { impact };
                let field = detector.change.field();
                search.add(impact, &field, describe(constraint, &field));
            }
        }
        let mut visit = |key, site, found| {
            search.trail.push(key);
            self.visit(site, found, search);
            search.trail.pop();
        };
        for name in value.as_object().into_iter().flat_map(|fields| fields.keys()) {
            let site = rules.fields.get(name).unwrap_or(&rules.other_keys);
            found.field(name).into_iter().for_each(|found| visit(Key::Name(name), site, found));
        }
        if value.is_array() {
            found.items().enumerate().for_each(|(index, found)| visit(Key::Index(index), &rules.items, found));
        }
    }

    /// `None` where no schema applies.
    fn rules_at(&self, path: &Path) -> Option<Rules> {
        let node = self.schemas.new_node(path).filter(Node::has_schema)?;
        let mut changes = keywords::compare(path, Node::ANYTHING, node);
        let structural = [
            (Constraint::NotNull, path.ends_in_items() && !node.keeps_null()),
            (Constraint::EmbeddedResource, node.is_resource && *path != Path::default()),
        ];
        changes.extend(structural.into_iter().filter(|(_, applies)| *applies).map(|(constraint, _)| SchemaChange {
            path: path.clone(),
            summary: String::new(),
            effect: Effect::Rejects(constraint),
        }));
        let declared = || node.field_names().cloned();
        let inside = |segment| Site::at(path.join(segment));
        Some(Rules {
            wanted: Type::of(node),
            detectors: changes.into_iter().map(|change| Detector::new(change, self.schemas.clone())).collect(),
            fields: declared().map(|name| (name.clone(), inside(Segment::Field(name)))).collect(),
            other_keys: inside(Segment::OtherKeys { declared: declared().collect() }).into(),
            items: inside(Segment::Items).into(),
        })
    }
}

impl Site {
    fn at(path: Path) -> Self {
        Self { path, rules: OnceLock::new() }
    }
}

fn describe(constraint: &Constraint, field: &Path) -> String {
    match constraint {
        Constraint::Schema(keywords) => {
            format!("the {} of {field}", list(keywords.as_object().into_iter().flat_map(|it| it.keys())))
        }
        Constraint::Required(_) => format!("the requirement to set {field}"),
        Constraint::Cel { rule, .. } => format!("the rule `{}` on {field}", shorten(rule, 200)),
        Constraint::UniqueBy(keys) if keys.is_empty() => format!("the requirement that {field} is a set of scalars"),
        Constraint::UniqueBy(keys) => format!("the requirement that {field} has each {} once", list(keys)),
        Constraint::NotNull => format!("the ban on null in {field}"),
        Constraint::Range(format) => format!("the format {format} of {field}"),
        Constraint::EmbeddedResource => format!("the requirement that {field} has an apiVersion and a kind"),
        Constraint::Replicas => format!("the scale subresource's need for an integer from 0 up in {field}"),
        Constraint::Selector => format!("the scale subresource's need for a string in {field}"),
    }
}
