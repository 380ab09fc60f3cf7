//! The `run` command, and the runtime and signals that every command with a cluster uses.

use anyhow::{Result, bail};
use tokio::{
    signal::unix::{Signal, SignalKind, signal},
    sync::Notify,
};

use super::{BadArguments, Exit, args, commands::Context};
use crate::{
    controller::{self, Settings, Timings},
    plan::Rule,
};

pub(super) fn run(args: &args::Run, context: &Context) -> Result<Exit> {
    if args.policy.allow.iter().any(|allowance| allowance.rule == Rule::Downgrade) {
        let why = "run does not accept --allow downgrade, because replicas would undo each other's releases; \
                   roll back once with: crd-bootstrap apply --allow downgrade";
        return Err(BadArguments(why.into()).into());
    }
    let flags = &args.election;
    let timings = Timings::new(flags.lease_duration, flags.renew_deadline, flags.retry_period);
    let timings = timings.map_err(|why| BadArguments(why.into()))?;
    let bundle = args.bundle.load(context.embedded)?;
    let settings = Settings {
        target: context.target.clone(),
        options: args.policy.options(&args.pace, bundle.crd_names())?,
        election: flags.leader_elect.then(|| (flags.lease.lease(&bundle), timings)),
        resync_period: args.resync_period,
        listen: args.listen,
        gate_listen: args.gate_listen,
    };
    block_on(async {
        let (mut signals, shutdown) = (Signals::new()?, Notify::new());
        // The first signal drains, and the second aborts.
        let second_signal = async {
            signals.next().await;
            shutdown.notify_one();
            signals.next().await;
        };
        tokio::select! {
            result = controller::run(bundle, settings, shutdown.notified()) => Ok(result.map(|()| Exit::Done)?),
            () = second_signal => bail!("stopped at once by a second signal; the Lease will expire"),
        }
    })
}

pub(super) fn block_on<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    // One thread for parsing and one for everything else, however many cores a control-plane node has.
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build()?;
    let result = runtime.block_on(work);
    // A credential plugin or a DNS lookup that hangs must not hold up the exit.
    runtime.shutdown_background();
    result
}

pub(super) struct Signals([Signal; 2]);

impl Signals {
    pub fn new() -> std::io::Result<Self> {
        Ok(Self([signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?]))
    }

    pub async fn next(&mut self) {
        let [terminate, interrupt] = &mut self.0;
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    }
}
