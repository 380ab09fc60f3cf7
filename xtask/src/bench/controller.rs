//! A running `crd-bootstrap run`.

use std::{
    io::{BufRead, BufReader, Write},
    net::{Ipv4Addr, TcpStream},
    thread,
    time::{Duration, Instant},
};

use anyhow::{Result, bail};

use super::{bundle::Bundle, process, tools::Tools};
use crate::{
    interrupt,
    program::{Background, Run},
};

pub const RESYNC_PERIOD: Duration = Duration::from_secs(10);

pub struct Controller<'a> {
    tools: &'a Tools<'a>,
    process: Background,
}

impl<'a> Controller<'a> {
    /// Returns once it is ready.
    pub fn start(tools: &'a Tools, bundle: &Bundle, flags: &[&str]) -> Result<Self> {
        let mut command = tools.logged(tools.binary)?;
        command.args(["run", "--from"]).arg(bundle.files()).arg("--from").arg(bundle.bundle_file());
        command.args(["--bundle-version", bundle.version, "--listen", "127.0.0.1:0"]).args(flags);
        let mut controller = Self { tools, process: Background(command.start()?) };
        controller.await_ready()?;
        Ok(controller)
    }

    pub fn note_peak(&self) -> Result<()> {
        self.tools.note_peak(process::peak_kilobytes(self.process.0.id())?)
    }

    /// Any stretch of this length has the requests of one resync.
    pub fn await_resync(&self) -> Result<()> {
        let before = process::cpu_seconds(self.process.0.id())?;
        for _ in 0..RESYNC_PERIOD.as_secs() {
            thread::sleep(Duration::from_secs(1));
            interrupt::check()?;
        }
        self.tools.note_cpu(process::cpu_seconds(self.process.0.id())? - before);
        self.note_peak()
    }

    /// Polls by itself, since a curl every 20 ms would take CPU from the server.
    fn await_ready(&mut self) -> Result<()> {
        let started = Instant::now();
        let mut port = None;
        while started.elapsed() < Duration::from_secs(1800) {
            interrupt::check()?;
            if let Some(status) = self.process.0.try_wait()? {
                bail!("the controller ended with {status} before it was ready");
            }
            port = port.or_else(|| port_in(&self.tools.log()));
            if port.is_some_and(|port| is_ready(port).unwrap_or(false)) {
                return Ok(());
            }
            thread::sleep(Duration::from_millis(20));
        }
        bail!("the controller was not ready in 30 minutes")
    }
}

fn port_in(log: &str) -> Option<u16> {
    log.split("address=127.0.0.1:").skip(1).find_map(|rest| {
        let (digits, _) = rest.split_once(|it: char| !it.is_ascii_digit())?;
        digits.parse().ok().filter(|port| *port != 0)
    })
}

fn is_ready(port: u16) -> Result<bool> {
    let mut stream = TcpStream::connect((Ipv4Addr::LOCALHOST, port))?;
    stream.set_read_timeout(Some(Duration::from_secs(10)))?;
    stream.write_all(b"GET /readyz HTTP/1.0\r\n\r\n")?;
    let mut status = String::new();
    BufReader::new(stream).read_line(&mut status)?;
    Ok(status.split(' ').nth(1) == Some("200"))
}

#[cfg(test)]
mod tests {
    use super::port_in;

    #[test]
    fn port_is_taken_only_once_it_is_bound_and_written_whole() {
        assert_eq!(port_in("a address=127.0.0.1:0 b\nc address=127.0.0.1:40123\n"), Some(40123));
        assert_eq!(port_in("c address=127.0.0.1:401"), None);
    }
}
