//! Wording shared by every message.

use std::fmt::Display;

/// Escapes what a terminal or a log would act on, so that text from a manifest or a cluster stays text.
pub(crate) fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        let reorders = matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        if character.is_control() || reorders {
            shown.extend(character.escape_default());
        } else {
            shown.push(character);
        }
    }
    shown
}

/// One word of a POSIX shell. It never holds the end of a sentence, at which a report may break the line.
pub(crate) fn quote(text: &str) -> String {
    let is_plain = |it: char| it.is_ascii_alphanumeric() || "._-=:/@+".contains(it);
    if !text.is_empty() && text.chars().all(is_plain) && !text.ends_with('.') && !text.starts_with('=') {
        return text.to_owned();
    }
    let quoted = |part| shlex::Quoter::new().allow_nul(true).quote(part).unwrap_or_default();
    let word = text.split(". ").map(quoted).collect::<Vec<_>>().join(".' '");
    if word.ends_with('.') { word + "''" } else { word }
}

/// One line of at most `limit` characters.
pub(crate) fn shorten(text: &str, limit: usize) -> String {
    let line = text.split_whitespace().collect::<Vec<_>>().join(" ");
    match line.char_indices().nth(limit) {
        Some((end, _)) => format!("{}…", &line[..end]),
        None => line,
    }
}

/// Two texts, each shortened to about `limit` characters around the first place where they differ.
pub(crate) fn contrast(one: &str, other: &str, limit: usize) -> [String; 2] {
    let common = one.chars().zip(other.chars()).take_while(|(one, other)| one == other).count();
    let start = if common < limit { 0 } else { common - limit / 2 };
    [one, other].map(|text| {
        let shown: String = text.chars().skip(start).take(limit).collect();
        let ellipsis = |is_cut: bool| if is_cut { "…" } else { "" };
        format!("{}{shown}{}", ellipsis(start > 0), ellipsis(text.chars().count() > start + limit))
    })
}

/// "1 object", "2 objects".
pub(crate) fn count(number: usize, noun: &str) -> String {
    let plural = if noun.ends_with("ch") { "es" } else { "s" };
    format!("{number} {noun}{}", if number == 1 { "" } else { plural })
}

/// "a, b and c".
pub(crate) fn list<T: Display>(items: impl IntoIterator<Item = T>) -> String {
    let items: Vec<String> = items.into_iter().map(|item| item.to_string()).collect();
    match items.split_last() {
        Some((last, others)) if !others.is_empty() => format!("{} and {last}", others.join(", ")),
        _ => items.concat(),
    }
}

/// "a, b, c and 11 more", from the first few of `total` items.
pub(crate) fn first_few<T: Display>(items: impl IntoIterator<Item = T>, total: usize) -> String {
    let mut shown: Vec<String> = items.into_iter().take(3).map(|item| item.to_string()).collect();
    if total > shown.len() {
        shown.push(format!("{} more", total - shown.len()));
    }
    list(shown)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escape_sequences_and_line_breaks_are_shown_not_obeyed() {
        assert_eq!(printable("a\u{1b}[2Jb\né\u{202e}"), "a\\u{1b}[2Jb\\né\\u{202e}");
    }

    #[test]
    fn quoted_text_is_one_word_with_no_end_of_a_sentence() {
        for text in ["", ".", "a. b.", "it's $(x) `y` \"z\" !", "=a", "a\\. 'b'", "~", "é\n*"] {
            let word = quote(text);
            assert_eq!(shlex::split(&word).unwrap(), [text]);
            assert!(!format!("{word} ").contains(". "), "{word}");
        }
    }

    #[test]
    fn texts_that_differ_are_never_shortened_to_the_same() {
        assert_eq!(contrast("abc", "abd", 4), ["abc", "abd"]);
        assert_eq!(contrast("abcdefgXijk", "abcdefgYijk", 4), ["…fgXi…", "…fgYi…"]);
        assert_eq!(contrast("abcd", "abcde", 4), ["…cd", "…cde"]);
    }

    #[test]
    fn long_lists_are_cut_and_counted() {
        assert_eq!(first_few(["a"], 1), "a");
        assert_eq!(first_few(["a", "b", "c", "d"], 14), "a, b, c and 11 more");
    }
}
