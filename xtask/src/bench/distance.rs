//! The same jobs beside the API server and at a distance, and what a migration costs a bystander.

use std::time::Instant;

use anyhow::Result;

use super::{
    bundle::Bundle,
    generate::generate,
    requests::Requests,
    rows::Rows,
    samples::Key,
    tools::{Action, Tool},
    widgets::Widgets,
};
use crate::{outcome::log, program::Run};

const CRDS: u64 = 100;

impl Rows<'_> {
    pub fn distance(&self) -> Result<()> {
        let (folder, objects, delay) = (self.work.join("small"), self.options.objects, self.options.delay);
        generate(CRDS, 1, &folder)?;
        let bundle = self.prepare(&folder, "1.0.0")?;
        let label = format!("{CRDS} small CRDs and {objects} objects, on loopback (near) and {delay:?} away (far)");
        let kubectl = self.options.tools.iter().filter(|it| **it == Tool::Kubectl);
        for _ in 0..self.options.runs {
            for &tool in [Tool::Ours].iter().chain(kubectl.clone()) {
                self.jobs(&label, &bundle, tool, false)?;
                self.jobs(&label, &bundle, tool, true)?;
            }
        }
        Ok(())
    }

    fn jobs(&self, label: &str, bundle: &Bundle, tool: Tool, is_far: bool) -> Result<()> {
        let tools = self.tools;
        let measure = |job: &str, action: &dyn Fn() -> Result<()>, check: &dyn Fn() -> Result<()>| {
            let key = Key { bundle: label, row: &format!("{job} {}", place(is_far)), tool };
            self.meter.measure(key, || self.at_distance(is_far, action), check)
        };
        tools.cluster.start_afresh()?;
        let is_installed = || tools.check_installed(bundle);
        if measure("install", &|| tools.act(tool, Action::Install, bundle), &is_installed)? {
            measure("unchanged", &|| tools.act(tool, Action::Reapply, bundle), &is_installed)?;
            if tool == Tool::Ours {
                measure("doctor", &|| tools.tracked(tools.binary)?.arg("doctor").run().map(drop), &|| Ok(()))?;
            }
        }
        let widgets = Widgets::seed(tools, self.options.objects)?;
        if measure("migrate", &|| widgets.migrate(tool, &[]), &|| widgets.check_all_are_in_v1())? {
            widgets.save_and_delete(tool)?;
            measure("restore", &|| widgets.restore(tool), &|| widgets.check_all_are_in_v1())?;
        }
        Ok(())
    }

    /// A table of how long a client beside the server waits for a read, while we migrate. It pools all runs.
    pub fn bystander(&self) -> Result<String> {
        let settings = [("fixed at 4", &["--concurrency=4"][..]), ("default", &[])];
        let cases = [false, true].into_iter().flat_map(|is_far| settings.map(|it| (is_far, it, 0.0, Vec::new())));
        let mut cases: Vec<_> = cases.collect();
        for _ in 0..self.options.runs {
            for (is_far, (setting, flags), seconds, waits) in &mut cases {
                log(format_args!("bystander: {}, {setting}", place(*is_far)));
                self.tools.cluster.start_afresh()?;
                let widgets = Widgets::seed(self.tools, self.options.objects)?;
                self.tools.cluster.await_quiet()?;
                let (started, migrate) = (Instant::now(), || widgets.migrate(Tool::Ours, flags));
                waits.extend(Requests(self.tools).time_reads_during(|| self.at_distance(*is_far, &migrate))?);
                *seconds += started.elapsed().as_secs_f64() / f64::from(self.options.runs);
                widgets.check_all_are_in_v1()?;
            }
        }
        let (objects, delay) = (self.options.objects, self.options.delay);
        let mut table = format!(
            "a bystander's reads while {objects} objects are migrated, from loopback (near) and {delay:?} away (far)\n  \
             FROM  IN FLIGHT   MIGRATION s  READS  MEDIAN ms  99TH ms"
        );
        for (is_far, (setting, _), seconds, mut waits) in cases {
            waits.sort_by(f64::total_cmp);
            let [median, worst] = [50, 99].map(|it| 1000.0 * waits.get(waits.len() * it / 100).unwrap_or(&f64::NAN));
            let (place, reads) = (place(is_far), waits.len());
            table += &format!("\n  {place:5} {setting:11} {seconds:<12.1} {reads:<6} {median:<10.1} {worst:.1}");
        }
        Ok(table)
    }

    fn at_distance(&self, is_far: bool, action: &dyn Fn() -> Result<()>) -> Result<()> {
        if is_far { self.tools.cluster.with_delay(self.options.delay, action) } else { action() }
    }
}

fn place(is_far: bool) -> &'static str {
    if is_far { "far" } else { "near" }
}
