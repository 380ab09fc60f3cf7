//! Charts, archives, URLs and registries as sources of a bundle.

mod archives;
mod charts;
mod fixtures;
mod logins;
mod mutations;
mod pins;
mod registries;
pub mod server;
mod tools;
mod urls;
