//! Every way in which a step goes from one stage to another.

use super::{Cleanup, Stage, Step};
use crate::{
    bundle::{ApiVersion, Bundle},
    plan::{
        Action, Change, Decision, Finding, Policy, Resume, Rule, State, Verdict, Work,
        decide::{decide, decide_migration, rescuing},
        external,
        migration::rescue,
        prune,
        report::Delay,
        run::{Check, Done, Fact, Mode, Notes, Outcome, Phase, Topic},
        size,
    },
};

/// A CRD is planned again this often, at most, when it has changed under us.
const MAX_ATTEMPTS: u32 = 30;
/// A write that was taken back counts as this many attempts, because each cuts the watches of the CRD's clients twice.
const ATTEMPTS_FOR_A_REVERT: u32 = 10;

const BUSY: &str = "clients keep writing objects that this change could hurt, so it was taken back. Stop them first.";

impl Step {
    pub fn record(&mut self, topic: Topic, fact: Fact, bundle: &Bundle, mode: &Mode, policy: &Policy) {
        if let Topic::Write(phase) = topic {
            self.begin(phase);
        }
        if topic == Topic::Undo {
            self.note_traces_of_undo(&fact);
        }
        if fact.live.is_some() || matches!(fact.outcome, Outcome::Read | Outcome::Seen(State::Missing)) {
            self.live = fact.live;
        }
        match (topic, fact.outcome) {
            (Topic::Undo, outcome) => self.cleaned_up(outcome, policy),
            (_, Outcome::Read) => self.plan(bundle, mode, policy),
            (_, Outcome::Orphan { objects }) => {
                self.decision = Decision::nothing(Action::Orphan).because("not in this bundle");
                (self.stage, self.object_count) = (Stage::Settled, objects);
            }
            (_, Outcome::Same) => self.settle_as_unchanged(),
            (_, Outcome::Locked { by }) => {
                let reason = format!("as in the bundle, and locked by the {by}");
                (self.stage, self.decision) = (Stage::Settled, Decision::nothing(Action::External).because(reason));
            }
            (_, Outcome::Inspected(verdict)) => self.inspected(verdict, mode, policy),
            (_, Outcome::Stranded(version)) => self.stranded(version, mode, policy),
            (_, Outcome::Done(done)) => self.done(topic, done, mode, policy),
            (_, Outcome::Vetoed(refusal)) => {
                self.decision.findings.extend(refusal);
                self.done(topic, Done::default(), mode, policy);
            }
            (_, Outcome::Reverted { findings, stays }) => self.reverted(findings, stays, policy),
            (_, Outcome::Lossy { findings, stays }) => {
                self.written.has_met_lossy_webhook = true;
                self.reverted(findings, stays, policy);
            }
            (_, Outcome::Stale) => self.plan_again(1, &self.contested(policy)),
            (_, Outcome::Failed(why)) => self.fail(topic, why),
            (_, Outcome::Seen(state)) => self.state = Some(state),
        }
    }

    /// Skips the checks that do not apply. After the last, the change is refused or approved.
    pub fn find_next_check(&mut self, mode: &Mode, has_upgrades: bool, policy: &Policy) {
        let Stage::Proposed(from) = self.stage else { return };
        let is_due = |check: &Check| {
            *check >= from
                && (*check <= Check::LAST_FOR_REFUSED || !self.is_refused())
                && check.applies(self, mode, has_upgrades, policy)
        };
        match Check::ALL.iter().copied().find(is_due) {
            Some(check) => self.stage = Stage::Proposed(check),
            None => self.end_checks(mode, policy),
        }
    }

    pub fn hold(&mut self) {
        if matches!(self.stage, Stage::Proposed(_) | Stage::Checked) || self.due_phase().is_some_and(Phase::can_hold) {
            self.stage = Stage::Held;
        }
    }

    /// A leader that will not use a probe leaves it to the run that made it, unless it keeps objects from being read.
    pub fn spare_foreign_probe(&mut self, mode: &Mode) {
        let is_abandoned = self.has_probed || mode.lead().is_none_or(|lead| lead.abandoned_probes.contains(&self.name));
        let is_idle = matches!(self.stage, Stage::Held | Stage::Refused | Stage::Checked | Stage::Failed { .. });
        if self.cleanup == Some(Cleanup::LeftoverProbe)
            && is_idle
            && !is_abandoned
            && !self.has_finding(Rule::Unverified)
        {
            (self.cleanup, self.delay) = (None, Some(Delay::Probe));
        }
    }

    pub fn abort(&mut self, why: &str, awaits_usable: bool) {
        let is_open = matches!(self.stage, Stage::Unread | Stage::Proposed(_) | Stage::Approved(_));
        if is_open || awaits_usable && self.stage == Stage::Written && !self.state.is_some_and(State::is_settled) {
            self.fail(self.due_phase().map_or(Topic::End, Topic::Write), why.to_owned());
        }
        if self.cleanup == Some(Cleanup::LeftoverProbe) {
            self.cleanup = self.has_probed.then_some(Cleanup::Probe);
        }
    }

    fn plan(&mut self, bundle: &Bundle, mode: &Mode, policy: &Policy) {
        let Some(mut decision) = self.decide(bundle, mode, policy) else {
            self.state = Some(State::Missing);
            let why = "it is not in the cluster, or is terminating. Check the name, or run apply first.";
            return self.fail(Topic::Read, why.into());
        };
        let has_tried = self.planned.take().is_some() || self.attempts > 0 && !mode.is_round();
        let was_due = has_tried && self.change().is_some() && !self.is_refused();
        if was_due && matches!(decision.work, Work::Nothing(Action::Unchanged)) {
            // Our write landed and its answer was lost, or a twin made it for us.
            (self.stage, self.cleanup) = (Stage::Written, None);
            return self.mark_written();
        }
        if !self.is_written() {
            decision.keep_rivals_of(&self.decision);
        }
        if self.written.has_restored {
            // What the repair hid stays in the report.
            let hidden = self.decision.findings.drain(..).filter(|it| it.rule == Rule::DataLoss && !it.is_error());
            decision.findings.extend(hidden);
        }
        self.stage = if decision.change().is_some() { Stage::Proposed(Check::Definition) } else { Stage::Settled };
        let is_probed = self.live.as_ref().is_some_and(|live| live.probing.is_some()) && decision.update().is_some();
        self.written.has_found_probe |= is_probed && !self.has_probed;
        self.cleanup = (is_probed && mode.traits().writes).then_some(Cleanup::LeftoverProbe);
        // A CA injector's write makes the plan stale. To end the trial would remove the CA, and begin that anew.
        let is_tried = self.notes.is_tried && is_probed;
        let notes = Notes { is_tried, was_taken_back: self.notes.was_taken_back, ..Notes::default() };
        (self.decision, self.notes) = (decision, notes);
        self.delay_repair(mode);
    }

    /// `None` for a CRD that cannot be migrated because it is not there.
    fn decide(&self, bundle: &Bundle, mode: &Mode, policy: &Policy) -> Option<Decision> {
        let live = self.live.as_ref();
        Some(match mode {
            _ if mode.only_migrates() && bundle.selection().only_verifies(&self.name) => {
                Decision::nothing(Action::External).because("only verified")
            }
            _ if mode.only_migrates() => decide_migration(bundle.id(), live.filter(|live| !live.terminating)?),
            Mode::Prune => prune::decide(bundle, &self.name, live, policy),
            _ if bundle.selection().only_verifies(&self.name) => {
                external::decide(bundle.manifest(&self.name)?, live, policy)
            }
            _ => {
                let installed = mode.lead().and_then(|lead| lead.installed.get(&self.name));
                let was_installed = live.is_some_and(|live| installed == Some(&live.uid));
                decide(bundle.id(), bundle.manifest(&self.name)?, live, was_installed, policy)
            }
        })
    }

    /// The leader delays an update during a pause, and a repair during someone's probe, unless values are being lost.
    fn delay_repair(&mut self, mode: &Mode) {
        let Some(lead) = mode.lead().filter(|_| self.decision.update().is_some_and(|it| !it.restores)) else { return };
        let is_probed = self.cleanup.is_some() && !self.has_probed && !lead.abandoned_probes.contains(&self.name);
        let delay = if self.decision.is_repair && is_probed {
            Delay::Probe
        } else if lead.paused.contains(&self.name) && !self.has_probed {
            Delay::Pause
        } else {
            return;
        };
        (self.stage, self.cleanup, self.delay) = (Stage::Held, None, Some(delay));
    }

    fn settle_as_unchanged(&mut self) {
        (self.stage, self.decision) =
            (Stage::Settled, Decision { is_repair: true, ..Decision::nothing(Action::Unchanged) });
    }

    fn inspected(&mut self, verdict: Verdict, mode: &Mode, policy: &Policy) {
        let Verdict { findings, open_questions, migrates, needs, is_needless } = verdict;
        let needs_probe = needs.needs_probe;
        if is_needless {
            return self.settle_as_unchanged();
        }
        if let Work::Change(Change::Update(update)) = &mut self.decision.work {
            (update.migrates, update.objects) = (migrates, needs);
        }
        let too_large = self.change().filter(|_| migrates).and_then(|it| size::check(it, self.live.as_ref(), policy));
        self.decision.raise(findings.into_iter().chain(too_large), &self.name, policy);
        if matches!(mode, Mode::Plan) {
            self.decision.findings.extend(open_questions);
        }
        if needs_probe && matches!(mode, Mode::Plan) {
            let message = "storage would move, and the probe of the conversion webhook is still to be made: \
                           apply makes it first, and refuses if it fails.";
            self.decision.findings.push(Finding::warning(Rule::WebhookUnreachable, message));
        }
        self.pass(Check::Definition, mode, policy);
    }

    fn stranded(&mut self, version: ApiVersion, mode: &Mode, policy: &Policy) {
        self.decision.reason = Some(rescuing(&version));
        let risk = self.live.as_ref().and_then(|live| rescue::webhook_risk(live, &version, policy));
        self.decision.raise(risk, &self.name, policy);
        if let Work::Change(Change::Update(update)) = &mut self.decision.work {
            update.stranded = Some(version);
        }
        self.pass(Check::Definition, mode, policy);
    }

    fn done(&mut self, topic: Topic, done: Done, mode: &Mode, policy: &Policy) {
        self.decision.raise(done.findings, &self.name, policy);
        self.object_count = done.objects.or(self.object_count);
        self.not_rehearsed = done.not_rehearsed;
        self.notes.is_undrained |= done.notes.is_undrained;
        self.notes.is_tried |= done.notes.is_tried;
        self.notes.suspects.extend(done.notes.suspects);
        self.notes.written_at = self.notes.written_at.take().or(done.notes.written_at);
        match topic {
            Topic::Check(check) => self.pass(check, mode, policy),
            Topic::Write(_) if self.is_refused() => self.stage = Stage::Refused,
            Topic::Write(phase) => self.finish(phase, policy),
            Topic::Read | Topic::Undo | Topic::End => {}
        }
    }

    fn pass(&mut self, check: Check, mode: &Mode, policy: &Policy) {
        match Check::ALL.iter().find(|later| **later > check) {
            Some(later) => self.stage = Stage::Proposed(*later),
            None => self.end_checks(mode, policy),
        }
    }

    /// The only way to `Stage::Approved`.
    fn end_checks(&mut self, mode: &Mode, policy: &Policy) {
        self.stage = match self.change() {
            _ if self.is_refused() => Stage::Refused,
            Some(change) if mode.traits().writes && !self.must_wait() => {
                Stage::Approved(Phase::route(change, self.live.as_ref(), policy))
            }
            _ => Stage::Checked,
        };
    }

    /// However the phase ends, it may have written.
    fn begin(&mut self, phase: Phase) {
        if self.planned.is_none() {
            self.planned = self.live.clone();
        }
        match phase {
            Phase::Pin => self.written.has_left_traces = true,
            Phase::Trial | Phase::Probe | Phase::Rehearse => {
                (self.cleanup, self.has_probed) = (Some(Cleanup::Probe), true)
            }
            Phase::Move => (self.cleanup, self.written.has_left_traces) = (None, true),
            _ => {}
        }
    }

    fn finish(&mut self, phase: Phase, policy: &Policy) {
        let Stage::Approved(route) = &mut self.stage else { return };
        route.retain(|later| *later > phase);
        let is_last = route.is_empty();
        match phase {
            Phase::Widen => {
                let is_ours = self.decision.update().is_some_and(|update| update.resume == Resume::No);
                self.cleanup = is_ours.then_some(Cleanup::Widening);
            }
            // The write has replaced the probe.
            Phase::GuardedUpdate | Phase::Update => self.cleanup = None,
            Phase::Redefine => return self.plan_again(1, &self.contested(policy)),
            Phase::Delete => self.mark_written(),
            Phase::AwaitDeletion => self.state = Some(State::Missing),
            _ => {}
        }
        if is_last {
            self.stage = Stage::Written;
            self.mark_written();
            if phase == Phase::Confirm || self.decision.update().is_some_and(|update| update.is_partial) {
                self.plan_again(1, &self.contested(policy));
            }
        }
    }

    fn mark_written(&mut self) {
        self.written.is_complete = true;
        self.written.has_restored |= self.decision.update().is_some_and(|update| update.restores);
    }

    fn reverted(&mut self, findings: Vec<Finding>, stays: Option<String>, policy: &Policy) {
        (self.cleanup, self.notes.was_taken_back) = (None, true);
        self.decision.raise(findings, &self.name, policy);
        self.note(stays);
        if self.is_refused() { self.stage = Stage::Refused } else { self.plan_again(ATTEMPTS_FOR_A_REVERT, BUSY) }
    }

    /// An undo can fail, end another run's probe, or leave a version or fields that clients have used.
    fn note_traces_of_undo(&mut self, fact: &Fact) {
        let has_failed = matches!(fact.outcome, Outcome::Failed(_));
        let is_probe = self.cleanup != Some(Cleanup::Widening);
        let leaves_some = self.live.as_ref().zip(fact.live.as_ref()).is_some_and(|(was, now)| was.spec() != now.spec());
        self.written.has_left_traces |= has_failed || is_probe && leaves_some;
        self.written.has_ended_probe |= self.written.has_found_probe && !has_failed;
    }

    fn cleaned_up(&mut self, outcome: Outcome, policy: &Policy) {
        match (self.cleanup.take(), outcome) {
            (_, Outcome::Failed(why)) => {
                let why = format!("it could not be put back as it was: {why}");
                self.error = Some(self.error.take().map_or(why.clone(), |first| format!("{first} Then {why}")));
                self.stage = Stage::Failed { holds_others: true };
            }
            (Some(Cleanup::LeftoverProbe), _) => self.plan_again(1, &self.contested(policy)),
            (_, Outcome::Reverted { stays, .. }) => self.note(stays),
            _ => {}
        }
    }

    fn note(&mut self, remark: Option<String>) {
        let remarks: Vec<String> = self.decision.reason.take().into_iter().chain(remark).collect();
        self.decision.reason = Some(remarks.join("; ")).filter(|reason| !reason.is_empty());
    }

    fn contested(&self, policy: &Policy) -> String {
        let watch = policy.shell.kubectl(&format!("get crd {} -w -o yaml --show-managed-fields", self.name));
        format!("something else keeps changing it; find out what with: {watch}")
    }

    fn plan_again(&mut self, cost: u32, otherwise: &str) {
        self.written.has_left_traces = self.is_changed();
        self.attempts += cost;
        if self.attempts >= MAX_ATTEMPTS {
            return self.fail(Topic::Read, otherwise.to_owned());
        }
        (self.stage, self.state, self.error) = (Stage::Unread, None, None);
        self.cleanup.take_if(|cleanup| *cleanup == Cleanup::Widening);
    }

    fn fail(&mut self, topic: Topic, why: String) {
        let phase = if let Topic::Write(phase) = topic { Some(phase) } else { None };
        let holds_others = topic != Topic::End && phase.is_none_or(|phase| phase <= Phase::Rehearse);
        self.error = Some(match phase.and_then(Phase::aftermath) {
            Some(aftermath) => format!("{}. {aftermath}", why.trim_end_matches('.')),
            None => why,
        });
        self.stage = Stage::Failed { holds_others };
        // What a migration has done is kept for the next run.
        self.cleanup.take_if(|cleanup| *cleanup == Cleanup::Widening);
        if self.has_probed && self.cleanup.is_some() {
            self.cleanup = Some(Cleanup::Probe);
        }
        if self.live.as_ref().is_some_and(|live| live.terminating) {
            self.state = Some(State::Terminating);
        }
    }
}
