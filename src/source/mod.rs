//! Files, charts, archives and downloads in, a validated [`Bundle`](crate::Bundle) out.

#[cfg(feature = "fetch")]
mod archive;
mod builder;
mod chart;
mod contents;
#[cfg(feature = "cli")]
pub(crate) mod convert;
mod download;
mod faults;
#[cfg(feature = "cli")]
pub(crate) mod fetch;
mod file;
mod folder;
mod gather;
#[cfg(feature = "cli")]
mod helm;
pub(crate) mod helm_record;
mod helmignore;
mod kustomize;
mod manifest;
mod moves;
pub(crate) mod objects;
mod packing;
mod pin;
mod pipe;
mod rendering;
#[cfg(feature = "cli")]
mod required;
mod size;
#[cfg(feature = "cli")]
mod tool;
pub(crate) mod version;
mod webhook;
mod yaml;

pub use self::builder::BundleBuilder;
pub(crate) use self::{download::Download, file::decode, pipe::into_apply, rendering::Rendering};
#[cfg(feature = "cli")]
pub(crate) use self::{
    required::Requirements,
    yaml::{AliasBudget, Documents, Node},
};
