//! Runs the user's git, with their configuration and credentials, within a deadline.

use std::{
    io::{self, ErrorKind, IsTerminal},
    path::Path,
    process::Stdio,
    time::Duration,
};

use regex::Regex;
use tokio::{process::Command, runtime::Builder, time::timeout};

use super::Remote;
use crate::{
    source::fetch::{Fault, Settings, retry::Patience},
    text::shorten,
};

/// In a git hook, these would point git at the user's own repository.
const REPOSITORY_VARIABLES: [&str; 6] =
    ["GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_COMMON_DIR", "GIT_NAMESPACE", "GIT_SHALLOW_FILE"];

pub(super) struct Git {
    pub command: Command,
    deadline: Duration,
}

impl Git {
    pub fn new(repository: &Path, arguments: &[&str]) -> Self {
        let mut command = Command::new("git");
        command.args(["-c", "core.hooksPath=/dev/null", "-c", "core.fsmonitor=false", "-c", "maintenance.auto=false"]);
        command.args(arguments).env("GIT_DIR", repository).env("LC_ALL", "C").stdin(Stdio::null()).kill_on_drop(true);
        REPOSITORY_VARIABLES.into_iter().fold(&mut command, Command::env_remove);
        Self { command, deadline: Patience::DEFAULT.file }
    }

    /// Ends the options, and adds the address.
    pub fn asking(mut self, remote: &Remote, settings: &Settings<'_>) -> Result<Self, Fault> {
        let allows_plain = settings.allows_plain_http || remote.is_loopback;
        if remote.is_plain && !allows_plain {
            let cause = "others can read and change what it sends; use HTTPS, or allow it with --plain-http";
            return Err(Fault::BadInput(cause.into()));
        }
        // This also holds for redirects, and for what `insteadOf` makes of the address.
        let protocols = if allows_plain { "https:ssh:file:http:git" } else { "https:ssh:file" };
        self.command.arg("--").arg(&remote.address).env("GIT_ALLOW_PROTOCOL", protocols);
        let silence = Patience::DEFAULT.silence.as_secs().to_string();
        self.command.env("GIT_HTTP_LOW_SPEED_LIMIT", "1").env("GIT_HTTP_LOW_SPEED_TIME", silence);
        if !(io::stdin().is_terminal() && io::stderr().is_terminal()) {
            self.command.env("GIT_TERMINAL_PROMPT", "0").env("GCM_INTERACTIVE", "never");
            // ssh opens /dev/tty by itself. BatchMode would replace the user's own ssh command.
            self.command.env("SSH_ASKPASS_REQUIRE", "force").env("SSH_ASKPASS", "false");
        }
        Ok(self)
    }

    /// What it prints.
    pub fn run(mut self) -> Result<Vec<u8>, Fault> {
        let runtime = Builder::new_current_thread().enable_all().build();
        let ended = runtime.map(|it| it.block_on(async { timeout(self.deadline, self.command.output()).await }));
        let cause = match ended {
            Ok(Ok(Ok(output))) if output.status.success() => return Ok(output.stdout),
            Ok(Ok(Ok(output))) => return Err(explain(&String::from_utf8_lossy(&output.stderr))),
            Ok(Ok(Err(error))) if error.kind() == ErrorKind::NotFound => "git is not in PATH; install it".into(),
            Ok(Ok(Err(error))) | Err(error) => format!("git cannot be run: {error}"),
            Ok(Err(_)) => format!("git took over {}; use a nearer mirror", humantime::format_duration(self.deadline)),
        };
        Err(Fault::Unfinished(cause))
    }
}

fn explain(stderr: &str) -> Fault {
    if ["couldn't find remote ref", "not our ref"].iter().any(|words| stderr.contains(words)) {
        return Fault::Absent("there is no such ref; check ref: and the version, and give a commit in full".into());
    }
    let mut own = stderr.lines().filter(|line| !line.trim().is_empty() && !line.starts_with("remote:"));
    let is_aside = |line: &str| line.to_ascii_lowercase().starts_with("warning:") || line.contains("askpass");
    let said = own.find(|line| !is_aside(line)).unwrap_or("it gave no reason");
    // Git quotes a user's name, which is often a token, and a query.
    let said = Regex::new(r"(://)[^/\s]*@|\?[^\s']+").map(|secrets| secrets.replace_all(said, "$1").into_owned());
    let said = shorten(said.unwrap_or_default().trim_start_matches("fatal: "), 300);
    Fault::Unfinished(format!("git failed: {said}; check that `git ls-remote` can read this address with no prompt"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn git_that_does_not_end_meets_the_deadline() {
        let mut command = Command::new("sleep");
        command.arg("600").kill_on_drop(true);
        let fault = Git { command, deadline: Duration::from_millis(20) }.run().unwrap_err();
        assert!(format!("{fault:?}").contains("took over 20ms"), "{fault:?}");
    }

    #[test]
    fn gits_error_is_quoted_without_a_token_or_the_servers_words() {
        let fault =
            explain("remote: secret\nfatal: could not read Password for 'https://secret@example.com/a?secret'\n");
        let fault = format!("{fault:?}");
        assert!(fault.contains("Password for 'https://example.com/a'") && !fault.contains("secret"), "{fault}");
    }
}
