//! Carries bytes between the binary and a real API server, so that TLS and HTTP/2 pass through, and delays or loses them.

use std::{
    io::{Read, Write},
    net::{Shutdown, TcpStream},
    path::PathBuf,
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering},
        mpsc,
    },
    thread,
    time::{Duration, Instant},
};

use serde_json::json;

use super::{ADMIN_TOKEN, ApiServer, Listener};

pub struct Wire {
    /// An administrator's, through the wire.
    pub kubeconfig: PathBuf,
    connections: Arc<Mutex<Vec<Arc<Connection>>>>,
    _listener: Listener,
}

pub struct Connection {
    client: TcpStream,
    is_silent: AtomicBool,
    was_used: AtomicBool,
}

impl Wire {
    pub fn start(server: &ApiServer, round_trip: Duration) -> Self {
        let (address, connections) = (server.api.url.replace("https://", ""), Arc::<Mutex<Vec<_>>>::default());
        let opened = connections.clone();
        let listener = Listener::start(move |client| {
            let server = TcpStream::connect(&address).unwrap();
            server.set_nodelay(true).unwrap();
            let (is_silent, was_used) = Default::default();
            let connection = Arc::new(Connection { client, is_silent, was_used });
            opened.lock().unwrap().push(connection.clone());
            thread::scope(|scope| {
                scope.spawn(|| connection.carry(&server, &connection.client, round_trip / 2));
                connection.carry(&connection.client, &server, round_trip / 2);
            });
        });
        let url = format!("https://127.0.0.1:{}", listener.port);
        let cluster = json!({"server": url, "certificate-authority": server.ca_file()});
        Self {
            kubeconfig: server.kubeconfig_at(&cluster, &json!({"token": ADMIN_TOKEN})),
            connections,
            _listener: listener,
        }
    }

    /// Those that have carried bytes since the last call.
    pub fn used_connections(&self) -> Vec<Arc<Connection>> {
        self.connections
            .lock()
            .unwrap()
            .iter()
            .filter(|it| it.was_used.swap(false, Ordering::SeqCst))
            .cloned()
            .collect()
    }
}

impl Connection {
    /// From now on it loses every byte, and tells neither end.
    pub fn silence(&self) {
        self.is_silent.store(true, Ordering::SeqCst);
    }

    pub fn cut(&self) {
        let _ = self.client.shutdown(Shutdown::Both);
    }

    fn carry(&self, mut from: &TcpStream, mut to: &TcpStream, delay: Duration) {
        let (sender, chunks) = mpsc::channel();
        thread::scope(|scope| {
            scope.spawn(move || {
                let mut buffer = [0; 16 << 10];
                while let Ok(size @ 1..) = from.read(&mut buffer) {
                    self.was_used.store(true, Ordering::SeqCst);
                    sender.send((Instant::now() + delay, buffer[..size].to_vec())).unwrap();
                }
            });
            for (due, bytes) in chunks.iter().filter(|_| !self.is_silent.load(Ordering::SeqCst)) {
                thread::sleep(due.saturating_duration_since(Instant::now()));
                let _ = to.write_all(&bytes);
            }
            if !self.is_silent.load(Ordering::SeqCst) {
                let _ = to.shutdown(Shutdown::Both);
            }
        });
    }
}
