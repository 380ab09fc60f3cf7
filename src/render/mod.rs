//! The only place that words a finding or spells a command. Tables, JSON, logs and Events are views of its reports.

mod diagnosis;
mod finding;
mod report;
mod shell;
mod summary;
mod voice;
mod words;

pub use self::{
    diagnosis::{CrdHealth, Diagnosis},
    finding::Finding,
    report::{CrdReport, Report},
};
pub(crate) use self::{
    shell::Shell,
    summary::IMPOSSIBLE,
    voice::Voice,
    words::{conversion_count, hindrance, manifest_count, obstacle, rejections},
};
