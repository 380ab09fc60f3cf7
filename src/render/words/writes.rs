//! What the API server has made of reads, dry runs and writes of real objects.

use super::Scope;
use crate::{
    change::migration::Harm,
    model::Tally,
    rules::{Break, Harms, Rewrite},
    schema::{Impact, Violation},
};

impl Scope<'_> {
    pub(super) fn broken(&self, cause: &Break) -> String {
        let objects = self.objects();
        let what = match cause {
            Break::DefaultChanges { version, summary } => format!(
                "{version} {summary}, and {objects} never stored the old one. Their value would change. Run this again \
                 with {}, which stores it first",
                self.migrate()
            ),
            Break::ValueChanges { version, path } => format!(
                "{version} would no longer show {objects} with the same {path}. A write would store that for good. \
                 Mend the conversion webhook or the schema that does it"
            ),
            Break::Violates(Violation { impact, what, .. }) => format!(
                "{objects} would fail {what}, because etcd holds them otherwise than they read now: with a value that \
                 an earlier release dropped, or without a default. {}. Write each once under the installed release, \
                 for example by adding an annotation",
                match impact {
                    Impact::BreaksApply => "Server-side apply of those would fail",
                    _ => "They could be neither edited nor finalized",
                }
            ),
            Break::Rejected { version, harm } => {
                let why = match harm {
                    Harm::Invalid(why) => {
                        format!("for {why}. They could be neither edited nor finalized. Correct them first")
                    }
                    Harm::Denied(why) => format!("because of {why}"),
                    Harm::TooLarge => "as too large for etcd. Make them smaller".into(),
                    _ => "or wipe their managedFields, for a value that does not fit its types. Correct them first"
                        .into(),
                };
                format!("{version} would reject writes to {objects}, {why}")
            }
        };
        format!("{what}, or accept that with {}", self.allow())
    }

    pub(super) fn rewrite(&self, cause: &Rewrite) -> String {
        let (objects, allow) = (self.objects(), self.allow());
        match cause {
            Rewrite::Through(_, Harm::Denied(why)) => format!("{objects} cannot be rewritten, because of {why}."),
            Rewrite::Through(version, Harm::Invalid(why)) => format!(
                "{version} rejects every write to {objects}, for {why}. They could be neither edited nor finalized. \
                 Correct them first, or move them as they are with {allow}"
            ),
            Rewrite::Through(version, Harm::Wiped) => format!(
                "a value in {objects} does not fit the types of {version}. Server-side apply of those would fail, and \
                 any other write could wipe their managedFields. Correct them first, or accept that with {allow}"
            ),
            Rewrite::Through(version, Harm::TooLarge) => format!(
                "{objects} would pass etcd's limit of {} bytes as {version}. Make them smaller. If etcd's request \
                 limit is higher, give that number to {}.",
                self.policy.max_crd_bytes,
                self.voice.setting("max-crd-bytes")
            ),
            Rewrite::Through(version, Harm::Lost { path, is_status: true }) => format!(
                "a rewrite through {version} drops or replaces {path} in {objects}. Check that its controller does \
                 without that status."
            ),
            Rewrite::Through(version, Harm::Lost { path, .. }) => format!(
                "a rewrite through {version} drops or replaces {path} in {objects}. The values would be gone for good. \
                 Mend the conversion or mutating webhook that does it, or accept the loss with {allow}"
            ),
            Rewrite::RoundTrip(version, path) => format!(
                "the conversion from {version} to the storage version and back drops or replaces {path} in {objects}. \
                 The values would be gone for good at each object's next write. Mend the webhook or the schema, or \
                 accept the loss with {allow}"
            ),
        }
    }
}

/// For real writes that the server did not take.
pub(crate) fn rejections(harms: &Harms) -> String {
    let sentence = |(harm, objects): (&Harm, &Tally)| match (harm, objects.objects()) {
        (Harm::Denied(why), objects) => format!("{objects} could not be rewritten, because of {why}"),
        (Harm::Invalid(why), objects) => format!("{objects} could not be rewritten, for {why}. Correct them"),
        (Harm::TooLarge, objects) => format!("{objects} would pass etcd's size limit. Make them smaller"),
        (_, objects) => format!("a value in {objects} does not fit the schema's types. Correct them"),
    };
    harms.iter().map(sentence).collect::<Vec<_>>().join(". ")
}
