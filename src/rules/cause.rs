//! Every kind of cause. Each is defined beside the rule that finds it.

use super::{
    Break, ClientChange, ForeignOwner, Immutable, LintFault, Moving, NameTaken, NoBackup, NotPrunable, NotRestored,
    Reference, Rejection, ReleaseOrder, Renamed, Rewrite, SchemaRisk, ServerRefusal, SharedName, TooLarge, Unmet,
    Unverified, VersionChange, WebhookFault,
    dangling::Dangling,
    doctor::{Ailment, Skew},
    range::OutOfRange,
};
use crate::model::ApiService;

macro_rules! causes {
    ($($cause:ident),* $(,)?) => {
        #[derive(Clone, Debug, PartialEq)]
        pub(crate) enum Cause { $($cause($cause)),* }

        $(impl From<$cause> for Cause {
            fn from(cause: $cause) -> Self {
                Self::$cause(cause)
            }
        })*
    };
}

causes! {
    Ailment, ApiService, Break, ClientChange, Dangling, ForeignOwner, Immutable, LintFault, Moving, NameTaken, NoBackup,
    NotPrunable, NotRestored, OutOfRange, Reference, Rejection, ReleaseOrder, Renamed, Rewrite, SchemaRisk,
    ServerRefusal, SharedName, Skew, TooLarge, Unmet, Unverified, VersionChange, WebhookFault,
}
