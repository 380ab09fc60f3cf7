//! How the scripts in `hack/` build and start this crate.

use std::process::Command;

use crate::sandbox::*;

#[test]
fn help_goes_to_stdout_and_a_wrong_argument_exits_2() {
    let sandbox = Sandbox::new();
    for name in ["bench", "control-plane", "debian-etcd", "lint-tools", "registry-tools", "release"] {
        let help = succeed(sandbox.hack(name).arg("--help"));
        assert!(help.contains("\nUsage: ") && help.contains(&format!("hack/{name}")), "{help}");
        assert_eq!(succeed(sandbox.hack(name).arg("-h")), help);
        fail(sandbox.hack(name).arg("--wrong"), 2, &help);
    }
}

/// A checkout of its own, with a cargo whose build prints its arguments.
fn unbuilt_checkout() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.allow("cp mv rm touch");
    succeed(Command::new("cp").arg("-R").arg(checkout().join("hack")).arg(&sandbox.root));
    sandbox.write("xtask/src/download/cache.rs", "");
    sandbox.shell("find xtask -exec touch -t 200001010000 {} +");
    let cargo = r#"
        echo "$CARGO_TARGET_DIR $CARGO_BUILD_BUILD_DIR ${RUSTFLAGS-unset}" >>../cargo.log
        echo chatter
        mkdir -p "$CARGO_TARGET_DIR/debug/examples"
        printf '#!/bin/sh\necho "$@" "$RUSTFLAGS"\n' >"$CARGO_TARGET_DIR/debug/examples/xtask"
        chmod +x "$CARGO_TARGET_DIR/debug/examples/xtask""#;
    sandbox.script("tools/cargo", cargo);
    sandbox
}

#[test]
fn cargo_runs_only_when_a_source_has_changed() {
    let sandbox = unbuilt_checkout();
    let builds = || {
        succeed(&mut sandbox.command(sandbox.path("hack/control-plane")));
        sandbox.read("cargo.log").lines().count()
    };
    assert_eq!([builds(), builds()], [1, 1]);
    sandbox.shell("touch -t 200101010000 target/xtask/xtask; touch -t 200201010000 xtask/src/download/cache.rs");
    assert_eq!([builds(), builds()], [2, 2]);
}

#[test]
fn settings_for_the_products_build_reach_the_command_and_not_its_build() {
    let sandbox = unbuilt_checkout();
    let mut command = sandbox.command(sandbox.path("hack/lint-tools"));
    command.arg("word").envs([("CARGO_TARGET_DIR", "main"), ("CARGO_BUILD_BUILD_DIR", "main"), ("RUSTFLAGS", "-g")]);
    assert_eq!(succeed(&mut command), format!("{} lint-tools word -g", sandbox.root.display()));
    assert_eq!(sandbox.read("cargo.log"), format!("{0} {0} unset\n", sandbox.path("target/xtask").display()));
}

#[test]
fn failed_build_exits_1_and_missing_cargo_77() {
    let sandbox = unbuilt_checkout();
    let mut command = sandbox.command(sandbox.path("hack/control-plane"));
    sandbox.script("tools/cargo", "exit 101");
    fail(&mut command, 1, "control-plane: could not build xtask");
    sandbox.shell("rm tools/cargo");
    fail(&mut command, 77, "cargo is missing");
}
