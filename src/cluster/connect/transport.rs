//! The HTTP stack under the client: sockets, a proxy, TLS and kube's layers.

use std::{
    env,
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use futures::FutureExt;
use http::Uri;
use hyper_rustls::{FixedServerNameResolver, HttpsConnector, HttpsConnectorBuilder, MaybeHttpsStream};
use hyper_util::{
    client::legacy::connect::{
        HttpConnector,
        proxy::{SocksV5, Tunnel},
    },
    rt::TokioIo,
};
use kube::{Client, Config, client::ConfigExt};
use rustls::{ClientConfig, pki_types::ServerName};
use tokio::{net::TcpStream, task::spawn_blocking};
use tower::{BoxError, ServiceBuilder, ServiceExt, service_fn, util::BoxCloneSyncService};
use tower_http::decompression::DecompressionLayer;

use super::{
    authenticator::basic,
    proxy::Proxy,
    session::Session,
    settings::{Settings, is_tls},
    tls::{self, Identity, Trust},
};

/// HTTP/1.1 has no pings. With the kernel's probes at this pace, a watch whose peer has vanished ends in about a minute.
const KEEPALIVE: Duration = Duration::from_secs(15);
/// The API server hangs up on a connection that has sent nothing for ten seconds.
const MAX_UNUSED: Duration = Duration::from_secs(5);

/// Opens a stream to the API server, on which TLS can begin.
type Route = BoxCloneSyncService<Uri, Stream, BoxError>;
type Stream = MaybeHttpsStream<TokioIo<TcpStream>>;
pub(super) type Connector = BoxCloneSyncService<Uri, MaybeHttpsStream<Stream>, BoxError>;

pub(super) async fn client(settings: Settings) -> Result<Client, String> {
    let mut config = Config::new(settings.server.clone());
    config.auth_info = settings.delegated.clone();
    let impersonation = config.extra_headers_layer().map_err(|_| "a name to impersonate is not valid; check --as")?;
    let base = config.base_uri_layer();
    // It may run a program. kube's error can quote that program's output.
    let provider = spawn_blocking(move || config.auth_layer().ok()).await.ok().flatten();
    let provider = provider.ok_or("the kubeconfig's auth-provider is not usable; replace it with an exec plugin")?;
    let decompression = DecompressionLayer::new().gzip(settings.compresses);
    let session = Session::open(settings).await?;
    let service = ServiceBuilder::new()
        .layer(base)
        .layer(decompression)
        .option_layer(provider)
        .layer(impersonation)
        .service(service_fn(move |request| session.clone().send(request)));
    Ok(Client::new(service, "default"))
}

/// It offers HTTP/2 in the TLS handshake, and falls back on HTTP/1.1.
pub(super) fn connector(settings: &Settings, identity: Option<&Identity>) -> Result<Connector, String> {
    let needs_tls = is_tls(&settings.server) || settings.proxy.as_ref().is_some_and(|proxy| is_tls(&proxy.uri));
    // Without TLS, a system with no root certificates is no obstacle.
    let tls = tls::config(if needs_tls { &settings.trust } else { &Trust::Anyone }, identity)?;
    let route = route(settings.proxy.as_ref(), tls.clone());
    let mut connector = HttpsConnectorBuilder::new().with_tls_config(tls).https_or_http();
    if let Some(name) = settings.tls_server_name.clone() {
        let name = ServerName::try_from(name).map_err(|_| "tls-server-name is no host name; correct it")?;
        connector = connector.with_server_name_resolver(FixedServerNameResolver::new(name));
    }
    // client-go's own variable.
    let connector = match env::var_os("DISABLE_HTTP2").is_some_and(|it| !it.is_empty()) {
        true => connector.enable_http1().wrap_connector(route),
        false => connector.enable_all_versions().wrap_connector(route),
    };
    Ok(dialling_ahead(connector, settings.server.clone()))
}

/// Begins the first connection now, so that its handshakes are over by the first request.
fn dialling_ahead(connector: HttpsConnector<Route>, server: Uri) -> Connector {
    let connector = Connector::new(connector);
    let (begun, first) = (Instant::now(), tokio::spawn(connector.clone().oneshot(server).boxed()));
    let first = Arc::new(Mutex::new(Some(first)));
    Connector::new(service_fn(move |server: Uri| {
        match first.lock().ok().and_then(|mut it| it.take()).filter(|_| begun.elapsed() < MAX_UNUSED) {
            Some(first) => first.map(|dialled| dialled?).boxed(),
            None => connector.clone().oneshot(server).boxed(),
        }
    }))
}

/// As in Go, a proxy that speaks TLS is verified with the cluster's authority.
fn route(proxy: Option<&Proxy>, tls: ClientConfig) -> Route {
    let Some(proxy) = proxy else {
        return Route::new(sockets().map_response(MaybeHttpsStream::Http).map_err(BoxError::from));
    };
    if proxy.is_socks() {
        let socks = SocksV5::new(with_port(&proxy.uri, 1080), sockets());
        let socks =
            proxy.login.clone().into_iter().fold(socks, |socks, (user, password)| socks.with_auth(user, password));
        return Route::new(
            socks.map_response(MaybeHttpsStream::Http).map_err(BoxError::from).map_request(with_usual_port),
        );
    }
    let tunnel = Tunnel::new(proxy.uri.clone(), HttpsConnector::from((sockets(), tls)));
    let login = proxy.login.as_ref().and_then(|(user, password)| basic(&format!("{user}:{password}")));
    Route::new(login.into_iter().fold(tunnel, Tunnel::with_auth).map_err(BoxError::from).map_request(with_usual_port))
}

fn sockets() -> HttpConnector {
    let mut sockets = HttpConnector::new();
    sockets.enforce_http(false);
    // Nagle's algorithm holds a connection's first request back by 40 ms, which is half of a run with nothing to change.
    sockets.set_nodelay(true);
    sockets.set_keepalive(Some(KEEPALIVE));
    sockets.set_keepalive_interval(Some(KEEPALIVE));
    sockets.set_keepalive_retries(Some(3));
    sockets
}

/// hyper's proxies take a missing port for 443, whatever the scheme.
fn with_usual_port(server: Uri) -> Uri {
    with_port(&server, if is_tls(&server) { 443 } else { 80 })
}

fn with_port(uri: &Uri, default: u16) -> Uri {
    let (scheme, host) = (uri.scheme_str().unwrap_or_default(), uri.host().unwrap_or_default());
    format!("{scheme}://{host}:{}", uri.port_u16().unwrap_or(default)).parse().unwrap_or_else(|_| uri.clone())
}
