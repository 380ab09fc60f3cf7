//! Every way in which a step goes from one stage to another.

use super::{Cleanup, Stage, Step};
use crate::{
    change::{Change, Resume, Update, UpdateKind},
    model::{Action, ApiVersion, Bundle, Live, Policy, Rule, State},
    rules::{Cause, Finding, Verdict, size, webhook},
    run::{
        Alarm, Check, Delay, Done, Fact, Mode, Notes, Outcome, Phase, Reason, Topic, Unfinished,
        decide::{check_manifests, decide, decide_deletion, decide_external, decide_migration},
        decision::{Decision, Work},
    },
};

/// A CRD is planned again this often, at most, when it has changed under us.
const MAX_ATTEMPTS: u32 = 30;
/// A write that was taken back counts as this many attempts, because each cuts the watches of the CRD's clients twice.
const ATTEMPTS_FOR_A_REVERT: u32 = 10;

impl Step {
    pub fn record(&mut self, topic: Topic, fact: Fact, bundle: &Bundle, mode: &Mode, policy: &Policy) {
        if let Topic::Write(phase) = topic {
            self.begin(phase);
        }
        if topic == Topic::Rollback {
            self.note_traces_of_rollback(&fact);
        }
        if fact.live.is_some() || matches!(fact.outcome, Outcome::Read | Outcome::Seen(State::Missing)) {
            self.live = fact.live;
        }
        match (topic, fact.outcome) {
            (Topic::Rollback, outcome) => self.cleaned_up(outcome),
            (_, Outcome::Read) => self.plan(bundle, mode, policy),
            (_, Outcome::Orphan { objects }) => {
                self.decision = Decision::nothing(Action::Orphan).because(Reason::Orphan);
                (self.stage, self.object_count) = (Stage::Settled, objects);
            }
            (_, Outcome::Same) => self.settle_as_unchanged(),
            (_, Outcome::Locked { by }) => self.settle(Decision::nothing(Action::External).because(Reason::Locked(by))),
            (_, Outcome::Surveyed(findings, unsearched)) => {
                self.unsearched = unsearched;
                self.surveyed(findings, mode, policy);
            }
            (_, Outcome::Inspected(verdict)) => self.inspected(verdict, mode, policy),
            (_, Outcome::Stranded(version)) => self.stranded(version, mode, policy),
            (_, Outcome::Done(done)) => self.done(topic, done, mode, policy),
            (_, Outcome::Vetoed(refusal)) => {
                self.decision.findings.extend(refusal);
                self.done(topic, Done::default(), mode, policy);
            }
            (Topic::Write(phase), Outcome::Alarmed(alarm, rollback)) => self.alarmed(phase, alarm, rollback, policy),
            (_, Outcome::Alarmed(..) | Outcome::RolledBack(_)) => self.fail(topic, Unfinished::Impossible),
            (_, Outcome::Stale) => self.plan_again(1, Unfinished::Contested),
            (_, Outcome::Failed(why)) => self.fail(topic, Unfinished::Failed(why)),
            (_, Outcome::Impossible) => self.fail(topic, Unfinished::Impossible),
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
            self.fail(self.due_phase().map_or(Topic::End, Topic::Write), Unfinished::Failed(why.to_owned()));
        }
        if self.cleanup == Some(Cleanup::LeftoverProbe) {
            self.cleanup = self.has_probed.then_some(Cleanup::Probe);
        }
    }

    fn plan(&mut self, bundle: &Bundle, mode: &Mode, policy: &Policy) {
        let Some(mut decision) = self.decide(bundle, mode, policy) else {
            self.state = Some(State::Missing);
            return self.fail(Topic::Read, Unfinished::Absent);
        };
        let has_tried = self.planned.take().is_some() || self.attempts > 0 && !mode.is_round();
        let was_due = has_tried && self.change().is_some() && !self.is_refused();
        if was_due && matches!(decision.work, Work::Nothing(Action::Unchanged)) {
            // Our write landed and its answer was lost, or a twin made it for us.
            (self.stage, self.cleanup) = (Stage::Written, None);
            return self.mark_written();
        }
        check_manifests(&mut decision, bundle, &self.name, self.live.as_ref(), policy);
        // Once a write has adopted a rival's fields, the CRD no longer shows whose they were. The plan before it does.
        if !self.is_written() && decision.update().is_some() && decision.changed_by.is_empty() {
            decision.changed_by.clone_from(&self.decision.changed_by);
        }
        if decision.update().zip(self.live.as_ref()).is_some_and(|(update, live)| update.moves_storage(live)) {
            decision.raise(mode.lossy_conversion(&self.name), &self.name, policy);
        }
        if self.written.has_put_back_fields {
            // What the repair hid stays in the report.
            let hidden = self.decision.findings.drain(..).filter(|it| it.rule == Rule::DataLoss && !it.is_error());
            decision.findings.extend(hidden);
        }
        self.stage = if decision.change().is_some() { Stage::Proposed(Check::ALL[0]) } else { Stage::Settled };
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
        let (live, is_external) = (self.live.as_ref(), bundle.selection().only_verifies(&self.name));
        Some(match mode {
            _ if mode.only_migrates() && is_external => decide_external(None, live, policy),
            _ if mode.only_migrates() => decide_migration(bundle.id(), live.filter(|live| !live.terminating)?),
            Mode::Prune(what) => decide_deletion(bundle, &self.name, live, *what),
            _ if is_external => decide_external(bundle.manifest(&self.name), live, policy),
            _ => {
                let installed = mode.lead().and_then(|lead| lead.installed.get(&self.name));
                let was_installed = live.is_some_and(|live| installed == Some(&live.uid));
                decide(bundle.id(), bundle.manifest(&self.name)?, live, was_installed, policy)
            }
        })
    }

    /// The leader delays an update during a pause, and a repair during someone's probe, unless values are being lost.
    fn delay_repair(&mut self, mode: &Mode) {
        let Some(lead) = mode.lead().filter(|_| self.decision.update().is_some_and(|it| !it.puts_back_fields())) else {
            return;
        };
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
        self.settle(Decision { is_repair: true, ..Decision::nothing(Action::Unchanged) });
    }

    /// What was found around the CRD holds with no change too.
    fn settle(&mut self, decision: Decision) {
        let Decision { mut findings, manifests, .. } = std::mem::replace(&mut self.decision, decision);
        findings.retain(|finding| matches!(finding.rule, Rule::ManifestRejected | Rule::VersionReferenced));
        (self.stage, self.decision.findings, self.decision.manifests) = (Stage::Settled, findings, manifests);
    }

    fn surveyed(&mut self, findings: Vec<Finding>, mode: &Mode, policy: &Policy) {
        if let Work::Change(Change::Update(update)) = &mut self.decision.work
            && findings.iter().any(|it| matches!(&*it.cause, Cause::Reference(it) if it.is_mended()))
        {
            update.mends_references = true;
            if !update.migrates() {
                update.kind = UpdateKind::Migrate(Resume::No);
            }
        }
        // `migrate` takes no version away, so what it cannot mend is no reason to mend nothing.
        let is_past = mode.only_migrates();
        let is_admission = |it: &Finding| matches!(&*it.cause, Cause::Reference(it) if it.is_admission());
        let findings =
            findings.into_iter().map(|it| if is_past && is_admission(&it) { it.with_severity(false) } else { it });
        self.decision.raise(findings, &self.name, policy);
        self.pass(Check::References, mode, policy);
    }

    fn inspected(&mut self, verdict: Verdict, mode: &Mode, policy: &Policy) {
        let Verdict { findings, open_questions, migrates, needs } = verdict;
        if needs.is_needless && !self.is_refused() && !self.decision.update().is_some_and(|it| it.mends_references) {
            return self.settle_as_unchanged();
        }
        if let Work::Change(Change::Update(update)) = &mut self.decision.work {
            // A migration meets the objects on another route, so they are inspected again.
            if needs.has_moves && policy.migrate && !update.migrates() {
                update.kind = UpdateKind::Migrate(Resume::No);
                return;
            }
            update.objects = needs;
            if migrates && !update.migrates() {
                update.kind = UpdateKind::Migrate(Resume::No);
            }
        }
        let too_large = self.change().filter(|_| migrates).and_then(|it| size::check(it, self.live.as_ref(), policy));
        self.decision.raise(findings.into_iter().chain(too_large), &self.name, policy);
        if matches!(mode, Mode::Plan) {
            self.decision.findings.extend(open_questions);
        }
        self.pass(Check::Definition, mode, policy);
    }

    fn stranded(&mut self, version: ApiVersion, mode: &Mode, policy: &Policy) {
        self.decision.reason = Some(Reason::Rescuing(vec![version.clone()]));
        let risk = self.live.as_ref().and_then(|live| webhook::rescue_risk(live, &version));
        self.decision.raise(risk, &self.name, policy);
        if let Work::Change(Change::Update(update)) = &mut self.decision.work {
            update.kind = UpdateKind::Redefine(version);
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
            Topic::Write(phase) => self.finish(phase),
            Topic::Read | Topic::Rollback | Topic::End => {}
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

    fn finish(&mut self, phase: Phase) {
        let Stage::Approved(route) = &mut self.stage else { return };
        route.retain(|later| *later > phase);
        let is_last = route.is_empty();
        match phase {
            Phase::Widen => {
                let is_ours = self.decision.update().is_some_and(|update| update.resume() == Resume::No);
                self.cleanup = is_ours.then_some(Cleanup::Widening);
            }
            // The write has replaced the probe.
            Phase::GuardedUpdate | Phase::Update => self.cleanup = None,
            Phase::Redefine => return self.plan_again(1, Unfinished::Contested),
            Phase::Delete => self.mark_written(),
            Phase::AwaitDeletion => self.state = Some(State::Missing),
            _ => {}
        }
        if is_last {
            self.stage = Stage::Written;
            self.mark_written();
            if phase == Phase::Confirm
                || self.decision.update().is_some_and(|it| it.kind == UpdateKind::PutBackFields { is_partial: true })
            {
                self.plan_again(1, Unfinished::Contested);
            }
        }
    }

    fn mark_written(&mut self) {
        self.written.is_complete = true;
        self.written.has_put_back_fields |= self.decision.update().is_some_and(|update| update.puts_back_fields());
    }

    fn alarmed(&mut self, phase: Phase, alarm: Alarm, rollback: Result<Vec<String>, String>, policy: &Policy) {
        let (topic, findings) = (Topic::Write(phase), alarm.findings(phase));
        match (rollback, &alarm) {
            (Err(why), _) => return self.fail(topic, Unfinished::NotTakenBack(why, findings)),
            (Ok(_), Alarm::Unchecked(why)) => return self.fail(topic, Unfinished::Failed(why.clone())),
            (Ok(remarks), _) => self.decision.remarks.extend(remarks),
        }
        let storage = |live: &Option<Live>| live.as_ref().and_then(|live| live.spec().storage().cloned());
        let stays_in_place =
            self.decision.update().is_some_and(Update::is_in_place) && storage(&self.planned) == storage(&self.live);
        self.written.has_met_lossy_webhook |= alarm.blames_webhook() && !stays_in_place;
        (self.cleanup, self.notes.was_taken_back) = (None, true);
        self.decision.raise(findings, &self.name, policy);
        if self.is_refused() {
            self.stage = Stage::Refused
        } else {
            self.plan_again(ATTEMPTS_FOR_A_REVERT, Unfinished::Busy)
        }
    }

    /// A rollback can fail, end another run's probe, or leave a version or fields that clients have used.
    fn note_traces_of_rollback(&mut self, fact: &Fact) {
        let has_failed = matches!(fact.outcome, Outcome::Failed(_));
        let is_probe = self.cleanup != Some(Cleanup::Widening);
        let leaves_some = self.live.as_ref().zip(fact.live.as_ref()).is_some_and(|(was, now)| was.spec() != now.spec());
        self.written.has_left_traces |= has_failed || is_probe && leaves_some;
        self.written.has_ended_probe |= self.written.has_found_probe && !has_failed;
    }

    fn cleaned_up(&mut self, outcome: Outcome) {
        match (self.cleanup.take(), outcome) {
            (_, Outcome::Failed(why)) => {
                self.unfinished.push(Unfinished::NotPutBack(why));
                self.stage = Stage::Failed { holds_others: true };
            }
            (Some(Cleanup::LeftoverProbe), _) => self.plan_again(1, Unfinished::Contested),
            (_, Outcome::RolledBack(remarks)) => self.decision.remarks.extend(remarks),
            _ => {}
        }
    }

    fn plan_again(&mut self, cost: u32, otherwise: Unfinished) {
        self.written.has_left_traces = self.is_changed();
        self.attempts += cost;
        if self.attempts >= MAX_ATTEMPTS {
            return self.fail(Topic::Read, otherwise);
        }
        (self.stage, self.state, self.unfinished) = (Stage::Unread, None, Vec::new());
        self.cleanup.take_if(|cleanup| *cleanup == Cleanup::Widening);
    }

    fn fail(&mut self, topic: Topic, why: Unfinished) {
        let phase = if let Topic::Write(phase) = topic { Some(phase) } else { None };
        let holds_others = topic != Topic::End && phase.is_none_or(|phase| phase <= Phase::Rehearse);
        self.unfinished = [why].into_iter().chain(phase.and_then(Phase::aftermath)).collect();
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
