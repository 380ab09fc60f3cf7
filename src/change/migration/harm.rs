//! What a rewrite does to one object, or would do.

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Harm {
    /// By admission, or for a reason that is the same in every version. The text ends with what to do.
    Denied(String),
    /// By the rules of the version that the write went through.
    Invalid(String),
    /// Its managedFields are dropped.
    Wiped,
    TooLarge,
    Lost {
        path: String,
        is_status: bool,
    },
}
