//! Several bundles in one call: all are checked before any is written.
