//! Charts, archives, URLs, registries and repositories as sources of a bundle.

mod archives;
mod charts;
pub mod fixtures;
pub mod git;
mod kustomize;
mod logins;
mod mutations;
mod pins;
mod registries;
mod rendering;
pub mod repositories;
pub mod server;
mod tools;
mod urls;
mod versions;
mod webhooks;
