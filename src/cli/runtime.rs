//! The runtime and the signals of every command that has a cluster.

use anyhow::{Result, bail};
use tokio::{
    runtime::Runtime,
    signal::unix::{SignalKind, signal},
    sync::watch,
};

use crate::cluster::Stop;

/// Runs `work`. The first SIGTERM or SIGINT asks it to stop, and the second ends it with the error `if_aborted`.
pub(super) fn block_on<T>(runtime: Runtime, if_aborted: &str, work: impl AsyncFnOnce(Stop) -> Result<T>) -> Result<T> {
    let result = runtime.block_on(async {
        // As a container's first process, it would otherwise ignore SIGTERM.
        let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
        let (stop, is_stopped) = watch::channel(false);
        let second_signal = async {
            for _ in 0..2 {
                tokio::select! {
                    _ = terminate.recv() => {}
                    _ = interrupt.recv() => {}
                }
                stop.send_replace(true);
            }
        };
        tokio::select! {
            result = work(is_stopped) => result,
            () = second_signal => bail!("{if_aborted}"),
        }
    });
    // A credential plugin, a DNS lookup or a slow pattern must not hold up the exit.
    runtime.shutdown_background();
    result
}
