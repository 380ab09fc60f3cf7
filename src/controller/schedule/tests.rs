//! When CRDs come due.

use super::*;
use crate::{
    run::Detail,
    testing::{bundle, crd},
};

const GADGETS: &str = "gadgets.example.com";
const WIDGETS: &str = "widgets.example.com";

fn schedule() -> Schedule {
    Schedule::new(&bundle("1.0.0", &[crd("gadgets", "v1*", &[]), crd("widgets", "v1*", &[])]))
}

fn revision(generation: i64, resource_version: u32) -> Revision {
    Revision { uid: "uid".into(), generation, resource_version: resource_version.to_string() }
}

fn report(name: &str, action: Action, detail: Detail) -> CrdReport {
    CrdReport {
        name: name.into(),
        action,
        reason: None,
        findings: Vec::new(),
        changed_by: vec!["rival".into()],
        state: Some(State::Usable),
        version: None,
        stored_versions: Vec::new(),
        object_count: None,
        error: None,
        not_rehearsed: None,
        detail: Detail { revision: detail.revision.clone().or(Some(revision(2, 5))), ..detail },
    }
}

/// Records `report`, and returns the seconds until the next round.
fn wait_after(schedule: &mut Schedule, report: &CrdReport, now: Instant) -> Option<u64> {
    schedule.record(report, now);
    schedule.next_due().map(|due| (due - now).as_secs())
}

#[test]
fn event_for_what_the_last_round_saw_needs_no_round_and_any_other_does() {
    let (mut schedule, now) = (schedule(), Instant::now());
    schedule.record(&report(WIDGETS, Action::Unchanged, Detail::default()), now);

    schedule.note_event(WIDGETS, Some(&revision(2, 5)), now);
    assert_eq!(schedule.next_due(), None);
    schedule.note_event(WIDGETS, Some(&revision(2, 6)), now);
    assert_eq!(schedule.round(now).0, [WIDGETS]);
}

#[test]
fn resync_spares_only_a_settled_crd_at_the_revision_that_was_seen() {
    let is_due = |report: CrdReport, listed: Option<Revision>| {
        let (mut schedule, now) = (schedule(), Instant::now());
        schedule.record(&report, now);
        schedule.resync(&listed.map(|it| (WIDGETS.to_owned(), it)).into_iter().collect(), now);
        schedule.round(now).0.contains(&WIDGETS.to_owned())
    };
    let (with, same) = (|action| report(WIDGETS, action, Detail::default()), || Some(revision(2, 5)));

    assert!(!is_due(with(Action::Unchanged), same()));
    assert!(is_due(with(Action::Unchanged), Some(revision(2, 6))));
    assert!(is_due(with(Action::Unchanged), Some(Revision { uid: "other".into(), ..revision(2, 5) })));
    assert!(is_due(with(Action::Unchanged), None));
    assert!(is_due(CrdReport { state: Some(State::Pending), ..with(Action::Unchanged) }, same()));
    assert!([Action::Update, Action::Held, Action::Refused].into_iter().all(|action| is_due(with(action), same())));
}

#[test]
fn refusal_backs_off_further_if_it_wrote_and_only_a_new_spec_or_a_deletion_cuts_that_short() {
    for (has_tried, expected) in [(false, [1, 2, 4]), (true, [10, 20, 40])] {
        let (mut schedule, now) = (schedule(), Instant::now());
        let refused = report(WIDGETS, Action::Refused, Detail { has_tried, ..Detail::default() });
        assert_eq!([(); 3].map(|()| wait_after(&mut schedule, &refused, now).unwrap()), expected);

        for (event, is_due) in [(Some(revision(1, 4)), false), (Some(revision(3, 6)), true), (None, true)] {
            schedule.record(&refused, now);
            schedule.note_event(WIDGETS, event.as_ref(), now);
            assert_eq!(schedule.next_due() == Some(now), is_due, "{event:?}");
        }
    }
}

#[test]
fn held_upgrade_is_planned_together_with_the_refusal_that_holds_it() {
    let (mut schedule, now) = (schedule(), Instant::now());
    schedule.record(&report(WIDGETS, Action::Refused, Detail::default()), now);
    schedule.record(&report(GADGETS, Action::Held, Detail { is_upgrade: true, ..Detail::default() }), now);

    let (crds, lead) = schedule.round(now + Duration::from_secs(1));
    assert_eq!((crds, lead.hold_upgrades), (vec![GADGETS.into(), WIDGETS.into()], false));

    schedule.record(&report(GADGETS, Action::Unchanged, Detail::default()), now);
    schedule.note_event(GADGETS, None, now);
    let (crds, lead) = schedule.round(now);
    assert_eq!((crds, lead.hold_upgrades), (vec![GADGETS.into()], true));
}

#[test]
fn fifth_repair_names_the_rival_and_pauses_repairs_until_it_has_been_quiet() {
    let (mut schedule, now) = (schedule(), Instant::now());
    let repair = Detail { is_repair: true, ..Detail::default() };
    for _ in 0..5 {
        assert_eq!(schedule.rival(WIDGETS), None);
        schedule.record(&report(WIDGETS, Action::Update, Detail { is_written: true, ..repair.clone() }), now);
    }
    schedule.note_event(WIDGETS, Some(&revision(3, 6)), now);

    assert_eq!(schedule.rival(WIDGETS), Some("rival"));
    assert!(schedule.round(now).1.paused.contains(WIDGETS));
    let paused = report(WIDGETS, Action::Held, Detail { delay: Some(Delay::Pause), ..repair.clone() });
    assert_eq!(wait_after(&mut schedule, &paused, now), Some(5));

    schedule.record(&report(WIDGETS, Action::Unchanged, repair), now + Duration::from_secs(65));
    assert_eq!(schedule.rival(WIDGETS), None);
}

#[test]
fn repair_with_no_owner_to_blame_goes_on_with_the_fight_and_another_manager_begins_a_new_one() {
    let rival_after = |managers: [&str; 5]| {
        let (mut schedule, now) = (schedule(), Instant::now());
        let repair = report(WIDGETS, Action::Update, Detail { is_repair: true, is_written: true, ..Detail::default() });
        for manager in managers {
            let changed_by = manager.split_whitespace().map(str::to_owned).collect();
            schedule.record(&CrdReport { changed_by, ..repair.clone() }, now);
        }
        schedule.rival(WIDGETS).map(str::to_owned)
    };

    assert_eq!(rival_after(["flux", "flux", "flux", "flux", ""]).as_deref(), Some("flux"));
    assert_eq!(rival_after(["", "flux", "", "flux", ""]).as_deref(), Some("flux"));
    assert_eq!(rival_after(["flux", "flux", "flux", "flux", "admin flux"]).as_deref(), Some("flux"));
    assert_eq!(rival_after([""; 5]).as_deref(), Some("unknown"));
    assert_eq!(rival_after(["flux", "flux", "flux", "flux", "admin"]), None);
}

#[test]
fn probe_is_abandoned_only_once_its_crd_has_stood_still() {
    let (mut schedule, start) = (schedule(), Instant::now());
    let at = |seconds| start + Duration::from_secs(seconds);
    let probed = |resource_version| {
        let detail =
            Detail { delay: Some(Delay::Probe), revision: Some(revision(2, resource_version)), ..Detail::default() };
        report(WIDGETS, Action::Held, detail)
    };

    assert_eq!(wait_after(&mut schedule, &probed(5), at(0)), Some(120));
    assert_eq!(wait_after(&mut schedule, &probed(5), at(100)), Some(20));
    assert_eq!(wait_after(&mut schedule, &probed(6), at(100)), Some(120));
    assert!(schedule.round(at(220)).1.abandoned_probes.contains(WIDGETS));
}
