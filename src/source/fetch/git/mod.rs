//! A git repository's tags, and the files at one ref.

mod checkout;
mod command;
mod remote;

use std::{fs, path::Path};

pub(crate) use self::remote::{Remote, check_ref};
use self::{
    checkout::{Checkout, no_room, private_folder},
    command::Git,
};
use super::{Fault, FetchError, Settings, cache::Cache, check_pin};

/// The only ref of our bare repositories.
const FETCHED: &str = "refs/fetched/it";
/// Overrides every `.gitattributes`, so that files come out as they were committed and no filter runs.
const ATTRIBUTES: &str = "* -text -filter -ident -working-tree-encoding\n";

impl Remote {
    pub fn tags(&self, settings: &Settings<'_>) -> Result<Vec<String>, FetchError> {
        let git = Git::new(Path::new("/dev/null"), &["ls-remote", "--tags", "--refs"]).asking(self, settings);
        let listed = git.and_then(Git::run).map_err(|fault| fault.of(&self.to_string()))?;
        let tag = |line: &str| Some(line.split_once("\trefs/tags/")?.1.to_owned());
        Ok(String::from_utf8_lossy(&listed).lines().filter_map(tag).collect())
    }

    pub fn check_out(
        &self,
        reference: &str,
        pin: Option<&str>,
        settings: &Settings<'_>,
    ) -> Result<Checkout, FetchError> {
        let name = format!("{self}@{reference}");
        let cache = Cache::new(settings, pin, &format!("{} {reference}", self.address.display()));
        let cached = cache.wanted(pin).and_then(|digest| {
            let repository = cache.path(&digest).filter(|path| path.is_dir())?;
            Checkout::of(&repository, &name).ok().filter(|checkout| checkout.digest == digest)
        });
        cached.map_or_else(|| self.fetch(reference, pin, &cache, &name, settings), Ok).map_err(|fault| fault.of(&name))
    }

    fn fetch(
        &self,
        reference: &str,
        pin: Option<&str>,
        cache: &Cache,
        name: &str,
        settings: &Settings<'_>,
    ) -> Result<Checkout, Fault> {
        check_ref(reference).map_err(Fault::BadInput)?;
        // It is made in the cache, so that one rename can keep it.
        let in_cache = cache.folder().and_then(|folder| private_folder(folder).ok());
        let folder = in_cache.map_or_else(|| private_folder(&std::env::temp_dir()), Ok).map_err(no_room)?;
        let repository = folder.path().join("git");
        Git::new(&repository, &["init", "--quiet", "--bare", "--template="]).run()?;
        let info = repository.join("info");
        fs::create_dir_all(&info).and_then(|()| fs::write(info.join("attributes"), ATTRIBUTES)).map_err(no_room)?;
        let arguments = ["fetch", "--quiet", "--depth=1", "--no-tags", "--no-recurse-submodules"];
        let mut git = Git::new(&repository, &arguments).asking(self, settings)?;
        git.command.arg(format!("{reference}:{FETCHED}"));
        git.run()?;
        let checkout = Checkout::of(&repository, name)?;
        check_pin(&checkout.digest, pin).map_err(|error| Fault::BadInput(error.message))?;
        cache.keep_folder(&checkout.digest, &repository);
        Ok(checkout)
    }
}
