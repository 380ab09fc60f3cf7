//! Arguments, tables, diffs, progress and exit codes. The only place that prints.

mod allow;
mod args;
mod backup;
mod bundle;
mod bundles;
mod commands;
mod connection;
mod context;
mod convert;
mod diff;
mod doctor;
mod flags;
mod init;
mod log;
mod manifests;
mod migrate;
mod outdated;
mod output;
mod plugin;
mod progress;
mod prune;
mod repeat;
mod required;
mod run;
mod runtime;
mod sources;
mod table;
mod views;

use std::process::ExitCode;

use clap::CommandFactory;
use include_dir::Dir;

use self::{
    args::{Arguments, Command},
    context::Context,
    flags::LogFormat,
    progress::Bar,
};
use crate::model::BundleError;

/// How a command ends.
#[derive(Clone, Copy, PartialEq)]
enum Exit {
    Done = 0,
    Unfinished = 1,
    BadInput = 2,
    Refused = 3,
}

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct BadArguments(String);

/// Runs the command line, with `embedded` as the default bundle.
pub fn main(embedded: &'static Dir<'static>) -> ExitCode {
    let Arguments { command, cluster, log } = plugin::parse_arguments();
    let is_controller = matches!(command, Command::Run(_));
    let bar = Bar::new(!is_controller && log.log_format == LogFormat::Text);
    log::start(&log, is_controller, bar.clone());
    let context = Context::new(embedded, cluster.target(), command.bundle(), bar.clone());
    let exit = dispatch(command, &context).unwrap_or_else(|error| {
        bar.clear();
        tracing::error!("{}", context.aim_pipes(&error.to_string()));
        if error.is::<BundleError>() || error.is::<BadArguments>() { Exit::BadInput } else { Exit::Unfinished }
    });
    ExitCode::from(exit as u8)
}

fn dispatch(command: Command, context: &Context) -> anyhow::Result<Exit> {
    match command {
        Command::Doctor(args) => doctor::doctor(&args, context),
        Command::Apply(args) => commands::apply(&args, context),
        Command::Plan(args) => commands::plan(&args, context),
        Command::Status(args) => commands::status(&args, context),
        Command::Migrate(args) => migrate::migrate(&args, context),
        Command::Convert(args) => convert::convert(&args, context),
        Command::Prune(args) => prune::prune(&args, context),
        Command::Backup(args) => backup::backup(&args, context),
        Command::Restore(args) => backup::restore(&args, context),
        Command::Run(args) => run::run(&args, context),
        Command::Bundle(command) => bundle::run(&command, context),
        Command::Manifests(command) => manifests::run(&command, context),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Arguments::command(), "crd-bootstrap", &mut script);
            output::print(&String::from_utf8_lossy(&script))?;
            Ok(Exit::Done)
        }
    }
}
