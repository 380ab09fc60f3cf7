//! What a manifest must become for a new release, and what keeps it from that.

use std::{collections::BTreeMap, sync::OnceLock};

use serde_json::Value;

use super::manifests::{Fault, Judge, is_placeholder, version_of};
use crate::{
    model::{ApiVersion, Move, Spec, Version, pointer},
    schema::{
        Objection, Side, compare, defaulted,
        moves::{Carried, Carrier, Edit, Flaw, Keys, Obstacle, Route, Step, flaws},
    },
};

/// Converts the manifests of one CRD.
pub(crate) struct Converter<'a> {
    old: Option<&'a Spec>,
    new: &'a Spec,
    carrier: Option<Carrier>,
    flaws: Vec<(Move, Flaw)>,
    /// For the new release.
    pub(super) judge: Judge<'a>,
    /// Each version as manifests were written for it, with its schema once that is needed.
    earlier: BTreeMap<&'a ApiVersion, (&'a Version, OnceLock<Value>)>,
    stored_schema: OnceLock<Value>,
}

pub(crate) struct Conversion {
    pub object: Value,
    /// Empty if the manifest is right as it is.
    pub edits: Vec<Edit>,
    /// The validations that could not be evaluated.
    pub doubts: Vec<Hindered>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Hindrance {
    Flawed(Box<Move>, Box<Flaw>),
    Stuck(Box<Move>, Obstacle),
    /// What the server would say of the result, in this version.
    Rejected(ApiVersion, Objection),
    NothingServed,
    /// From the first version to the second, whose schemas differ.
    BehindWebhook(ApiVersion, ApiVersion),
    /// The release does not define this version, and no earlier one was given.
    NeedsEarlierRelease(ApiVersion),
    /// Nor does the earlier one.
    UnknownVersion(ApiVersion),
    Template,
    /// The value is filled in later, so the move cannot be worked out.
    Placeholder(Box<Move>),
    /// With the defaults that the manifest leaves out, this move gives another value.
    Defaulted(Box<Move>),
    /// A patch has a value for this move.
    Patched(Box<Move>),
    /// A kustomization names this version, which is not served.
    PatchVersion(ApiVersion),
    UnreadPatch,
    Anchor,
    /// The edited text did not read as it should.
    Layout,
}

/// With the keys of the value that it is about, in the manifest as it was.
pub(crate) type Hindered = (Hindrance, Keys);

/// What has become of the manifests. Each counts once.
#[derive(Default)]
pub(crate) struct ConversionCount {
    pub converted: usize,
    pub current: usize,
    pub left: usize,
    /// Templates that neither a version nor a move concerns.
    pub skipped: usize,
}

impl<'a> Converter<'a> {
    pub fn new(moves: &[Move], old: Option<&'a Spec>, new: &'a Spec, minor: Option<u32>) -> Self {
        // Files may be from any earlier release, and show no defaults, so every move applies to what they say.
        let carrier = Carrier::new(moves, None, new).filter(|_| !old.is_some_and(Spec::has_webhook));
        let flaws = if carrier.is_some() { flaws(moves, None, new) } else { Vec::new() };
        let versions = [new].into_iter().chain(old).flat_map(|spec| &spec.versions);
        let earlier = versions.map(|it| (&it.name, (it, OnceLock::new()))).collect();
        Self { old, new, carrier, flaws, judge: Judge::new(new, minor), earlier, stored_schema: OnceLock::new() }
    }

    pub fn convert(&self, manifest: &Value) -> Result<Conversion, Vec<Hindered>> {
        let attempt = |must_leave| {
            let conversion = self.moved(manifest).and_then(|it| self.relabelled(it, must_leave));
            self.checked(conversion.map_err(|it| vec![it])?)
        };
        // A version that stays served may lack the place that a value moves to.
        let is_due = || self.carrier.as_ref().is_some_and(|it| it.is_due(manifest));
        attempt(false).or_else(|why| if is_due() { attempt(true).map_err(|_| why) } else { Err(why) })
    }

    fn checked(&self, mut conversion: Conversion) -> Result<Conversion, Vec<Hindered>> {
        let mut faults = self.faults(&conversion);
        faults.retain(|(_, keys)| !is_placeholder(&conversion.object, keys));
        let (version, edits) = (version_of(&conversion.object), &conversion.edits);
        let hindered = |(objection, keys): (Objection, Keys)| {
            let origin = edits.iter().find(|edit| keys.starts_with(&edit.to));
            let keys = origin.map_or(keys.clone(), |edit| [&edit.from, &keys[edit.to.len()..]].concat());
            (Hindrance::Rejected(version.clone(), objection), keys)
        };
        let doubts = faults.extract_if(.., |(it, _)| matches!(it, Objection::NotEvaluated { .. }));
        let doubts = doubts.map(hindered).collect();
        if !faults.is_empty() {
            return Err(faults.into_iter().map(hindered).collect());
        }
        conversion.doubts = doubts;
        Ok(conversion)
    }

    /// Only its `apiVersion` can change: a move needs the whole object, which kustomize makes later.
    pub fn convert_patch(&self, patch: &Value) -> Result<Conversion, Vec<Hindered>> {
        let due = self.sources(patch).into_iter().filter(|(.., is_due)| *is_due);
        let due: Vec<_> =
            due.map(|(route, keys, _)| (Hindrance::Patched(route.declared.clone().into()), keys)).collect();
        if !due.is_empty() {
            return Err(due);
        }
        let conversion = self.relabelled(unchanged(patch), false).map_err(|it| vec![it])?;
        let is_lost = |(objection, keys): &(Objection, Keys)| {
            matches!(objection, Objection::UnknownField(_)) && !keys.iter().any(|it| it.starts_with('$'))
        };
        let lost = self.faults(&conversion).into_iter().filter(is_lost);
        let lost: Vec<_> =
            lost.map(|(it, keys)| (Hindrance::Rejected(version_of(&conversion.object), it), keys)).collect();
        if lost.is_empty() { Ok(conversion) } else { Err(lost) }
    }

    /// For an entry of a kustomization. One whose target is an old `version` would silently stop matching.
    pub fn check_patch(&self, version: Option<&str>, fragments: Option<Vec<Value>>) -> Option<Hindrance> {
        let Some(fragments) = fragments else { return Some(Hindrance::UnreadPatch) };
        let is_ours = |it: &&Value| it["apiVersion"].as_str().is_some_and(|it| it.starts_with(self.new.group()));
        let mut versions =
            version.map(ApiVersion::from).into_iter().chain(fragments.iter().filter(is_ours).map(version_of));
        if let Some(version) = versions.find(|it| !self.new.serves(it)) {
            return Some(Hindrance::PatchVersion(version));
        }
        let version = version.map(ApiVersion::from).or(self.new.access_version().cloned())?;
        fragments.into_iter().find_map(|mut fragment| {
            fragment["apiVersion"] = self.api_version(&version);
            Some(self.convert_patch(&fragment).err()?.into_iter().next()?.0)
        })
    }

    /// Whether what the template `text` renders may need converting. It can render a `from` that it does not spell.
    pub fn may_concern(&self, text: &str) -> bool {
        let is_served = |rest: &str| {
            let version = rest.split(|it: char| !it.is_ascii_alphanumeric()).next().unwrap_or_default();
            self.new.serves(&version.into())
        };
        let group = format!("{}/", self.new.group());
        let lines = text.lines().filter(|line| line.contains("apiVersion"));
        let served: Vec<bool> = lines.filter_map(|line| Some(is_served(line.split_once(&group)?.1))).collect();
        self.carrier.is_some() || served.is_empty() || served.contains(&false)
    }

    fn sources(&self, manifest: &Value) -> Vec<(&Route, Keys, bool)> {
        self.carrier.as_ref().map(|it| it.sources(manifest)).unwrap_or_default()
    }

    fn moved(&self, manifest: &Value) -> Result<Conversion, Hindered> {
        let Some(carrier) = &self.carrier else { return Ok(unchanged(manifest)) };
        if let Some((it, flaw)) = self.flaws.first() {
            return Err((Hindrance::Flawed(it.clone().into(), flaw.clone().into()), Vec::new()));
        }
        for (route, keys, is_due) in carrier.sources(manifest).into_iter().filter(|it| it.0.declared.value.is_some()) {
            // A placeholder is text whatever it stands for, so its type does not show that it has moved.
            let text = pointer(&keys).resolve(manifest).ok().and_then(Value::as_str).unwrap_or_default();
            if is_placeholder(manifest, &keys) && (is_due || text.starts_with(['$', '{']) && text.ends_with(['}', ')']))
            {
                return Err((Hindrance::Placeholder(route.declared.clone().into()), keys));
            }
        }
        let Carried { object, steps } = carrier.carry(manifest, |_| false).map_err(|stuck| {
            let it = Box::new(carrier.routes()[stuck.route].declared.clone());
            match stuck.obstacle {
                Obstacle::WrongType if is_placeholder(manifest, &stuck.keys) => {
                    (Hindrance::Placeholder(it), stuck.keys)
                }
                obstacle => (Hindrance::Stuck(it, obstacle), stuck.keys),
            }
        })?;
        let declared = |step: &Step| &carrier.routes()[step.route].declared;
        let computed: Vec<&Step> = steps.iter().filter(|step| declared(step).value.is_some()).collect();
        if let Some(step) = self.swayed_by_defaults(manifest, &object, &computed) {
            return Err((Hindrance::Defaulted(declared(step).clone().into()), step.edit.from.clone()));
        }
        Ok(Conversion { object, edits: steps.into_iter().map(|it| it.edit).collect(), doubts: Vec::new() })
    }

    /// In the cluster an expression sees defaults. If they matter, applying the file would change the moved value.
    fn swayed_by_defaults<'s>(&self, manifest: &Value, moved: &Value, steps: &[&'s Step]) -> Option<&'s Step> {
        let (version, schema) = self.earlier.get(&version_of(manifest)).filter(|_| !steps.is_empty())?;
        let stored = defaulted(manifest.clone(), schema.get_or_init(|| version.open_api_schema()));
        let in_cluster = self.carrier.as_ref().filter(|_| stored != *manifest)?.carry(&stored, |_| true);
        let storage = self.new.version(self.new.storage()?)?;
        let [in_cluster, in_file] = [in_cluster.map(|it| it.object).unwrap_or_default(), moved.clone()]
            .map(|it| defaulted(it, self.stored_schema.get_or_init(|| storage.open_api_schema())));
        let differs = |to: &Keys| pointer(to).resolve(&in_cluster).ok() != pointer(to).resolve(&in_file).ok();
        steps.iter().find(|step| differs(&step.edit.to)).copied()
    }

    fn relabelled(&self, mut conversion: Conversion, must_leave: bool) -> Result<Conversion, Hindered> {
        let (version, keys) = (version_of(&conversion.object), vec!["apiVersion".to_owned()]);
        if self.new.serves(&version) && !must_leave {
            return Ok(conversion);
        }
        let successor = self.successor(version).map_err(|it| (it, keys.clone()))?;
        conversion.object["apiVersion"] = self.api_version(successor);
        conversion.edits.insert(0, Edit { from: keys.clone(), to: keys.clone(), removed: None, written: Some(keys) });
        Ok(conversion)
    }

    /// A webhook may give a field another meaning and keep its name, which no check of the result would show.
    fn successor(&self, version: ApiVersion) -> Result<&'a ApiVersion, Hindrance> {
        let successor = self.new.access_version().ok_or(Hindrance::NothingServed)?;
        let specs = || self.old.into_iter().chain([self.new]);
        let side = |version| specs().find(|it| it.version(version).is_some()).map(|spec| Side(spec, version));
        let Some((from, to)) = side(&version).zip(side(successor)) else {
            return Err(match self.old {
                Some(_) => Hindrance::UnknownVersion(version),
                None => Hindrance::NeedsEarlierRelease(version),
            });
        };
        if specs().any(Spec::has_webhook) && !(compare(from, to).is_empty() && compare(to, from).is_empty()) {
            return Err(Hindrance::BehindWebhook(version, successor.clone()));
        }
        Ok(successor)
    }

    fn faults(&self, conversion: &Conversion) -> Vec<(Objection, Keys)> {
        let objection = |(fault, keys)| if let Fault::Schema(it) = fault { Some((it, keys)) } else { None };
        self.judge.faults(&conversion.object).into_iter().filter_map(objection).collect()
    }

    fn api_version(&self, version: &ApiVersion) -> Value {
        format!("{}/{version}", self.new.group()).into()
    }
}

fn unchanged(manifest: &Value) -> Conversion {
    Conversion { object: manifest.clone(), edits: Vec::new(), doubts: Vec::new() }
}
