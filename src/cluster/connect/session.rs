//! Sends each request with credentials that are in date, and renews them when they expire or are rejected.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use http::{Request, StatusCode, header::AUTHORIZATION};
use k8s_openapi::jiff::Timestamp;
use kube::client::Body;
use tokio::{sync::Mutex, time::Instant};
use tower::BoxError;

use super::{
    authenticator::Grant,
    pool::{Answer, Pool},
    settings::Settings,
    tls, transport,
};
use crate::cluster::{ClusterError, ClusterErrorKind};

/// How long a plugin is left alone after it has failed, or has given credentials that never worked.
const REST: Duration = Duration::from_secs(5);

pub(super) struct Session {
    settings: Settings,
    state: Mutex<State>,
}

struct State {
    login: Arc<Login>,
    /// When the last renewal failed, and why.
    failure: Option<(Instant, String)>,
}

/// Credentials, and the connections that were opened with their certificate.
struct Login {
    grant: Grant,
    pool: Arc<Pool>,
    obtained: Instant,
    was_accepted: AtomicBool,
}

impl Session {
    pub async fn open(settings: Settings) -> Result<Arc<Self>, String> {
        let login = Arc::new(Login::obtain(&settings, None).await?);
        Ok(Arc::new(Self { settings, state: Mutex::new(State { login, failure: None }) }))
    }

    pub async fn send(self: Arc<Self>, request: Request<Body>) -> Result<Answer, BoxError> {
        let mut login = self.state.lock().await.login.clone();
        if login.has_expired() {
            login = self.clone().renew(login).await?;
        }
        let spare = self.settings.source.can_renew().then(|| copy(&request)).flatten();
        let answer = login.send(request).await?;
        match spare {
            // The server has not acted on a request that it could not authenticate.
            Some(spare) if answer.status() == StatusCode::UNAUTHORIZED && login.is_worth_renewing() => {
                self.renew(login).await?.send(spare).await
            }
            _ => Ok(answer),
        }
    }

    /// On a task of its own, so that a request which gives up does not take a slow plugin with it.
    async fn renew(self: Arc<Self>, old: Arc<Login>) -> Result<Arc<Login>, BoxError> {
        let renewal = tokio::spawn(async move {
            let mut state = self.state.lock().await;
            if !Arc::ptr_eq(&state.login, &old) {
                return Ok(state.login.clone());
            }
            if let Some((_, cause)) = state.failure.as_ref().filter(|(at, _)| at.elapsed() < REST) {
                return Err(cause.clone());
            }
            let login = Login::obtain(&self.settings, Some(&old)).await;
            state.failure = login.as_ref().err().map(|cause| (Instant::now(), cause.clone()));
            state.login = Arc::new(login?);
            Ok(state.login.clone())
        });
        let unauthenticated = |cause: String| ClusterError::new(ClusterErrorKind::Unauthenticated, cause).into();
        renewal.await?.map_err(unauthenticated)
    }
}

impl Login {
    async fn obtain(settings: &Settings, previous: Option<&Self>) -> Result<Self, String> {
        let grant = settings.source.obtain(previous.map(|login| &login.grant)).await?;
        let pool = match previous.filter(|login| login.grant.identity == grant.identity) {
            Some(login) => login.pool.clone(),
            None => Arc::new(Pool::new(transport::connector(
                settings,
                grant.identity.as_ref().or(settings.identity.as_ref()),
            )?)),
        };
        Ok(Self { grant, pool, obtained: Instant::now(), was_accepted: AtomicBool::new(false) })
    }

    /// Some plugins return an expiry in the past. Such credentials are used for `REST`, so that the plugin is not run
    /// for every request.
    fn has_expired(&self) -> bool {
        self.grant.expires.is_some_and(|end| end < Timestamp::now()) && self.obtained.elapsed() > REST
    }

    fn is_worth_renewing(&self) -> bool {
        self.was_accepted.load(Ordering::Relaxed) || self.obtained.elapsed() > REST
    }

    async fn send(&self, mut request: Request<Body>) -> Result<Answer, BoxError> {
        request.headers_mut().extend(self.grant.authorization.clone().map(|value| (AUTHORIZATION, value)));
        let answer = self.pool.send(request).await.map_err(|error| match tls::explain(&error) {
            Some(cause) => ClusterError::new(ClusterErrorKind::Certificate, cause).into(),
            None => BoxError::from(error),
        })?;
        self.was_accepted.fetch_or(answer.status() != StatusCode::UNAUTHORIZED, Ordering::Relaxed);
        Ok(answer)
    }
}

fn copy(request: &Request<Body>) -> Option<Request<Body>> {
    let mut copy = Request::new(request.body().try_clone()?);
    (*copy.method_mut(), *copy.uri_mut()) = (request.method().clone(), request.uri().clone());
    copy.headers_mut().clone_from(request.headers());
    copy.extensions_mut().clone_from(request.extensions());
    Some(copy)
}
