//! What people and programs read.

use std::{fs::File, io::Read, process::Stdio};

use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};
use serde_json::json;

use crate::support::*;

/// A refused widget and a held gadget, in a group whose name does not depend on the order of tests.
fn refusal(name: &str, flags: &str) -> Outcome {
    let group = format!("{name}.example.com");
    let scene = Scene { name: format!("widgets.{group}"), bundle: name.into(), group, ..Scene::new() };
    scene.apply("1.1.0", &[&scene.widgets("v1*").field("tint")]).exits(0);
    for name in ["blue", "green", "red", "white"] {
        scene.put("v1", name, &json!({"tint": "confidential"}));
    }
    scene.release("apply", "1.2.0", &[&scene.widgets("v1*"), &scene.gadgets("v1*")]).flags(flags).run().exits(3)
}

#[test]
fn refusal_as_text() {
    insta::assert_snapshot!(refusal("text", "").stdout);
}

#[test]
fn refusal_as_json() {
    insta::assert_snapshot!(refusal("json", "-o json").stdout);
}

fn on_a_terminal(mut cli: Cli) -> String {
    let master = openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC).unwrap();
    grantpt(&master).and_then(|()| unlockpt(&master)).unwrap();
    let terminal = File::options().write(true).open(ptsname(&master, Vec::new()).unwrap().to_str().unwrap()).unwrap();
    let mut child =
        cli.command.env("TERM", "xterm").stdout(terminal.try_clone().unwrap()).stderr(terminal).spawn().unwrap();
    drop(cli);
    let mut shown = Vec::new();
    // A terminal reports its closing as an error.
    let _ = File::from(master).read_to_end(&mut shown);
    assert!(child.wait().unwrap().success());
    String::from_utf8(shown).unwrap()
}

#[test]
fn terminal_gets_colour_and_a_progress_bar_and_a_pipe_or_no_color_gets_neither() {
    let scene = Scene::new();
    let apply = |version| scene.release("apply", version, &[&scene.widgets("v1*")]);

    let fancy = on_a_terminal(apply("1.0.0"));
    assert!(fancy.contains("\u{1b}[32mcreate") && fancy.contains("checking"), "{fancy:?}");

    let mut plain = apply("2.0.0");
    plain.command.env("NO_COLOR", "1");
    let plain = on_a_terminal(plain);
    assert!(plain.contains("update") && !plain.contains('\u{1b}') && !plain.contains("checking"), "{plain:?}");

    apply("3.0.0").run().exits(0).never_says("\u{1b}").never_says("checking");
}

#[test]
fn closed_pipe_ends_quietly() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let output = Cli::new("bundle export").command.stdout(writer).stderr(Stdio::piped()).output().unwrap();
    assert_eq!((output.status.code(), output.stderr.as_slice()), (Some(0), &b""[..]));
}

#[test]
fn json_log_format_applies_to_errors_too() {
    let line: serde_json::Value =
        serde_json::from_str(&Cli::new("apply --log-format json").run().exits(1).stderr).unwrap();
    assert_eq!(line["level"], "ERROR");
}

#[test]
fn embedded_bundle_lints_clean_and_completions_know_the_flags() {
    Cli::new("bundle lint").run().exits(0).says("4 CRDs, no faults");
    for shell in ["bash", "zsh", "fish"] {
        Cli::new("completions").arg(shell).run().exits(0).says("bundle-version");
    }
}
