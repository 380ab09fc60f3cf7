//! `--gate-requires`: the objects that the startup gate waits for, and the right to look for them.

use std::{collections::BTreeSet, path::PathBuf};

use anyhow::{Result, bail};
use clap::Args;

use super::{BadArguments, bundles::Bundles};
use crate::{
    model::{Permission, Required, Resource, permissions},
    source::Requirements,
    text::{first_few, printable},
};

#[derive(Args)]
pub(super) struct RequiredFlags {
    /// The gate also waits until every object in these manifests exists: a file, a folder or -; repeatable
    #[arg(long, value_name = "PATH")]
    gate_requires: Vec<PathBuf>,
    /// The same for one object; repeatable
    #[arg(long, value_name = "KIND[.GROUP]/[NAMESPACE/]NAME")]
    gate_object: Vec<Required>,
}

impl RequiredFlags {
    /// `flag` is the one that serves the gate.
    pub fn objects(&self, bundles: &Bundles, has_gate: bool, flag: &str) -> Result<Vec<Required>> {
        if !(has_gate || self.gate_requires.is_empty() && self.gate_object.is_empty()) {
            bail!(BadArguments(format!("there is no gate to wait for those objects; add {flag}")));
        }
        Ok(self.load(bundles)?.into_iter().map(|(object, _)| object).collect())
    }

    pub fn permissions(&self, bundles: &Bundles, reads_secrets: bool) -> Result<Vec<Permission>> {
        let (mut all, mut guessed) = (Vec::new(), BTreeSet::new());
        for (object, known) in self.load(bundles)? {
            let resource = known.clone().unwrap_or_else(|| object.guessed_resource());
            guessed.extend(known.is_none().then(|| format!("{}.{}", resource.plural, object.group)));
            if object.group.is_empty() && resource.plural == "secrets" && !reads_secrets {
                bail!(BadArguments(printable(&format!(
                    "the right to look for {object} would also show its data; leave it out, or accept that with \
                     --gate-reads-secrets"
                ))));
            }
            all.push(permissions::to_await(&object, &resource));
        }
        if !guessed.is_empty() {
            let guessed = first_few(&guessed, guessed.len());
            tracing::warn!("guessing the name and scope of {guessed}; to be sure, give --gate-requires the CRDs too");
        }
        Ok(permissions::by_resource(all))
    }

    /// Each object, with its resource if that is known.
    fn load(&self, bundles: &Bundles) -> Result<Vec<(Required, Option<Resource>)>> {
        let Requirements { mut objects, crds, skipped } = Requirements::read(&self.gate_requires)?;
        objects.extend(self.gate_object.iter().cloned());
        let crds = || bundles.iter().flat_map(|it| it.manifests()).map(|it| it.spec()).chain(&crds);
        let with_resource = |object: Required| {
            let resource = object.known_resource(crds());
            (object, resource)
        };
        let all: Vec<_> = objects.into_iter().map(with_resource).collect();
        let homeless = all.iter().filter(|(object, resource)| {
            object.namespace.is_none() && resource.as_ref().is_some_and(|it| it.is_namespaced)
        });
        warn_of(
            &homeless.map(|it| &it.0).collect::<Vec<_>>(),
            "no namespace is given, so the gate looks in default for",
        );
        warn_of(&skipped.iter().collect::<Vec<_>>(), "the gate does not wait for Helm hooks or local configuration:");
        Ok(all)
    }
}

fn warn_of(objects: &[&Required], what: &str) {
    if !objects.is_empty() {
        tracing::warn!("{what} {}", printable(&first_few(objects, objects.len())));
    }
}
