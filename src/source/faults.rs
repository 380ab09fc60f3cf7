//! Finds the broken documents of a file that are plainly no CRDs, so that they stop nothing.

use super::yaml::{AliasBudget, Documents, chunks};
use crate::model::BundleError;

/// The kinds that hold CRDs, or say what becomes of them.
const MUST_PARSE: [&str; 5] = ["List", "CustomResource", "Kustomization", "Component", "Transformer"];

/// `text` with empty lines in place of those documents, and the fault of each.
pub(super) fn blank_others(text: &str) -> (String, Vec<BundleError>) {
    let (mut rest, mut faults) = (String::new(), Vec::new());
    for (offset, chunk) in chunks(text) {
        match is_other_kind(chunk).then(|| parse(chunk).err()).flatten() {
            Some(fault) => {
                rest.extend(chunk.matches('\n'));
                faults.push(BundleError { line: fault.line.map(|line| line + offset), ..fault });
            }
            None => rest.push_str(chunk),
        }
    }
    (rest, faults)
}

pub(super) fn may_be_crd(text: &str) -> bool {
    ["CustomResourceDefinition", "apiextensions.k8s.io/", "openAPIV3Schema"].iter().any(|sign| text.contains(sign))
}

/// A document with no kind could be the end of a CRD, after a stray `---`.
fn is_other_kind(chunk: &str) -> bool {
    let is_other = |kind: &str| {
        let kind = kind.trim().trim_matches(['"', '\'']);
        kind.starts_with(char::is_alphabetic) && !MUST_PARSE.iter().any(|it| kind.contains(it))
    };
    let mut kinds = chunk.lines().filter_map(|line| line.strip_prefix("kind:")).peekable();
    kinds.peek().is_some() && kinds.all(is_other) && !may_be_crd(chunk)
}

fn parse(chunk: &str) -> Result<(), BundleError> {
    let aliases = AliasBudget::default();
    let mut documents = Documents::new(chunk, &aliases)?;
    while documents.next_document()?.is_some() {}
    Ok(())
}
