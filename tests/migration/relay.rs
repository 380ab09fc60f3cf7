//! A relay that lets a test cut the connections of watches.

use std::{
    io::{self, Read, Write},
    net::{Shutdown, TcpListener, TcpStream},
    path::PathBuf,
    sync::{Arc, Mutex},
    thread,
};

use serde_json::json;

use crate::support::*;

/// Relays to `proxy`. Returns a kubeconfig for the relay, and the connections that carry a watch with `path` in it.
pub fn expose_watches(scene: &Scene, proxy: &Proxy, path: &'static str) -> (PathBuf, Arc<Mutex<Vec<TcpStream>>>) {
    let upstream = proxy.url.replace("http://", "");
    let (listener, watches) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::<Mutex<Vec<_>>>::default());
    let cluster = json!({"server": format!("http://{}", listener.local_addr().unwrap())});
    let found = watches.clone();
    thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            let (mut server, found) = (TcpStream::connect(&upstream).unwrap(), found.clone());
            let (mut answers, mut back) = (server.try_clone().unwrap(), client.try_clone().unwrap());
            thread::spawn(move || (io::copy(&mut answers, &mut back), back.shutdown(Shutdown::Both)));
            thread::spawn(move || {
                let mut buffer = [0; 16 << 10];
                while let Ok(size @ 1..) = client.read(&mut buffer) {
                    let text = String::from_utf8_lossy(&buffer[..size]);
                    if text.contains(path) && text.contains("watch=true") {
                        found.lock().unwrap().push(client.try_clone().unwrap());
                    }
                    let _ = server.write_all(&buffer[..size]);
                }
                server.shutdown(Shutdown::Both)
            });
        }
    });
    (scene.cluster.kubeconfig_at(&cluster, &json!({"token": ADMIN_TOKEN})), watches)
}
