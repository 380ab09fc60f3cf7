//! The progress bar, on stderr, for a terminal only.

use std::io::{self, Write};

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

use super::output::is_fancy;
use crate::install::Progress;

#[derive(Clone)]
pub(super) struct Bar(ProgressBar);

impl Bar {
    pub fn new(is_wanted: bool) -> Self {
        let is_shown = is_wanted && is_fancy(&io::stderr());
        let target = if is_shown { ProgressDrawTarget::stderr() } else { ProgressDrawTarget::hidden() };
        Self(ProgressBar::with_draw_target(None, target))
    }

    /// Shows a download until the bar is cleared.
    pub fn downloaded(&self, bytes: u64, size: Option<u64>) {
        if bytes == 0 {
            let template = match size {
                Some(_) => "{msg:10} {bar:30.green/dim} {bytes}/{total_bytes} {elapsed}",
                None => "{msg:10} {bytes} {elapsed}",
            };
            self.start(template, "fetching", size.unwrap_or(0));
        }
        self.0.set_position(bytes);
    }

    /// Says what is being worked on.
    pub fn describe(&self, work: String) {
        self.0.set_message(work);
    }

    fn start(&self, template: &str, stage: &'static str, total: u64) {
        self.0.set_style(ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar()));
        self.0.update(|state| {
            state.set_pos(0);
            state.set_len(total);
        });
        self.0.set_message(stage);
        if self.0.is_finished() {
            self.0.reset();
        }
        if !self.0.is_hidden() {
            self.0.enable_steady_tick(std::time::Duration::from_millis(200));
        }
    }

    pub fn clear(&self) {
        self.0.finish_and_clear();
    }
}

/// The log writes to stderr through the bar, which leaves the screen for each line.
impl Write for Bar {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let write = || io::stderr().write_all(bytes).map(|()| bytes.len());
        if self.0.length().is_some() && !self.0.is_finished() { self.0.suspend(write) } else { write() }
    }

    fn flush(&mut self) -> io::Result<()> {
        io::stderr().flush()
    }
}

impl Progress for Bar {
    fn begin(&self, stage: &'static str, total: usize) {
        self.start("{msg:10} {bar:30.green/dim} {pos}/{len} {elapsed}", stage, total as u64);
    }

    fn extend(&self, units: usize) {
        self.0.inc_length(units as u64);
    }

    fn advance(&self, units: usize) {
        self.0.inc(units as u64);
    }
}
