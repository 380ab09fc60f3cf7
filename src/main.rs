//! The `crd-bootstrap` command, with the CRDs that `build.rs` chose.

static EMBEDDED: include_dir::Dir<'static> = include_dir::include_dir!("$EMBEDDED_CRDS");

fn main() -> std::process::ExitCode {
    crd_bootstrap::cli::main(&EMBEDDED)
}
