//! Why something in a backup does not come back.

use super::{
    Scope,
    references::{unlisted, way_to_list},
};
use crate::{change::migration::Harm, rules::NotRestored};

impl Scope<'_> {
    pub(super) fn not_restored(&self, cause: &NotRestored) -> String {
        let (objects, option) = (self.objects(), |name| self.voice.restore_option(name));
        let (partial, recreate) = (option("partial"), option("recreate"));
        match cause {
            NotRestored::NotHeld(path) => format!(
                "the cluster's schema cannot hold {path}, which {objects} had. Apply a release that has the field \
                 first, or restore the rest with {partial}"
            ),
            NotRestored::Rejected(harm) => {
                let why = match harm {
                    Harm::Denied(why) | Harm::Invalid(why) => why,
                    Harm::TooLarge => "etcd's size limit",
                    Harm::Wiped | Harm::Lost { .. } => "a value of the wrong type",
                };
                format!("{objects} cannot be written, because of {why}. Mend that, or restore the rest with {partial}")
            }
            NotRestored::Unplaced(path) => format!(
                "{path} cannot be placed in {objects}: its list item, or the field around it, has been changed or \
                 removed since."
            ),
            NotRestored::Doubtful(path) => format!(
                "{path} has gone from {objects}, and may have been removed on purpose. If not, take it from the \
                 backup's objects.json."
            ),
            NotRestored::Defaulted(path) => format!(
                "{path} shows its default in {objects}, whose owner has written since and may have chosen that. {} \
                 puts the saved value there.",
                option("replace-defaults")
            ),
            NotRestored::Abandoned(why) => format!(
                "the references of {objects} to their owner cannot be mended: {why}. The garbage collector would \
                 delete them. Mend that, or restore the rest with {partial}"
            ),
            NotRestored::TooDeep => format!("the nesting of {objects} is too deep to be parsed."),
            NotRestored::Gone => format!("{objects} went since the backup. {recreate} brings that back."),
            NotRestored::Replaced => format!("another object has taken the name of {objects}, and is left as it is."),
            NotRestored::WasBeingDeleted => format!("the deletion of {objects} had begun before the backup."),
            NotRestored::Orphaned => format!(
                "an owner of {objects} cannot be found. That reference is left out, or the garbage collector would \
                 delete them."
            ),
            NotRestored::NeedsNamespace => {
                format!(
                    "{objects} had no namespace, and the CRD now needs one. Choose it with {}.",
                    option("namespace")
                )
            }
            NotRestored::Collides => format!(
                "{objects} would have the name of another, now that the CRD has no namespaces. Create those by hand \
                 from the backup."
            ),
            NotRestored::Incomplete => {
                "the backup has only the objects that were to lose a value, so the others do not come back.".into()
            }
            NotRestored::NoCrd => {
                format!("the CRD is not in the cluster. {recreate} brings it back, with its objects.")
            }
            NotRestored::Terminating => "the CRD is being deleted. Run this again once it has gone.".into(),
            NotRestored::Unserved(version) => format!(
                "the objects were saved as {version}, which is not served, and only a webhook could convert them. \
                 Apply a release that serves {version} first."
            ),
            NotRestored::Unsearched(kinds) => format!(
                "the garbage collector would delete any dependent that still has an owner's old uid, and {}. {}, or go \
                 ahead unchecked with {partial}",
                unlisted(kinds),
                way_to_list(kinds)
            ),
        }
    }
}
