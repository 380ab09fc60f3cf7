//! The API server's own refusals of a CRD, with its words.

use super::Finding;
use crate::model::Rule;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum ServerRefusal {
    TooLarge(String),
    Denied(String),
    Invalid(String),
}

pub(crate) fn refusal(why: String, is_too_large: bool) -> Finding {
    match why {
        _ if is_too_large => Finding::new(Rule::TooLarge, ServerRefusal::TooLarge(why)),
        _ if why.contains("denied") => Finding::new(Rule::ServerRejected, ServerRefusal::Denied(why)),
        _ => Finding::new(Rule::ServerRejected, ServerRefusal::Invalid(why)),
    }
}
