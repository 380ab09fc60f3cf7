//! Whether the manifests that a user keeps would still apply.

use std::{collections::BTreeMap, sync::OnceLock, thread};

use serde::Serialize;
use serde_json::Value;

use super::{Finding, convert::Converter};
use crate::{
    model::{
        ApiVersion, FileLine, Move, ObjectManifest, ObjectName, OfKind, Policy, Rule, Skipped, Spec, Tally, Unfinished,
        pointer,
    },
    schema::{Objection, Side, Strict},
};

/// CEL rules can take a millisecond on one manifest.
const MAX_THREADS: usize = 4;
const MANIFESTS_A_THREAD: usize = 200;

/// One fault, in every manifest that has it.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Rejection {
    pub version: ApiVersion,
    pub fault: Fault,
    pub is_broken_already: bool,
    /// Whether `convert` would mend any of them.
    pub is_convertible: bool,
    pub lines: Vec<FileLine>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Fault {
    /// With the version to use.
    Unserved(Option<ApiVersion>),
    Schema(Objection),
}

/// What has become of the manifests. Each counts once.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct ManifestCount {
    pub sound: usize,
    pub rejected: usize,
    pub broken_already: usize,
    pub not_evaluated: usize,
    pub skipped: Vec<Skipped>,
}

/// Judges manifests under one definition.
pub(crate) struct Judge<'a> {
    spec: &'a Spec,
    minor: Option<u32>,
    versions: BTreeMap<&'a ApiVersion, OnceLock<Strict>>,
}

impl<'a> Judge<'a> {
    pub fn new(spec: &'a Spec, minor: Option<u32>) -> Self {
        Self { spec, minor, versions: spec.served().map(|version| (version, OnceLock::new())).collect() }
    }

    /// Each with the keys that lead to its value.
    pub fn faults(&self, manifest: &Value) -> Vec<(Fault, Vec<String>)> {
        let version = version_of(manifest);
        let Some(strict) = self.versions.get(&version) else {
            return vec![(Fault::Unserved(self.spec.preferred().cloned()), vec!["apiVersion".into()])];
        };
        let objections = strict.get_or_init(|| Strict::new(Side(self.spec, &version), self.minor)).objections(manifest);
        objections.into_iter().map(|(objection, keys)| (Fault::Schema(objection), keys)).collect()
    }
}

impl Fault {
    pub fn is_evaluated(&self) -> bool {
        !matches!(self, Self::Schema(Objection::NotEvaluated { .. }))
    }

    fn path(&self) -> String {
        match self {
            Self::Unserved(_) => ".apiVersion".into(),
            Self::Schema(Objection::UnknownField(path)) => path.text(),
            Self::Schema(Objection::Fails { path, .. } | Objection::NotEvaluated { path, .. }) => path.clone(),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Fate {
    Rejected,
    BrokenAlready,
    NotEvaluated,
    /// Its only faults are at placeholders.
    Template,
    Sound,
}

struct Verdict {
    fate: Fate,
    is_convertible: bool,
    name: ObjectName,
    version: ApiVersion,
    faults: Vec<(Fault, FileLine)>,
}

/// `old` is `None` for a CRD that is not there yet, under which nothing applies today.
pub(crate) fn check(
    files: &OfKind,
    old: Option<&Spec>,
    new: &Spec,
    moves: &[Move],
    policy: &Policy,
) -> (Vec<Finding>, ManifestCount) {
    let converter = Converter::new(moves, old, new, policy.kubernetes_minor);
    let old = old.map(|old| Judge::new(old, policy.kubernetes_minor));
    let mut count = ManifestCount { skipped: files.skipped.clone(), ..ManifestCount::default() };
    let mut causes: BTreeMap<_, (Tally, Vec<FileLine>, bool)> = BTreeMap::new();
    for Verdict { fate, is_convertible, name, version, mut faults } in
        in_parallel(&files.manifests, |it| verdict(it, old.as_ref(), &converter))
    {
        match fate {
            Fate::Rejected => count.rejected += 1,
            Fate::BrokenAlready => count.broken_already += 1,
            Fate::NotEvaluated => count.not_evaluated += 1,
            Fate::Template => {
                count
                    .skipped
                    .extend(faults.drain(..).take(1).map(|(_, at)| Skipped { at, reason: Unfinished::Template }));
            }
            Fate::Sound => count.sound += 1,
        }
        for (fault, line) in faults {
            let cause = causes.entry((fate, version.clone(), fault));
            let (objects, lines, is_any_convertible) = cause.or_insert_with(|| (Tally::new(policy), Vec::new(), false));
            *is_any_convertible |= is_convertible;
            objects.add(&name);
            lines.push(line);
        }
    }
    let finding = |((fate, version, fault), (objects, lines, is_convertible)): ((_, _, Fault), (Tally, _, _))| {
        let (path, is_broken_already) = (fault.path(), fate == Fate::BrokenAlready);
        let rejection = Rejection { version, fault, is_broken_already, is_convertible, lines };
        Finding::new(Rule::ManifestRejected, rejection).at(&path).about(&objects).with_severity(fate == Fate::Rejected)
    };
    (causes.into_iter().map(finding).collect(), count)
}

fn verdict(manifest: &ObjectManifest, old: Option<&Judge<'_>>, converter: &Converter<'_>) -> Verdict {
    let value = manifest.to_value();
    let (mut faults, mut unevaluated) = (converter.judge.faults(&value), Vec::new());
    unevaluated.extend(faults.extract_if(.., |(fault, _)| !fault.is_evaluated()));
    let placeholders: Vec<_> = faults.extract_if(.., |(_, keys)| is_placeholder(&value, keys)).collect();
    let before = old.filter(|_| !faults.is_empty() || !unevaluated.is_empty()).map(|old| old.faults(&value));
    let is_real = |(fault, keys): &(Fault, Vec<String>)| fault.is_evaluated() && !is_placeholder(&value, keys);
    // What cannot be evaluated under either release is not this one's doing.
    unevaluated.retain(|it| before.as_ref().is_none_or(|before| !before.contains(it)));
    let (fate, faults) = match before {
        Some(before) if !faults.is_empty() && !before.iter().any(is_real) => (Fate::Rejected, faults),
        _ if !faults.is_empty() => (Fate::BrokenAlready, faults),
        _ if !placeholders.is_empty() => (Fate::Template, placeholders),
        _ if !unevaluated.is_empty() => (Fate::NotEvaluated, unevaluated),
        _ => (Fate::Sound, faults),
    };
    let [namespace, name] = ["namespace", "name"].map(|key| value["metadata"][key].as_str().unwrap_or_default().into());
    let faults = faults.into_iter().map(|(fault, keys)| (fault, manifest.line_of(&value, &keys))).collect();
    let is_convertible = matches!(fate, Fate::Rejected | Fate::BrokenAlready)
        && converter.convert(&value).is_ok_and(|it| !it.edits.is_empty());
    Verdict { fate, is_convertible, name: ObjectName { namespace, name }, version: version_of(&value), faults }
}

/// Flux, Argo CD's plugins and envsubst fill these in. Only a value that fails is taken for one, since alerts and
/// scripts hold the same marks as text.
pub(super) fn is_placeholder(manifest: &Value, keys: &[String]) -> bool {
    let value = pointer(keys).resolve(manifest).ok().and_then(Value::as_str);
    value.is_some_and(|text| ["{{", "${", "$("].iter().any(|mark| text.contains(mark)))
}

pub(super) fn version_of(manifest: &Value) -> ApiVersion {
    manifest["apiVersion"].as_str().and_then(|it| it.split_once('/')).unwrap_or_default().1.into()
}

fn in_parallel<T: Send>(manifests: &[ObjectManifest], judge: impl Fn(&ObjectManifest) -> T + Sync) -> Vec<T> {
    let threads = thread::available_parallelism().map_or(1, usize::from).min(MAX_THREADS);
    let share = manifests.len().div_ceil(threads).max(MANIFESTS_A_THREAD);
    thread::scope(|scope| {
        let shares = manifests.chunks(share).map(|some| scope.spawn(|| some.iter().map(&judge).collect::<Vec<_>>()));
        let judged = shares.collect::<Vec<_>>().into_iter().map(|share| share.join());
        judged.flat_map(|share| share.unwrap_or_else(|panic| std::panic::resume_unwind(panic))).collect()
    })
}

impl ManifestCount {
    pub fn add(&mut self, other: Self) {
        self.sound += other.sound;
        self.rejected += other.rejected;
        self.broken_already += other.broken_already;
        self.not_evaluated += other.not_evaluated;
        self.skipped.extend(other.skipped);
        self.skipped.sort();
    }
}
