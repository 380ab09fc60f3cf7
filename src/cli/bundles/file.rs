//! Reads the file of `--bundles`, and checks all that needs no source.

use std::{
    fs,
    io::Read,
    path::{Component, Path},
};

use serde_saphyr::{Error, Location, MessageFormatter, Spanned, UserMessageFormatter};

use super::{
    Entry,
    pattern::{PLACEHOLDER, fill},
    raw::{NO_VALUE, RawChart, RawEntry, RawFile, RawGit, Texts, items},
    source::Source,
};
use crate::{
    cli::{
        BadArguments, allow, flags,
        sources::{is_remote, parse_digest},
    },
    model::{Allowance, BundleVersion, HelmRelease, Selection, check_bundle_name},
    source::{
        AliasBudget, Documents, Node, decode,
        fetch::{Remote, RemoteChart, check_ref},
    },
    text::{list, printable, shorten},
};

/// The value of what the user has yet to fill in.
pub(in crate::cli) const BLANK: &str = "FILL-IN";
const MAX_BYTES: u64 = 1 << 20;
const DEFAULT_NAME: &str = "bundles";
const FORM: &str = "it should be `bundles:` and a list, in which each has a name: and a from:, chart: or git:";

pub(in crate::cli) struct File {
    /// What `manifests` names its objects after.
    pub name: String,
    pub entries: Vec<Entry>,
}

/// Which values may be blank.
#[derive(Clone, Copy, PartialEq)]
pub(in crate::cli) enum Blanks {
    None,
    Versions,
}

pub(super) fn read(path: &Path, blanks: Blanks) -> Result<File, BadArguments> {
    // A URL may hold a password, so it is not quoted.
    if path.to_string_lossy().contains("://") && !path.exists() {
        return Err(BadArguments("a file of bundles must be a local one; download it first".into()));
    }
    let reader = Reader { file: printable(&path.display().to_string()), folder: path.parent().unwrap_or(path) };
    let mut bytes = Vec::new();
    let size = fs::File::open(path).and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes));
    match size {
        Err(error) => {
            Err(reader.fault(None, format!("cannot be read: {error}; give --bundles a file that lists bundles")))
        }
        Ok(size) if size as u64 > MAX_BYTES => {
            Err(reader.fault(None, "too large for a list of bundles; for CRDs, use --from"))
        }
        Ok(_) => {
            reader.check_blanks(&bytes, blanks)?;
            reader.file(serde_saphyr::from_reader(&*bytes).map_err(|error| reader.explain(&error, &bytes))?)
        }
    }
}

struct Reader<'a> {
    file: String,
    folder: &'a Path,
}

impl Reader<'_> {
    /// Names them all at once. Text that does not parse has none, and gets its error later.
    fn check_blanks(&self, bytes: &[u8], allowed: Blanks) -> Result<(), BadArguments> {
        let (text, aliases, mut found) = (decode(bytes).unwrap_or_default(), AliasBudget::default(), Vec::new());
        if let Ok(Some(top)) = Documents::new(&text, &aliases).and_then(|mut it| it.next_document()) {
            find_blanks(&top, "bundles", &mut found);
        }
        found.retain(|(_, key)| allowed == Blanks::None || key != "version");
        found.sort();
        let word = |(line, key): &(usize, String)| {
            let other_way = if key == "version" { ", or let `bundle update` choose one" } else { "" };
            format!("{}:{line}: {}: is {BLANK}; fill it in{other_way}", self.file, printable(key))
        };
        let lines: Vec<String> = found.iter().map(word).collect();
        if lines.is_empty() { Ok(()) } else { Err(BadArguments(lines.join("\n"))) }
    }

    fn file(&self, raw: RawFile) -> Result<File, BadArguments> {
        let mut entries: Vec<Entry> = Vec::new();
        for raw in raw.bundles {
            let entry = self.entry(entries.len(), &raw)?;
            if let Some(first) = entries.iter().find(|it| it.name == entry.name) {
                let why = format!(
                    "the bundle {} is also at {}; rename one, or list both sources in one from:",
                    first.name, first.origin
                );
                return Err(self.fault(Some(raw.referenced), why));
            }
            entries.push(entry);
        }
        if entries.is_empty() {
            return Err(self.fault(None, format!("it lists no bundle; {FORM}")));
        }
        let name = raw.name.map(|name| self.checked(&name, bundle_name)).transpose()?;
        Ok(File { name: name.unwrap_or_else(|| DEFAULT_NAME.into()), entries })
    }

    fn entry(&self, index: usize, spanned: &Spanned<RawEntry>) -> Result<Entry, BadArguments> {
        let (raw, chart) = (&spanned.value, spanned.value.chart.as_ref());
        let globs = |key: &Option<_>| items(key.as_ref()).into_iter().map(|glob| glob.value).collect();
        let version = |text: &str| text.parse::<BundleVersion>().map(|_| text.to_owned()).map_err(|it| it.message);
        let allowance = |text: &Spanned<String>| {
            let origin = Some(self.origin(Some(text.referenced)));
            self.checked(text, allow::parse).map(|allowance| Allowance { origin, ..allowance })
        };
        let source = self.source(spanned)?;
        if source.follows_version() && raw.version.is_none() {
            let why = format!("version: is missing; give one, or write {BLANK} and let `bundle update` choose");
            return Err(self.fault(Some(spanned.referenced), why));
        }
        if let Some(tags) =
            raw.tags.as_ref().filter(|_| !source.follows_version() || matches!(source, Source::Chart(_)))
        {
            let why = format!("tags: lists the values of {PLACEHOLDER}, which this source does not have; remove it");
            return Err(self.fault(Some(tags.referenced), why));
        }
        let values = items(chart.and_then(|it| it.value.values.as_ref()));
        let written = raw.version.as_ref().filter(|it| it.value != BLANK);
        Ok(Entry {
            origin: self.origin(Some(spanned.referenced)),
            index,
            name: self.checked(&raw.name, bundle_name)?,
            version: written.map(|it| self.checked(it, version)).transpose()?,
            is_blank: raw.version.is_some() && written.is_none(),
            source,
            tags: raw.tags.as_ref().map(|it| self.remote(it)).transpose()?,
            digest: raw.digest.as_ref().map(|it| self.checked(it, parse_digest)).transpose()?,
            helm_release: chart.map(|it| self.helm_release(it)).transpose()?.flatten(),
            values: values.iter().map(|it| self.folder.join(&it.value)).collect(),
            webhook_namespace: raw
                .webhook_namespace
                .as_ref()
                .map(|it| self.checked(it, flags::namespace))
                .transpose()?,
            selection: Selection {
                include: globs(&raw.include),
                exclude: globs(&raw.exclude),
                verify_only: globs(&raw.verify_only),
            },
            allowances: items(raw.allow.as_ref()).iter().map(allowance).collect::<Result<_, _>>()?,
            migrate: raw.migrate,
            moves: raw.moves.clone(),
        })
    }

    fn source(&self, Spanned { value: raw, referenced, .. }: &Spanned<RawEntry>) -> Result<Source, BadArguments> {
        let chart = raw.chart.as_ref().filter(|it| it.value.repo.is_some() || it.value.name.is_some());
        match (&raw.from, chart, &raw.git) {
            (Some(from), None, None) => self.paths(from),
            (None, Some(chart), None) => self.chart(chart),
            (None, None, Some(git)) => self.git(&git.value),
            (None, None, None) => Err(self.fault(Some(*referenced), format!("from: is missing; {FORM}"))),
            _ => {
                let why = "a bundle has one source; keep from:, or git:, or the repo: and name: of chart:";
                Err(self.fault(Some(*referenced), why))
            }
        }
    }

    fn paths(&self, from: &Spanned<Texts>) -> Result<Source, BadArguments> {
        let path = |text: &str| match text {
            "" | "-" => Err(format!("from: {text:?} names nothing; give a file, a folder or a URL")),
            _ if is_remote(Path::new(text)) => Ok(text.into()),
            _ => Ok(self.folder.join(text)),
        };
        let paths: Vec<_> = items(Some(from)).iter().map(|it| self.checked(it, path)).collect::<Result<_, _>>()?;
        if paths.is_empty() {
            return Err(self.fault(Some(from.referenced), "from: is empty; give a file, a folder or a URL"));
        }
        Ok(Source::From(paths))
    }

    fn chart(&self, chart: &Spanned<RawChart>) -> Result<Source, BadArguments> {
        let Some((repo, name)) = chart.value.repo.as_ref().zip(chart.value.name.as_ref()) else {
            return Err(self.fault(Some(chart.referenced), "a chart's repo: and name: go together; give both"));
        };
        let remote = RemoteChart::new(&repo.value, &name.value);
        remote.map(Source::Chart).map_err(|why| self.fault(Some(chart.referenced), why))
    }

    fn helm_release(&self, chart: &Spanned<RawChart>) -> Result<Option<HelmRelease>, BadArguments> {
        let release = match (&chart.value.namespace, &chart.value.release) {
            (Some(namespace), Some(name)) => HelmRelease::new(&namespace.value, &name.value).map(Some),
            (None, None) => Ok(None),
            _ => Err("release: and namespace: go together; give both, as `helm list -A` shows them".into()),
        };
        release.map_err(|why| self.fault(Some(chart.referenced), why))
    }

    fn git(&self, git: &RawGit) -> Result<Source, BadArguments> {
        self.checked(&git.reference, |it| check_ref(&fill(it, "1.0.0")))?;
        let path = git.path.as_ref().map(|it| self.checked(it, inner_path)).transpose()?.unwrap_or_default();
        Ok(Source::Git { remote: self.remote(&git.url)?, reference: git.reference.value.clone(), path })
    }

    fn remote(&self, url: &Spanned<String>) -> Result<Remote, BadArguments> {
        self.checked(url, |it| Ok(Remote::parse(it, self.folder)?))
    }

    fn checked<T>(&self, text: &Spanned<String>, parse: impl Fn(&str) -> Result<T, String>) -> Result<T, BadArguments> {
        parse(&text.value).map_err(|why| self.fault(Some(text.referenced), why))
    }

    fn explain(&self, error: &Error, bytes: &[u8]) -> BadArguments {
        let why = match error.without_snippet() {
            Error::SerdeUnknownField { field, .. } if ["apiVersion", "kind"].contains(&field.as_str()) => {
                "this is a manifest, not a list of bundles; give it to --from".to_owned()
            }
            Error::SerdeUnknownField { field, expected, .. } => {
                format!("unknown key {:?}; the keys here are {}", shorten(field, 60), list(expected))
            }
            Error::SerdeMissingField { field, .. } => format!("{field}: is missing; {FORM}"),
            Error::NullIntoString { .. } => NO_VALUE.to_owned(),
            Error::UnknownAnchor { .. } => "a value that starts with * must be in quotes".to_owned(),
            Error::InvalidScalar { .. } => "expected true or false".to_owned(),
            Error::MultipleDocuments { .. } => "a second document begins; list all bundles in the first".to_owned(),
            Error::Eof { .. } | Error::Unexpected { .. } => {
                format!("{}; {FORM}", UserMessageFormatter.format_message(error.without_snippet()))
            }
            other @ Error::ExternalMessage { .. } => {
                format!("not valid YAML: {}", shorten(&UserMessageFormatter.format_message(other), 200))
            }
            other => shorten(&UserMessageFormatter.format_message(other), 200),
        };
        // Text that is pasted from a web page often has no-break spaces.
        let pasted = String::from_utf8_lossy(bytes).lines().position(|line| line.contains('\u{a0}'));
        let hint = pasted.map(|index| format!(". Line {} has a no-break space, which is no space to YAML", index + 1));
        let has_braces = |at: Location| {
            let text = String::from_utf8_lossy(bytes);
            text.lines().zip(1..).any(|(line, number)| number == at.line() && line.contains(PLACEHOLDER))
        };
        let is_syntax = matches!(error.without_snippet(), Error::ExternalMessage { .. } | Error::Unexpected { .. });
        let braces = error.location().filter(|at| is_syntax && has_braces(*at));
        let hint = hint.or(braces.map(|_| format!(". Put a value that has {PLACEHOLDER} in quotes")));
        self.fault(error.location(), why + &hint.unwrap_or_default())
    }

    fn fault(&self, at: Option<Location>, why: impl AsRef<str>) -> BadArguments {
        BadArguments(format!("{}: {}", self.origin(at), printable(why.as_ref())))
    }

    fn origin(&self, at: Option<Location>) -> String {
        at.map_or_else(|| self.file.clone(), |at| format!("{}:{}", self.file, at.line()))
    }
}

fn bundle_name(text: &str) -> Result<String, String> {
    check_bundle_name(text).map_err(|error| error.message)
}

/// The line and key of each value below `node` that is yet to be filled in.
fn find_blanks(node: &Node<'_>, key: &str, found: &mut Vec<(usize, String)>) {
    found.extend((node.text() == Some(BLANK)).then(|| (node.line, key.to_owned())));
    node.items().iter().for_each(|item| find_blanks(item, key, found));
    node.entries().iter().for_each(|(key, value)| find_blanks(value, key, found));
}

/// It must not leave the repository.
fn inner_path(text: &str) -> Result<String, String> {
    let is_inside = Path::new(text).components().all(|it| matches!(it, Component::Normal(_) | Component::CurDir));
    is_inside.then(|| text.to_owned()).ok_or_else(|| "expected a path from the repository's top, with no ..".into())
}
