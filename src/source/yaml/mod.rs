//! YAML and JSON text to trees that know their lines, and those to JSON.

pub(crate) mod scalars;
mod tokens;
pub(crate) mod tree;

pub(crate) use self::tree::{AliasBudget, Documents, Node};
