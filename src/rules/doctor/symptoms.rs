//! What is wrong with a CRD's objects under the definition as it stands.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{Arc, OnceLock},
};

use serde_json::Value;

use super::Examination;
use crate::{
    model::{ApiVersion, Object, Spec, Tally},
    schema::{
        Candidate, Detector, Path, SchemaChange, Schemas, Side, Validator, Violation, compare, defaulted, misfits,
    },
};

#[derive(Default)]
pub(super) struct Symptoms {
    /// By each version that managedFields name and that cannot hold the object, with no webhook.
    pub misfits: BTreeMap<ApiVersion, Misfits>,
    /// By namespace.
    pub residents: BTreeMap<String, Tally>,
    pub finalizers: BTreeMap<String, Tally>,
    pub violations: BTreeMap<Violation, Tally>,
    pub gaps: BTreeMap<Gap, Gaps>,
    /// Those that nest deeper than the parser goes.
    pub unparsed: Tally,
}

/// Two versions with no webhook between them, of which the second lacks something.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Gap {
    pub is_in_status: bool,
    pub from: ApiVersion,
    pub to: ApiVersion,
}

pub(super) struct Gaps {
    pub objects: Tally,
    /// Each field that an object holds, and whether `to` lacks it altogether.
    pub fields: BTreeMap<Path, bool>,
}

pub(super) struct Misfits {
    pub objects: Tally,
    pub fields: BTreeSet<Path>,
}

/// Looks into the objects of one version. It is slow, so it is for another thread, and prepares itself there.
pub(crate) struct Lens {
    spec: Spec,
    version: ApiVersion,
    minor: Option<u32>,
    validator: OnceLock<Validator>,
    losses: OnceLock<Vec<(ApiVersion, Detector)>>,
    schemas: BTreeMap<ApiVersion, OnceLock<Value>>,
}

/// What a lens shows of one object.
#[derive(Default)]
pub(crate) struct Sighting {
    violations: Vec<Violation>,
    losses: Vec<(Gap, SchemaChange)>,
    misfits: Vec<(ApiVersion, BTreeSet<Path>)>,
    is_unparsed: bool,
}

impl Examination<'_> {
    /// Those that have objects.
    pub fn namespaces(&self) -> Vec<String> {
        self.symptoms.residents.keys().cloned().collect()
    }

    /// The other versions through which to list. With no webhook, only its own stored version shows all that an object
    /// holds.
    pub fn older_versions(&self) -> Vec<ApiVersion> {
        let spec = self.live.spec();
        let hides =
            |old: &ApiVersion, main| compare(Side(spec, old), Side(spec, main)).iter().any(SchemaChange::is_loss);
        let is_needed = |old: &&ApiVersion| spec.serves(old) && spec.access_version().is_some_and(|it| hides(old, it));
        let stored = self.live.possibly_stored();
        stored
            .iter()
            .filter(|_| !spec.has_webhook() && !self.census.objects.is_empty())
            .filter(is_needed)
            .cloned()
            .collect()
    }

    pub fn lens(&self, version: &ApiVersion) -> Arc<Lens> {
        let (spec, version) = (self.live.spec().clone(), version.clone());
        let schemas = spec.versions.iter().map(|it| (it.name.clone(), OnceLock::new())).collect();
        Arc::new(Lens {
            spec,
            version,
            minor: self.policy.kubernetes_minor,
            schemas,
            validator: OnceLock::new(),
            losses: OnceLock::new(),
        })
    }

    pub fn record(&mut self, object: &Object, sighting: Sighting) {
        self.census.record(object);
        let (name, found, empty) = (object.name(), &mut self.symptoms, || Tally::new(self.policy));
        if !name.namespace.is_empty() {
            found.residents.entry(name.namespace.clone()).or_insert_with(empty).add(&name);
        }
        for (version, fields) in sighting.misfits {
            let misfits =
                found.misfits.entry(version).or_insert_with(|| Misfits { objects: empty(), fields: BTreeSet::new() });
            misfits.objects.add(&name);
            misfits.fields.extend(fields);
        }
        for finalizer in object.finalizers().iter().filter(|_| object.is_being_deleted()) {
            found.finalizers.entry(finalizer.clone()).or_insert_with(empty).add(&name);
        }
        for violation in sighting.violations {
            found.violations.entry(violation).or_insert_with(empty).add(&name);
        }
        for (gap, change) in sighting.losses {
            let gaps = found.gaps.entry(gap).or_insert_with(|| Gaps { objects: empty(), fields: BTreeMap::new() });
            gaps.objects.add(&name);
            *gaps.fields.entry(change.path.clone()).or_insert(true) &= change.drops_field();
        }
        if sighting.is_unparsed {
            found.unparsed.add(&name);
        }
    }
}

impl Lens {
    pub fn look(&self, object: &Object) -> Sighting {
        let Some(content) = object.try_content() else { return Sighting { is_unparsed: true, ..Sighting::default() } };
        let mut sighting = Sighting::default();
        if self.spec.access_version() == Some(&self.version) {
            let validator = self.validator.get_or_init(|| Validator::new(Side(&self.spec, &self.version), self.minor));
            sighting.violations = validator.violations(&content);
            sighting.misfits = self.find_misfits(object, &content);
        }
        let mut candidate = Candidate::new(content);
        for (to, detector) in self.losses.get_or_init(|| self.find_losses()) {
            if detector.impact(&mut candidate).is_some() {
                let is_in_status = detector.change.path.is_in_status();
                let gap = Gap { is_in_status, from: self.version.clone(), to: to.clone() };
                sighting.losses.push((gap, detector.change.clone()));
            }
        }
        sighting
    }

    /// Server-side apply reads an object by the schema of each version that its managedFields name.
    fn find_misfits(&self, object: &Object, content: &Value) -> Vec<(ApiVersion, BTreeSet<Path>)> {
        let named: BTreeSet<ApiVersion> = object.managed_versions().filter(|it| *it != self.version).collect();
        if named.is_empty() || self.spec.has_webhook() || self.spec.preserves_unknown_fields() {
            return Vec::new();
        }
        let Some(own) = self.schema(&self.version) else { return Vec::new() };
        // What does not fit its own version is a violation, which no migration mends.
        let written = defaulted(content.clone(), own);
        let known = misfits(&written, own);
        let of = |version: ApiVersion| Some((&misfits(&written, self.schema(&version)?) - &known, version));
        named
            .into_iter()
            .filter_map(of)
            .filter(|(fields, _)| !fields.is_empty())
            .map(|(fields, it)| (it, fields))
            .collect()
    }

    fn schema(&self, name: &ApiVersion) -> Option<&Value> {
        let version = self.spec.version(name)?;
        Some(self.schemas.get(name)?.get_or_init(|| version.open_api_schema()))
    }

    /// With no webhook, a write prunes by the schema of the version that it goes through, then by the storage version's.
    fn find_losses(&self) -> Vec<(ApiVersion, Detector)> {
        let (spec, from, mut losses) = (&self.spec, Side(&self.spec, &self.version), Vec::new());
        for version in spec.versions.iter().filter(|it| !spec.has_webhook() && (it.served || it.storage)) {
            let to = Side(spec, &version.name);
            let mut schemas = None;
            for change in compare(from, to).into_iter().filter(SchemaChange::is_loss) {
                let schemas = schemas.get_or_insert_with(|| Arc::new(Schemas::of(from, to)));
                losses.push((version.name.clone(), Detector::new(change, schemas.clone())));
            }
        }
        losses
    }
}
