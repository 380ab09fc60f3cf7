//! The `run` command.

use anyhow::Result;

use super::{
    args,
    context::Context,
    exit::{BadArguments, Exit},
    runtime,
};
use crate::{
    controller::{self, Settings, Timings},
    plan::Rule,
};

pub(super) fn run(args: &args::Run, context: &Context) -> Result<Exit> {
    let flags = &args.election;
    let timings = Timings::new(flags.lease_duration, flags.renew_deadline, flags.retry_period);
    let timings = timings.map_err(|why| BadArguments(why.into()))?;
    let bundle = args.bundle.load(context)?;
    let options = args.policy.options(&args.pace, bundle.all_crd_names())?;
    if options.policy.allowances.iter().any(|allowance| allowance.rule == Rule::Downgrade) {
        let why = "run does not accept --allow downgrade, because replicas would undo each other's releases; \
                   roll back once with: crd-bootstrap apply --allow downgrade";
        return Err(BadArguments(why.into()).into());
    }
    let settings = Settings {
        target: context.target.clone(),
        options,
        election: flags.leader_elect.then(|| (flags.lease.lease(&bundle), timings)),
        resync_period: args.resync_period,
        listen: args.listen,
        gate_listen: args.gate_listen,
    };
    runtime::block_on(
        runtime::for_controller(),
        "stopped at once by a second signal; the Lease will expire",
        async |mut stop| {
            controller::run(bundle, settings, async { drop(stop.wait_for(|is_set| *is_set).await) }).await?;
            Ok(Exit::Done)
        },
    )
}
