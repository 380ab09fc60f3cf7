//! Leaves out of a chart's folder what `helm package` would.

use std::path::Path;

use glob::{MatchOptions, Pattern};

use super::{chart::CHART_FILE, file::Source, folder::Folder};
use crate::model::BundleError;

struct Rule {
    pattern: Pattern,
    is_negated: bool,
    is_for_folders: bool,
    /// Whether it is matched with the whole path, and not with the last name.
    is_anchored: bool,
}

/// An archive stays as it is, as it does for Helm.
pub(super) fn apply(chart: &mut Folder) -> Result<(), BundleError> {
    let beside = chart.files.get(Path::new(CHART_FILE)).and_then(Source::path);
    let Some(file) = beside.map(|it| it.with_file_name(".helmignore")).filter(|it| it.is_file()) else { return Ok(()) };
    let rules: Vec<Rule> = Source::file(file).read()?.lines().filter_map(Rule::parse).collect();
    chart.files.retain(|file, _| {
        let mut paths = file.ancestors().filter(|path| *path != Path::new(""));
        file == Path::new(CHART_FILE) || !paths.any(|path| rules.iter().any(|rule| rule.ignores(path, path != file)))
    });
    Ok(())
}

impl Rule {
    fn parse(line: &str) -> Option<Self> {
        let line = Some(line.trim()).filter(|it| !it.is_empty() && !it.starts_with('#'))?;
        let pattern = line.trim_start_matches('!').trim_end_matches('/');
        Some(Self {
            pattern: Pattern::new(&pattern.trim_start_matches('/').replace("[^", "[!")).ok()?,
            is_negated: line.starts_with('!'),
            is_for_folders: line.ends_with('/'),
            is_anchored: pattern.contains('/'),
        })
    }

    /// Unlike git's, a negated rule ignores all that it does not match.
    fn ignores(&self, path: &Path, is_folder: bool) -> bool {
        let subject = path.file_name().filter(|_| !self.is_anchored).map_or(path, Path::new);
        let options = MatchOptions { require_literal_separator: true, ..MatchOptions::new() };
        self.is_negated != ((is_folder || !self.is_for_folders) && self.pattern.matches_path_with(subject, options))
    }
}
