//! Saves all that etcd holds of a CRD's objects, which can be more than any read shows.

use super::{Coverage, Saver};
use crate::{
    change::probe::Relaxation,
    install::{Operation, error::Failure, relaxed::Relaxed},
    model::{ApiVersion, Live, Object},
    rules::Hidden,
    schema::LostPath,
};

impl Operation<'_> {
    /// Saves the objects for which `choose` returns the lost paths. With `saves_crd`, the CRD is saved in any case.
    /// Returns how many objects were saved.
    pub async fn save_whole(
        &self,
        live: &Live,
        saves_crd: bool,
        mut choose: impl FnMut(&ApiVersion, &Object) -> Option<Vec<LostPath>>,
    ) -> Result<usize, Failure> {
        let mut result = Err(Failure::Failed("no version is served".into()));
        for version in Hidden::versions_to_read(live) {
            let mut saver = Saver::new(self, live, &version, Coverage::Whole);
            if saves_crd {
                saver.open().await?;
            }
            match saver.list(None, |object| choose(&version, object)).await {
                Ok(_) => result = Ok(saver.finish().await?),
                // A list that passes while the webhook is down shows that every object is stored in its version.
                Err(Failure::Cluster(error)) if error.is_conversion_failure() => result = result.or(Err(error.into())),
                Err(failure) => return Err(failure),
            }
        }
        result
    }

    /// Stops the pruning for a moment, and saves the objects that then show more. With `are_lost`, the backup names
    /// those values for `restore`. Returns the CRD as it is afterwards.
    pub async fn save_hidden(&self, live: &Live, hidden: &mut Hidden<'_>, are_lost: bool) -> Result<Live, Failure> {
        tracing::info!("{}: turning off its pruning for a moment, to save values that no read shows", live.name());
        let relaxed = Relaxed::begin(&self.cluster, live, Relaxation::ToRead, self.options).await?;
        let mut saved = Ok(0);
        for version in hidden.versions_to_reveal() {
            let mut saver = Saver::new(self, live, &version, Coverage::Hidden);
            let paths = |object: &Object| {
                hidden.record(&version, object, self.policy).map(|paths| if are_lost { paths } else { Vec::new() })
            };
            saved = match (saved, saver.list(None, paths).await) {
                (Ok(_), Ok(_)) => saver.finish().await,
                (Err(failure), _) | (_, Err(failure)) => Err(failure),
            };
        }
        let live = relaxed.end().await?;
        saved.map(|_| live)
    }
}
