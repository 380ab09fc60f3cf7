//! `--allow` and `--allow-file`.

use std::{fs, path::Path};

use super::{BadArguments, flags::crd_name};
use crate::{
    model::{Allowance, Release, Rule, RuleKind},
    source::decode,
    text::{list, printable},
};

/// One use of `--allow`. It is an alias because clap gives `Vec<Vec<_>>` another meaning.
pub(super) type Entries = Vec<Allowance>;

/// Commas separate the entries, except in a quoted key such as `["a,b"]`.
pub(super) fn parse_entries(text: &str) -> Result<Entries, String> {
    let (mut is_quoted, mut is_escaped) = (false, false);
    let is_separator = |character: char| {
        is_quoted ^= character == '"' && !is_escaped;
        is_escaped = character == '\\' && !is_escaped;
        character == ',' && !is_quoted
    };
    text.split(is_separator).map(parse).collect()
}

/// `RULE[=CRD[:PATH]][@RELEASE]`.
pub(super) fn parse(text: &str) -> Result<Allowance, String> {
    let (text, release) = split_release(text)?;
    let (rule, scope) = split(text, '=');
    let rule: Rule = rule.parse().map_err(|unknown| {
        format!("{unknown}; those that can be allowed are {}", list(Rule::ALL.iter().filter(|it| it.can_be_allowed())))
    })?;
    let (crd, path) = scope.map(|scope| split(scope, ':')).unzip();
    match (rule.kind(), path.flatten()) {
        (RuleKind::NeedsMigration, _) => {
            Err(format!("{rule} cannot be allowed, because objects would break; use --migrate"))
        }
        (RuleKind::Absolute, _) => Err(format!("{rule} cannot be allowed; correct what it finds")),
        (_, Some(path)) if !path.starts_with(['.', '[']) => {
            Err("expected a field's path after ':', as findings write it, such as .spec.ports[*].name".into())
        }
        (_, path) => {
            Ok(Allowance { release, ..Allowance::new(rule, crd.map(crd_name).transpose()?, path.map(str::to_owned)) })
        }
    }
}

/// A field's name can hold an `@` too: in quotes, or at its start as in `.spec.@type`.
fn split_release(text: &str) -> Result<(&str, Option<Release>), String> {
    let Some((entry, rest)) = text.rsplit_once('@') else { return Ok((text, None)) };
    match rest.trim().parse() {
        Ok(release) => Ok((entry.trim_end(), Some(release))),
        Err(()) if entry.ends_with('.') || rest.contains(['"', ']']) => Ok((text, None)),
        Err(()) => Err("expected a release after '@', as the refusal writes it, such as 1.2.0".into()),
    }
}

/// One entry a line. `#` starts a comment.
pub(super) fn read(file: &Path) -> Result<Vec<Allowance>, BadArguments> {
    let name = printable(&file.display().to_string());
    let unreadable = |error| BadArguments(format!("{name}: cannot be read: {error}; give --allow-file a text file"));
    let text =
        decode(&fs::read(file).map_err(unreadable)?).map_err(|error| BadArguments(error.in_file(&name).to_string()))?;
    let mut allowances = Vec::new();
    for (index, line) in text.replace("\r\n", "\n").split(['\r', '\n']).enumerate() {
        let (entry, origin) = (entry(line), format!("{name}:{}", index + 1));
        if !entry.is_empty() {
            let allowance = parse(entry).map_err(|why| BadArguments(format!("{origin}: {why}")))?;
            allowances.push(Allowance { origin: Some(origin), ..allowance });
        }
    }
    Ok(allowances)
}

/// A line may be pasted from a finding, with its flag and quotes.
fn entry(line: &str) -> &str {
    let starts_comment = |index: &usize| line[..*index].chars().next_back().is_none_or(char::is_whitespace);
    let end = line.match_indices('#').map(|(index, _)| index).find(starts_comment).unwrap_or(line.len());
    let entry = line[..end].trim();
    entry.strip_prefix("--allow").map_or(entry, |rest| rest.trim_start_matches([' ', '='])).trim_matches('\'')
}

fn split(text: &str, separator: char) -> (&str, Option<&str>) {
    text.split_once(separator).map_or((text, None), |(first, rest)| (first, Some(rest)))
}
