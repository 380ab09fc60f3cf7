//! A small HTTP server that bounds every request's size and time.

use std::{collections::VecDeque, convert::Infallible, io, net::SocketAddr, pin::pin, sync::Arc, time::Duration};

use futures::FutureExt;
use http::{HeaderValue, Request, StatusCode, header};
use hyper::{body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use tokio::{
    net::{TcpListener, TcpSocket, TcpStream},
    sync::{Notify, Semaphore, oneshot},
    time::{sleep, timeout},
};

const MAX_CONNECTIONS: usize = 512;
/// Past the default of 128, a burst makes the kernel drop a probe's connection, which is tried again a second later.
const BACKLOG: u32 = 1024;
const MAX_HEAD_BYTES: usize = 16 << 10;
const CONNECTION_LIMIT: Duration = Duration::from_secs(5);

pub(super) type Response = http::Response<String>;

pub(super) fn bind(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    // So that a restart need not wait for the last process's connections to be forgotten.
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
}

pub(super) async fn serve<F>(listener: TcpListener, answer: impl Fn(Request<Incoming>) -> F + Clone + Send + 'static)
where
    F: Future<Output = Response> + Send + 'static,
{
    let slots = Arc::new(Semaphore::new(MAX_CONNECTIONS));
    // The connections that have sent no request yet, oldest first. Dropping a sender closes its connection.
    let mut silent = VecDeque::<oneshot::Sender<()>>::new();
    loop {
        let Ok((stream, _)) = listener.accept().await else {
            // Most likely out of file descriptors, so wait for connections to close.
            sleep(Duration::from_millis(100)).await;
            continue;
        };
        silent.retain(|connection| !connection.is_closed());
        // Otherwise kubelet's probe would wait for idle connections to time out.
        if slots.available_permits() == 0 {
            silent.pop_front();
        }
        let slot = slots.clone().acquire_owned().await;
        let (keep, eviction) = oneshot::channel();
        silent.push_back(keep);
        let exchange = exchange(stream, answer.clone(), eviction);
        tokio::spawn(async move {
            let _ = timeout(CONNECTION_LIMIT, exchange).await;
            drop(slot);
        });
    }
}

/// One request a connection, so that a limit on the connection is a limit on the request.
async fn exchange<F>(stream: TcpStream, answer: impl Fn(Request<Incoming>) -> F, eviction: oneshot::Receiver<()>)
where
    F: Future<Output = Response>,
{
    let has_asked = &Notify::new();
    let service = service_fn(move |request| {
        has_asked.notify_one();
        answer(request).map(Ok::<_, Infallible>)
    });
    let connection = http1::Builder::new()
        .keep_alive(false)
        .max_buf_size(MAX_HEAD_BYTES)
        .serve_connection(TokioIo::new(stream), service);
    let mut connection = pin!(connection);
    tokio::select! {
        // In this order, a request that has arrived is never evicted.
        biased;
        // Errors are not logged, because they are the client's.
        _ = &mut connection => {}
        () = has_asked.notified() => drop(connection.await),
        _ = eviction => {}
    }
}

pub(super) fn respond(status: StatusCode, content_type: &'static str, body: String) -> Response {
    let mut response = Response::new(body);
    *response.status_mut() = status;
    response.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static(content_type));
    response.headers_mut().insert(header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    response
}

pub(super) fn text(status: StatusCode, text: &str) -> Response {
    respond(status, "text/plain; charset=utf-8", format!("{text}\n"))
}

pub(super) fn only_methods(allowed: &'static str) -> Response {
    let mut response = text(StatusCode::METHOD_NOT_ALLOWED, &format!("use {allowed}"));
    response.headers_mut().insert(header::ALLOW, HeaderValue::from_static(allowed));
    response
}
