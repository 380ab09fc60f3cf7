//! Tries objects against a whole schema. A place in it is prepared when an object first has a value there, which most
//! places never do.

use std::{
    collections::HashMap,
    sync::{Arc, OnceLock},
};

use serde_json::Value;

use super::{
    Change, Constraint, Detector, Effect, Impact, Node, Path, Schemas, Side, detector::MAX_COST_OF_AN_OBJECT, keywords,
    path::Segment, ratchet::Found, types::Type,
};
use crate::text::{list, shorten};

pub(crate) struct Validator {
    schemas: Arc<Schemas>,
    root: Site,
}

/// One way in which an object fails its schema.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Violation {
    pub impact: Impact,
    pub path: String,
    /// "the maximum of .spec.size".
    pub what: String,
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
    pub(in crate::plan) fn new(side: Side<'_>) -> Self {
        Self { schemas: Arc::new(Schemas::only(side)), root: Site::at(Path::default()) }
    }

    /// `object` must have been read through this version, and so be pruned and defaulted.
    pub fn violations(&self, object: &Value) -> Vec<Violation> {
        let (mut violations, mut budget) = (Vec::new(), MAX_COST_OF_AN_OBJECT);
        self.visit(&self.root, Found::root(&self.schemas.new, object), &mut budget, &mut violations);
        violations
    }

    fn visit(&self, site: &Site, found: Found<'_>, budget: &mut u64, violations: &mut Vec<Violation>) {
        let Some(rules) = site.rules.get_or_init(|| self.rules_at(&site.path)) else { return };
        let (path, value) = (&site.path, found.place.value);
        if !rules.wanted.accepts(value) {
            let what = format!("the type of {path}, which is {}", rules.wanted);
            return violations.push(Violation { impact: Impact::BreaksApply, path: path.text(), what });
        }
        for detector in &rules.detectors {
            if let Effect::Rejects(constraint) = &detector.change.effect
                && let Some(impact) = detector.judge(constraint, &found, budget)
                // The metadata of an embedded resource has no schema to fail.
                && (constraint, impact) != (&Constraint::EmbeddedResource, Impact::NotEvaluated)
            {
                let field = detector.change.field();
                violations.push(Violation { impact, path: field.text(), what: describe(constraint, &field) });
            }
        }
        for key in value.as_object().into_iter().flat_map(|fields| fields.keys()) {
            let site = rules.fields.get(key).unwrap_or(&rules.other_keys);
            found.field(key).into_iter().for_each(|found| self.visit(site, found, budget, violations));
        }
        if value.is_array() {
            found.items().for_each(|found| self.visit(&rules.items, found, budget, violations));
        }
    }

    /// `None` where no schema applies.
    fn rules_at(&self, path: &Path) -> Option<Rules> {
        let node = self.schemas.new_node(path).filter(Node::has_schema)?;
        let mut changes = keywords::compare(path, Node::root(&Value::Null, false), node);
        let structural = [
            (Constraint::NotNull, path.ends_in_items() && !node.keeps_null()),
            (Constraint::EmbeddedResource, node.is_resource() && *path != Path::default()),
        ];
        changes.extend(structural.into_iter().filter(|(_, applies)| *applies).map(|(constraint, _)| Change {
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
        Constraint::Required(_) => format!("the need for {field}"),
        Constraint::Cel { rule, .. } => format!("the rule `{}` on {field}", shorten(rule, 200)),
        Constraint::UniqueBy(keys) if keys.is_empty() => format!("the need for {field} to be a set of scalars"),
        Constraint::UniqueBy(keys) => format!("the need for {field} to have each {} once", list(keys)),
        Constraint::NotNull => format!("the ban on null in {field}"),
        Constraint::Int32 => format!("the format int32 of {field}"),
        Constraint::EmbeddedResource => format!("the need for {field} to have an apiVersion and a kind"),
    }
}
