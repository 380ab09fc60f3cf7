//! Checks and backups that cannot be made.

use super::{Scope, clause};
use crate::{
    model::ApiVersion,
    rules::{NoBackup, Question, Unreadable, Unverified},
    text::list,
};

impl Scope<'_> {
    pub(super) fn unverified(&self, cause: &Unverified) -> String {
        let (allow, objects) = (self.allow(), self.objects());
        let grant = |to_migrate| self.voice.grant(self.policy, to_migrate);
        let mend = format!("Mend that, or go ahead unchecked with {allow}");
        match cause {
            Unverified::Unreadable(why) => format!(
                "this change could hurt existing objects, and they cannot be read: {}. {mend}",
                clause(&self.unreadable(why))
            ),
            Unverified::MayNotProbe(error) => format!(
                "storage would move, and the webhook cannot be probed: {error}. {}, or go ahead unchecked with {allow}",
                grant(self.policy.migrate)
            ),
            Unverified::MayNotDryRun(it, why) => {
                format!(
                    "only dry runs show {}, and {why}. {}, or go ahead unchecked with {allow}",
                    question(*it),
                    grant(true)
                )
            }
            Unverified::DryRunsFail(error) => {
                format!("only dry runs show {}, and they fail: {error}. {mend}", question(Question::Writes))
            }
            Unverified::Untried { version, why } => format!(
                "{objects} cannot be tried against the rules of {version}, because of {why}, or accept that with {allow}"
            ),
            Unverified::NoRoundTrip { version, why } => format!(
                "nothing shows what conversion makes of {objects}, which take no dry run through {version} because of \
                 {why}. Or go ahead unchecked with {allow}"
            ),
            Unverified::Unlisted { version, error } => {
                let what = version.as_ref().map_or("its objects", |version| version.as_str());
                format!("{what} can no longer be listed under the new definition: {error}. {mend}")
            }
            Unverified::Unrevealed(error) => format!(
                "etcd may hold values that no read shows, which a rewrite would destroy. Saving them takes a write to \
                 the CRD: {error}. {mend}"
            ),
            Unverified::RescueBehindWebhook(version) => format!("{} Then go ahead with {allow}", rescue_risk(version)),
        }
    }

    fn unreadable(&self, why: &Unreadable) -> String {
        match why {
            Unreadable::Forbidden(error) => format!("{error} ({})", self.voice.grant(self.policy, self.policy.migrate)),
            Unreadable::Stranded(error) => {
                format!(
                    "{error} (rescue them with: {})",
                    self.voice.shell.with_bundle(&format!("migrate {}", self.crd))
                )
            }
            Unreadable::Failed(error) => error.clone(),
            Unreadable::TooDeep(object) => format!("{object} nests too deeply"),
            Unreadable::NothingServed => "no version is served".into(),
            Unreadable::Hidden(versions) => format!(
                "{} may hold objects and is not served, and no served version shows the fields at risk. Serve it again \
                 to have them checked",
                list(versions)
            ),
            Unreadable::Unconverted(versions) => format!(
                "{} may hold objects and is not served, so nothing shows what the conversion webhook makes of them. \
                 Serve it again to have them checked",
                list(versions)
            ),
            Unreadable::Overwritten(managers) => format!(
                "{} has replaced the schemas, which may hide stored values that a rewrite would destroy. Put them back \
                 first, with a plain apply of the installed release",
                list(managers)
            ),
        }
    }

    pub(super) fn no_backup(&self, cause: &NoBackup) -> String {
        let setting = if self.voice.has_flags { "--backup" } else { "Installer::backup_to" };
        let choose = format!("Choose a folder that lasts, or secrets://NAMESPACE, with {setting}");
        let why = match cause {
            NoBackup::NoStateFolder => format!("There is no state folder. {choose}"),
            NoBackup::UnwritableFolder(folder) => format!("{folder} cannot be written. {choose}"),
            NoBackup::UnreadableObjects(error) => format!("They cannot be read: {error}. Mend that"),
            NoBackup::Failed(error) => error.clone(),
        };
        let setting = self.voice.setting("no-backup");
        format!("values are at risk, and the objects cannot be saved first. {why}, or go ahead unsaved with {setting}")
    }
}

pub(super) fn rescue_risk(stranded: &ApiVersion) -> String {
    format!(
        "Once {stranded} is defined again, any client's write loses what the conversion webhook drops, and nothing can \
         check that beforehand. Stop the clients that write these objects, and run a webhook that knows {stranded}."
    )
}

fn question(question: Question) -> &'static str {
    match question {
        Question::WebhookLosses => "whether the conversion webhook loses values",
        Question::Writes => "whether the objects still take writes",
    }
}
