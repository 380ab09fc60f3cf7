//! API versions that come, go or stop being served.

use super::Scope;
use crate::{
    model::ApiVersion,
    rules::{Clients, VersionChange},
    text::{first_few, list},
};

const WRITERS_NAMED: usize = 10;

impl Scope<'_> {
    pub(super) fn version_change(&self, cause: &VersionChange) -> String {
        let (allow, migrate) = (self.allow(), self.migrate());
        match cause {
            VersionChange::StorageMovesBack { from, to } => format!(
                "the storage version would move back from {from} to {to}. Objects would be rewritten in the older \
                 form, losing what it cannot hold. Keep {from} as the storage version, or accept that with {allow}"
            ),
            VersionChange::StoredAtOnce(version) => format!(
                "{version} is added and made the storage version in one release. The release before cannot read \
                 objects stored in it, so a rollback needs {migrate}.{}",
                if self.voice.is_for_author { " Serve a version for one release before storing in it." } else { "" }
            ),
            VersionChange::Unserved(versions) => {
                format!("{} would no longer be served. Move clients to a served version first.", list(versions))
            }
            VersionChange::UnservedAlready(versions) => format!(
                "the newer CRD no longer serves {}, so clients built for this bundle may fail. Upgrade them.",
                list(versions)
            ),
            VersionChange::NothingServed => format!(
                "no version would be served, so {} could be neither read nor deleted. Delete them first, or accept \
                 that with {allow}",
                self.objects_or("its objects")
            ),
            VersionChange::StoredRemoved { versions, trimmed_by } => format!(
                "{} would be removed, and {} may be stored in it{}. They could no longer be read or deleted. Run this \
                 again with {migrate}, which rewrites them first.",
                list(versions),
                self.objects_or("objects"),
                trimmed_by
                    .as_ref()
                    .map(|it| format!(", though {it} took it out of storedVersions"))
                    .unwrap_or_default()
            ),
            VersionChange::StillStored(versions) => format!(
                "an object is still stored in {}, though storedVersions did not say so. It could not be read, so the \
                 removal was taken back. Run this again with {migrate}, which rewrites it first.",
                list(versions)
            ),
            VersionChange::NamedRemoved(versions) => format!(
                "{} would be removed, and the managedFields of {} name it. Server-side apply of those would fail from \
                 then on. Run this again with {migrate}, which repairs them first.",
                list(versions),
                self.objects_or("objects may")
            ),
            VersionChange::Outgrown { version, fields } => format!(
                "the managedFields of {} name {version}, which would lack {}. Server-side apply of those would fail \
                 once they hold such a field, which a default gives them at their next write. Run this again with \
                 {migrate}, which repairs them.",
                self.objects(),
                first_few(fields, fields.len())
            ),
            VersionChange::InUse { clients, successor } => format!(
                "{} is in use: {}. Those clients would get 404. Move them to {}, unless this upgrade replaces them.",
                clients.version,
                self.clients(clients),
                successor.as_ref().map_or("another API", ApiVersion::as_str)
            ),
        }
    }

    pub(super) fn clients(&self, Clients { writers, watches, .. }: &Clients) -> String {
        let describe = |(name, time): &(String, String)| {
            if time.is_empty() { name.clone() } else { format!("{name} (last at {time})") }
        };
        let rest = writers.len().checked_sub(WRITERS_NAMED).filter(|rest| *rest > 0).map(|it| format!("{it} more"));
        let named = list(writers.iter().take(WRITERS_NAMED).map(describe).chain(rest));
        let writes = (!writers.is_empty()).then(|| format!("{named} wrote {} through it", self.objects()));
        let open = if *watches == 1 { "1 open watch".into() } else { format!("{watches} open watches") };
        let watches = (*watches > 0).then(|| format!("this API server has {open} of it"));
        writes.into_iter().chain(watches).collect::<Vec<_>>().join(", and ")
    }
}
