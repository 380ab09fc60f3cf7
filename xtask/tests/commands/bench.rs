//! What `hack/bench` refuses before it starts a server.

use std::process::Command;

use crate::sandbox::*;

fn with_time() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.script("tools/time", "exit 1");
    sandbox
}

fn bench(sandbox: &Sandbox) -> Command {
    let mut command = sandbox.hack("bench");
    command.env("BENCH_BINARY", "product").env("TMPDIR", sandbox.path("tmp"));
    command
}

#[test]
fn wrong_input_is_named() {
    let sandbox = with_time();
    for argument in ["absent", "tools:absent", "absent:tools"] {
        fail(bench(&sandbox).arg(argument), 1, &format!("bench: {argument} is neither a folder nor two folders"));
    }
    for (name, value, message) in [
        ("BENCH_ROWS", "install other", "BENCH_ROWS has other: choose from install unchanged"),
        ("BENCH_TOOLS", "ours", "BENCH_TOOLS has ours: choose from kubectl helm curl"),
        ("BENCH_RUNS", "0", "BENCH_RUNS must be a number above 0"),
        ("BENCH_CRDS", "many", "BENCH_CRDS must be a number above 0"),
        ("BENCH_DELAY_MS", "60ms", "BENCH_DELAY_MS must be a number above 0"),
        ("BENCH_BINARY", "bash", "bash is not a program"),
    ] {
        fail(bench(&sandbox).env(name, value), 1, message);
    }
    fail(&mut bench(&Sandbox::new()), 1, "time is not installed");
}

#[test]
fn failed_build_ends_it_with_cargos_code() {
    let sandbox = with_time();
    sandbox.script("tools/cargo", "exit 101");
    fail(bench(&sandbox).env_remove("BENCH_BINARY"), 101, "could not build a release");
}

#[test]
fn folder_that_the_built_program_cannot_export_is_refused_and_nothing_is_left() {
    let sandbox = with_time();
    sandbox.fake_conda("micromamba", "");
    sandbox.script("built", "echo 'no CRDs here' >&2; exit 2");
    sandbox.stand_in("tools/cargo", "{\"executable\":null}\n{\"executable\":\"built\"}\n{\"success\":true}");
    sandbox.shell("mkdir tmp empty");
    let message = "no CRDs here\nbench: empty is not a bundle";
    fail(bench(&sandbox).env_remove("BENCH_BINARY").arg("empty"), 1, message);
    assert_eq!(sandbox.shell("ls -A tmp"), "");
}
