//! The order of the samples, and the state of the cluster for each.

use std::path::Path;

use anyhow::Result;

use super::{
    bundle::Bundle,
    controller::{Controller, RESYNC_PERIOD},
    generate::generate,
    measure::Meter,
    options::Options,
    requests::Requests,
    samples::Key,
    tools::{Action, Tool, Tools},
};

pub struct Rows<'a> {
    pub options: &'a Options,
    pub tools: &'a Tools<'a>,
    pub meter: Meter<'a>,
    pub work: &'a Path,
}

/// A bundle, and the label of its table.
struct Subject {
    label: String,
    bundle: Bundle,
}

impl Subject {
    fn key<'a>(&'a self, row: &'a str, tool: Tool) -> Key<'a> {
        Key { bundle: &self.label, row, tool }
    }
}

impl Rows<'_> {
    pub fn run(&self) -> Result<()> {
        if self.options.bundles.is_empty() {
            let (old, new) = (self.work.join("old"), self.work.join("new"));
            generate(self.options.crds.into(), 9, &old)?;
            generate(self.options.crds.into(), 10, &new)?;
            self.all_rows("generated", &new, Some(&old))?;
        }
        for folders in &self.options.bundles {
            self.all_rows(&folders.new, Path::new(&folders.new), folders.old.as_ref().map(Path::new))?;
        }
        if self.options.wants("scaling") {
            self.scaling()?;
        }
        if self.options.wants("distance") {
            self.distance()?;
        }
        Ok(())
    }

    fn all_rows(&self, name: &str, new: &Path, old: Option<&Path>) -> Result<()> {
        let bundle = self.prepare(new, "2.0.0")?;
        let old = old.filter(|_| self.options.wants("upgrade")).map(|old| self.prepare(old, "1.0.0")).transpose()?;
        let subject = Subject { label: format!("{name} ({} CRDs)", bundle.crds.len()), bundle };
        // Tools take turns, so that a drift in the machine's speed is shared.
        for _ in 0..self.options.runs {
            for &tool in [Tool::Ours].iter().chain(&self.options.tools) {
                self.turn(&subject, tool, old.as_ref())?;
            }
        }
        Ok(())
    }

    fn turn(&self, subject: &Subject, tool: Tool, old: Option<&Bundle>) -> Result<()> {
        let wants = |row| self.options.wants(row);
        if tool == Tool::Curl {
            if wants("install") {
                self.dry_runs(subject)?;
            }
        } else if wants("install") || wants("unchanged") || tool == Tool::Ours && (wants("restamp") || wants("resync"))
        {
            self.install(subject, tool)?;
        }
        if wants("run") && matches!(tool, Tool::Ours | Tool::Curl) {
            self.first_run(subject, tool)?;
        }
        match old {
            Some(old) if tool != Tool::Curl => self.upgrade(subject, tool, old),
            _ => Ok(()),
        }
    }

    /// The rows that follow an install share its server, which saves minutes.
    fn install(&self, subject: &Subject, tool: Tool) -> Result<()> {
        let wants = |row| self.options.wants(row);
        self.tools.cluster.start_afresh()?;
        let is_installed = if wants("install") {
            self.measure_action(subject, "install", tool, Action::Install)?
        } else {
            self.install_unmeasured(subject.key("install", tool), &subject.bundle)?
        };
        if !is_installed {
            return if wants("unchanged") { self.meter.record_failure(subject.key("unchanged", tool)) } else { Ok(()) };
        }
        if wants("unchanged") {
            self.measure_action(subject, "unchanged", tool, Action::Reapply)?;
        }
        if tool == Tool::Ours { self.after_our_install(subject) } else { Ok(()) }
    }

    fn after_our_install(&self, subject: &Subject) -> Result<()> {
        let (bundle, requests) = (&subject.bundle, Requests(self.tools));
        let has_curl = self.options.tools.contains(&Tool::Curl);
        if self.options.wants("unchanged") && has_curl {
            self.measure(subject, "unchanged", Tool::Curl, || requests.get_each(bundle))?;
        }
        if self.options.wants("restamp") {
            self.measure(subject, "restamp", Tool::Ours, || self.tools.apply(bundle, "99.0.0"))?;
            if has_curl {
                self.measure(subject, "restamp", Tool::Curl, || requests.annotate_each(bundle))?;
            }
        }
        if self.options.wants("resync") { self.resync(subject) } else { Ok(()) }
    }

    fn resync(&self, subject: &Subject) -> Result<()> {
        let key = subject.key("resync", Tool::Ours);
        let flags = ["--leader-elect=false", "--resync-period", &format!("{}s", RESYNC_PERIOD.as_secs())];
        let start = || {
            let controller = Controller::start(self.tools, &subject.bundle, &flags)?;
            // A controller that has just turned ready may still be reading.
            self.tools.cluster.await_quiet()?;
            Ok(controller)
        };
        match self.meter.attempt(key, start)? {
            Some(controller) => self.measure(subject, "resync", Tool::Ours, || controller.await_resync()).map(drop),
            None => self.meter.record_failure(key),
        }
    }

    fn dry_runs(&self, subject: &Subject) -> Result<()> {
        self.tools.cluster.start_afresh()?;
        let send = || Requests(self.tools).dry_run_each(&subject.bundle);
        self.meter.measure(subject.key("dry runs", Tool::Curl), send, || Ok(())).map(drop)
    }

    fn first_run(&self, subject: &Subject, tool: Tool) -> Result<()> {
        self.tools.cluster.start_afresh()?;
        let action = || match tool {
            Tool::Ours => Controller::start(self.tools, &subject.bundle, &[])?.note_peak(),
            _ => Requests(self.tools).apply_each(&subject.bundle),
        };
        self.measure(subject, "run", tool, action).map(drop)
    }

    fn upgrade(&self, subject: &Subject, tool: Tool, old: &Bundle) -> Result<()> {
        self.tools.cluster.start_afresh()?;
        if self.install_unmeasured(subject.key("install", tool), old)? {
            self.measure_action(subject, "upgrade", tool, Action::Upgrade).map(drop)
        } else {
            self.meter.record_failure(subject.key("upgrade", tool))
        }
    }

    fn scaling(&self) -> Result<()> {
        let mut subjects = Vec::new();
        for times in [1, 10] {
            let folder = self.work.join(format!("scaled-{times}"));
            generate(u64::from(self.options.crds) * times, 10, &folder)?;
            let label = format!("scaling from {} CRDs", self.options.crds);
            subjects.push((times, Subject { label, bundle: self.prepare(&folder, "1.0.0")? }));
        }
        for _ in 0..self.options.runs {
            for (times, subject) in &subjects {
                self.tools.cluster.start_afresh()?;
                if self.measure_action(subject, &format!("install x{times}"), Tool::Ours, Action::Install)? {
                    self.measure_action(subject, &format!("unchanged x{times}"), Tool::Ours, Action::Reapply)?;
                }
            }
        }
        Ok(())
    }

    pub fn prepare(&self, folder: &Path, version: &'static str) -> Result<Bundle> {
        Bundle::prepare(self.tools.binary, folder, version, self.work)
    }

    fn install_unmeasured(&self, key: Key, bundle: &Bundle) -> Result<bool> {
        let install =
            || self.tools.act(key.tool, Action::Install, bundle).and_then(|()| self.tools.check_installed(bundle));
        Ok(self.meter.attempt(key, install)?.is_some())
    }

    fn measure_action(&self, subject: &Subject, row: &str, tool: Tool, action: Action) -> Result<bool> {
        self.measure(subject, row, tool, || self.tools.act(tool, action, &subject.bundle))
    }

    fn measure(&self, subject: &Subject, row: &str, tool: Tool, action: impl FnOnce() -> Result<()>) -> Result<bool> {
        self.meter.measure(subject.key(row, tool), action, || self.tools.check_installed(&subject.bundle))
    }
}
