//! A forward proxy on loopback that speaks CONNECT and SOCKS5. Whatever is asked for, it connects to the test's server.

use std::{
    io::{self, Read, Write},
    net::{Shutdown, TcpListener, TcpStream},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    thread,
};

use base64::{Engine, engine::general_purpose::STANDARD};

use crate::support::ControlPlane;

pub struct Relay {
    pub address: String,
    was_used: Arc<AtomicBool>,
}

impl Relay {
    /// `login` is a user, a colon and a password, or empty.
    pub fn start(login: &'static str) -> Self {
        let (listener, was_used) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::new(AtomicBool::new(false)));
        let relay = Self { address: listener.local_addr().unwrap().to_string(), was_used: was_used.clone() };
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                was_used.store(true, Ordering::SeqCst);
                thread::spawn(move || serve(client, login));
            }
        });
        relay
    }

    /// Since the last call.
    pub fn was_used(&self) -> bool {
        self.was_used.swap(false, Ordering::SeqCst)
    }
}

fn serve(mut client: TcpStream, login: &str) -> io::Result<()> {
    let is_admitted =
        if take(&mut client, 1)? == [5] { socks(&mut client, login)? } else { connect(&mut client, login)? };
    if !is_admitted {
        return Ok(());
    }
    let server = TcpStream::connect(ControlPlane::shared().api.url.trim_start_matches("https://"))?;
    let pump = |mut from: TcpStream, mut to: TcpStream| {
        let _ = io::copy(&mut from, &mut to);
        to.shutdown(Shutdown::Both)
    };
    let (from, to) = (client.try_clone()?, server.try_clone()?);
    thread::spawn(move || pump(from, to));
    pump(server, client)
}

fn connect(client: &mut TcpStream, login: &str) -> io::Result<bool> {
    let mut head = Vec::new();
    while !head.ends_with(b"\r\n\r\n") {
        head.extend(take(client, 1)?);
    }
    let is_admitted = String::from_utf8_lossy(&head).contains(&STANDARD.encode(login));
    write!(client, "HTTP/1.1 {}\r\n\r\n", if is_admitted { "200 OK" } else { "407 Proxy Authentication Required" })?;
    Ok(is_admitted)
}

fn socks(client: &mut TcpStream, login: &str) -> io::Result<bool> {
    counted(client)?;
    client.write_all(&[5, if login.is_empty() { 0 } else { 2 }])?;
    if !login.is_empty() {
        take(client, 1)?;
        let is_admitted = [counted(client)?, counted(client)?].join(&b':') == login.as_bytes();
        client.write_all(&[1, u8::from(!is_admitted)])?;
        if !is_admitted {
            return Ok(false);
        }
    }
    let is_name = take(client, 4)?[3] == 3;
    if is_name { counted(client) } else { take(client, 4) }?;
    take(client, 2)?;
    client.write_all(&[5, 0, 0, 1, 0, 0, 0, 0, 0, 0]).map(|()| true)
}

fn counted(stream: &mut TcpStream) -> io::Result<Vec<u8>> {
    let length = take(stream, 1)?[0];
    take(stream, length.into())
}

fn take(stream: &mut TcpStream, length: usize) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; length];
    stream.read_exact(&mut bytes).map(|()| bytes)
}
