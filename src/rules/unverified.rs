//! What keeps a check, or the backup, from being made. A `String` here is an error of the API server or the disk.

use super::Finding;
use crate::model::{ApiVersion, ObjectName, Rule};

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Unverified {
    Unreadable(Unreadable),
    MayNotProbe(String),
    MayNotDryRun(Question, String),
    DryRunsFail(String),
    /// The objects took no dry run before the write either, so nothing shows what the new rules make of them.
    Untried {
        version: ApiVersion,
        why: String,
    },
    NoRoundTrip {
        version: ApiVersion,
        why: String,
    },
    /// After the write.
    Unlisted {
        version: Option<ApiVersion>,
        error: String,
    },
    /// Values that no read shows cannot be saved.
    Unrevealed(String),
    RescueBehindWebhook(ApiVersion),
}

/// Why an inspection has not seen all that it must.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Unreadable {
    Forbidden(String),
    Stranded(String),
    Failed(String),
    TooDeep(ObjectName),
    NothingServed,
    /// These may hold objects, and no served version shows the fields at risk.
    Hidden(Vec<ApiVersion>),
    /// These may hold objects, and only a webhook that is not asked for them shows those.
    Unconverted(Vec<ApiVersion>),
    /// By these field managers.
    Overwritten(Vec<String>),
}

/// What only dry runs of objects can answer.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Question {
    WebhookLosses,
    Writes,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum NoBackup {
    NoStateFolder,
    UnwritableFolder(String),
    UnreadableObjects(String),
    Failed(String),
}

impl Unverified {
    pub fn finding(self) -> Finding {
        Finding::new(Rule::Unverified, self)
    }
}
