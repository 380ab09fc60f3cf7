//! The `run` command.

use anyhow::Result;
use tokio::runtime::Builder;

use super::{BadArguments, Exit, args, context::Context, runtime};
use crate::{
    controller::{self, Settings, Timings},
    model::Rule,
};

pub(super) fn run(args: &args::Run, context: &Context) -> Result<Exit> {
    let flags = &args.election;
    let timings = Timings::new(flags.lease_duration, flags.renew_deadline, flags.retry_period);
    let timings = timings.map_err(|why| BadArguments(why.into()))?;
    let all = args.change.bundle.load_all(context)?;
    let bundles = all.with_options(&args.change.options(all.all_crd_names(), context)?, &flags.lease)?;
    let mut allowances = bundles.iter().flat_map(|(_, options)| &options.policy.allowances);
    if let Some(allowance) = allowances.find(|allowance| allowance.rule == Rule::Downgrade) {
        let origin = allowance.origin.as_ref().map(|origin| format!("{origin}: ")).unwrap_or_default();
        let apply = context.shell.with_source("apply --allow downgrade");
        let why = "run does not accept --allow downgrade, because replicas would undo each other's releases";
        return Err(BadArguments(format!("{origin}{why}; roll back once with: {apply}")).into());
    }
    let settings = Settings {
        target: context.target.clone(),
        election: flags.leader_elect.then_some(timings),
        resync_period: args.resync_period,
        listen: args.listen,
        gate_listen: args.gate_listen,
        gate_requires: args.required.objects(&all, args.gate_listen.is_some(), "--gate-listen")?,
        event_namespace: args.event_namespace.clone(),
        names_bundles: all.is_listed(),
    };
    // One thread for the endpoints and up to two for parsing, however many cores the node has. Each keeps a heap of
    // about 4 MB, and slow work on objects has threads of its own.
    let mut threads = Builder::new_multi_thread();
    threads.worker_threads(bundles.len().min(2) + 1);
    let if_aborted = "stopped at once by a second signal; the Lease will expire";
    runtime::block_on(threads.enable_all().build()?, if_aborted, async |mut stop| {
        controller::run(bundles, settings, async { drop(stop.wait_for(|is_set| *is_set).await) }).await?;
        Ok(Exit::Done)
    })
}
