//! Renders a chart with `helm template`, and keeps nothing but its CRDs.

mod complaint;
mod template;
mod values;
mod varying;

use std::collections::BTreeSet;

use serde_json::Value;

use self::template::Template;
pub(super) use self::values::read as read_values;
use super::{chart::Chart, folder::Folder, webhook};
use crate::{
    model::{BundleError, HelmRelease, Manifest, Selection},
    text::{first_few, list},
};

const HOOK: &str = "helm.sh/hook";
const GIVE_VALUES: &str = "--values (chart.values in a bundles file)";
const GIVE_RELEASE: &str = "--helm-release NAMESPACE/NAME (chart.release and chart.namespace in a bundles file)";

pub(super) struct Request<'a> {
    pub release: Option<&'a HelmRelease>,
    pub values: &'a Value,
    pub selection: &'a Selection,
    pub webhook_namespace: Option<&'a str>,
}

impl Request<'_> {
    /// The CRDs of `chart`, whose files are `files`, and notes for the user.
    pub fn render(&self, chart: &Chart, files: &Folder) -> Result<(Vec<Manifest>, Vec<String>), BundleError> {
        // What differs between two renderings is random, or comes from a release that we made up.
        let made_up = ["one", "other"].map(|it| HelmRelease { namespace: it.into(), name: it.into() });
        let [one, other] = made_up.each_ref().map(|made_up| self.release.unwrap_or(made_up));
        let mut helm = Template::new(chart, files, self.values)?;
        let (mut plain, mut again) = (helm.with_crds_folders(one)?, helm.templates(other)?);
        // Helm prints the files of crds/ first.
        let mut templated = plain.split_off(plain.len().saturating_sub(again.len()));
        plain.retain(|crd| templated.iter().all(|it| it.name() != crd.name()));
        let left_out = self.settle(&mut templated, &mut again).map_err(|error| error.in_file(&chart.file))?;

        let mut notes = Vec::new();
        if !left_out.is_empty() {
            let cause = if self.release.is_some() { "at random" } else { "at random or from the release's name" };
            notes.push(format!("left out what the chart makes {cause}: {}", list(left_out)));
        }
        if chart.gaps.iter().any(|gap| gap.asks_cluster()) {
            notes.push(format!(
                "a template with CRDs asks about the cluster, and helm is shown none: it takes Kubernetes to be {}, and \
                 looks nothing up",
                template::KUBERNETES
            ));
        }
        if templated.is_empty() {
            let switches = values::switches(files, self.values);
            let advice = match switches.len() {
                0 => format!("find what turns them on in its values.yaml, and give it with {GIVE_VALUES}"),
                all => format!("{} may turn them on; set that with {GIVE_VALUES}", first_few(&switches, all)),
            };
            if plain.is_empty() {
                return Err(BundleError::new(format!("the chart renders no CRD; {advice}")).in_file(&chart.file));
            } else if !chart.gaps.is_empty() && !switches.is_empty() {
                notes.push(format!("its templates render no CRD; {advice}"));
            }
        }
        for manifest in &mut templated {
            // A hook is no part of its release.
            if let Some(release) = self.release.filter(|_| !manifest.definition.annotations.contains_key(HOOK)) {
                release.mark(&mut manifest.definition);
            }
            manifest.refresh();
        }
        plain.append(&mut templated);
        Ok((plain, notes))
    }

    /// Takes out of `crds` what `again` has otherwise, and names it. Fails if a CRD that we write cannot do without.
    fn settle(&self, crds: &mut [Manifest], again: &mut [Manifest]) -> Result<BTreeSet<String>, BundleError> {
        let unsettled = |what: &str| {
            BundleError::new(match self.release {
                Some(_) => format!("{what} differs at each rendering; fix it with {GIVE_VALUES}"),
                None => format!("{what} depends on the release or its namespace; give {GIVE_RELEASE}"),
            })
        };
        for rendering in [&mut *crds, &mut *again] {
            rendering.sort_by(|one, other| one.name().cmp(other.name()));
            if let Some(namespace) = self.webhook_namespace {
                webhook::point_at(namespace, rendering.iter_mut());
            }
        }
        if !crds.iter().map(Manifest::name).eq(again.iter().map(Manifest::name)) {
            return Err(unsettled("the list of CRDs"));
        }
        let mut left_out = BTreeSet::new();
        for (crd, again) in crds.iter_mut().zip(again) {
            match varying::leave_out(&mut crd.definition, &mut again.definition) {
                _ if !self.selection.writes(crd.name()) => {}
                Ok(parts) => left_out.extend(parts),
                Err(part) => return Err(unsettled(&format!("{part} of {}", crd.name()))),
            }
        }
        Ok(left_out)
    }
}
