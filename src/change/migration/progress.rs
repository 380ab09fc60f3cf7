//! How much of a migration a checkpoint still proves.

use crate::{
    change::{Resume, Update},
    model::{Checkpoint, Live, Milestone, Policy},
};

impl Checkpoint {
    /// What is proven of `update` on `live`. A blank checkpoint if nothing is.
    pub fn of(live: &Live, update: &Update) -> Self {
        let blank = Self {
            release: update.manifest_digest.clone().unwrap_or_default(),
            uid: live.uid.clone(),
            generation: live.generation,
            drained_at: live.checkpoint().and_then(|it| it.drained_at.clone()),
            read_at: live
                .last_checkpoint
                .as_ref()
                .filter(|_| live.awaits_round_trip())
                .and_then(|it| it.read_at.clone()),
            ..Self::default()
        };
        let Some(last) =
            live.last_checkpoint.as_ref().filter(|it| (&it.release, &it.uid) == (&blank.release, &blank.uid))
        else {
            return blank;
        };
        match last.reached {
            Milestone::Removed => blank,
            _ if last.generation == live.generation => last.clone(),
            _ if update.is_in_place() => blank,
            // A probe changes the generation as it begins and ends, and leaves the rehearsal valid.
            Milestone::Begun | Milestone::Rehearsed => {
                Self { reached: last.reached, position: last.position.clone(), ..blank }
            }
            _ if update.resume() == Resume::Widened => Self { reached: Milestone::Rehearsed, ..blank },
            _ => blank,
        }
    }

    /// As `of`, for a phase that follows the backup.
    pub fn to_save(live: &Live, update: &Update, policy: &Policy) -> Self {
        let last = Self::of(live, update);
        Self { saved: last.saved || policy.backs_up, ..last }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{installed, release, update};

    #[test]
    fn only_a_rehearsal_outlives_a_change_of_spec_and_nothing_outlives_the_crd_or_the_release() {
        let mut live = installed(&release("1.0.0", "v1alpha1*", &[]));
        let update = update(&release("2.0.0", "v1*", &[]), &live, true);
        let saved = Checkpoint { drained_at: Some("7".into()), ..Checkpoint::of(&live, &update) };
        let mut proven = |last: Checkpoint| {
            live.last_checkpoint = Some(last);
            let checkpoint = Checkpoint::of(&live, &update);
            (checkpoint.reached, checkpoint.drained_at.is_some())
        };
        let [moved, rehearsed] = [Milestone::Moved, Milestone::Rehearsed].map(|it| saved.clone().at(it));

        assert_eq!(proven(moved.clone()), (Milestone::Moved, true));
        assert_eq!(proven(Checkpoint { generation: 9, ..moved.clone() }), (Milestone::Begun, false));
        assert_eq!(proven(Checkpoint { generation: 9, ..rehearsed }), (Milestone::Rehearsed, false));
        assert_eq!(proven(Checkpoint { uid: "other".into(), ..moved.clone() }), (Milestone::Begun, false));
        assert_eq!(proven(Checkpoint { release: "other".into(), ..moved }), (Milestone::Begun, true));
    }
}
