//! The checks and the writing phases, in their order, and the changes that each applies to.

use super::{Mode, Unfinished, mode::Checks, step::Step};
use crate::{
    change::{Change, Deletion, Update, UpdateKind, probe},
    model::{Checkpoint, Live, Milestone, Policy, Rule},
};

macro_rules! ordered {
    ($(#[$doc:meta])* $name:ident { $($(#[$variant_doc:meta])* $variant:ident,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub(crate) enum $name { $($(#[$variant_doc])* $variant,)* }

        impl $name {
            pub(super) const ALL: &[Self] = &[$(Self::$variant),*];
        }
    };
}

ordered! {
    /// A step that writes nothing.
    Check {
        /// What else names the versions that go. It comes first, because mending that makes the change a migration.
        References,
        /// A dry run of the definition, and a look at the objects.
        Definition,
        /// Whether the webhook's Service exists, and whether we may make the dry runs that the change needs.
        Prerequisites,
        Names,
        /// What the garbage collector would take along with the objects that are deleted.
        Cascade,
        /// Whether a newer replica would undo a rollback, or any replica a deletion.
        Lease,
        /// For a terminating CRD to go, or for Kubernetes' own migrator to finish.
        Wait,
        /// Whether a migration has the permissions and the admission webhooks that it needs.
        Preflight,
        /// As much of a rehearsal as needs no write.
        Preview,
    }
}

ordered! {
    /// A step that may write. Every CRD finishes one phase before any begins the next.
    Phase {
        /// Defines a removed version again. The CRD is then planned anew.
        Redefine,
        /// Saves the objects that would lose values, be rewritten or deleted, or move behind a webhook.
        Backup,
        /// Stores in objects the defaults that the update changes.
        Pin,
        /// Checks the hidden values that the update would show again.
        Reveal,
        /// Puts the update's rules and webhook to the objects, in a probe.
        Trial,
        /// Serves the next storage version, with storage unmoved, and tries the conversion webhook.
        Probe,
        /// Dry-runs each object's rewrite.
        Rehearse,
        /// Moves storage, and narrows nothing.
        Widen,
        /// Waits until no write can use an earlier storage version.
        Drain,
        /// Dry-runs each object through its old version and the webhook.
        RoundTrip,
        /// Writes an update that could hurt objects, watches them meanwhile, and compares them before and after.
        GuardedUpdate,
        /// As `RoundTrip`, after an update that moved storage and migrates nothing.
        Verify,
        Update,
        /// After the updates, which may free a name that a new CRD takes.
        Create,
        /// Rewrites each object.
        Move,
        /// Mends the ownerReferences and Helm releases that name the versions which go.
        Redirect,
        /// Stops serving the outgoing versions, and taking values in the fields that have moved.
        Narrow,
        /// Repairs the managedFields that name those versions, and makes the last moves.
        Relabel,
        Trim,
        /// Writes the final definition, as `GuardedUpdate` does.
        Finish,
        /// As `Redirect`, for what clients have written since.
        Sweep,
        /// Removes the last traces of a rescue.
        HandBack,
        /// Makes the checks that an earlier run still owed after its write.
        Confirm,
        Delete,
        AwaitDeletion,
    }
}

impl Check {
    /// A refused change takes the checks up to this one too, so that one run names every problem.
    pub(super) const LAST_FOR_REFUSED: Self = Self::Lease;

    pub(super) fn applies(self, step: &Step, mode: &Mode, has_upgrades: bool, policy: &Policy) -> bool {
        let Some(change) = step.change() else { return false };
        let (traits, update) = (mode.traits(), change.update());
        match self {
            Self::References => {
                let is_checked =
                    traits.checks != Checks::None && (traits.checks != Checks::Upgrades || step.is_upgrade());
                is_checked && step.proposal().and_then(|it| it.retirement()).is_some()
            }
            Self::Definition => match (traits.checks, change) {
                (Checks::None, _) | (_, Change::Confirm) => false,
                (_, Change::Delete(_)) => !step.is_refused(),
                _ if step.has_finding(Rule::TooLarge) => false,
                (Checks::All, _) | (Checks::Updates, Change::Update(_)) => true,
                (_, Change::Create(_)) => has_upgrades,
                (Checks::Upgrades, Change::Update(_)) => step.is_upgrade(),
            },
            Self::Prerequisites => update.is_some_and(|it| {
                it.objects.needs_probe || it.objects.doubts.conversion || !it.objects.doubts.versions.is_empty()
            }),
            Self::Names => {
                let is_checked = traits.checks != Checks::None && (traits.checks != Checks::Upgrades || has_upgrades);
                is_checked && !mode.only_migrates() && step.claimant().has_claims()
            }
            Self::Cascade => matches!(change, Change::Delete(Deletion::Bundle)) && step.has_finding(Rule::DataLoss),
            Self::Lease if matches!(change, Change::Delete(Deletion::Bundle)) => true,
            Self::Lease => {
                matches!(mode, Mode::Plan | Mode::Apply)
                    && update.is_some()
                    && !policy.is_read_only
                    && policy.allows(Rule::Downgrade, step.name())
            }
            Self::Wait => traits.writes && !mode.is_round() && step.must_wait(),
            Self::Preflight => traits.writes && !step.must_wait() && update.is_some_and(Update::rewrites),
            Self::Preview => {
                matches!(mode, Mode::Plan | Mode::PlanMigration)
                    && update.is_some_and(|it| it.migrates() && !it.objects.is_needless)
            }
        }
    }
}

impl Phase {
    /// The phases of `change`, in order.
    pub(super) fn route(change: &Change, live: Option<&Live>, policy: &Policy) -> Vec<Self> {
        match (change, live) {
            (Change::Update(update), Some(_)) if matches!(update.kind, UpdateKind::Redefine(_)) => vec![Self::Redefine],
            (Change::Update(update), Some(_)) if update.objects.is_needless => vec![Self::Redirect],
            (Change::Update(update), Some(live)) => {
                Self::ALL.iter().copied().filter(|phase| phase.applies(update, live, policy)).collect()
            }
            (Change::Confirm, _) => vec![Self::Confirm],
            (Change::Delete(what), Some(live)) if what.saves(live.name(), policy) => {
                vec![Self::Backup, Self::Delete, Self::AwaitDeletion]
            }
            (Change::Delete(_), _) => vec![Self::Delete, Self::AwaitDeletion],
            _ => vec![Self::Create],
        }
    }

    fn applies(self, update: &Update, live: &Live, policy: &Policy) -> bool {
        let before = |milestone| update.migrates() && Checkpoint::of(live, update).reached < milestone;
        let redefines = update.migrates() && !update.is_in_place();
        let rehearses = || update.objects.may_exist && before(Milestone::Rehearsed);
        let is_guarded = update.objects.needs_watch
            || update.objects.needs_comparison
            || update.needs_late_backup(policy)
            || update.moves_storage(live) && !update.puts_back_fields();
        match self {
            Self::Backup => {
                update.objects.has_losses && policy.backs_up
                    || update.objects.may_exist && update.saves_all(live, policy)
            }
            Self::Pin => !update.objects.pins.is_empty(),
            Self::Reveal => update.could_show_hidden_values(live),
            Self::Trial => update.needs_trial(live),
            Self::Probe => update.objects.needs_probe || rehearses() && probe::definition(live, update).is_some(),
            Self::Rehearse => rehearses(),
            Self::Widen => redefines && before(Milestone::Widened),
            Self::Drain | Self::Move => before(Milestone::Moved),
            Self::RoundTrip => update.with_outgoing.has_webhook() && before(Milestone::Verified),
            Self::GuardedUpdate => !update.migrates() && is_guarded,
            Self::Verify => update.needs_round_trip(policy),
            Self::Update => !update.migrates() && !is_guarded,
            Self::Redirect => update.mends_references,
            // A controller may write its first reference while the objects move.
            Self::Sweep => {
                redefines && (update.mends_references || update.objects.may_exist && update.retirement(live).is_some())
            }
            Self::Narrow => redefines && (update.outgoing(live).next().is_some() || update.moves().is_some()),
            Self::Relabel | Self::Trim => update.migrates(),
            Self::Finish => redefines,
            Self::HandBack => update.migrates() && live.is_being_rescued(),
            Self::Redefine | Self::Create | Self::Confirm | Self::Delete | Self::AwaitDeletion => false,
        }
    }

    /// Whether a change that is due for this phase can still be held back. Once objects move, it goes on to the end.
    pub(super) fn can_hold(self) -> bool {
        self <= Self::Move && self != Self::Verify || self == Self::Delete
    }

    /// What a user must know of a migration that stops here.
    pub(super) fn aftermath(self) -> Option<Unfinished> {
        let have_objects_moved = match self {
            Self::Drain | Self::RoundTrip | Self::Move => false,
            Self::Redirect | Self::Narrow | Self::Relabel | Self::Trim | Self::Finish | Self::Sweep => true,
            _ => return None,
        };
        Some(Unfinished::MigrationStopped { have_objects_moved })
    }
}
