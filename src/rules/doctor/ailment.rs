//! What `doctor` can find, and what mends it.

use k8s_openapi::jiff::civil::Date;
use serde_json::{Value, json};

use super::DeadAdmission;
use crate::{
    model::{ApiVersion, Objects},
    rules::{Clients, NameTaken},
    schema::{Path, Violation},
};

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Ailment {
    Unchecked(Unchecked),
    Unlisted(String),
    /// Each finalizer, and the objects that it holds.
    HeldByObjects(Vec<(String, Objects)>),
    HeldByFinalizers(Vec<String>),
    /// The address of the conversion webhook, and what is wrong with it.
    HeldByWebhook(String, Outage),
    DeadAdmission(DeadAdmission),
    Terminating {
        can_list: bool,
    },
    /// With no `conflicts`, only the server's `condition` says what is wrong.
    NamesTaken {
        conflicts: Vec<NameTaken>,
        condition: String,
        is_served: bool,
    },
    Installing,
    NeverServed(String),
    NearSizeLimit {
        bytes: usize,
        has_kubectls_copy: bool,
    },
    OwnedByHelm(String),
    Owned(Vec<String>),
    /// By these field managers.
    Drifted(Vec<String>),
    /// This bundle has taken over its group.
    LeftBehind(String),
    Stranded {
        version: ApiVersion,
        group: String,
        plural: String,
    },
    StaleStoredVersions {
        versions: Vec<ApiVersion>,
        trimmed_by: Option<String>,
        may_have_objects: bool,
    },
    StaleManagers {
        version: ApiVersion,
        is_gone: bool,
    },
    /// managedFields name a version that lacks these fields.
    Misfits {
        version: ApiVersion,
        fields: Vec<Path>,
    },
    UnfinishedProbe,
    UnfinishedRescue,
    EditedDuringRescue,
    UnfinishedMigration {
        owes_round_trip: bool,
    },
    /// This namespace is gone.
    Homeless(String),
    Violation(Violation),
    NothingServed {
        storage: ApiVersion,
    },
    /// With no webhook, `to` cannot hold `fields`. Without a `cure`, they are in `.status`.
    Gap {
        from: ApiVersion,
        to: ApiVersion,
        is_storage: bool,
        fields: Vec<Path>,
        cure: Option<GapCure>,
    },
    Deprecated {
        clients: Clients,
        successor: Option<ApiVersion>,
    },
    CaExpires {
        on: Date,
        has_expired: bool,
        injector: Option<String>,
    },
    WebhookNotTried,
    WebhookDown {
        outage: Outage,
        reliance: Reliance,
        redefined: Vec<ApiVersion>,
    },
}

/// A `String` here is an error.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Unchecked {
    Crd(String),
    Objects(String),
    NothingServed,
    Forbidden,
    /// Only this many objects came.
    SlowWebhook(usize),
    TooDeep(Objects),
    Webhook(String),
    /// Only writes to these objects take a conversion.
    WebhookOfWrites(Objects),
}

/// What could not be read for any CRD. It counts against none, so that a role without the right keeps working.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Unseen {
    ApiServices,
    AdmissionWebhooks,
    AdmissionServices,
    ShortNames,
    HelmReleases,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum GapCure {
    CopyFields,
    Widen,
    StopServing,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Outage {
    NoService(String),
    NoEndpoint(String),
    NoPort(String, u64),
    NoCa,
    ExpiredCa(Date),
    Error(String),
}

/// Which requests need the webhook.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Reliance {
    /// Every write to these objects, whose managedFields name another version.
    Writes(Objects),
    Failing,
    Possible,
    None,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Remedy {
    /// `hidden` must be served meanwhile.
    Migrate {
        hidden: Vec<ApiVersion>,
        how: Migration,
    },
    MigrateUnverified,
    ApplyAgain(Stamped),
    /// A change to the versions. Made by hand on a bundle's CRD, it would be drift.
    EditBundle,
    /// As `EditBundle`, where there is no bundle and no command for it.
    EditManifest,
    /// Of the CRD.
    Patch(Value),
    /// Two patches of the CRD, with a wait for its names between them.
    Rename(Value, Value),
    DropDescriptions,
    DropKubectlsCopy,
    /// Any change makes the server look at a CRD again. This one stores the time.
    Nudge(i64),
    ReplaceCa,
    Guard,
    DeleteCrd,
    BackUpAndDeleteCrd,
    /// These take the name with which kubectl reaches the objects.
    RemoveFinalizers(String),
    EditObjects(String),
    CreateNamespace(String),
    DeleteApiService(String),
    /// From a webhook configuration. With no `patch`, the whole of it goes.
    RemoveWebhooks {
        kind: &'static str,
        name: String,
        patch: Option<Value>,
    },
    Scale {
        deployment: String,
        namespace: String,
    },
    Restart {
        deployment: String,
        namespace: String,
    },
}

impl Remedy {
    pub const MIGRATE: Self = Self::Migrate { hidden: Vec::new(), how: Migration::Plain };

    /// The merge patch that switches a conversion webhook off.
    pub fn no_conversion() -> Value {
        json!({"spec": {"conversion": {"strategy": "None", "webhook": null}}})
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Migration {
    Plain,
    OfRelease(Stamped),
    /// The patches that serve the hidden versions, and stop that again.
    Between(Value, Value),
}

/// The release that is stamped on the CRD, and whether to apply it with `--migrate`.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Stamped {
    pub bundle: String,
    pub version: Option<String>,
    pub migrates: bool,
}
