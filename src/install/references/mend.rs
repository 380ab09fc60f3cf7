//! Points one dependent or one Helm record at the versions that stay.

use serde_json::{Value, json};

use crate::{
    change::migration::{Damage, Harm},
    cluster::{ClusterError, ClusterErrorKind, Collection, WriteMode},
    install::{Operation, error::Failure, restore::editor::Editor, rewriter::MAX_ATTEMPTS, rollback::ROLLBACK_LIMIT},
    model::{Object, Retirement, handover, pointer},
    rules::references::{Holder, Mending},
    source::helm_record::HelmRecord,
};

const OWNERS: [&str; 2] = ["f:metadata", "f:ownerReferences"];

impl Operation<'_> {
    pub(super) async fn mend(
        &self,
        holder: &Holder,
        collection: &Collection,
        retirements: &[Retirement],
        mode: WriteMode,
    ) -> Result<Mending, Failure> {
        let editor = Editor::new(&self.cluster, collection.clone(), mode);
        for _ in 0..MAX_ATTEMPTS {
            let attempt = async {
                if holder.release.is_some() {
                    // An item of a list lacks the kind, without which the backup could not be put back.
                    let Some(record) = self.cluster.get_object(collection, &holder.name).await? else {
                        return Ok(Mending::Planned);
                    };
                    return self.mend_record(&editor, &record, retirements).await;
                }
                let Some(object) = self.cluster.object(collection, &holder.name).await? else {
                    return Ok(Mending::Planned);
                };
                Ok(mend_dependent(&editor, object, retirements).await?)
            };
            return match attempt.await {
                Err(Failure::Stale) => continue,
                Err(Failure::Cluster(error)) => obstacle(&error, &holder.resource).ok_or(Failure::Cluster(error)),
                other => other,
            };
        }
        Ok(Mending::Impossible("clients keep changing them".into()))
    }

    async fn mend_record(&self, editor: &Editor<'_>, holder: &Object, all: &[Retirement]) -> Result<Mending, Failure> {
        let Some(mended) = HelmRecord::decode(&holder.to_value()).and_then(|record| record.mended(all)) else {
            return Ok(Mending::Impossible("its manifest does not have each apiVersion on a line of its own".into()));
        };
        if editor.writes() && self.policy.backs_up {
            self.open_backup().await?.add_helm_record(holder)?;
            self.commit_backup().await?;
        }
        editor.patch(holder, vec![(pointer(&["data", "release"]), mended.into())], false).await?;
        Ok(Mending::Planned)
    }
}

async fn mend_dependent(editor: &Editor<'_>, mut object: Object, all: &[Retirement]) -> Result<Mending, ClusterError> {
    let owners: Vec<Value> = object.owner_references().iter().map(|it| redirected(it, all)).collect();
    if owners != object.owner_references() {
        let mut fields = vec![(pointer(&["metadata", "ownerReferences"]), owners.into())];
        if object.has_managers() {
            let owned = |fields: &Value| Some(json!({OWNERS[0]: {OWNERS[1]: fields[OWNERS[0]].get(OWNERS[1])?}}));
            let claims = handover::with_claims(object.managed_fields(), owned);
            fields.push((pointer(&["metadata", "managedFields"]), claims.into()));
        }
        let trial = Editor::new(editor.cluster, editor.collection.clone(), WriteMode::DryRun);
        if let Some(what) = loss(&object, &trial.patch(&object, fields.clone(), false).await?) {
            return Ok(Mending::Impossible(format!("a write to them drops {what}")));
        }
        if editor.writes() {
            object = editor.patch(&object, fields, false).await?;
        }
    }
    let (entries, cluster) = (object.managed_fields(), editor.cluster.regardless(ROLLBACK_LIMIT));
    let settled = handover::settled(entries.clone(), &OWNERS);
    if editor.writes() && object.has_managers() && settled != entries {
        let editor = Editor::new(&cluster, editor.collection.clone(), editor.mode);
        editor.patch(&object, vec![(pointer(&["metadata", "managedFields"]), settled.into())], false).await?;
    }
    Ok(Mending::Planned)
}

fn redirected(reference: &Value, retirements: &[Retirement]) -> Value {
    let [api_version, kind] = ["apiVersion", "kind"].map(|key| reference[key].as_str().unwrap_or_default());
    let mut reference = reference.clone();
    if let Some(retirement) = retirements.iter().find(|it| it.retired_in(api_version, kind).is_some()) {
        reference["apiVersion"] = retirement.successor_api_version().into();
    }
    reference
}

/// Webhooks keep marks of their own in annotations, and a controller writes its status again.
fn loss(read: &Object, answer: &Object) -> Option<String> {
    let mut damage = Damage::between(read, answer);
    damage.accept_lost_values(|path| path.starts_with(".metadata"));
    (damage.has_lost_values() || damage.is_wiped).then(|| damage.to_string())
}

/// `None` for an error that is not about this object.
fn obstacle(error: &ClusterError, resource: &str) -> Option<Mending> {
    Some(Mending::Impossible(match error.harm(&[]) {
        Some(Harm::Denied(why)) => format!("writes fail because of {why}"),
        Some(_) => "the API server rejects every write to them".into(),
        None if error.kind() == ClusterErrorKind::Forbidden => format!("we may not patch {resource}"),
        None if error.kind() == ClusterErrorKind::Other => error.to_string(),
        None => return None,
    }))
}
