//! `--bundles`: several bundles from one file.
