//! Finds out, with no write, that a probe could not pass: the webhook has no Service, or we may not dry-run objects.

use crate::{
    change::Update,
    install::{Operation, error::Failure},
    model::{ApiVersion, Live, Permission, Rule, Service, permissions},
    rules::{Finding, Question, Unverified, WebhookChange, WebhookFault},
    run::{Outcome, Proposal},
};

impl Operation<'_> {
    pub(super) async fn check_prerequisites(&self, proposal: &Proposal<'_>) -> Result<Outcome, Failure> {
        let (Some(live), Some(update)) = (proposal.live, proposal.change.update()) else {
            return Ok(Outcome::passed());
        };
        let findings = [self.missing_service(live, update).await, self.missing_right(live, update).await];
        Ok(Outcome::found(findings.into_iter().flatten()))
    }

    /// A Service that we may not read is left to the probe.
    async fn missing_service(&self, live: &Live, update: &Update) -> Option<Finding> {
        let (old, new, needs) = (live.spec(), &update.target.spec, &update.objects);
        let probed = Some(update.next_spec()).filter(|_| needs.needs_probe);
        let kept: Vec<&ApiVersion> = old.served().filter(|version| new.serves(version)).collect();
        for spec in probed.into_iter().chain(needs.doubts.conversion.then_some(new)) {
            if let Some(name) = spec.webhook_service()
                && matches!(self.cluster.service(&name).await, Ok(Service::Missing))
                // Where the old webhook is down too, no request that works now needs the new one.
                && (needs.needs_probe || self.cluster.convert_one(old, &kept).await.is_ok())
            {
                let cause = WebhookFault::NoService(WebhookChange::between(old, new), name);
                return Some(Finding::new(Rule::WebhookUnreachable, cause));
            }
        }
        None
    }

    /// A dry run is authorised like a write. A migration has a check of its own.
    async fn missing_right(&self, live: &Live, update: &Update) -> Option<Finding> {
        let question = match update.objects.doubts.versions.is_empty() || update.is_repair {
            _ if self.policy.is_read_only || update.migrates() => return None,
            _ if update.needs_round_trip(self.policy) => Question::WebhookLosses,
            false => Question::Writes,
            true => return None,
        };
        // A cluster that will not say may still let us.
        let missing: Permission =
            self.cluster.missing_permissions(&permissions::to_dry_run(live.name())).await.ok()?.pop()?;
        Some(Unverified::MayNotDryRun(question, format!("we may not {missing}")).finding())
    }
}
