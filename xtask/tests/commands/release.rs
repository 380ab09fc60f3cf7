//! `hack/release`, in a small checkout with stand-ins for the build. `hack/test-release` tries a real one.

use std::process::Command;

use serde_json::json;

use crate::sandbox::*;

const NAME: &str = "crd-bootstrap-1.2.3-linux-amd64";

fn small_checkout() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.allow("cp");
    sandbox.write("Cargo.toml", "[package]\nrust-version = \"1.95\"\nversion = \"1.2.3\"\n");
    sandbox.shell("mkdir tmp docs; touch LICENSE README.md docs/page.md");
    sandbox.script("product", r#"echo "$*""#);
    sandbox.script(
        "hack/image",
        r#"echo "$1 ${CONTAINER_TOOL##*/}" >image.log; cp product "$BINARY_FOLDER/crd-bootstrap""#,
    );
    sandbox.script("tools/buildah", r#"file=${4#oci-archive:}; echo "$1 $3" >"${file%%:*}""#);
    sandbox.script("tools/podman", r#"echo "$1 $4 $7" >"$6""#);
    sandbox.stand_in("tools/git", "86400");
    sandbox.stand_in("tools/rustc", "rustc 1.95.0\nhost: x86_64-unknown-linux-musl");

    let package = |name: &str, version: &str| json!({"name": name, "version": version, "source": "registry", "manifest_path": sandbox.path(name).join("Cargo.toml")});
    let (mut own, mut full) = (package("crd-bootstrap", "1.2.3"), package("full", "1.0.0"));
    own["source"].take();
    full["license"] = json!("MIT");
    full["repository"] = json!("https://example.com/full");
    full["authors"] = json!(["A", "B"]);
    let packages = [own, package("bare", "2.0.0"), package("full", "0.9.0"), full, package("for-tests", "1.0.0")];
    sandbox.write("metadata", &json!({"packages": packages}).to_string());
    sandbox.write("tree", "crd-bootstrap v1.2.3 (/here)\nfull v1.0.0 (*)\nbare v2.0.0\n");
    sandbox.script("tools/cargo", r#"echo "$(<"$1")""#);
    sandbox.write("bare/src/license.rs", "code");
    sandbox.write("full/License-MIT", "first\n\n\n");
    sandbox.write("full/vendored/NOTICE", "second");
    sandbox
}

/// The real program, with the sandbox for its checkout.
fn release(sandbox: &Sandbox) -> Command {
    let mut command = sandbox.command(checkout().join("target/xtask/xtask"));
    command.arg(&sandbox.root).arg("release").env("TMPDIR", sandbox.path("tmp"));
    command
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs GNU tar")]
fn archive_has_everything_and_nothing_of_its_builder() {
    let sandbox = small_checkout();
    succeed(release(&sandbox).arg("out"));
    let listing = sandbox.shell(&format!("TZ=UTC tar -tvzf out/{NAME}.tar.gz | awk '{{ print $1, $2, $4, $6 }}'"));
    let expected = [
        ("drwxr-xr-x", ""),
        ("-rw-r--r--", "LICENSE"),
        ("-rw-r--r--", "README.md"),
        ("-rw-r--r--", "THIRD-PARTY-LICENSES"),
        ("drwxr-xr-x", "completions/"),
        ("-rw-r--r--", "completions/_crd-bootstrap"),
        ("-rw-r--r--", "completions/crd-bootstrap.bash"),
        ("-rw-r--r--", "completions/crd-bootstrap.fish"),
        ("-rwxr-xr-x", "crd-bootstrap"),
        ("drwxr-xr-x", "docs/"),
        ("-rw-r--r--", "docs/page.md"),
    ];
    assert_eq!(listing, expected.map(|(mode, file)| format!("{mode} 0/0 1970-01-02 {NAME}/{file}")).join("\n"));
    assert_eq!(
        sandbox.shell(&format!("tar -xOzf out/{NAME}.tar.gz {NAME}/completions/_crd-bootstrap")),
        "completions zsh"
    );

    sandbox.shell("chmod -R go= docs; touch -t 200101010000 LICENSE");
    succeed(release(&sandbox).arg("again"));
    sandbox.shell("diff -r out again");
    assert_eq!(sandbox.shell("ls -A tmp"), "");
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs GNU tar")]
fn licences_are_those_of_the_linked_crates() {
    let sandbox = small_checkout();
    succeed(release(&sandbox).arg("out"));
    let text = sandbox.shell(&format!("tar -xOzf out/{NAME}.tar.gz {NAME}/THIRD-PARTY-LICENSES"));
    assert_eq!(
        text.split(&format!("\n{}\n", "=".repeat(80))).collect::<Vec<_>>(),
        [
            "crd-bootstrap is linked with the following.\n",
            "The Rust standard library, of rustc 1.95.0\nLicence: MIT OR Apache-2.0\n\n",
            "musl\nLicence: MIT\n\n",
            "bare 2.0.0\nLicence: below\n\nThe crate is published without a licence file. The standard text applies.\n",
            "full 1.0.0\nLicence: MIT\nSource: https://example.com/full\nAuthors: A, B\n\n\
             --- License-MIT\nfirst\n\n--- vendored/NOTICE\nsecond",
        ]
    );
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs GNU tar")]
fn image_is_saved_by_the_tool_that_built_it() {
    let sandbox = small_checkout();
    for (setting, tool, saving) in [("", "buildah", "push"), ("podman", "podman", "save oci-archive")] {
        succeed(release(&sandbox).arg("out").env("CONTAINER_TOOL", setting));
        assert_eq!(sandbox.read("image.log"), format!("localhost/crd-bootstrap:1.2.3 {tool}\n"));
        assert_eq!(sandbox.read(&format!("out/{NAME}.oci.tar")), format!("{saving} localhost/crd-bootstrap:1.2.3\n"));
    }
}

#[test]
fn index_covers_every_architecture_of_this_version_only() {
    let sandbox = small_checkout();
    for file in [
        "1.2.3-linux-arm64.tar.gz",
        "1.2.3-linux-amd64.tar.gz",
        "1.2.3-linux-amd64.oci.tar",
        "1.2.2-linux-amd64.tar.gz",
    ] {
        sandbox.write(&format!("out/crd-bootstrap-{file}"), file);
    }
    for url in ["https://example.com/v", "https://example.com/v/"] {
        succeed(release(&sandbox).args(["--index", "out"]).env("RELEASE_URL", url));
        let manifest = sandbox.read("out/crd-bootstrap.yaml");
        assert_eq!(manifest.matches("- selector:").count(), 2);
        for architecture in ["amd64", "arm64"] {
            let file = format!("crd-bootstrap-1.2.3-linux-{architecture}.tar.gz");
            let hash = &sandbox.shell(&format!("sha256sum out/{file}"))[..64];
            let entry = format!(
                "arch: {architecture}}}\n      uri: \"https://example.com/v/{file}\"\n      sha256: \"{hash}\""
            );
            assert!(manifest.contains(&entry), "{manifest}");
        }
        sandbox.shell("cd out; sha256sum crd-bootstrap-1.2.3-* crd-bootstrap.yaml | cmp - SHA256SUMS");
    }
    let output = release(&sandbox).args(["--index", "out"]).output().unwrap();
    assert!(String::from_utf8_lossy(&output.stderr).contains("works only with --archive"));
    assert!(sandbox.read("out/crd-bootstrap.yaml").contains(&format!("uri: \"{NAME}.tar.gz\"")));
    assert!(!sandbox.path("image.log").exists());
}

#[test]
fn failure_says_why_and_leaves_no_file() {
    let sandbox = small_checkout();
    for arguments in [&[][..], &["--index"], &["a", "b"], &["out", "--index"]] {
        fail(release(&sandbox).args(arguments), 2, "Usage: hack/release");
    }
    fail(release(&sandbox).args(["--index", "out"]), 1, "has no archive of 1.2.3: run this without --index first");
    fail(release(&sandbox).arg("out").env("CONTAINER_TOOL", "/usr/bin/docker"), 1, "needs buildah or podman");
    sandbox.script("tools/cargo", "exit 101");
    fail(release(&sandbox).arg("out"), 101, "could not gather the licences");
    sandbox.script("hack/image", "exit 2");
    fail(release(&sandbox).arg("out"), 2, "could not build the image");
    sandbox.stand_in("tools/uname", "Darwin arm64");
    fail(release(&sandbox).arg("out"), 1, "not Darwin arm64");
    assert_eq!(sandbox.shell("find out tmp -mindepth 1"), "");
}
