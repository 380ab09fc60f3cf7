//! What rewrites do or would do to objects, gathered by cause and put into words.

use std::collections::BTreeMap;

use crate::{
    bundle::ApiVersion,
    plan::{Finding, ObjectName, Policy, Rule, Tally},
};

/// Further causes of one kind are counted together.
const MAX_CAUSES: usize = 10;
const OTHER_FIELDS: &str = "other fields";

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

pub(crate) struct Harms {
    causes: BTreeMap<Harm, Tally>,
    empty: Tally,
}

impl Harm {
    fn rule(&self) -> Rule {
        match self {
            Self::Lost { is_status: true, .. } => Rule::StatusLoss,
            Self::Lost { .. } => Rule::DataLoss,
            _ => Rule::UnwritableObjects,
        }
    }

    fn path(&self) -> Option<&str> {
        if let Self::Lost { path, .. } = self { Some(path.as_str()).filter(|it| *it != OTHER_FIELDS) } else { None }
    }

    fn finding(&self, rule: Rule, objects: &Tally, message: String) -> Finding {
        self.path().into_iter().fold(objects.finding(rule, message), Finding::at)
    }

    fn allow(&self, crd: &str, policy: &Policy) -> String {
        let (rule, wording) = (self.rule(), policy.wording);
        self.path().map_or_else(|| wording.allow(rule, crd), |path| wording.allow_field(rule, crd, path))
    }

    fn among_others(self) -> Self {
        match self {
            Self::Denied(_) => Self::Denied("other causes. Mend those above first".into()),
            Self::Invalid(_) => Self::Invalid("other rules".into()),
            Self::Lost { is_status, .. } => Self::Lost { path: OTHER_FIELDS.into(), is_status },
            Self::Wiped | Self::TooLarge => self,
        }
    }
}

impl Harms {
    pub fn new(policy: &Policy) -> Self {
        Self { causes: BTreeMap::new(), empty: Tally::new(policy) }
    }

    pub fn add(&mut self, object: &ObjectName, harms: impl IntoIterator<Item = Harm>) {
        for harm in harms {
            let has_room = self.causes.len() < MAX_CAUSES || self.causes.contains_key(&harm);
            self.causes
                .entry(if has_room { harm } else { harm.among_others() })
                .or_insert_with(|| self.empty.clone())
                .add(object);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.causes.is_empty()
    }

    /// Whether `policy` would refuse the migration for any of them.
    pub fn would_refuse(&self, crd: &str, policy: &Policy) -> bool {
        self.causes
            .keys()
            .any(|harm| policy.judge(harm.finding(harm.rule(), &self.empty, String::new()), crd).is_error())
    }

    /// For dry runs through `version`.
    pub fn predicted(&self, version: &ApiVersion, crd: &str, policy: &Policy) -> Vec<Finding> {
        let finding = |(harm, objects): (&Harm, &Tally)| {
            let message = match harm {
                Harm::Denied(why) => format!("{objects} cannot be rewritten, because of {why}."),
                Harm::Invalid(why) => format!(
                    "{version} rejects every write to {objects}, for {why}. They could be neither edited nor finalized. \
                     Correct them first, or move them as they are with {}",
                    harm.allow(crd, policy)
                ),
                Harm::Wiped => format!(
                    "a value in {objects} does not fit the types of {version}. Server-side apply of those would \
                     fail, and any other write would wipe their managedFields. Correct them first, or accept that with {}",
                    harm.allow(crd, policy)
                ),
                Harm::TooLarge => format!(
                    "{objects} would pass etcd's limit of {} bytes as {version}. Make them smaller. \
                     If etcd's request limit is higher, give that number to {}.",
                    policy.max_crd_bytes,
                    policy.wording.setting("max-crd-bytes")
                ),
                Harm::Lost { path, is_status: true } => format!(
                    "a rewrite through {version} drops or replaces {path} in {objects}. \
                     Check that its controller does without that status."
                ),
                Harm::Lost { path, .. } => format!(
                    "a rewrite through {version} drops or replaces {path} in {objects}. The values would be gone for good. \
                     Mend the conversion or mutating webhook that does it, or accept the loss with {}",
                    harm.allow(crd, policy)
                ),
            };
            harm.finding(harm.rule(), objects, message)
        };
        self.causes.iter().map(finding).collect()
    }

    /// For dry runs through the old `version`, where only losses count. With `must_verify`, so do the objects that take
    /// no write there, since nothing shows what they would lose.
    pub fn of_round_trip(&self, version: &ApiVersion, crd: &str, policy: &Policy, must_verify: bool) -> Vec<Finding> {
        let finding = |(harm, objects): (&Harm, &Tally)| {
            let (rule, message) = match harm {
                Harm::Lost { path, .. } => (
                    harm.rule(),
                    format!(
                        "the conversion from {version} to the storage version and back drops or replaces {path} in \
                         {objects}. The values would be gone for good at each object's next write. \
                         Mend the webhook or the schema, or accept the loss with {}",
                        harm.allow(crd, policy)
                    ),
                ),
                Harm::Denied(why) | Harm::Invalid(why) if must_verify => (
                    Rule::Unverified,
                    format!(
                        "nothing shows what conversion makes of {objects}, which take no dry run through {version} \
                         because of {why}. Or go ahead unchecked with {}",
                        policy.wording.allow(Rule::Unverified, crd)
                    ),
                ),
                _ => return None,
            };
            Some(harm.finding(rule, objects, message))
        };
        self.causes.iter().filter_map(finding).collect()
    }

    /// Drops what another version's schema might not do.
    pub fn keep_only_admission(&mut self) {
        self.causes.retain(|harm, _| matches!(harm, Harm::Denied(_) | Harm::Lost { .. }));
    }

    /// For real writes that the server did not take.
    pub fn rejections(&self) -> String {
        let sentence = |(harm, objects): (&Harm, &Tally)| match harm {
            Harm::Denied(why) => format!("{objects} could not be rewritten, because of {why}"),
            Harm::Invalid(why) => format!("{objects} could not be rewritten, for {why}. Correct them"),
            Harm::TooLarge => format!("{objects} would pass etcd's size limit. Make them smaller"),
            Harm::Wiped | Harm::Lost { .. } => {
                format!("a value in {objects} does not fit the schema's types. Correct them")
            }
        };
        self.causes.iter().map(sentence).collect::<Vec<_>>().join(". ")
    }
}
