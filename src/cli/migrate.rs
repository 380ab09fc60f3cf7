//! The `migrate` command.

use anyhow::Result;

use super::{
    args,
    commands::{chosen, conclude, install},
    context::Context,
    exit::Exit,
    views::Occasion,
};
use crate::install::Installer;

pub(super) fn migrate(args: &args::Migrate, context: &Context) -> Result<Exit> {
    let bundle = args.bundle.load(context)?;
    let names = chosen(&args.crds, &bundle)?;
    let mut options = args.policy.options(&args.pace, bundle.all_crd_names().chain(names.iter().copied()))?;
    args.backup.apply_to(&mut options);
    let migrate = async |it: Installer| it.all_objects(args.detail.all_objects).migrate_objects(&bundle, &names).await;
    conclude(install(context, options, migrate)?, Occasion::Done, args.output.format, args.detail)
}
