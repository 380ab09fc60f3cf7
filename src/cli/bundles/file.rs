//! Reads the file of `--bundles`, and checks all that needs no source.

use std::{
    fmt, fs,
    io::Read,
    path::{Path, PathBuf},
};

use serde::{
    Deserialize, Deserializer,
    de::{self, SeqAccess, Visitor},
};
use serde_saphyr::{Error, Location, MessageFormatter, Spanned, UserMessageFormatter};

use crate::{
    cli::{
        BadArguments, allow,
        sources::{is_remote, parse_digest},
    },
    model::{Allowance, BundleVersion, Move, Selection, is_dns_subdomain},
    text::{list, printable, shorten},
};

const MAX_BYTES: u64 = 1 << 20;
const DEFAULT_NAME: &str = "bundles";
const NO_VALUE: &str = "a key has no value; give it one, or remove it";
const FORM: &str = "it should be `bundles:` and a list, in which each has a name: and a from:";

pub(super) struct File {
    /// What `manifests` names its objects after.
    pub name: String,
    pub entries: Vec<Entry>,
}

pub(in crate::cli) struct Entry {
    /// The file and the line.
    pub origin: String,
    pub name: String,
    pub version: Option<String>,
    /// URLs, and paths from the working directory.
    pub from: Vec<PathBuf>,
    pub digest: Option<String>,
    pub selection: Selection,
    pub allowances: Vec<Allowance>,
    pub migrate: bool,
    pub moves: Vec<Move>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct RawFile {
    #[serde(default, deserialize_with = "given")]
    name: Option<Spanned<String>>,
    bundles: Vec<Spanned<RawEntry>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct RawEntry {
    name: Spanned<String>,
    #[serde(default, deserialize_with = "given")]
    version: Option<Spanned<String>>,
    from: Spanned<Texts>,
    #[serde(default, deserialize_with = "given")]
    digest: Option<Spanned<String>>,
    #[serde(default, deserialize_with = "given")]
    include: Option<Spanned<Texts>>,
    #[serde(default, deserialize_with = "given")]
    exclude: Option<Spanned<Texts>>,
    #[serde(default, deserialize_with = "given")]
    verify_only: Option<Spanned<Texts>>,
    #[serde(default, deserialize_with = "given")]
    allow: Option<Spanned<Texts>>,
    #[serde(default)]
    migrate: bool,
    #[serde(default)]
    moves: Vec<Move>,
}

/// A key with no value is an error. Taken as absent, a `digest:` that a script failed to fill in would pin nothing.
fn given<'de, D: Deserializer<'de>, T: Deserialize<'de>>(deserializer: D) -> Result<Option<T>, D::Error> {
    T::deserialize(deserializer).map(Some)
}

enum Texts {
    One(String),
    Several(Vec<Spanned<String>>),
}

pub(super) fn read(path: &Path) -> Result<File, BadArguments> {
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
        Ok(_) => reader.file(serde_saphyr::from_reader(&*bytes).map_err(|error| reader.explain(&error, &bytes))?),
    }
}

struct Reader<'a> {
    file: String,
    folder: &'a Path,
}

impl Reader<'_> {
    fn file(&self, raw: RawFile) -> Result<File, BadArguments> {
        let mut entries: Vec<Entry> = Vec::new();
        for raw in raw.bundles {
            let entry = self.entry(&raw)?;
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

    fn entry(&self, Spanned { value: raw, referenced, .. }: &Spanned<RawEntry>) -> Result<Entry, BadArguments> {
        let source = |text: Spanned<String>| self.checked(&text, |it| self.source(it));
        let from: Vec<PathBuf> = items(Some(&raw.from)).into_iter().map(source).collect::<Result<_, _>>()?;
        if from.is_empty() {
            return Err(self.fault(Some(raw.from.referenced), "from: is empty; give a file, a folder or a URL"));
        }
        let globs = |key: &Option<_>| items(key.as_ref()).into_iter().map(|glob| glob.value).collect();
        let version = |text: &str| text.parse::<BundleVersion>().map(|_| text.to_owned()).map_err(|it| it.message);
        let allowance = |text: &Spanned<String>| {
            let origin = Some(self.origin(Some(text.referenced)));
            self.checked(text, allow::parse).map(|allowance| Allowance { origin, ..allowance })
        };
        Ok(Entry {
            origin: self.origin(Some(*referenced)),
            name: self.checked(&raw.name, bundle_name)?,
            version: raw.version.as_ref().map(|it| self.checked(it, version)).transpose()?,
            from,
            digest: raw.digest.as_ref().map(|it| self.checked(it, parse_digest)).transpose()?,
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

    fn source(&self, text: &str) -> Result<PathBuf, String> {
        match text {
            "" | "-" => Err(format!("from: {text:?} names nothing; give a file, a folder or a URL")),
            _ if is_remote(Path::new(text)) => Ok(text.into()),
            _ => Ok(self.folder.join(text)),
        }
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
    (text.len() <= 63 && is_dns_subdomain(text)).then(|| text.to_owned()).ok_or_else(|| {
        format!("the name {text:?} is not valid; use at most 63 lower-case letters, digits, '-' and '.'")
    })
}

fn items(texts: Option<&Spanned<Texts>>) -> Vec<Spanned<String>> {
    match texts {
        None => Vec::new(),
        Some(Spanned { value: Texts::One(text), referenced, defined }) => {
            vec![Spanned::new(text.clone(), *referenced, *defined)]
        }
        Some(Spanned { value: Texts::Several(texts), .. }) => texts.clone(),
    }
}

/// Written by hand, because `#[serde(untagged)]` loses the line numbers.
impl<'de> Deserialize<'de> for Texts {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(TextsVisitor)
    }
}

struct TextsVisitor;

impl<'de> Visitor<'de> for TextsVisitor {
    type Value = Texts;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("text, or a list of texts")
    }

    fn visit_str<E>(self, text: &str) -> Result<Texts, E> {
        Ok(Texts::One(text.to_owned()))
    }

    fn visit_unit<E: de::Error>(self) -> Result<Texts, E> {
        Err(E::custom(NO_VALUE))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Texts, A::Error> {
        std::iter::from_fn(|| items.next_element().transpose()).collect::<Result<_, _>>().map(Texts::Several)
    }
}
