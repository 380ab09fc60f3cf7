//! The connection of a command that ends by itself. It can be made while the bundle loads.

use std::thread;

use anyhow::{Result, bail};
use tokio::{
    runtime::{Builder, Runtime},
    sync::oneshot,
    task::JoinHandle,
};

use super::{context::Context, runtime};
use crate::{
    cluster::{Cluster, ConnectError},
    install::{Installer, Options},
};

/// Until `install`, it logs in and shakes hands, and sends no request.
pub(super) struct Connection<'a> {
    context: &'a Context,
    runtime: Runtime,
    cluster: JoinHandle<Result<Cluster, ConnectError>>,
}

impl<'a> Connection<'a> {
    pub fn new(context: &'a Context) -> Result<Self> {
        // Handing each small request from thread to thread would cost more than a second thread gains.
        let (runtime, target) = (Builder::new_current_thread().enable_all().build()?, context.target.clone());
        Ok(Self { context, cluster: runtime.spawn(async move { target.load()?.connect().await }), runtime })
    }

    /// If `load` fails, that is the error, and a credential plugin that still runs is ended.
    pub fn during<T>(context: &'a Context, load: impl FnOnce() -> Result<T>) -> Result<(Self, T)> {
        let (connection, (loading, end)) = (Self::new(context)?, oneshot::channel::<()>());
        let loaded = thread::scope(|scope| {
            // If no thread can start, `install` connects.
            drop(thread::Builder::new().spawn_scoped(scope, || connection.runtime.block_on(end)));
            let _until_loaded = loading;
            load()
        });
        match loaded {
            Ok(loaded) => Ok((connection, loaded)),
            Err(error) => {
                connection.runtime.shutdown_background();
                Err(error)
            }
        }
    }

    /// Does `work` until it ends or a signal stops it.
    pub fn install<T>(self, options: Options, work: impl AsyncFnOnce(Installer) -> T) -> Result<T> {
        let (bar, if_aborted) = (&self.context.bar, "stopped at once by a second signal; run this again to finish");
        let result = runtime::block_on(self.runtime, if_aborted, async |mut stop| {
            let cluster = tokio::select! {
                cluster = self.cluster => cluster??,
                _ = stop.wait_for(|is_set| *is_set) => bail!("interrupted before any request"),
            };
            Ok(work(Installer::with_options(cluster, options).progress(bar.clone()).stopping_on(stop)).await)
        });
        bar.clear();
        result
    }
}
