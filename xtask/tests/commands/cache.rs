//! Where the cache is, and how it takes repeated, concurrent and interrupted runs.

use std::{
    os::unix::process::ExitStatusExt,
    path::Path,
    process::{Child, Command},
};

use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};

use crate::{sandbox::*, site::*};

#[test]
fn cache_defaults_to_the_xdg_folders() {
    let sandbox = Sandbox::new();
    let site = Site::start(&sandbox);
    let mut command = site.control_plane();
    let folder = succeed(command.env("CRD_BOOTSTRAP_CACHE", ""));
    assert!(Path::new(&folder).starts_with(sandbox.path("home/.cache/crd-bootstrap")), "{folder}");
    let folder = succeed(command.env("XDG_CACHE_HOME", sandbox.path("xdg")));
    assert!(Path::new(&folder).starts_with(sandbox.path("xdg/crd-bootstrap")), "{folder}");
}

#[test]
fn second_run_needs_no_server_and_says_nothing_else() {
    let sandbox = Sandbox::new();
    let site = Site::start(&sandbox);
    let mut command = site.control_plane();
    let folder = succeed(&mut command);
    drop(site);
    let output = command.output().unwrap();
    assert_eq!(String::from_utf8_lossy(&output.stderr), "");
    assert_eq!(stdout_of(output), folder);
}

#[test]
fn concurrent_runs_share_one_entry_with_or_without_flock() {
    for has_flock in [false, which::which("flock").is_ok()] {
        let sandbox = Sandbox::new();
        if has_flock {
            sandbox.allow("flock");
        }
        let site = Site::start(&sandbox);
        let runs = [(); 4].map(|()| site.control_plane().spawn().unwrap());
        for run in runs {
            assert_eq!(says(&stdout_of(run.wait_with_output().unwrap()), "etcd"), "etcd amd64");
        }
        assert_eq!(sandbox.shell("find cache -name kubectl").lines().count(), 1);
    }
}

#[test]
fn files_of_a_killed_run_are_not_used() {
    let sandbox = Sandbox::new();
    sandbox.fake_conda("micromamba", "kill -KILL $PPID");
    let killed = sandbox.hack("control-plane").output().unwrap();
    assert!(!killed.status.success() && killed.stdout.is_empty());
    assert!(String::from_utf8_lossy(&killed.stderr).contains("from conda-forge"));

    sandbox.fake_conda("micromamba", "");
    succeed(&mut sandbox.hack("control-plane"));
    assert_eq!(sandbox.read("conda.log").lines().filter(|line| line.starts_with("create")).count(), 2);
    assert_eq!(sandbox.shell("find cache -name kubectl").lines().count(), 1);
}

#[test]
fn entry_whose_files_were_deleted_is_filled_again() {
    let sandbox = Sandbox::new();
    sandbox.fake_conda("micromamba", "");
    succeed(&mut sandbox.hack("control-plane"));
    sandbox.shell("rm -r cache/control-plane/*.files.*");
    says(&succeed(&mut sandbox.hack("control-plane")), "etcd");
}

/// Sends `signal` while conda is installing, which it does until the file `go` exists.
fn signal_during_install(sandbox: &Sandbox, command: &mut Command, signal: Signal) -> Child {
    sandbox.fake_conda(
        "micromamba",
        ": >installing; until [[ -e go ]] || ((SECONDS > 120)); do sleep 0.05; done; : >done",
    );
    let run = command.spawn().unwrap();
    wait_until(|| sandbox.path("installing").exists());
    kill(Pid::from_raw(run.id().cast_signed()), signal).unwrap();
    run
}

#[test]
fn terminated_run_ends_its_installer_and_leaves_nothing_cached() {
    let sandbox = Sandbox::new();
    let run = signal_during_install(&sandbox, &mut sandbox.hack("control-plane"), Signal::SIGTERM);
    assert_eq!(run.wait_with_output().unwrap().status.signal(), Some(Signal::SIGTERM as i32));
    assert!(!sandbox.path("done").exists());
    sandbox.assert_nothing_cached();
}

#[test]
#[cfg(target_os = "linux")]
fn run_under_nohup_outlives_a_hangup() {
    let sandbox = Sandbox::new();
    sandbox.allow("nohup");
    let mut command = sandbox.command("nohup");
    let run = signal_during_install(&sandbox, command.arg(checkout().join("hack/control-plane")), Signal::SIGHUP);
    sandbox.write("go", "");
    says(&stdout_of(run.wait_with_output().unwrap()), "etcd");
}
