//! How a command ends.

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Exit {
    Done = 0,
    Unfinished = 1,
    BadInput = 2,
    Refused = 3,
}

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(super) struct BadArguments(pub String);
