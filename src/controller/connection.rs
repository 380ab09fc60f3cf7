//! Keeps the connection in step with the kubeconfig and certificates on disk.

use std::{sync::Arc, time::Duration};

use k8s_openapi::jiff::Timestamp;
use tokio::time::{Instant, sleep};

use super::{Replica, health::Activity};
use crate::cluster::ConnectError;

const CHECK_PERIOD: Duration = Duration::from_secs(1);
const DAY: Duration = Duration::from_secs(24 * 60 * 60);
const WARNING_DAYS: i64 = 30;

pub(super) struct Connection {
    replica: Arc<Replica>,
    fingerprint: Option<u64>,
    next_expiry_warning: Instant,
}

impl Connection {
    /// Fails only if there is nowhere to look. A kubeconfig that is missing or half-written may yet appear.
    pub async fn open(replica: Arc<Replica>) -> Result<Self, ConnectError> {
        if let Err(error @ ConnectError::NotConfigured) = replica.settings.target.load().await {
            return Err(error);
        }
        Ok(Self { replica, fingerprint: None, next_expiry_warning: Instant::now() })
    }

    pub async fn keep_fresh(mut self) {
        let mut ignored = None;
        loop {
            let problem = self.reload().await.err().map(|error| error.to_string());
            if self.fingerprint.is_none() || problem.is_none() {
                self.replica.note(Activity::Credentials, problem.clone());
            } else if let Some(problem) = problem.as_ref().filter(|_| problem != ignored) {
                tracing::warn!("keeping the credentials in use: {problem}");
            }
            ignored = problem;
            self.warn_of_expiry();
            sleep(CHECK_PERIOD).await;
        }
    }

    async fn reload(&mut self) -> Result<(), ConnectError> {
        let credentials = self.replica.settings.target.load().await?;
        if self.fingerprint == Some(credentials.fingerprint) {
            return Ok(());
        }
        self.replica.cluster.send_replace(Some(credentials.connect().await?));
        self.replica.health().certificate_expiry = credentials.certificate_expiry();
        self.next_expiry_warning = Instant::now();
        if self.fingerprint.replace(credentials.fingerprint).is_some() {
            tracing::info!("the credentials on disk have changed; using the new ones");
            self.replica.rewatch.notify_one();
        }
        Ok(())
    }

    fn warn_of_expiry(&mut self) {
        let Some(expiry) = self.replica.health().certificate_expiry else { return };
        let days_left = (expiry - Timestamp::now().as_second()).div_euclid(DAY.as_secs().cast_signed());
        if days_left < WARNING_DAYS && Instant::now() >= self.next_expiry_warning {
            let when = if days_left < 0 { "has expired".to_owned() } else { format!("expires in {days_left} days") };
            tracing::warn!("the client certificate {when}; replace the kubeconfig, which needs no restart");
            self.next_expiry_warning = Instant::now() + DAY;
        }
    }
}
