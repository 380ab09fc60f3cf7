//! The licences of all that is linked into the static binary.

use std::{collections::HashSet, io::Write, path::Path, process::Command};

use anyhow::{Context, Result};
use fs_err as fs;
use serde_json::Value;
use walkdir::WalkDir;

use crate::{outcome::log, program::Run};

const GLIBC_LICENCES: [&str; 2] = ["/usr/share/doc/libc6/copyright", "/usr/share/common-licenses/LGPL-2.1"];
const LICENCE_NAMES: [&str; 6] = ["licence", "license", "copying", "copyright", "notice", "unlicense"];

/// Bytes, since a licence file need not be UTF-8.
pub fn third_party(checkout: &Path) -> Result<Vec<u8>> {
    let rustc = Command::new("rustc").arg("-vV").current_dir(checkout).read()?;
    let target = rustc.lines().find_map(|line| line.strip_prefix("host: ")).context("rustc -vV names no host")?;

    let mut text = b"crd-bootstrap is linked with the following.\n".to_vec();
    let version = rustc.lines().next().unwrap_or_default();
    heading(&mut text, &format!("The Rust standard library, of {version}\nLicence: MIT OR Apache-2.0"))?;
    c_library(&mut text, target)?;
    for package in linked_crates(checkout, target)? {
        heading(&mut text, &describe(&package))?;
        let folder = package["manifest_path"].as_str().and_then(|it| Path::new(it).parent());
        licence_files(&mut text, folder.context("cargo metadata gives a crate no folder")?)?;
    }
    Ok(text)
}

fn heading(text: &mut Vec<u8>, title: &str) -> Result<()> {
    Ok(writeln!(text, "\n{}\n{title}\n", "=".repeat(80))?)
}

fn c_library(text: &mut Vec<u8>, target: &str) -> Result<()> {
    if !target.ends_with("-gnu") {
        return heading(text, "musl\nLicence: MIT");
    }
    let version = Command::new("getconf").arg("GNU_LIBC_VERSION").read()?;
    heading(text, &format!("The GNU C Library, {version}\nLicence: LGPL-2.1-or-later"))?;
    writeln!(text, "To link crd-bootstrap with another build of it, run hack/release in crd-bootstrap's source.")?;
    for file in GLIBC_LICENCES {
        match fs::read(file) {
            Ok(licence) => text.extend(licence),
            Err(error) => log(format_args!(
                "warning: add glibc's licence to THIRD-PARTY-LICENSES before you publish this ({error})"
            )),
        }
    }
    Ok(())
}

/// As `cargo metadata` describes them. That alone would also list the crates of unused features.
fn linked_crates(checkout: &Path, target: &str) -> Result<Vec<Value>> {
    let cargo = |arguments: &[&str]| Command::new("cargo").args(arguments).arg("--locked").current_dir(checkout).read();
    let tree =
        cargo(&["tree", "--target", target, "--edges", "normal,no-proc-macro", "--prefix", "none", "--format", "{p}"])?;
    let linked: HashSet<_> = tree.lines().filter_map(name_and_version).collect();
    let metadata: Value =
        serde_json::from_str(&cargo(&["metadata", "--format-version", "1", "--filter-platform", target])?)?;
    let packages = metadata["packages"].as_array().context("cargo metadata lists no packages")?;
    // Only our own package has no source.
    let is_linked =
        |it: &&Value| it["source"].is_string() && linked.contains(&(field(it, "name"), field(it, "version")));
    Ok(packages.iter().filter(is_linked).cloned().collect())
}

fn name_and_version(line: &str) -> Option<(&str, &str)> {
    let mut words = line.split(' ');
    Some((words.next()?, words.next()?.strip_prefix('v')?))
}

fn field<'a>(package: &'a Value, name: &str) -> &'a str {
    package[name].as_str().unwrap_or_default()
}

fn describe(package: &Value) -> String {
    let licence = package["license"].as_str().unwrap_or("below");
    let mut title = format!("{} {}\nLicence: {licence}", field(package, "name"), field(package, "version"));
    if let Some(repository) = package["repository"].as_str() {
        title += &format!("\nSource: {repository}");
    }
    let authors: Vec<_> = package["authors"].as_array().into_iter().flatten().filter_map(Value::as_str).collect();
    if !authors.is_empty() {
        title += &format!("\nAuthors: {}", authors.join(", "));
    }
    title
}

fn licence_files(text: &mut Vec<u8>, folder: &Path) -> Result<()> {
    let mut files = Vec::new();
    for item in WalkDir::new(folder) {
        let item = item?;
        if item.file_type().is_file() && is_licence(&item.file_name().to_string_lossy()) {
            files.push(item.path().strip_prefix(folder)?.as_os_str().to_owned());
        }
    }
    files.sort();
    if files.is_empty() {
        writeln!(text, "The crate is published without a licence file. The standard text applies.")?;
    }
    for file in files {
        writeln!(text, "--- {}", file.display())?;
        let mut licence = fs::read(folder.join(file))?;
        while licence.pop_if(|byte| *byte == b'\n').is_some() {}
        text.extend(licence);
        text.extend(b"\n\n");
    }
    Ok(())
}

fn is_licence(file_name: &str) -> bool {
    let lowercase = file_name.to_lowercase();
    LICENCE_NAMES.iter().any(|name| lowercase.starts_with(name)) && !file_name.ends_with(".rs")
}
