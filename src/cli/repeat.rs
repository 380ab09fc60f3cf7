//! Spells the flags that chose the bundle again, for the commands that we advise.

use std::path::Path;

use super::{flags::BundleFlags, sources::is_remote};
use crate::{render::Shell, text::quote};

/// A `Shell` that repeats `flags`. The caller adds the flags that chose the cluster.
pub(super) fn source(flags: &BundleFlags) -> Shell {
    let BundleFlags { from, bundles, with_embedded, sources, .. } = flags;
    let (mut source, mut placeholders) = (Vec::new(), 0);
    let files = [("-f", &from[..]), ("--bundles", bundles.as_slice()), ("--values", &sources.values)];
    for (flag, path) in files.into_iter().flat_map(|(flag, paths)| paths.iter().map(move |path| (flag, path))) {
        source.push(match stand_in(path) {
            Some(what) => {
                placeholders += 1;
                let number = if placeholders > 1 { placeholders.to_string() } else { String::new() };
                // The shell stops with these words unless the variable is set.
                format!(r#"{flag} "${{MANIFESTS{number}:?set it to {what}}}""#)
            }
            None if path.to_string_lossy().starts_with('-') => format!("{flag} {}", word(&Path::new(".").join(path))),
            None => format!("{flag} {}", word(path)),
        });
    }
    source.extend(flags.choices().map(|flag| quote(&flag)));
    source.extend(sources.helm_release.iter().map(|release| format!("--helm-release={release}")));
    source.extend(sources.digest.iter().map(|digest| quote(&format!("--digest={digest}"))));
    source.extend(sources.ca_file.iter().map(|path| quote(&format!("--ca-file={}", path.display()))));
    source.extend(with_embedded.then(|| "--with-embedded".to_owned()));
    source.extend(sources.plain_http.then(|| "--plain-http".to_owned()));
    Shell { source, has_placeholder: placeholders > 0, ..Shell::default() }
}

fn word(path: &Path) -> String {
    quote(&path.to_string_lossy())
}

/// What to ask for in place of a path that cannot be read twice, or an address that may hold a secret.
fn stand_in(path: &Path) -> Option<&'static str> {
    let text = path.to_string_lossy();
    let has_secret = text.replace("@sha256:", "").contains(['@', '?', '#']);
    if text == "-" || ["/dev/stdin", "/dev/fd", "/proc/self/fd"].iter().any(|pipe| path.starts_with(pipe)) {
        Some("a file with what was piped in")
    } else {
        (is_remote(path) && has_secret).then_some("the address, which may hold a secret")
    }
}
