//! The keys of the file of `--bundles`, each value with its line.

use std::fmt;

use serde::{
    Deserialize, Deserializer,
    de::{self, SeqAccess, Visitor},
};
use serde_saphyr::Spanned;

use crate::model::Move;

pub(super) const NO_VALUE: &str = "a key has no value; give it one, or remove it";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct RawFile {
    #[serde(default, deserialize_with = "given")]
    pub name: Option<Spanned<String>>,
    pub bundles: Vec<Spanned<RawEntry>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(super) struct RawEntry {
    pub name: Spanned<String>,
    #[serde(default, deserialize_with = "given")]
    pub version: Option<Spanned<String>>,
    #[serde(default, deserialize_with = "given")]
    pub from: Option<Spanned<Texts>>,
    #[serde(default, deserialize_with = "given")]
    pub chart: Option<Spanned<RawChart>>,
    #[serde(default, deserialize_with = "given")]
    pub git: Option<Spanned<RawGit>>,
    #[serde(default, deserialize_with = "given")]
    pub tags: Option<Spanned<String>>,
    #[serde(default, deserialize_with = "given")]
    pub digest: Option<Spanned<String>>,
    #[serde(default, deserialize_with = "given")]
    pub webhook_namespace: Option<Spanned<String>>,
    #[serde(default, deserialize_with = "given")]
    pub include: Option<Spanned<Texts>>,
    #[serde(default, deserialize_with = "given")]
    pub exclude: Option<Spanned<Texts>>,
    #[serde(default, deserialize_with = "given")]
    pub verify_only: Option<Spanned<Texts>>,
    #[serde(default, deserialize_with = "given")]
    pub allow: Option<Spanned<Texts>>,
    #[serde(default)]
    pub migrate: bool,
    #[serde(default)]
    pub moves: Vec<Move>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct RawChart {
    #[serde(default, deserialize_with = "given")]
    pub repo: Option<Spanned<String>>,
    #[serde(default, deserialize_with = "given")]
    pub name: Option<Spanned<String>>,
    #[serde(default, deserialize_with = "given")]
    pub release: Option<Spanned<String>>,
    #[serde(default, deserialize_with = "given")]
    pub namespace: Option<Spanned<String>>,
    #[serde(default, deserialize_with = "given")]
    pub values: Option<Spanned<Texts>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct RawGit {
    pub url: Spanned<String>,
    #[serde(rename = "ref")]
    pub reference: Spanned<String>,
    #[serde(default, deserialize_with = "given")]
    pub path: Option<Spanned<String>>,
}

/// A key with no value is an error. Taken as absent, a `digest:` that a script failed to fill in would pin nothing.
fn given<'de, D: Deserializer<'de>, T: Deserialize<'de>>(deserializer: D) -> Result<Option<T>, D::Error> {
    T::deserialize(deserializer).map(Some)
}

pub(super) enum Texts {
    One(String),
    Several(Vec<Spanned<String>>),
}

pub(super) fn items(texts: Option<&Spanned<Texts>>) -> Vec<Spanned<String>> {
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
