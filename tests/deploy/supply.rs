//! Pods that read their CRDs from a folder of the node, a URL or their image.

use std::{
    fs,
    io::{BufRead, BufReader, Write},
    net::TcpListener,
    os::unix::fs::symlink,
    path::Path,
    process::Command,
    thread,
};

use serde_json::json;

use super::printed::Printed;
use crate::support::*;

#[test]
fn static_pod_reads_the_nodes_folder_and_restarts_when_it_is_written_for_other_content() {
    let (scene, folder) = (Scene::new(), tempfile::tempdir().unwrap());
    let (crds, file) = (folder.path().join("crds.yaml"), folder.path().join("bundles.yaml"));
    let print = |crd: Crd, from: &Path| {
        fs::write(&crds, crd.0.to_string()).unwrap();
        fs::write(&file, json!({"bundles": [{"name": scene.bundle, "from": from}]}).to_string()).unwrap();
        let mut cli = Cli::new("manifests static-pod --bundles bundles.yaml --host-path").arg(folder.path());
        cli.command.current_dir(folder.path());
        cli
    };

    let first = Printed::by(print(scene.widgets("v1*"), Path::new("crds.yaml")));
    let second = Printed::by(print(scene.widgets("v1*").field("tint"), Path::new("crds.yaml")));

    assert_eq!(first.pod()["volumes"][1]["hostPath"], json!({"path": folder.path(), "type": "Directory"}));
    assert_eq!(
        first.container()["volumeMounts"][1],
        json!({"name": "crds", "mountPath": folder.path(), "readOnly": true})
    );
    assert_eq!(first.arguments()[1], format!("--bundles={}", file.display()));
    assert_ne!(first.0, second.0);
    let outside = scene.file(&[&scene.widgets("v1*")]);
    let (detour, link) = (scene.cluster.scratch_file("detour"), folder.path().join("link"));
    symlink(folder.path(), &detour).unwrap();
    for from in [&outside, &detour.join("crds.yaml")] {
        print(scene.widgets("v1*"), from).run().exits(2).says("the pod would not see it");
    }
    for (target, code) in [(&*outside, 2), (&detour, 2), (Path::new("../other"), 2), (Path::new("crds.yaml"), 0)] {
        symlink(target, &link).unwrap();
        print(scene.widgets("v1*"), Path::new("crds.yaml")).run().exits(code);
        fs::remove_file(&link).unwrap();
    }
    Cli::new("manifests static-pod --host-path /etc/kubernetes/").run().exits(2).says("would see all else");
    Cli::new("manifests static-pod --host-path /etc/crds").run().exits(2).says("needs --from or --bundles");
}

#[test]
fn archive_that_the_pod_would_pass_over_in_its_image_is_refused() {
    let scene = Scene::new();
    let (plain, packed) = (scene.file(&[&scene.widgets("v1*")]), scene.file(&[&scene.gadgets("v1*")]));
    assert!(Command::new("gzip").arg(&packed).status().unwrap().success());
    let job = || Cli::new("manifests job").from(&plain).from(packed.with_extension("yaml.gz"));

    job().run().exits(2).says("add --inline");
    job().flags("--inline").run().exits(0);
}

/// Answers one request with each of `bodies`, and returns its address.
fn serve(bodies: Vec<String>) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    thread::spawn(move || {
        for body in bodies {
            let (mut stream, _) = listener.accept().unwrap();
            BufReader::new(&stream).lines().find(|line| line.as_ref().unwrap().is_empty());
            write!(stream, "HTTP/1.1 200 OK\r\nContent-Length: {}\r\nConnection: close\r\n\r\n{body}", body.len())
                .unwrap();
        }
    });
    address
}

#[test]
fn pod_that_downloads_takes_only_what_its_roles_were_printed_for() {
    let scene = Scene::new();
    let [printed_for, later] = [scene.widgets("v1*"), scene.widgets("v1*").field("tint")].map(|it| it.0.to_string());
    let address = serve(vec![printed_for.clone(), later, printed_for]);
    let printed = Printed::by(scene.cli("manifests job", "1.0.0").from(format!("http://{address}/crds.yaml")));
    let pod = || printed.arguments().iter().fold(scene.cluster.cli(""), Cli::arg).report();

    pod().exits(2);
    assert!(!scene.api.has_crd(&scene.name));
    pod().exits(0).does("create");
}

#[test]
fn secret_in_a_url_is_never_printed() {
    let scene = Scene::new();
    let address = serve(vec![scene.widgets("v1*").0.to_string(); 6]);
    for url in [format!("http://me:hunter2@{address}/crds.yaml"), format!("http://{address}/crds.yaml?token=hunter2")] {
        let file = scene.cluster.scratch_file("bundles.yaml");
        fs::write(&file, json!({"bundles": [{"name": "a", "from": url}]}).to_string()).unwrap();

        Cli::new("manifests job").from(&url).run().exits(2).says("add --inline").never_says("hunter2");
        Cli::new("manifests job --inline").from(&url).run().exits(0).never_says("hunter2");
        Cli::new("manifests job --inline --bundles").arg(file).run().exits(0).never_says("hunter2");
    }
}

#[test]
fn image_must_hold_the_file_of_bundles_and_each_bundle_has_its_guard() {
    let (one, other) = (Scene::new(), Scene::new());
    let entries = [&one, &other].map(|it| json!({"name": it.bundle, "from": it.file(&[&it.widgets("v1*")])}));
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("all.yaml"), json!({"bundles": entries}).to_string()).unwrap();
    let manifests =
        |words: &str| Cli::new("manifests").flags(words).arg("--bundles").arg(folder.path().join("all.yaml"));

    manifests("job").run().exits(0).says("the image must hold all.yaml in /crds");
    assert_eq!(
        Printed::by(manifests("job --strict")).arguments()[..3],
        ["apply", "--bundles=/crds/all.yaml", "--strict"]
    );
    let guards = Printed::by(manifests("guard")).0;
    let guarded = guards.iter().filter_map(|it| it.pointer("/spec/matchConstraints/objectSelector/matchLabels"));
    assert_eq!(guarded.map(|it| &it["crd-bootstrap/bundle"]).collect::<Vec<_>>(), [&one.bundle, &other.bundle]);

    Printed::by(manifests(&format!("rbac --for apply --user {}", one.bundle))).grant(one.api, &one.bundle);
    let apply = Cli::new("apply --bundles").arg(folder.path().join("all.yaml"));
    apply.kubeconfig(&one.cluster.kubeconfig_as(&one.bundle)).run().exits(0);
    assert!(one.api.has_crd(&one.name) && one.api.has_crd(&other.name));
}
