//! Makes a release's moves on each object that is inspected, so that it is judged as it will be.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use serde_json::Value;

use crate::{
    change::{
        Resume, Update,
        migration::carry::{History, carry},
    },
    model::{FIELD_MANAGER, Live, Object, Policy, Rule, Tally, is_by_hand},
    rules::{Finding, Moving},
    schema::{
        LostPath, Objection, Path, Side, Strict, holds,
        moves::{Carrier, Obstacle},
    },
};

/// They send what their files say and no more, or only touch metadata.
const NO_CONTROLLERS: [&str; 6] =
    ["helm", "argocd", "kube-controller-manager", "before-first-apply", "Terraform", FIELD_MANAGER];

pub(super) struct Mover {
    pub carrier: Arc<Carrier>,
    history: History,
    target: Strict,
}

/// What becomes of a value, by the index of its route.
pub(super) type Fates = Vec<(usize, Fate)>;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Fate {
    Moved,
    Stuck(Obstacle),
    Rejected(String),
}

pub(super) struct Carriage {
    pub mover: Arc<Mover>,
    fates: BTreeMap<(usize, Fate), Tally>,
    controllers: BTreeSet<String>,
}

impl Mover {
    /// The object after its moves, unless one cannot be made.
    pub fn look(&self, object: &Object, content: Value) -> (Option<Value>, Fates) {
        if !self.carrier.is_due(&content) {
            return (Some(content), Vec::new());
        }
        let carried = match carry(&self.carrier, object, &content, self.history) {
            Ok(carried) => carried,
            Err(stuck) => return (None, vec![(stuck.route, Fate::Stuck(stuck.obstacle))]),
        };
        let mut fates: Fates = carried.steps.iter().map(|step| (step.route, Fate::Moved)).collect();
        // No ratcheting excuses a value that the write brings.
        for (objection, keys) in self.target.objections(&carried.object) {
            let what = match objection {
                Objection::UnknownField(path) => format!("the lack of a field {path}"),
                Objection::Fails { what, .. } => what,
                Objection::NotEvaluated { .. } => continue,
            };
            let step =
                carried.steps.iter().find(|step| step.edit.written.as_ref().is_some_and(|it| keys.starts_with(it)));
            fates.extend(step.map(|step| (step.route, Fate::Rejected(what))));
        }
        (Some(carried.object), fates)
    }
}

impl Carriage {
    pub fn new(live: &Live, update: &Update, minor: Option<u32>) -> Option<Self> {
        let (carrier, spec) = (update.carrier.clone()?, &update.target.spec);
        let mover =
            Mover { carrier, history: update.history(live), target: Strict::new(Side(spec, spec.storage()?), minor) };
        Some(Self { mover: Arc::new(mover), fates: BTreeMap::new(), controllers: BTreeSet::new() })
    }

    pub fn record(&mut self, object: &Object, fates: Fates, policy: &Policy) {
        fates
            .into_iter()
            .for_each(|fate| self.fates.entry(fate).or_insert_with(|| Tally::new(policy)).add(&object.name()));
        let is_controller = |name: &&str| !is_by_hand(name) && !NO_CONTROLLERS.iter().any(|it| name.starts_with(it));
        self.controllers.extend(object.updaters().filter(is_controller).map(str::to_owned));
    }

    pub fn has_moves(&self) -> bool {
        !self.fates.is_empty()
    }

    pub fn findings(&self, live: &Live, update: &Update, policy: &Policy) -> Vec<Finding> {
        let (target, mut findings, mut has_named_clients) = (&update.target.spec, Vec::new(), false);
        let lacks = |spec: &crate::model::Spec, version, path: &Path| {
            spec.version(version).is_some_and(|it| !holds(&it.open_api_schema(), &[LostPath::new(path, false)]))
        };
        for ((index, fate), objects) in &self.fates {
            let route = &self.mover.carrier.routes()[*index];
            let (declared, finding) =
                (|| route.declared.clone(), |rule, cause| Finding::new(rule, cause).about(objects));
            let main = match fate {
                Fate::Moved if policy.migrate || update.migrates() => {
                    finding(Rule::MovePending, Moving::Due(declared())).notice()
                }
                Fate::Moved => finding(Rule::MovePending, Moving::Due(declared())),
                Fate::Stuck(obstacle) => finding(Rule::InvalidMove, Moving::Stuck(declared(), obstacle.clone())),
                Fate::Rejected(what) => finding(Rule::InvalidMove, Moving::Rejected(declared(), what.clone())),
            };
            findings.push(main.at(&route.from.text()));
            let Some(to) = route.to.as_ref().filter(|_| *fate == Fate::Moved && update.resume() == Resume::No) else {
                continue;
            };
            for version in target.served().filter(|version| lacks(target, version, to)) {
                findings.push(finding(Rule::LossyVersion, Moving::Unheld(declared(), version.clone())).at(&to.text()));
            }
            let is_new = live.spec().served().all(|version| lacks(live.spec(), version, to));
            if is_new && !self.controllers.is_empty() && !std::mem::replace(&mut has_named_clients, true) {
                findings.push(finding(
                    Rule::OldClient,
                    Moving::OldClients(declared(), self.controllers.iter().cloned().collect()),
                ));
            }
        }
        findings
    }
}
