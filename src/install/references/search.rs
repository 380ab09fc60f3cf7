//! Lists the metadata of every kind, and the admission configurations. Of Helm's records, only the current ones are read.

use std::collections::{BTreeMap, HashMap};

use futures::future::{join_all, try_join3};
use serde_json::Value;

use crate::{
    cluster::{Cluster, ClusterError, Collection},
    install::kinds,
    model::{Depth, Object, ObjectName, Retirement, handover, permissions::ADMISSION_RESOURCES},
    rules::references::{Holder, Mending, Survey},
    source::helm_record::HelmRecord,
};

#[derive(Default)]
pub(in crate::install) struct Found {
    pub survey: Survey,
    /// By resource, for each that has a holder: where it is safe to write to.
    pub(super) collections: HashMap<String, Collection>,
}

struct Search<'a> {
    cluster: Cluster,
    by_kind: HashMap<(&'a str, &'a str), &'a Retirement>,
}

/// What one resource holds.
struct Listed {
    collection: Collection,
    holders: Vec<Holder>,
    undecoded: Vec<String>,
}

/// The records of one release from which Helm goes on: its last revision, and the last that was deployed.
type Revisions = BTreeMap<(ObjectName, bool), (u64, ObjectName)>;

/// It leaves out the resources that `may_hold` rules out.
pub(in crate::install) async fn search(
    cluster: &Cluster,
    retirements: &[Retirement],
    may_hold: impl Fn(&str) -> bool,
) -> Result<Found, ClusterError> {
    let by_kind = retirements.iter().map(|it| ((&*it.group, &*it.kind), it)).collect();
    let (search, mut found) = (Search { cluster: kinds::impatient(cluster), by_kind }, Found::default());
    let lists = async {
        let mut collections = cluster.collectable().await?;
        collections.retain(|it| may_hold(&it.resource()));
        kinds::list_each(cluster, collections, |it| search.holders_in(it)).await
    };
    let admission = async { Ok(join_all(ADMISSION_RESOURCES.map(|it| search.cluster.admission(it))).await) };
    let (lists, admission, served) = try_join3(lists, admission, cluster.group_versions()).await?;
    for (resource, result) in lists {
        if let Some(Listed { collection, holders, undecoded }) =
            kinds::unless_unsearched(&resource, result, &mut found.survey.unsearched)
        {
            found.collections.insert(resource, collection);
            found.survey.holders.extend(holders);
            found.survey.unsearched.failed.extend(undecoded);
        }
    }
    found.survey.holders.sort_by(|one, other| one.resource.cmp(&other.resource));
    for (resource, result) in ADMISSION_RESOURCES.into_iter().zip(admission) {
        let (name, result) =
            (format!("{resource}.admissionregistration.k8s.io"), kinds::unless_ended(cluster, result)?);
        let configurations =
            kinds::unless_unsearched(&name, result, &mut found.survey.unsearched).into_iter().flatten();
        found.survey.admission.extend(configurations.map(|it| (resource, it)));
    }
    found.survey.served = served;
    Ok(found)
}

impl Search<'_> {
    async fn holders_in(&self, collection: Collection) -> Result<Listed, ClusterError> {
        let (resource, mut holders, mut revisions) = (collection.resource(), Vec::new(), Revisions::new());
        let holder = |name, release, named| Holder {
            resource: resource.clone(),
            name,
            release,
            named,
            mending: Mending::NotAsked,
        };
        let look = |object: &Object| {
            let named = self.retired_owners(object);
            holders.extend((!named.is_empty()).then(|| holder(object.name(), None, named)));
            if ["secrets", "configmaps"].contains(&&*resource) && object.text().contains(r#""owner":"helm""#) {
                note_revision(object, &mut revisions);
            }
        };
        self.cluster.for_each_object(&collection, Depth::Metadata, look).await?;
        let records: BTreeMap<_, _> = revisions.into_iter().map(|((release, _), (_, name))| (name, release)).collect();
        let mut undecoded = Vec::new();
        for (name, release) in records {
            let Some(record) = self.cluster.get_object(&collection, &name).await? else { continue };
            let Some(record) = HelmRecord::decode(&record.to_value()) else {
                undecoded.push(format!("the Helm release {release}"));
                continue;
            };
            let named = record.resources().into_iter().map(|it| (it.api_version, it.kind));
            let named: Vec<_> = named.filter(|(api_version, kind)| self.is_retired(api_version, kind)).collect();
            holders.extend((!named.is_empty()).then(|| holder(name, Some(release), named)));
        }
        // With no webhook, a write through a version that stores nothing drops the fields that it lacks.
        let crd =
            if holders.is_empty() || !resource.contains('.') { None } else { self.cluster.crd(&resource).await? };
        Ok(Listed {
            collection: crd.and_then(|it| Collection::of(it.actual_spec())).unwrap_or(collection),
            holders,
            undecoded,
        })
    }

    /// Also those that a killed run has mended, and not given back to their field manager.
    fn retired_owners(&self, object: &Object) -> Vec<(String, String)> {
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let owners = object.owner_references().iter().map(|it| (text(&it["apiVersion"]), text(&it["kind"])));
        let is_due = |(api_version, kind): &(String, String)| {
            self.is_retired(api_version, kind)
                || self.retirement(api_version, kind).is_some() && handover::is_pending(object)
        };
        owners.filter(is_due).collect()
    }

    fn is_retired(&self, api_version: &str, kind: &str) -> bool {
        self.retirement(api_version, kind).is_some_and(|it| it.retired_in(api_version, kind).is_some())
    }

    fn retirement(&self, api_version: &str, kind: &str) -> Option<&Retirement> {
        self.by_kind.get(&(api_version.split_once('/')?.0, kind)).copied()
    }
}

fn note_revision(record: &Object, revisions: &mut Revisions) {
    let labels = &record.to_value()["metadata"]["labels"];
    let (Some(name), Some(number)) =
        (labels["name"].as_str(), labels["version"].as_str().and_then(|it| it.parse().ok()))
    else {
        return;
    };
    if labels["status"] == "uninstalled" {
        return;
    }
    let release = ObjectName { name: name.to_owned(), ..record.name() };
    for is_deployed in [false, labels["status"] == "deployed"] {
        let last = revisions.entry((release.clone(), is_deployed)).or_insert((number, record.name()));
        *last = last.clone().max((number, record.name()));
    }
}
