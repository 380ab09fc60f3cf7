//! The versions of one kind that nothing may name any more.

use super::{ApiVersion, Spec};

#[derive(Clone, Debug)]
pub(crate) struct Retirement {
    pub group: String,
    pub kind: String,
    pub plural: String,
    /// The version to name instead.
    pub successor: ApiVersion,
    served: Vec<ApiVersion>,
    /// `None` for every version that is not served.
    going: Option<Vec<ApiVersion>>,
}

impl Retirement {
    /// Whatever `spec` does not serve. `None` if it serves nothing.
    pub fn past(spec: &Spec) -> Option<Self> {
        Some(Self {
            group: spec.group().to_owned(),
            kind: spec.kind().to_owned(),
            plural: spec.plural().to_owned(),
            successor: spec.access_version()?.clone(),
            served: spec.served().cloned().collect(),
            going: None,
        })
    }

    /// Those of `versions` that `target` does not serve, if there are any.
    pub fn of<'a>(versions: impl Iterator<Item = &'a ApiVersion>, target: &Spec) -> Option<Self> {
        let going: Vec<ApiVersion> = versions.filter(|version| !target.serves(version)).cloned().collect();
        Self::past(target).filter(|_| !going.is_empty()).map(|it| Self { going: Some(going), ..it })
    }

    pub fn is_past(&self) -> bool {
        self.going.is_none()
    }

    pub fn keeps(&self, version: &str) -> bool {
        version == "*" || self.served.iter().any(|it| it.as_str() == version)
    }

    pub fn retires(&self, version: &str) -> bool {
        !self.keeps(version) && self.going.as_ref().is_none_or(|going| going.iter().any(|it| it.as_str() == version))
    }

    /// The version in `api_version`, if it is a retired one of this kind.
    pub fn retired_in(&self, api_version: &str, kind: &str) -> Option<ApiVersion> {
        let (_, version) = api_version.split_once('/')?;
        (self.is_of(api_version, kind) && self.retires(version)).then(|| version.into())
    }

    pub fn is_of(&self, api_version: &str, kind: &str) -> bool {
        kind == self.kind && api_version.split_once('/').is_some_and(|(group, _)| group == self.group)
    }

    pub fn successor_api_version(&self) -> String {
        format!("{}/{}", self.group, self.successor)
    }
}
