//! The formats of host names, mail addresses and hardware addresses. Each gives `None` where it cannot tell.

use super::url::consists_of;

/// The server takes any symbol for a letter. These are ASCII's.
const SYMBOLS: &str = "$+<=>^`|~";

/// Outside ASCII it depends on the server's Unicode tables.
pub(super) fn is_hostname(text: &str) -> Option<bool> {
    let is_word = |it: &str| consists_of(it, SYMBOLS);
    let is_label = |it: &str| !it.is_empty() && it.trim_matches('-') == it && it.split('-').all(is_word);
    let has_form = match text.rsplit_once('.') {
        Some((labels, top)) => {
            labels.split('.').all(is_label) && top.len() >= 2 && top.bytes().all(|it| it.is_ascii_alphabetic())
        }
        // A name with no dot may have a dash only as its second character.
        None => text
            .split_at_checked(1)
            .is_some_and(|(first, rest)| is_word(first) && is_word(rest.strip_prefix('-').unwrap_or(rest))),
    };
    text.is_ascii().then(|| has_form && text.len() <= 255 && text.split('.').all(|it| it.len() <= 63))
}

/// `a@b` and `Name <a@b>`. Comments, groups, encoded names and what is quoted or bracketed in an address are left out.
pub(super) fn is_email(text: &str) -> Option<bool> {
    let text = text.trim_matches([' ', '\t']);
    if !text.contains('@') || !text.contains(['"', '(', '<', '[', ':']) {
        return Some(is_bare_email(text));
    }
    let (name, address) = text.strip_suffix('>')?.split_once('<')?;
    let name = name.trim_end_matches(' ');
    let is_plain_name = match name.strip_prefix('"').and_then(|it| it.strip_suffix('"')) {
        Some(quoted) => !quoted.contains(|it: char| it.is_ascii_control() || "\"\\".contains(it)),
        None => name.chars().all(|it| is_atom_character(it) || " .".contains(it)),
    };
    (is_plain_name && !name.contains("=?") && is_bare_email(address)).then_some(true)
}

fn is_bare_email(text: &str) -> bool {
    let is_dotted = |part: &str| part.split('.').all(|atom| !atom.is_empty() && atom.chars().all(is_atom_character));
    text.split_once('@').is_some_and(|(user, host)| is_dotted(user) && is_dotted(host.trim_start_matches([' ', '\t'])))
}

fn is_atom_character(character: char) -> bool {
    !character.is_ascii() || character.is_ascii_alphanumeric() || "!#$%&'*+-/=?^_`{|}~".contains(character)
}

/// 6, 8 or 20 bytes. Go 1.26 takes them with no separator too, and earlier releases do not.
pub(super) fn is_mac(text: &str) -> Option<bool> {
    let is_address =
        |digits: &str| [12, 16, 40].contains(&digits.len()) && digits.bytes().all(|it| it.is_ascii_hexdigit());
    let has_groups = |(separator, width): (char, usize)| {
        text.split(separator).all(|it| it.len() == width) && is_address(&text.replace(separator, ""))
    };
    (!is_address(text)).then(|| [(':', 2), ('-', 2), ('.', 4)].into_iter().any(has_groups))
}
