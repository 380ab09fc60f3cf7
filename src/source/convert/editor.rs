//! Makes a conversion's edits in the text of one object, and touches no other byte.

use std::{collections::HashMap, ops::Range};

use serde_json::Value;

use super::{
    lines,
    spelling::{Original, Place, Speller, Style},
};
use crate::{
    model::pointer,
    rules::convert::Conversion,
    schema::moves::Edit,
    source::yaml::outline::{Entry, Outline},
};

struct Editor<'a> {
    text: String,
    object: Outline,
    /// How often the text had each comment at first.
    comments: HashMap<&'a str, usize>,
    newline: &'a str,
}

/// `text` holds only `old`, and ends with `newline`. The caller must check what the result means.
pub(super) fn edit(text: &str, newline: &str, old: &Value, conversion: &Conversion) -> Option<String> {
    let before = outline(text)?;
    let mut editor =
        Editor { text: text.to_owned(), object: outline(text)?, comments: comments(text, &before), newline };
    let value_at = |object, keys: &[String]| pointer(keys).resolve(object).ok();
    let (mut originals, mut shares) = (Vec::new(), Vec::new());
    for Edit { from, .. } in &conversion.edits {
        let start = originals.len();
        originals.extend(before.entry(from).zip(value_at(old, from)).map(|(entry, value)| Original(entry, value)));
        gather(before.at(from)?, value_at(old, from)?, &mut originals);
        shares.push(start..originals.len());
    }
    // Writes come first, so that each can stand beside its source, and a removal knows which comments have moved.
    let (mut speller, mut removals) = (Speller::new(text, &before, newline), Vec::new());
    for (edit, share) in conversion.edits.iter().zip(shares) {
        speller.originals = [&originals[share], &originals];
        let source = before.entry(&edit.from).zip(value_at(old, &edit.from)).map(|(entry, it)| Original(entry, it));
        match &edit.written {
            Some(written) if editor.is_rename(edit) => {
                let (entry, value) = (editor.object.entry(&edit.from)?, value_at(&conversion.object, written)?);
                editor.splice(entry.key.clone(), &speller.key(written.last()?, source.map(|it| it.0)))?;
                if source?.1 != value {
                    editor.replace(written, &[], value, source, &speller)?;
                }
                continue;
            }
            Some(written) => editor.write(edit, written, value_at(&conversion.object, &edit.to)?, source, &speller)?,
            None => {}
        }
        removals.extend(&edit.removed);
    }
    removals.into_iter().try_for_each(|keys| editor.remove(keys))?;
    let kept = comments(&editor.text, &editor.object);
    editor.comments.iter().all(|(comment, count)| kept.get(comment) >= Some(count)).then(|| editor.text.clone())
}

impl Editor<'_> {
    /// Whether the entry can stay where it is, under another key.
    fn is_rename(&self, Edit { from, to, removed, written }: &Edit) -> bool {
        let is_sibling = from.split_last().map(|it| it.1) == to.split_last().map(|it| it.1);
        is_sibling && removed.as_ref() == Some(from) && written.as_ref() == Some(to) && self.object.at(to).is_none()
    }

    fn write(
        &mut self,
        edit: &Edit,
        written: &[String],
        value: &Value,
        source: Option<Original<'_>>,
        speller: &Speller<'_>,
    ) -> Option<()> {
        if self.object.at(written).is_some() {
            return self.replace(written, &edit.to[written.len()..], value, source, speller);
        }
        let (parent, keys) = edit.to.split_at(written.len() - 1);
        let map = self.object.at(parent)?;
        let holder = edit.from.strip_prefix(parent).and_then(|rest| map.entries.get(map.position(rest.first()?)?));
        let Some(neighbour) = holder.or(map.entries.last()) else {
            return self.replace(parent, keys, value, source, speller);
        };
        let place = Place::of(&self.text, neighbour);
        let (entry, line_break) = (speller.entry(keys, value, source, &place), speller.line_break(&place));
        let (extent, joint) = match place.style {
            Style::Block => (lines::extent(&self.text, neighbour), line_break),
            Style::Lines => (neighbour.key.start..neighbour.value.bytes.end, format!(",{line_break}")),
            Style::Inline => (neighbour.key.start..neighbour.value.bytes.end, format!(",{}", speller.gap)),
        };
        match holder {
            Some(_) => self.splice(extent.start..extent.start, &(entry + &joint)),
            None => self.splice(extent.end..extent.end, &(joint + &entry)),
        }
    }

    /// Makes what is at `keys` hold `value` at `inner`.
    fn replace(
        &mut self,
        keys: &[String],
        inner: &[String],
        value: &Value,
        source: Option<Original<'_>>,
        speller: &Speller<'_>,
    ) -> Option<()> {
        let Some(entry) = self.object.entry(keys) else {
            let place = Place { indent: String::new(), style: Style::Inline };
            let item = speller.tail(inner, value, source, &place);
            return self.splice(self.object.at(keys)?.bytes.clone(), item.trim_start());
        };
        let (place, old) = (Place::of(&self.text, entry), &self.text[entry.after_colon..entry.value.bytes.end]);
        if inner.is_empty() && !value.is_object() && !value.is_array() && !old.is_empty() {
            let blanks = lines::leading_blanks(old);
            let gap = if blanks.is_empty() { speller.gap } else { blanks };
            let new = format!("{gap}{}", speller.scalar(value, old.trim_start()));
            return self.splice(entry.after_colon..entry.value.bytes.end, &new);
        }
        let end = if entry.is_in_flow { entry.value.bytes.end } else { lines::end(&self.text, entry.value.bytes.end) };
        self.splice(entry.after_colon..end, &speller.tail(inner, value, source, &place))
    }

    fn remove(&mut self, keys: &[String]) -> Option<()> {
        let (name, parent) = keys.split_last()?;
        let (text, map) = (&self.text, self.object.at(parent)?);
        let index = map.position(name)?;
        let (entry, is_alone) = (&map.entries[index], map.entries.len() == 1);
        if map.is_flow {
            return match map.entries.get(index + 1) {
                _ if is_alone => self.splice(map.bytes.clone(), "{}"),
                Some(next) => self.splice(entry.key.start..next.key.start, ""),
                None => self.splice(entry.floor..entry.value.bytes.end, ""),
            };
        }
        let extent = lines::extent(text, entry);
        let after = lines::next(text, extent.end);
        // With nothing left in it, a block map would read as null.
        match self.object.entry(parent) {
            Some(Entry { after_colon, .. }) if is_alone => {
                let rest = &text[*after_colon..lines::start(text, extent.start).max(*after_colon)];
                self.splice(*after_colon..after, &format!(" {{}}{rest}"))
            }
            None if is_alone => self.splice(extent, "{}"),
            _ if lines::is_first_on_line(text, extent.start) => {
                self.splice(lines::start(text, extent.start)..after, "")
            }
            _ => self.splice(extent.start..text.len() - text[after..].trim_start().len(), ""),
        }
    }

    /// A comment that this would take away goes on a line of its own, above.
    fn splice(&mut self, bytes: Range<usize>, new: &str) -> Option<()> {
        let cut = self.object.comments(&self.text).into_iter().filter(|it| bytes.contains(&it.start));
        let cut: Vec<String> = cut.map(|it| self.text[it].to_owned()).collect();
        let (line, margin) = (lines::start(&self.text, bytes.start), lines::margin(&self.text, bytes.start).to_owned());
        self.text.replace_range(bytes, new);
        self.object = outline(&self.text)?;
        let (mut left, mut orphans) = (comments(&self.text, &self.object), String::new());
        for comment in &cut {
            let count = left.entry(comment).or_default();
            if self.comments.get(comment.as_str()) > Some(&*count) {
                *count += 1;
                orphans += &format!("{margin}{comment}{}", self.newline);
            }
        }
        if !orphans.is_empty() {
            self.text.insert_str(line, &orphans);
            self.object = outline(&self.text)?;
        }
        Some(())
    }
}

fn outline(text: &str) -> Option<Outline> {
    Outline::of(text)?.items.pop()
}

fn comments<'a>(text: &'a str, outline: &Outline) -> HashMap<&'a str, usize> {
    let mut counts = HashMap::new();
    outline.comments(text).into_iter().for_each(|it| *counts.entry(&text[it]).or_default() += 1);
    counts
}

/// Each entry inside `node`, whose value is `value`.
fn gather<'a>(node: &'a Outline, value: &'a Value, found: &mut Vec<Original<'a>>) {
    for entry in &node.entries {
        found.push(Original(entry, &value[&entry.name]));
        gather(&entry.value, &value[&entry.name], found);
    }
    node.items.iter().enumerate().for_each(|(index, item)| gather(item, &value[index], found));
}
