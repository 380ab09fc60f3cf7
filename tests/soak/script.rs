//! Everything that a round does, drawn from its seed.

use std::time::Duration;

use fastrand::Rng;

use super::{
    harmful::Harm,
    moves::{Move, Moves},
    releases::NEWEST,
};

/// About as many as a migration makes.
const WRITES: usize = 14;
/// The same with moves, which write each object twice, and again after an old client has.
const WRITES_WITH_MOVES: usize = 32;

#[derive(Debug)]
pub struct Script {
    /// The release that is installed first.
    pub start: usize,
    /// Whether release 2 moves storage, or leaves that to release 3.
    pub moves_early: bool,
    pub conversion: Conversion,
    /// The API server of each replica, and last that of `apply`.
    pub servers: [usize; 4],
    /// Whether a rollback is first tried while the newer fields are in use, which must be refused.
    pub tries_early_rollback: bool,
    pub acts: Vec<Act>,
    /// A release to try at the end, and whether its first `apply` is killed.
    pub harmful: Option<(Harm, bool)>,
    /// What the newest release moves.
    pub moves: Option<Moves>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Conversion {
    None,
    Webhook,
    /// It drops a value of one object on the way to v1, so the upgrade must be refused.
    Lossy,
}

#[derive(Debug)]
pub struct Act {
    pub goal: Goal,
    /// Whether a mutating webhook drops a value from one object's writes, from the start until it has done so.
    pub drops_value: bool,
    pub strikes: Vec<Strike>,
    pub client_seed: u64,
}

#[derive(Clone, Copy, Debug)]
pub enum Goal {
    /// The replicas that are not running start, and reach the newest release.
    Upgrade,
    /// The same, given up after this many writes.
    HalfUpgrade(usize),
    /// The newer replicas are killed or told to stop, and `apply` goes back to `to`.
    Rollback { to: usize, kills: bool },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    Kill,
    Terminate,
    Freeze,
    Partition,
    Restart,
    Compaction,
    SlowAdmission,
    /// Of updates, with this status.
    Denial(u16),
    AdmissionOutage,
    ConversionOutage,
    Rival,
}

#[derive(Debug)]
pub struct Strike {
    pub fault: Fault,
    /// The write of the act at which it strikes. A fault of a process hits the one that sent it.
    pub write: usize,
    pub timing: Timing,
    pub length: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Timing {
    /// The write arrives once the fault has begun.
    Before,
    /// The write arrives once the fault is over, when another replica may have taken over.
    Around,
    /// The fault begins this long after the write.
    After(Duration),
}

impl Script {
    pub fn draw(seed: usize) -> Self {
        let rng = &mut Rng::with_seed(seed as u64);
        let (older, kills) = (rng.usize(1..NEWEST), rng.bool());
        let (conversion, back) = match rng.u8(..20) {
            0 => (Conversion::Lossy, None),
            1..7 => (Conversion::Webhook, Some(Goal::Rollback { to: older, kills })),
            _ => (Conversion::None, Some(Goal::Rollback { to: older, kills })),
        };
        let (start, goals) = match (rng.u8(..16), back) {
            (0..6, Some(back)) => (NEWEST, vec![back]),
            (6, Some(back)) => (NEWEST, vec![back, Goal::Upgrade]),
            (7, Some(back)) => (older, vec![Goal::Upgrade, back]),
            (8 | 9, Some(back)) => (older, vec![Goal::HalfUpgrade(rng.usize(1..WRITES)), back]),
            _ => (older, vec![Goal::Upgrade]),
        };
        let script = Self {
            start,
            moves_early: conversion != Conversion::Lossy && rng.u8(..3) == 0,
            conversion,
            servers: [(); 4].map(|()| rng.usize(..2)),
            tries_early_rollback: rng.u8(..3) == 0,
            acts: goals.into_iter().map(|goal| Act::draw(goal, conversion, rng)).collect(),
            harmful: (rng.choice([Harm::Rule, Harm::Scale, Harm::Default, Harm::DeadWebhook]).zip(Some(rng.bool())))
                .filter(|_| conversion != Conversion::Lossy && rng.bool()),
            moves: None,
        };
        // No move is made behind a conversion webhook.
        if conversion == Conversion::None && rng.u8(..5) < 2 { script.with_moves(older, rng) } else { script }
    }

    pub fn kinds_of_move(&self) -> &[Move] {
        self.moves.as_ref().map_or(&[], |moves| &moves.kinds)
    }

    /// It only upgrades, because the way back from a move is a restore.
    fn with_moves(mut self, start: usize, rng: &mut Rng) -> Self {
        self.acts.truncate(1);
        self.acts[0].goal = Goal::Upgrade;
        self.acts[0].strikes.iter_mut().for_each(|strike| strike.write = rng.usize(..WRITES_WITH_MOVES));
        Self { start, moves: Some(Moves::draw(rng)), ..self }
    }
}

impl Act {
    fn draw(goal: Goal, conversion: Conversion, rng: &mut Rng) -> Self {
        use Fault::*;
        let denial = Denial([403, 404, 409, 500][rng.usize(..4)]);
        let mut deck =
            vec![Kill, Terminate, Freeze, Partition, Compaction, SlowAdmission, denial, AdmissionOutage, Rival];
        deck.extend((conversion != Conversion::None).then_some(ConversionOutage));
        // It hits every lane, and keeps a core busy for seconds.
        deck.extend((rng.u8(..12) == 0).then_some(Restart));
        rng.shuffle(&mut deck);
        deck.truncate(rng.usize(2..=4));
        let strikes = deck.into_iter().map(|fault| Strike::draw(fault, rng)).collect();
        Self { goal, drops_value: rng.u8(..12) == 0, strikes, client_seed: rng.u64(..) }
    }
}

impl Strike {
    fn draw(fault: Fault, rng: &mut Rng) -> Self {
        let timing = match rng.u8(..3) {
            0 => Timing::After(Duration::from_millis(rng.u64(..1500))),
            1 if matches!(fault, Fault::Kill | Fault::Freeze | Fault::Partition) => Timing::Around,
            _ => Timing::Before,
        };
        // Some outlast the Lease, and some the wait for a webhook.
        Self { fault, write: rng.usize(..WRITES), timing, length: Duration::from_millis(rng.u64(200..6000)) }
    }
}

impl Fault {
    pub fn name(self) -> &'static str {
        match self {
            Self::Kill => "SIGKILL",
            Self::Terminate => "SIGTERM",
            Self::Freeze => "freeze",
            Self::Partition => "partition",
            Self::Restart => "server restart",
            Self::Compaction => "compaction",
            Self::SlowAdmission => "slow admission webhook",
            Self::Denial(_) => "denying admission webhook",
            Self::AdmissionOutage => "admission webhook down",
            Self::ConversionOutage => "conversion webhook down",
            Self::Rival => "rival apply",
        }
    }
}
