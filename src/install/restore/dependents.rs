//! Finds the objects of any kind that have outlived a saved owner, and gives them its new uid.

use std::collections::BTreeSet;

use super::{Ledgers, Restore, editor::Editor, owners::Owners};
use crate::{
    cluster::{ClusterError, Collection, WriteMode},
    install::{kinds, rewriter::MAX_ATTEMPTS},
    model::{Object, ObjectName},
    rules::NotRestored,
    run::restore::{Edit, Event, owner_uids, park, unpark},
};

pub(super) struct Dependent {
    collection: Collection,
    name: ObjectName,
    /// That of its owner.
    crd: String,
}

impl<'a> Restore<'a> {
    pub(super) async fn find_dependents(
        &self,
        owners: &Owners,
        ledgers: &mut Ledgers<'a>,
    ) -> Result<Vec<Dependent>, ClusterError> {
        let crds: BTreeSet<String> = owners.renewed_crds().into_iter().collect();
        if crds.is_empty() {
            return Ok(Vec::new());
        }
        let pick = |collection: &Collection, object: &Object| {
            let owner = owner_uids(object).iter().find_map(|uid| owners.renewed(uid))?;
            let dependent = Dependent { collection: collection.clone(), name: object.name(), crd: owner.crd };
            (!object.is_being_deleted()).then_some(dependent)
        };
        let collections = self.cluster.collectable().await?;
        let (found, unsearched) = kinds::search(&self.cluster, collections, &*self.installer.progress, pick).await?;
        for (_, ledger) in ledgers.iter_mut().filter(|(crd, _)| !unsearched.is_empty() && crds.contains(**crd)) {
            ledger.notes.push(NotRestored::Unsearched(unsearched.clone()).finding());
        }
        Ok(found)
    }

    /// Before the owners' CRD is back.
    pub(super) async fn park(&self, all: &[Dependent], gone: &Owners, mode: WriteMode, ledgers: &mut Ledgers<'a>) {
        self.edit_all(all, mode, ledgers, |object| park(object, |uid| gone.renewed(uid).is_some()), None).await;
    }

    /// Once the owners are.
    pub(super) async fn unpark(&self, all: &[Dependent], back: &Owners, mode: WriteMode, ledgers: &mut Ledgers<'a>) {
        let edit = |object: &Object| {
            unpark(object, |it| back.renewed(it["uid"].as_str()?)?.mend(it, &object.name().namespace))
        };
        self.edit_all(all, mode, ledgers, edit, Some(Event::Adopted)).await;
    }

    async fn edit_all(
        &self,
        all: &[Dependent],
        mode: WriteMode,
        ledgers: &mut Ledgers<'a>,
        edit: impl Fn(&Object) -> Option<Edit>,
        event: Option<Event>,
    ) {
        for Dependent { collection, name, crd } in all {
            let event = match edit_one(&Editor::new(&self.cluster, collection.clone(), mode), name, &edit).await {
                Ok(is_edited) => event.clone().filter(|_| is_edited),
                Err(error) => Some(Event::Missed(NotRestored::Abandoned(match error.harm(&[]) {
                    Some(_) => format!("{} rejects the write", collection.resource()),
                    None => error.to_string(),
                }))),
            };
            let name = name.qualified(&collection.resource());
            ledgers.get_mut(crd.as_str()).into_iter().for_each(|it| it.add(&name, event.iter().cloned().collect()));
        }
    }
}

/// Returns whether there was anything to change.
async fn edit_one(
    editor: &Editor<'_>,
    name: &ObjectName,
    edit: &impl Fn(&Object) -> Option<Edit>,
) -> Result<bool, ClusterError> {
    let mut attempts = 0;
    loop {
        let Some(object) = editor.cluster.get_object(&editor.collection, name).await? else { return Ok(false) };
        let Some(Edit { fields, managed_fields }) = edit(&object) else { return Ok(false) };
        attempts += 1;
        match editor.patch(&object, fields, false).await {
            Err(error) if error.is_conflict() && attempts < MAX_ATTEMPTS => {}
            written => return editor.give_back(&managed_fields, written?).await.map(|_| true),
        }
    }
}
