//! Every command that we print keeps the user's cluster and source, and is safe to paste.

use std::{
    fs,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    process::Command,
};

use serde_json::json;

use crate::support::*;

/// A shell that acts on this leaves a file behind.
const HOSTILE: &str = "it's. $(touch pwned) `touch pwned`; touch pwned";
const WITH_A_BUNDLE: &[&str] =
    &["apply", "plan", "status", "migrate", "prune", "backup", "bundle list", "manifests rbac"];
const WITH_NO_BUNDLE: &[&str] = &["doctor", "restore", "manifests guard"];
const KUBECTL: &[&str] = &[
    "get", "describe", "delete", "patch", "annotate", "edit", "apply", "create", "replace", "scale", "rollout",
    "config",
];

/// Where each command starts in `text`.
fn starts(text: &str) -> Vec<usize> {
    let ours = WITH_A_BUNDLE.iter().chain(WITH_NO_BUNDLE).map(|verb| format!("crd-bootstrap {verb}"));
    let openings = ours.chain(KUBECTL.iter().map(|verb| format!("kubectl {verb} "))).chain(["helm get ".into()]);
    let mut starts: Vec<usize> =
        openings.flat_map(|opening| text.match_indices(&opening).map(|(at, _)| at).collect::<Vec<_>>()).collect();
    starts.sort_unstable();
    starts
}

/// A user who names the cluster by flags, and a shell whose programs only print their arguments.
struct User<'a> {
    scene: &'a Scene<'a>,
    folder: tempfile::TempDir,
}

impl<'a> User<'a> {
    fn new(scene: &'a Scene<'a>) -> Self {
        let folder = tempfile::tempdir().unwrap();
        for program in ["crd-bootstrap", "kubectl", "helm"] {
            let stub = folder.path().join(program);
            fs::write(&stub, format!("#!/bin/sh\nprintf '%s\\n' {program} \"$@\"\n")).unwrap();
            fs::set_permissions(stub, fs::Permissions::from_mode(0o755)).unwrap();
        }
        Self { scene, folder }
    }

    fn source(&self) -> PathBuf {
        self.folder.path().join(format!("{HOSTILE}.yaml"))
    }

    fn cli(&self, command: &str) -> Cli {
        Cli::new(command).flags("--context test --kubeconfig").arg(&self.scene.cluster.kubeconfig)
    }

    fn release(&self, command: &str, crds: &[&Crd]) -> Cli {
        fs::copy(self.scene.file(crds), self.source()).unwrap();
        self.cli(command).flags("--bundle-version 2.0.0 --bundle-name").arg(&self.scene.bundle).from(self.source())
    }

    /// Pastes each command that `cli` prints, and returns the words that its program got.
    #[track_caller]
    fn paste(&self, cli: Cli, expected: &[&str]) -> Vec<Vec<String>> {
        let Outcome { stdout, stderr, .. } = cli.run();
        let (text, mut calls) = (stdout + &stderr, Vec::new());
        let starts = starts(&text);
        for (start, next) in starts.iter().zip(starts.iter().skip(1).chain([&text.len()])) {
            let line = text[*start..*next].lines().next().unwrap();
            let end = ["--as=nobody", "context=test"].iter().find_map(|last| Some(line.rfind(last)? + last.len()));
            let command = &line[..end.unwrap_or_else(|| panic!("no cluster in: {line}"))];
            let mut shell = Command::new("sh");
            let path = format!("{}:{}", self.folder.path().display(), std::env::var("PATH").unwrap());
            shell.env("PATH", path).env("MANIFESTS", "chosen").current_dir(&self.folder).args(["-c", command]);
            let output = shell.output().unwrap();
            assert!(output.status.success() && !self.folder.path().join("pwned").exists(), "{command}");
            let words: Vec<String> = String::from_utf8(output.stdout).unwrap().lines().map(str::to_owned).collect();
            assert!(words.contains(&format!("--kubeconfig={}", self.scene.cluster.kubeconfig.display())), "{command}");
            calls.push(words);
        }
        let named = |expected: &&str| calls.iter().any(|words| words.join(" ").starts_with(*expected));
        assert!(expected.iter().all(named), "not all of {expected:?} in:\n{text}");
        calls
    }

    /// As `paste`, for a release from a file.
    #[track_caller]
    fn paste_with_source(&self, command: &str, crds: &[&Crd], expected: &[&str]) -> Vec<Vec<String>> {
        let calls = self.paste(self.release(command, crds), expected);
        let source = [self.source().display().to_string(), format!("--bundle-name={}", self.scene.bundle)];
        for words in &calls {
            let takes_one = WITH_A_BUNDLE.iter().any(|it| words.join(" ").starts_with(&format!("crd-bootstrap {it}")));
            assert!(!takes_one || source.iter().all(|word| words.contains(word)), "no source in {words:?}");
        }
        calls
    }
}

#[test]
fn printed_commands_keep_the_cluster_and_the_source_and_run_nothing_else() {
    let scene = Scene::new();
    let (user, widgets, gadgets) = (User::new(&scene), scene.widgets("v1*"), scene.gadgets("v1*"));
    let unscoped = widgets.clone().set("spec/scope", "Cluster".into());

    user.paste_with_source("status", &[&widgets], &["crd-bootstrap apply"]);
    user.paste_with_source("plan --allow data-loss=typo.example.com", &[&widgets], &["crd-bootstrap bundle list"]);
    user.paste_with_source("run --allow downgrade", &[&widgets], &["crd-bootstrap apply --allow downgrade"]);
    user.paste_with_source("plan --as nobody", &[&widgets], &["crd-bootstrap manifests rbac"]);
    user.paste(user.cli("status -f -").stdin(widgets.0.to_string()), &["crd-bootstrap apply -f chosen"]);
    let template = "kind: CustomResourceDefinition\n{{ if .Values.on }}\na: b\n";
    user.paste(user.cli("apply -f -").stdin(template), &["crd-bootstrap apply -f -"]);

    scene.apply("1.0.0", &[&widgets, &gadgets]).exits(0);
    user.paste_with_source("plan", &[&unscoped], &["kubectl delete crd"]);
    scene.put("v1", "blue", &json!({"size": 1}));
    user.paste_with_source("plan", &[&unscoped], &["crd-bootstrap backup", "crd-bootstrap restore"]);
    user.paste_with_source(&format!("prune {}", scene.name), &[&gadgets], &["kubectl get"]);
    let list = user.folder.path().join("bundles.yaml");
    let entry = json!({"name": scene.bundle, "version": "2.0.0", "from": scene.file(&[&unscoped])});
    fs::write(&list, json!({"bundles": [entry]}).to_string()).unwrap();
    let backup = format!("crd-bootstrap backup {} --to backups --bundle-name={} --bundles", scene.name, scene.bundle);
    user.paste(user.cli("plan").arg("--bundles").arg(&list), &[&backup]);

    let helm = json!({"meta.helm.sh/release-name": HOSTILE, "meta.helm.sh/release-namespace": HOSTILE});
    scene.api.merge(&crd_path(&scene.name), "helm", &json!({"metadata": {"annotations": helm}}));
    let owner = json!({"apiVersion": "v1", "kind": "Namespace", "name": "default", "uid": "1"});
    scene.api.merge(&crd_path(&gadgets.name()), "olm", &json!({"metadata": {"ownerReferences": [owner]}}));
    scene.api.install("installer", &Crd::new("zippers", &scene.group, "v1*").0);
    let manifest = format!("helm get manifest {HOSTILE} --namespace={HOSTILE} --kubeconfig=");
    let expected = [&*manifest, "kubectl annotate", "kubectl patch", "crd-bootstrap backup", "kubectl delete crd"];
    user.paste_with_source("plan --all-findings", &[&widgets, &gadgets], &expected);
    let doctor = user.cli("doctor --all-findings").arg(format!("*.{}", scene.group));
    user.paste(doctor, &["crd-bootstrap manifests guard", "kubectl apply", "kubectl patch"]);
}

/// Many commands are printed only after a race or a timeout. This covers those: none is spelt outside `Shell`.
#[test]
fn no_source_file_spells_a_command_by_itself() {
    let exempt = [
        // These write commands for the others.
        "render/shell.rs",
        "source/pipe.rs",
        // It lies below `render`, and adds the user's flags itself.
        "cluster/connect/kubeconfig.rs",
        // Examples in the help.
        "cli/args.rs",
        "cli/manifests/args.rs",
        // These print manifests, for a cluster that they do not know.
        "manifests/guard.rs",
        "manifests/write_guard.rs",
        "cli/manifests/supply.rs",
        // It says what would stop working.
        "render/words/definition.rs",
    ];
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    for file in walkdir::WalkDir::new(&root).into_iter().flatten().filter(|it| it.file_type().is_file()) {
        let name = file.path().strip_prefix(&root).unwrap().to_str().unwrap();
        let text = fs::read_to_string(file.path()).unwrap().replace("{PROGRAM} ", "crd-bootstrap ");
        for line in text.lines().filter(|line| !line.trim_start().starts_with("//") && !exempt.contains(&name)) {
            assert!(starts(line).is_empty(), "src/{name} must write this command with `Shell`: {line}");
        }
    }
}
