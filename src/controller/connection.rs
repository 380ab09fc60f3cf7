//! Keeps the connection in step with the kubeconfig and certificates on disk.

use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use tokio::time::{Instant, sleep};

use super::{Replicas, health::Activity};
use crate::cluster::{ConnectError, Target};

const CHECK_PERIOD: Duration = Duration::from_secs(1);
const DAY: Duration = Duration::from_secs(24 * 60 * 60);
const WARNING_DAYS: i64 = 30;

pub(super) struct Connection {
    target: Target,
    replicas: Replicas,
    fingerprint: Option<u64>,
    /// In Unix seconds.
    expiry: Option<i64>,
    next_expiry_warning: Instant,
}

impl Connection {
    /// Fails only if there is nowhere to look. A kubeconfig that is missing or half-written may yet appear.
    pub fn open(target: Target, replicas: Replicas) -> Result<Self, ConnectError> {
        if let Err(error @ ConnectError::NotConfigured) = target.load() {
            return Err(error);
        }
        Ok(Self { target, replicas, fingerprint: None, expiry: None, next_expiry_warning: Instant::now() })
    }

    pub async fn keep_fresh(mut self) {
        let mut ignored = None;
        loop {
            let problem = self.reload().await.err().map(|error| error.to_string());
            if self.fingerprint.is_none() || problem.is_none() {
                self.note(problem.as_ref());
            } else if let Some(problem) = problem.as_ref().filter(|_| problem != ignored) {
                tracing::warn!("keeping the credentials in use: {problem}");
            }
            ignored = problem;
            self.warn_of_expiry();
            sleep(CHECK_PERIOD).await;
        }
    }

    /// It is every bundle's problem, and is logged once.
    fn note(&self, problem: Option<&String>) {
        let Some((first, others)) = self.replicas.split_first() else { return };
        first.note(Activity::Credentials, problem.cloned());
        others.iter().for_each(|other| drop(other.health().set_problem(Activity::Credentials, problem.cloned())));
    }

    async fn reload(&mut self) -> Result<(), ConnectError> {
        let credentials = self.target.load()?;
        if self.fingerprint == Some(credentials.fingerprint) {
            return Ok(());
        }
        let cluster = credentials.connect().await?;
        (self.expiry, self.next_expiry_warning) = (credentials.certificate_expiry(), Instant::now());
        for replica in self.replicas.iter() {
            // Each has a queue of its own.
            replica.cluster.send_replace(Some(cluster.for_a_call(None)));
            replica.health().certificate_expiry = self.expiry;
        }
        if self.fingerprint.replace(credentials.fingerprint).is_some() {
            tracing::info!("the credentials on disk have changed; using the new ones");
            self.replicas.iter().for_each(|replica| replica.rewatch.notify_one());
        }
        Ok(())
    }

    fn warn_of_expiry(&mut self) {
        let Some(expiry) = self.expiry else { return };
        let days_left = (expiry - Timestamp::now().as_second()).div_euclid(DAY.as_secs().cast_signed());
        if days_left < WARNING_DAYS && Instant::now() >= self.next_expiry_warning {
            let when = if days_left < 0 { "has expired".to_owned() } else { format!("expires in {days_left} days") };
            tracing::warn!("the client certificate {when}; replace the kubeconfig, which needs no restart");
            self.next_expiry_warning = Instant::now() + DAY;
        }
    }
}
