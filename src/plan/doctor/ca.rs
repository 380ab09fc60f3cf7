//! A conversion webhook's CA that has expired, or soon will.

use k8s_openapi::jiff::tz::Offset;

use super::{Examination, Trial};
use crate::plan::{Finding, Rule, ownership::is_by_hand};

const NOTICE_SECONDS: i64 = 30 * 24 * 60 * 60;
const CA_BUNDLE: [&str; 5] = ["spec", "conversion", "webhook", "clientConfig", "caBundle"];

impl Examination<'_> {
    pub(super) fn ca_finding(&self) -> Option<Finding> {
        let (start, end) = self.live.spec().ca_validity()?;
        let (life, left) = (end.as_second() - start.as_second(), end.as_second() - self.now.as_second());
        let injector = self.injector();
        // Some injectors' certificates last only a week, and are renewed on the last day.
        let notice = if injector.is_some() { NOTICE_SECONDS.min(life / 10) } else { NOTICE_SECONDS };
        let date = (left < notice).then(|| Offset::UTC.to_datetime(end).date())?;
        let what = match left < 0 {
            true => format!("expired on {date}. The API server no longer trusts the webhook"),
            false => format!("expires on {date}. The API server will then stop trusting the webhook"),
        };
        let injector = injector.map(|it| format!("Find out why {it} has not renewed it. Or renew"));
        let message = format!(
            "the caBundle of the conversion webhook {what}. {} the webhook's certificate, and set CA_FILE to its CA.",
            injector.unwrap_or_else(|| "Renew".to_owned())
        );
        let is_broken = left < 0 && (self.depends_on_webhook() || matches!(self.trial, Trial::Failed(_)));
        Some(Finding::new(Rule::ExpiredCa, message).with_severity(is_broken).fixed_by(self.replace_ca()))
    }

    /// It fails before the patch if the file cannot be read.
    fn replace_ca(&self) -> String {
        let patch = format!(r#"'[{{"op":"add","path":"/{}","value":"'"$ca"'"}}]'"#, CA_BUNDLE.join("/"));
        let kubectl = self.policy.shell.kubectl(&format!("patch crd {} --type json -p {patch}", self.name()));
        format!(r#"ca=$(openssl base64 -A -in "${{CA_FILE:?}}") && {kubectl}"#)
    }

    /// The program that writes the CA bundle, and not the rest of the CRD.
    fn injector(&self) -> Option<String> {
        let ownership = self.live.ownership();
        let is_installer = |manager: &str| ownership.others(&["spec", "group"]).any(|it| it == manager);
        ownership.others(&CA_BUNDLE).find(|it| !is_by_hand(it) && !is_installer(it)).map(str::to_owned)
    }
}
