//! Puts the API server at a distance. It delays bytes, so TLS and HTTP/2 pass through as they are.

use std::{
    io::{self, Read, Write},
    net::{Shutdown, SocketAddr, TcpListener, TcpStream},
    sync::mpsc,
    thread,
    time::{Duration, Instant},
};

/// Listens on loopback until the benchmark ends. It neither limits bandwidth nor loses packets.
pub fn start(server: SocketAddr, round_trip: Duration) -> io::Result<SocketAddr> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let address = listener.local_addr()?;
    thread::spawn(move || {
        for client in listener.incoming().flatten() {
            thread::spawn(move || serve(client, server, round_trip));
        }
    });
    Ok(address)
}

fn serve(client: TcpStream, server: SocketAddr, round_trip: Duration) -> io::Result<()> {
    // TCP's own handshake.
    thread::sleep(round_trip);
    let server = TcpStream::connect(server)?;
    carry(client.try_clone()?, server.try_clone()?, round_trip / 2)?;
    carry(server, client, round_trip / 2)
}

/// One thread reads on while the other waits, so that delays do not add up.
fn carry(mut from: TcpStream, mut to: TcpStream, delay: Duration) -> io::Result<()> {
    to.set_nodelay(true)?;
    let (sender, chunks) = mpsc::channel();
    thread::spawn(move || {
        let mut buffer = vec![0; 64 << 10];
        while let Ok(size @ 1..) = from.read(&mut buffer)
            && sender.send((Instant::now() + delay, buffer[..size].to_vec())).is_ok()
        {}
    });
    thread::spawn(move || {
        for (due, bytes) in chunks {
            thread::sleep(due.saturating_duration_since(Instant::now()));
            to.write_all(&bytes)?;
        }
        to.shutdown(Shutdown::Write)
    });
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bytes_come_back_whole_and_no_sooner_than_a_handshake_and_a_round_trip() -> io::Result<()> {
        let (echo, round_trip) = (TcpListener::bind("127.0.0.1:0")?, Duration::from_millis(20));
        let address = start(echo.local_addr()?, round_trip)?;
        thread::spawn(move || echo.accept().and_then(|(stream, _)| io::copy(&mut &stream, &mut &stream)));
        let sent: Vec<u8> = (0..=250).cycle().take(200_000).collect();

        let (started, mut client, mut received) = (Instant::now(), TcpStream::connect(address)?, Vec::new());
        client.write_all(&sent)?;
        client.shutdown(Shutdown::Write)?;
        client.read_to_end(&mut received)?;

        assert!(received == sent && started.elapsed() >= 2 * round_trip);
        Ok(())
    }
}
