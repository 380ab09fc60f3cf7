//! Which parts of the backups a restore reads, where each goes, and in which order its objects come.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use super::RestoreOptions;
use crate::{
    backup::{Backup, BackupError, Part},
    bundle::{ApiVersion, Definition, Selection},
    cluster::Cluster,
    install::Error,
    plan::{Live, Object, Wording, restore::Destination},
};

/// An owner's owner, and so on. More would be a cycle.
const MAX_DEPTH: usize = 16;

pub(super) struct Source<'a> {
    pub backup: &'a Backup,
    pub part: &'a Part,
    /// Whether objects that are gone come back from it.
    pub recreates: bool,
    /// The saved CRD, if it must be created first.
    pub missing_crd: Option<Definition>,
    pub destination: Result<Destination, Obstacle>,
}

pub(super) enum Obstacle {
    NoCrd,
    Terminating,
    Unserved(ApiVersion),
}

impl Source<'_> {
    pub fn crd(&self) -> &str {
        &self.part.crd
    }
}

impl Obstacle {
    pub fn describe(&self, wording: Wording) -> String {
        match self {
            Self::NoCrd => format!(
                "the CRD is not in the cluster. {} brings it back, with its objects.",
                wording.restore_option("recreate")
            ),
            Self::Terminating => "the CRD is being deleted. Run this again once it has gone.".into(),
            Self::Unserved(version) => format!(
                "the objects were saved as {version}, which is not served, and only a webhook could convert them. \
                 Apply a release that serves {version} first."
            ),
        }
    }
}

/// Newest first, so that of two saved values the later goes back.
pub(super) async fn find<'a>(
    cluster: &Cluster,
    backups: &'a [Backup],
    selection: &Selection,
    options: &RestoreOptions,
) -> Result<Vec<Source<'a>>, Error> {
    let all: Vec<(&Backup, &Part)> =
        backups.iter().flat_map(|it| it.index.parts.iter().rev().map(move |part| (it, part))).collect();
    let names: Vec<&str> = all.iter().map(|(_, part)| part.crd.as_str()).collect::<BTreeSet<_>>().into_iter().collect();
    if let Some(backup) = backups.first() {
        selection.check(&names).map_err(|error| BackupError::new(&backup.folder, error))?;
    }
    let (id, mut lives) = (cluster.id().await, BTreeMap::new());
    for name in names.into_iter().filter(|name| selection.chooses(name)) {
        lives.insert(name, cluster.crd(name).await?);
    }
    let mut sources = Vec::new();
    for &(backup, part) in &all {
        let Some(live) = lives.get(part.crd.as_str()) else { continue };
        // An older backup may have objects that were deleted on purpose before the newest.
        let best = all.iter().filter(|(_, it)| it.crd == part.crd).min_by_key(|(_, it)| !it.is_whole);
        let recreates = options.recreate && best.is_some_and(|(best, _)| best.folder == backup.folder);
        check_cluster(backup, part, id.as_deref(), live.as_ref(), options.recreate)?;
        if live.is_none() && options.recreate && !recreates {
            continue;
        }
        let saved = backup.definition(part)?;
        let spec = match live {
            Some(live) if live.terminating => Err(Obstacle::Terminating),
            Some(live) => Ok(live.spec()),
            None if recreates => Ok(&saved.spec),
            None => Err(Obstacle::NoCrd),
        };
        let destination = spec.and_then(|spec| {
            let (version, namespace) = (part.version(), options.namespace.as_deref());
            Destination::new(spec, &version, saved.spec.has_webhook(), &part.lost_paths, namespace)
                .ok_or(Obstacle::Unserved(version))
        });
        // A part with nothing to put back is no reason to refuse.
        if destination.is_ok() || recreates || live.is_none() || !part.lost_paths.is_empty() {
            sources.push(Source { backup, part, recreates, destination, missing_crd: live.is_none().then_some(saved) });
        }
    }
    Ok(sources)
}

fn check_cluster(
    backup: &Backup,
    part: &Part,
    id: Option<&str>,
    live: Option<&Live>,
    recreates: bool,
) -> Result<(), BackupError> {
    let message = match backup.index.cluster.as_deref().zip(id) {
        Some((saved, ours)) if saved != ours => {
            format!("it is from another cluster, whose kube-system has the uid {saved}")
        }
        None if !recreates && live.is_some_and(|live| live.uid != part.crd_uid) => {
            format!("it is from another cluster, or {} has been deleted since", part.crd)
        }
        _ => return Ok(()),
    };
    Err(BackupError::new(&backup.folder, format!("{message}. Check the kubeconfig and its context")))
}

#[derive(Default)]
pub(super) struct Order {
    /// The uids of the owners of each object that may be recreated and has any.
    owners: HashMap<String, Vec<String>>,
    /// Those objects that may be recreated, and the ones among them that own another.
    saved: HashSet<String>,
    owning: HashSet<String>,
    depths: HashMap<String, usize>,
    /// By source and line: the copies that a later one of the same part replaces.
    outdated: HashSet<(usize, usize)>,
    /// Objects whose name another has too, under the CRD's present scope.
    colliding: HashSet<String>,
}

impl Order {
    pub fn of(sources: &[Source<'_>]) -> Result<Self, BackupError> {
        let mut order = Self::default();
        for (index, source) in sources.iter().enumerate() {
            let (mut lines, mut names) = (HashMap::new(), HashMap::new());
            for (line, object) in source.backup.objects(source.part)?.enumerate() {
                let object = object?;
                let uid = object.uid().to_owned();
                order.outdated.extend(lines.insert(uid.clone(), line).map(|earlier| (index, earlier)));
                let Some(destination) = source.destination.as_ref().ok().filter(|_| source.recreates) else { continue };
                if let Some(name) = destination.name_of(&object).filter(|name| *name != object.name())
                    && names.insert(name, uid.clone()).is_some_and(|other| other != uid)
                {
                    order.colliding.insert(uid.clone());
                }
                let owners: Vec<String> =
                    object.owner_references().iter().filter_map(|it| Some(it["uid"].as_str()?.to_owned())).collect();
                order.owning.extend(owners.clone());
                order.owners.extend(Some((uid.clone(), owners)).filter(|(_, owners)| !owners.is_empty()));
                order.saved.insert(uid);
            }
        }
        for _ in 0..MAX_DEPTH {
            let depth = |owners: &[String]| {
                owners.iter().filter(|it| order.saved.contains(*it)).map(|it| order.depth(it) + 1).max()
            };
            order.depths =
                order.owners.iter().filter_map(|(uid, owners)| Some((uid.clone(), depth(owners)?))).collect();
        }
        Ok(order)
    }

    fn depth(&self, uid: &str) -> usize {
        self.depths.get(uid).copied().unwrap_or(0)
    }

    pub fn deepest(&self) -> usize {
        self.depths.values().copied().max().unwrap_or(0)
    }

    pub fn is_due(&self, source: usize, line: usize, object: &Object, depth: usize) -> bool {
        self.depth(object.uid()) == depth && !self.outdated.contains(&(source, line))
    }

    pub fn is_owner(&self, object: &Object) -> bool {
        self.owning.contains(object.uid())
    }

    pub fn collides(&self, object: &Object) -> bool {
        self.colliding.contains(object.uid())
    }
}
