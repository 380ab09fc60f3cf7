//! Chooses the folder of CRDs that the binary embeds, and rebuilds when it changes.

use std::{env, path::PathBuf};

fn main() {
    if env::var_os("CARGO_FEATURE_CLI").is_none() {
        println!("cargo::rerun-if-changed=build.rs");
        return;
    }
    // include_dir notices neither a changed variable nor an added file.
    println!("cargo::rerun-if-env-changed=CRD_BUNDLE_DIR");
    let folder = match env::var_os("CRD_BUNDLE_DIR").filter(|folder| !folder.is_empty()) {
        // Cargo runs this in the package's folder, but a relative path means the user's.
        Some(folder) => PathBuf::from(env::var_os("PWD").unwrap_or_default()).join(folder),
        None => PathBuf::from("embedded-crds"),
    };
    match folder.canonicalize() {
        Ok(folder) if folder.is_dir() => {
            println!("cargo::rerun-if-changed={}", folder.display());
            println!("cargo::rustc-env=EMBEDDED_CRDS={}", folder.display());
        }
        _ => println!("cargo::error={} is not a folder: set CRD_BUNDLE_DIR to a folder of CRDs", folder.display()),
    }
}
