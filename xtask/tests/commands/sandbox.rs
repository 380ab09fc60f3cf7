//! A folder with a PATH, a home and a cache of its own, on a machine that claims to be Linux on amd64.

use std::{
    fs,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
    process::{Command, Output, Stdio},
    sync::Once,
    thread,
    time::{Duration, Instant},
};

use tempfile::TempDir;

pub fn checkout() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

pub struct Sandbox {
    pub root: PathBuf,
    _folder: TempDir,
}

impl Sandbox {
    pub fn new() -> Self {
        // The sandbox has no cargo.
        static BUILD: Once = Once::new();
        BUILD.call_once(|| drop(succeed(Command::new(checkout().join("hack/control-plane")).arg("--help"))));

        // The space catches missing quotes.
        let folder = TempDir::with_prefix("xtask test.").unwrap();
        let sandbox = Self { root: folder.path().canonicalize().unwrap(), _folder: folder };
        sandbox.stand_in("tools/uname", "Linux x86_64");
        sandbox.allow("bash chmod curl dirname gzip mkdir sha256sum sleep tar");
        sandbox
    }

    /// Puts real programs on the PATH.
    pub fn allow(&self, programs: &str) {
        for program in programs.split(' ') {
            symlink(which::which(program).unwrap(), self.path("tools").join(program)).unwrap();
        }
    }

    pub fn path(&self, file: &str) -> PathBuf {
        self.root.join(file)
    }

    pub fn read(&self, file: &str) -> String {
        fs::read_to_string(self.path(file)).unwrap()
    }

    pub fn write(&self, file: &str, text: &str) {
        fs::create_dir_all(self.path(file).parent().unwrap()).unwrap();
        fs::write(self.path(file), text).unwrap();
    }

    /// Runs `script` here, with the real PATH.
    #[track_caller]
    pub fn shell(&self, script: &str) -> String {
        succeed(Command::new("bash").args(["-euo", "pipefail", "-c", script]).current_dir(&self.root))
    }

    /// Another process writes it. A test that forked while we had it open would make it "text file busy".
    pub fn script(&self, file: &str, body: &str) {
        let write = r#"mkdir -p "${0%/*}" && printf '#!/usr/bin/env bash\n%s\n' "$1" >"$0" && chmod +x "$0""#;
        succeed(Command::new("sh").args(["-c", write]).arg(self.path(file)).arg(body));
    }

    /// Writes a program that prints `text`.
    pub fn stand_in(&self, file: &str, text: &str) {
        self.script(file, &format!("echo '{text}'"));
    }

    /// A conda that records its arguments, fills the prefix and then runs `last_command`.
    pub fn fake_conda(&self, name: &str, last_command: &str) {
        let body = r#"
            echo "chatter on stdout"
            if [[ $* == *--dry-run* ]]; then
              echo asked >>conda-questions.log
              [[ ! -e conda-has-no-build ]]
              exit
            fi
            echo "$*" >>conda.log
            while [[ $1 != --prefix ]]; do shift; done
            mkdir -p "$2/bin"
            for program in etcd etcdctl kube-apiserver kubectl; do
              echo '#!/bin/sh' >"$2/bin/$program"
              chmod +x "$2/bin/$program"
            done"#;
        self.script(&format!("tools/{name}"), &format!("{body}\n{last_command}"));
    }

    /// The empty environment keeps out the caller's proxies, mirrors and cache.
    pub fn command(&self, program: impl AsRef<Path>) -> Command {
        let mut command = Command::new(program.as_ref());
        command.current_dir(&self.root).stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command.env_clear().env("PATH", self.path("tools")).env("HOME", self.path("home"));
        command.env("CRD_BOOTSTRAP_CACHE", self.path("cache"));
        // Curl refuses these, so a test that forgets its server reaches no real site.
        command.env("KUBERNETES_RELEASE_URL", "none://site").env("ETCD_RELEASE_URL", "none://site");
        command
    }

    pub fn hack(&self, name: &str) -> Command {
        self.command(checkout().join("hack").join(name))
    }

    #[track_caller]
    pub fn assert_nothing_cached(&self) {
        assert_eq!(self.shell("find cache -mindepth 2 ! -name '*.lock'"), "");
    }
}

/// Its stdout, without the last line break.
#[track_caller]
pub fn succeed(command: &mut Command) -> String {
    stdout_of(command.output().unwrap())
}

#[track_caller]
pub fn stdout_of(output: Output) -> String {
    assert!(output.status.success(), "{}: {}", output.status, String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().trim_end_matches('\n').into()
}

/// Expects the exit code, `message` on stderr and nothing on stdout.
#[track_caller]
pub fn fail(command: &mut Command, code: i32, message: &str) {
    let output = command.output().unwrap();
    let stderr = String::from_utf8_lossy(&output.stderr);
    assert_eq!(output.status.code(), Some(code), "{stderr}");
    assert!(stderr.contains(message), "expected '{message}' in: {stderr}");
    assert_eq!(String::from_utf8_lossy(&output.stdout), "");
}

/// What a stand-in prints.
#[track_caller]
pub fn says(folder: &str, program: &str) -> String {
    succeed(&mut Command::new(Path::new(folder).join(program)))
}

#[track_caller]
pub fn wait_until(mut condition: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(120);
    while !condition() {
        assert!(Instant::now() < deadline, "timed out");
        thread::sleep(Duration::from_millis(10));
    }
}
