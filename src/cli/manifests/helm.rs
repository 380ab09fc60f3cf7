//! Whether a printed hook fits in a Helm release. Helm keeps each release in one Secret.

use std::path::{Path, absolute};

use base64::{Engine, engine::general_purpose::STANDARD};

use crate::{cli::BadArguments, manifests::inline::gzip, model::to_json};

/// The API server's limit on a Secret's data.
const MAX_RELEASE_BYTES: usize = 1 << 20;

/// Helm would fail with "Too long", and name neither the cause nor a way out.
pub(super) fn check_release_size(text: &str, out: Option<&Path>) -> Result<(), BadArguments> {
    // A release is JSON, compressed and then encoded in base64.
    let stored = |json: &[u8]| gzip(json).len().div_ceil(3) * 4;
    // It holds what all templates render to. It also holds the chart's own templates, in base64, but not a subchart's.
    let (rendered, is_in_subchart) = (stored(&to_json(&text)), out.is_some_and(is_in_subchart));
    let bytes = if is_in_subchart { rendered } else { rendered + stored(STANDARD.encode(text).as_bytes()) };
    let advice = match is_in_subchart || rendered > MAX_RELEASE_BYTES {
        true => "drop --inline and put the CRDs in an image, or run apply before Helm".to_owned(),
        false => format!(
            "in a subchart it takes {} KiB: use --out CHART/charts/crd-hook/templates/crd-bootstrap.yaml",
            rendered >> 10
        ),
    };
    let size = format!("about {} KiB of the {} KiB that a Helm release holds", bytes >> 10, MAX_RELEASE_BYTES >> 10);
    if bytes > MAX_RELEASE_BYTES {
        return Err(BadArguments(format!("the hook would take {size}; {advice}")));
    }
    if bytes > MAX_RELEASE_BYTES / 2 {
        tracing::warn!("the hook takes {size}. If the rest of the chart does not fit, {advice}");
    }
    Ok(())
}

fn is_in_subchart(file: &Path) -> bool {
    let is_subchart = |folder: &Path| {
        let charts = folder.parent().filter(|it| it.ends_with("charts"));
        [Some(folder), charts.and_then(Path::parent)]
            .iter()
            .all(|it| it.is_some_and(|it| it.join("Chart.yaml").is_file()))
    };
    absolute(file).is_ok_and(|file| file.ancestors().any(is_subchart))
}
