//! A git repository's address and a ref, checked so that git can take neither for an option or a command.

use std::{
    ffi::OsString,
    fmt,
    path::{self, Path},
};

use reqwest::Url;

use crate::source::fetch::location::is_loopback;

const FORM: &str =
    "expected an https:// or ssh:// address with any password percent-encoded, user@host:path, or a folder";

#[derive(Clone)]
pub(crate) struct Remote {
    /// What git is given. It may hold a password.
    pub(super) address: OsString,
    pub(super) is_loopback: bool,
    /// Whether its transport has no encryption.
    pub(super) is_plain: bool,
    shown: String,
}

impl Remote {
    /// A path is relative to `folder`. The error does not quote `text`.
    pub fn parse(text: &str, folder: &Path) -> Result<Self, &'static str> {
        let remote = |shown| Self { address: text.into(), is_loopback: false, is_plain: false, shown };
        if text.is_empty() || text.starts_with('-') || text.contains(char::is_control) {
            return Err(FORM);
        }
        match text.split_once(':').filter(|(before, _)| !before.contains('/')) {
            None => {
                let path = folder.join(text);
                let address = path::absolute(&path).map_err(|_| FORM)?.into();
                Ok(Self { address, ..remote(path.display().to_string()) })
            }
            // `ext::COMMAND` and its like name a program.
            Some((_, rest)) if rest.starts_with(':') => Err(FORM),
            Some((scheme, rest)) if rest.starts_with("//") => {
                let url = Url::parse(text).ok().filter(|_| ["https", "ssh", "file", "http", "git"].contains(&scheme));
                let url = url.filter(|url| !url.host_str().is_some_and(|it| it.starts_with('-'))).ok_or(FORM)?;
                let port = url.port().map(|port| format!(":{port}")).unwrap_or_default();
                let shown = format!("{scheme}://{}{port}{}", url.host_str().unwrap_or_default(), url.path());
                Ok(Self {
                    is_loopback: is_loopback(&url),
                    is_plain: ["http", "git"].contains(&scheme),
                    ..remote(shown)
                })
            }
            // With its scheme left out, `user:password@host/path` would be sent to the host `user`.
            Some((_, rest)) if rest.contains('@') => Err(FORM),
            Some(_) => Ok(remote(text.to_owned())),
        }
    }
}

/// Without a password or a query.
impl fmt::Display for Remote {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.shown)
    }
}

/// Takes one ref or commit, and no option or refspec.
pub(crate) fn check_ref(text: &str) -> Result<(), String> {
    let is_valid = text.starts_with(char::is_alphanumeric)
        && text.chars().all(|character| character.is_alphanumeric() || "._-/+@#=,".contains(character));
    is_valid.then_some(()).ok_or_else(|| "expected the name of a tag or a branch, or a commit's full hash".into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn address_is_shown_without_its_secrets() {
        let shown = |text| Remote::parse(text, Path::new("/in")).unwrap().to_string();
        assert_eq!(shown("https://me:secret@example.com:8443/a.git?secret"), "https://example.com:8443/a.git");
        assert_eq!(shown("ssh://git@[::1]/a.git"), "ssh://[::1]/a.git");
        assert_eq!(shown("git@example.com:team/a.git"), "git@example.com:team/a.git");
        assert_eq!(shown("mirrors/a:b"), "/in/mirrors/a:b");
    }

    #[test]
    fn no_address_or_ref_is_an_option_a_refspec_or_a_program() {
        for text in ["", "--upload-pack=x", "ext::x", "fd::3", "other://a", "ssh://-o/a", "me:secret@example.com/a"] {
            assert!(Remote::parse(text, Path::new("")).is_err(), "{text}");
        }
        for text in ["", "--depth=9", "+main", "^main", "a:b", "refs/*", "a b"] {
            assert!(check_ref(text).is_err(), "{text}");
        }
    }
}
