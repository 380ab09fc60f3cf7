//! How long a download may take, and which failures get another attempt.

use std::{error::Error, thread, time::Duration};

use backon::{BlockingRetryable, ExponentialBuilder};

use super::Fault;
use crate::{
    text::{printable, shorten},
    tls,
};

#[derive(Clone, Copy)]
pub(super) struct Patience {
    pub connect: Duration,
    /// For the headers, and then for each next bytes.
    pub silence: Duration,
    /// For one file's bytes, however steadily they come.
    pub file: Duration,
    /// Before the second attempt. It doubles with each.
    pub pause: Duration,
}

impl Patience {
    pub const DEFAULT: Self = Self {
        connect: Duration::from_secs(10),
        silence: Duration::from_secs(30),
        file: Duration::from_secs(600),
        pause: Duration::from_millis(500),
    };
    const ATTEMPTS: usize = 4;
    const LONGEST_PAUSE: Duration = Duration::from_secs(30);

    /// Warnings call the source `name`.
    pub fn retry<T>(&self, name: &str, attempt: impl FnMut() -> Result<T, Failure>) -> Result<T, Fault> {
        let pauses = ExponentialBuilder::new().with_min_delay(self.pause).with_max_times(Self::ATTEMPTS - 1);
        let wait = |failure: &Failure, pause| {
            if let Failure::Passing { cause, retry_after, .. } = failure {
                tracing::warn!("{}", printable(&format!("{name}: {cause}; trying again")));
                thread::sleep(retry_after.unwrap_or(pause).min(Self::LONGEST_PAUSE));
            }
        };
        // The wait is made in `notify`, which alone sees the server's Retry-After.
        let attempts = attempt.retry(pauses).when(|it| matches!(it, Failure::Passing { .. })).notify(wait).sleep(drop);
        attempts.call().map_err(|failure| match failure {
            Failure::Lasting(fault) => fault,
            Failure::Passing { cause, is_limited, .. } => {
                let advice = match is_limited {
                    true => "wait, log in for a higher limit, or pin a digest so that the download is cached",
                    false => "check the address, the network and HTTPS_PROXY",
                };
                Fault::Unfinished(format!("{cause}, after {} attempts; {advice}", Self::ATTEMPTS))
            }
        })
    }
}

pub(super) enum Failure {
    Passing { cause: String, is_limited: bool, retry_after: Option<Duration> },
    Lasting(Fault),
}

impl Failure {
    /// For an exchange with `origin` that broke off.
    pub fn of(error: &(dyn Error + 'static), origin: &str) -> Self {
        let advice = match tls::fault_in(error) {
            Some(fault @ rustls::Error::InvalidCertificate(_)) => {
                format!("is not trusted ({fault}); if its authority is a private one, give that with --ca-file")
            }
            Some(rustls::Error::InvalidMessage(_)) => {
                "does not speak TLS; check the port and the scheme. A registry on plain HTTP needs --plain-http".into()
            }
            _ => {
                // The outer errors quote the URL, with its query.
                let innermost = std::iter::successors(Some(error), |&error| error.source()).last().unwrap_or(error);
                let cause = match innermost.downcast_ref::<reqwest::Error>() {
                    Some(_) => "the request failed".into(),
                    None => shorten(&innermost.to_string(), 200),
                };
                return Self::Passing {
                    cause: format!("no answer from {origin}: {cause}"),
                    is_limited: false,
                    retry_after: None,
                };
            }
        };
        Self::Lasting(Fault::Unfinished(format!("{origin} {advice}")))
    }
}

impl From<Fault> for Failure {
    fn from(fault: Fault) -> Self {
        Self::Lasting(fault)
    }
}
