//! What `doctor` finds.

use super::{Scope, clause, definition::taken, unverified::rescue_risk};
use crate::{
    model::{ApiVersion, Live, Objects, helm::RESOURCE_POLICY},
    render::Voice,
    rules::doctor::{Ailment, GapCure, Outage, Reliance, Remedy, Unchecked},
    schema::{Impact, Violation},
    text::{count, first_few, list, printable},
};

const SWITCH_OFF: &str = "Start it again if you want a backup, or if objects have finalizers to run. Otherwise switch it \
    off, and the objects go at once";

impl Voice {
    /// Why `apply` has waited in vain. `objects` is `None` if they cannot be listed.
    pub fn still_terminating(&self, live: &Live, objects: Option<Objects>, has_dead_webhook: bool) -> String {
        let (crd, again) = (live.name(), "Let their controller finish, then run this again.");
        let why = match (live.spec().webhook_address().filter(|_| has_dead_webhook), objects) {
            (Some(address), _) => {
                let switch_off = self.shell.patch_crd(crd, &Remedy::no_conversion());
                format!("held by its conversion webhook {address}, which is down. {SWITCH_OFF}: {switch_off}")
            }
            (None, Some(objects)) if objects.count > 0 => format!("held by the finalizers of {objects}. {again}"),
            (None, Some(_)) => format!("held by a finalizer. {again}"),
            (None, None) => {
                format!(
                    "and its objects cannot be listed. See what holds it with: {}",
                    self.shell.ours(&format!("doctor {crd}"))
                )
            }
        };
        printable(&format!("still terminating, {why}"))
    }
}

impl Scope<'_> {
    pub(super) fn ailment(&self, cause: &Ailment) -> String {
        let (objects, remedy, caveat) = (self.objects(), self.finding.remedy.as_deref(), self.caveat());
        match cause {
            Ailment::Unchecked(why) => self.unchecked(why),
            Ailment::Unlisted(error) => {
                format!("its objects cannot be listed: {}. The API server's log has more.", clause(error))
            }
            Ailment::HeldByObjects(holders) => format!(
                "it is being deleted, and is held by the finalizer {}. No object can be created meanwhile. If their \
                 controller is gone for good, let the objects go without its clean-up.{}",
                first_few(
                    holders.iter().map(|(finalizer, objects)| format!("{finalizer} on {objects}")),
                    holders.len()
                ),
                if remedy.is_some() {
                    ""
                } else {
                    " Mend the admission webhook first, and look again for the command."
                }
            ),
            Ailment::HeldByWebhook(address, why) => format!(
                "it is being deleted, and is held by its conversion webhook {address}, which is down: {}. The server \
                 cannot delete objects that it cannot convert. {}.",
                outage(why),
                if matches!(remedy, Some(Remedy::Patch(_))) { SWITCH_OFF } else { "Bring its pods back" }
            ),
            Ailment::DeadAdmission(it) => self.dead_admission(it),
            Ailment::HeldByFinalizers(finalizers) => format!(
                "it is being deleted, and is held by its own finalizer {}. If that controller is gone for good, remove it.",
                list(finalizers)
            ),
            Ailment::Terminating { can_list: true } => {
                "it is being deleted, and nothing holds it. Look again in a moment.".into()
            }
            Ailment::Terminating { .. } => {
                "it is being deleted, which cannot finish unless the server can list its objects.".into()
            }
            Ailment::NamesTaken { conflicts, condition, is_served } => {
                let what = if conflicts.is_empty() { condition.clone() } else { list(conflicts.iter().map(taken)) };
                let cost = match remedy {
                    _ if *is_served => "It is served under its earlier names. Keep to those",
                    Some(Remedy::DeleteCrd) => {
                        "It has never been served, so it has no objects. Delete it, and give it other names"
                    }
                    _ => "It has never been served. Keep to names that are free",
                };
                format!("{what}. {cost}, in its manifest too.")
            }
            Ailment::Installing => "it is new, and not served yet. Look again in a moment.".into(),
            Ailment::NeverServed(why) => {
                let advice = match remedy {
                    Some(Remedy::Nudge(_)) => "Make the server look at it again",
                    _ => "Take the placeholder out of its caBundle, in its manifest too",
                };
                format!("it has never been served: {}. {advice}.", clause(why))
            }
            Ailment::NearSizeLimit { bytes, has_kubectls_copy } => format!(
                "it takes about {bytes} bytes in etcd, whose limit is {}. A larger release would be rejected, and so \
                 may a migration. {}",
                self.policy.max_crd_bytes,
                match has_kubectls_copy {
                    true => "Drop kubectl's copy of it, and apply it with --server-side from now on.".to_owned(),
                    false => format!("Drop its descriptions. {}", self.where_to_edit()),
                }
            ),
            Ailment::OwnedByHelm(release) => format!(
                "uninstalling the Helm release {release} would delete this CRD and {}. Put {RESOURCE_POLICY}: keep on it \
                 in the chart. On the live CRD that stops only an upgrade, so until then deny the deletion.",
                self.objects_or("every object")
            ),
            Ailment::Owned(owners) => {
                format!(
                    "deleting its owner {} would delete this CRD and {}.",
                    list(owners),
                    self.objects_or("every object")
                )
            }
            Ailment::Drifted(rivals) => format!(
                "{} has changed it since its bundle was applied. If that has removed a field, each write to an object \
                 destroys the value. Apply the bundle again.{caveat}",
                list(rivals)
            ),
            Ailment::LeftBehind(bundle) => format!(
                "the bundle {bundle} has taken over its group, and does not have it. If the project has dropped it, \
                 delete it along with its objects."
            ),
            Ailment::Stranded { version, group, plural } => format!(
                "objects are stored in {version}, which is no longer defined. {}{}",
                match objects.count {
                    0 =>
                        "They cannot be read, named or deleted, and every list fails. Etcd still has them whole.".into(),
                    _ => format!(
                        "Every list fails, and the server calls {objects} corrupt. Do not delete those as corrupt: \
                         etcd still has them whole."
                    ),
                },
                match remedy {
                    Some(Remedy::MigrateUnverified) => format!(" {}", rescue_risk(version)),
                    Some(Remedy::Patch(_)) => format!(
                        " Once it is defined again, the deletion takes them at once, and no backup can be made. To keep \
                         a copy, first take a snapshot of etcd, which has them under /registry/{group}/{plural}/."
                    ),
                    _ => String::new(),
                }
            ),
            Ailment::StaleStoredVersions { versions, trimmed_by, may_have_objects } => {
                let versions = list(versions);
                let sign = match trimmed_by {
                    Some(manager) => format!("{manager} has trimmed storedVersions, which moves no object"),
                    None => format!("storedVersions still lists {versions}"),
                };
                match may_have_objects {
                    true => format!(
                        "{sign}. Objects may be stored in {versions}, and a release without it could not be applied \
                         safely.{caveat}"
                    ),
                    false => format!("{sign}. The server would reject a release without it.{caveat}"),
                }
            }
            Ailment::StaleManagers { version, is_gone: true } => format!(
                "the managedFields of {objects} name {version}, which is gone. Server-side apply of those fails.{caveat}"
            ),
            Ailment::StaleManagers { version, .. } => format!(
                "the managedFields of {objects} name {version}, which is not served. Once a release removes it, \
                 server-side apply of those will fail.{caveat}"
            ),
            Ailment::Misfits { version, fields } => format!(
                "the managedFields of {objects} name {version}, which cannot hold {}. Those objects have that, or get \
                 it by default at their next write, and then server-side apply of them fails.{caveat}",
                first_few(fields, fields.len())
            ),
            Ailment::UnfinishedProbe => {
                "a probe is not finished, so the definition is that of no release. If no apply or migration is \
                 running, its process has died. Run that again, or end the probe."
                    .into()
            }
            Ailment::UnfinishedRescue => {
                "a rescue of stranded objects is not finished. Until it is, the schemas may prune nothing.".into()
            }
            Ailment::EditedDuringRescue => {
                "the schemas were edited during the rescue, so they stay as they are, and prune nothing. Apply the \
                 CRD's manifest again afterwards."
                    .into()
            }
            Ailment::UnfinishedMigration { owes_round_trip } => format!(
                "{}. If none is running, run it again, which goes on from where it was.{caveat}",
                match owes_round_trip {
                    true => "storage has moved, and the check of what the conversion webhook loses is not finished",
                    false => "a migration is not finished",
                }
            ),
            Ailment::Homeless(namespace) => format!(
                "the namespace {namespace} is gone, and has left {objects} behind. The server rejects every write to \
                 those, so they cannot be finalized either."
            ),
            Ailment::Violation(it) => violation(it, objects),
            Ailment::NothingServed { storage } => format!(
                "no version is served, so every request for its objects gets 404. Serve {storage}. {}",
                self.where_to_edit()
            ),
            Ailment::Gap { from, to, is_storage, fields, cure } => format!(
                "{to} cannot hold {}, which {from} has in {objects}, and no webhook converts between them. {}",
                first_few(fields, fields.len()),
                cure.map_or("A write can lose that status.".to_owned(), |cure| self.gap(to, *is_storage, cure))
            ),
            Ailment::Deprecated { clients, successor } => format!(
                "{} is deprecated and in use: {}. Move those clients to {}{}.{caveat}",
                clients.version,
                self.clients(clients),
                successor.as_ref().map_or("another API", ApiVersion::as_str),
                if remedy.is_some() { ", then clear their traces" } else { "" }
            ),
            Ailment::CaExpires { on, has_expired, injector } => format!(
                "the caBundle of the conversion webhook {}. {} the webhook's certificate, and set CA_FILE to its CA.",
                match has_expired {
                    true => format!("expired on {on}. The API server no longer trusts the webhook"),
                    false => format!("expires on {on}. The API server will then stop trusting the webhook"),
                },
                injector
                    .as_ref()
                    .map_or("Renew".to_owned(), |it| format!("Find out why {it} has not renewed it. Or renew"))
            ),
            Ailment::WebhookNotTried => {
                "the conversion webhook was not tried. That takes an object, and two served versions.".into()
            }
            Ailment::WebhookDown { outage: why, reliance, redefined } => self.webhook_down(why, reliance, redefined),
        }
    }

    fn unchecked(&self, why: &Unchecked) -> String {
        let (objects, webhook) = ("its objects", "its conversion webhook");
        let (what, why) = match why {
            Unchecked::Crd(error) => ("it", error.clone()),
            Unchecked::Objects(error) => (objects, error.clone()),
            Unchecked::NothingServed => (objects, "no version is served".into()),
            Unchecked::Forbidden if self.is_shared() => (objects, "this user may not list them".into()),
            Unchecked::Forbidden => (objects, format!("this user may not list {}", self.crd)),
            Unchecked::SlowWebhook(came) => {
                let (came, timeout) = (count(*came, "object"), self.voice.setting("timeout"));
                (objects, format!("{webhook} is so slow that only {came} came. Wait longer with {timeout}"))
            }
            Unchecked::TooDeep(objects) => (&*objects.to_string(), "they nest too deeply".into()),
            Unchecked::Webhook(error) => (webhook, error.clone()),
            Unchecked::WebhookOfWrites(objects) => (
                webhook,
                format!("no read takes a conversion, and each write to {objects} does, for their managedFields"),
            ),
        };
        format!("{what} could not be checked: {}.", clause(&why))
    }

    fn gap(&self, to: &ApiVersion, is_storage: bool, cure: GapCure) -> String {
        let write = if is_storage { "Any write".to_owned() } else { format!("A write through {to}") };
        let cure = match cure {
            GapCure::CopyFields => format!("give {to} those fields"),
            GapCure::Widen => format!("make {to} hold those values"),
            GapCure::StopServing => format!("move the clients of {to} away and stop serving it"),
        };
        format!(
            "{write} loses those values. If the project has a conversion webhook, install it. Otherwise {cure}. {}",
            self.where_to_edit()
        )
    }

    fn webhook_down(&self, why: &Outage, reliance: &Reliance, redefined: &[ApiVersion]) -> String {
        let failing = "Requests that need a conversion fail, or wipe managedFields";
        let cost = match reliance {
            Reliance::Writes(objects) => {
                &format!("{failing}. Those of {objects} name another version, so every write to them needs one")
            }
            Reliance::Failing => failing,
            Reliance::Possible => "Requests that need a conversion would fail",
            Reliance::None => "No request needs a conversion today",
        };
        let advice = match self.finding.remedy.as_deref() {
            _ if !redefined.is_empty() => &format!("Run a release of it that knows {}.", list(redefined)),
            Some(Remedy::Scale { .. }) => "Its Deployment has no replicas.",
            Some(Remedy::Restart { .. }) => "Find out what ails its pods, and restart them.",
            Some(Remedy::ReplaceCa) => {
                "If an injector should fill that in, mend it. Or set CA_FILE to the webhook's CA."
            }
            None if matches!(why, Outage::NoPort(..)) => "Make the two ports agree. Do not switch it off.",
            Some(_) => &format!("It can be switched off. {}", self.where_to_edit()),
            None => "Start it, or install the project's webhook again. Do not switch it off.",
        };
        format!("the conversion webhook is down: {}. {cost}. {advice}", outage(why))
    }
}

pub(super) fn outage(why: &Outage) -> String {
    match why {
        Outage::NoService(name) => format!("its Service {name} does not exist"),
        Outage::NoEndpoint(name) => format!("its Service {name} has no ready endpoint"),
        Outage::NoPort(name, port) => format!("its Service {name} has no port {port}"),
        Outage::NoCa => "it has no caBundle, so the API server cannot trust it".into(),
        Outage::ExpiredCa(on) => format!("its caBundle expired on {on}"),
        Outage::Error(error) => clause(error).to_owned(),
    }
}

fn violation(Violation { impact, what, .. }: &Violation, objects: &Objects) -> String {
    let cost = match impact {
        Impact::NotEvaluated => {
            return format!(
                "{what} was not evaluated on {objects}. Nothing is known to be wrong, and only a write would tell."
            );
        }
        Impact::Hit => "An edit there is rejected unless it corrects that.",
        Impact::BreaksApply => "Server-side apply of those fails, and any other write can wipe their managedFields.",
        Impact::TakesNoWrite => {
            "The server rejects every write that does not correct that, so they cannot be finalized either."
        }
    };
    format!("{what} is not met by {objects}. {cost}")
}
