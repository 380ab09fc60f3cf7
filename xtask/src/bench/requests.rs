//! Plain requests to the API server, as the administrator, with curl.

use std::{
    io::{BufRead, BufReader},
    path::PathBuf,
    process::Stdio,
};

use anyhow::{Context, Result, ensure};
use fs_err as fs;

use super::{
    bundle::{Bundle, Crd},
    tools::Tools,
};
use crate::{
    interrupt,
    program::{Background, Run},
};

const CRD_PATH: &str = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";

/// What the server has counted since it started.
#[derive(Debug, Default, PartialEq)]
pub struct Counts {
    /// The administrator's, with the one that asks for these. The server's own run as another user.
    pub requests: f64,
    /// With dry runs. The server itself writes only the status.
    pub crd_writes: f64,
}

impl Counts {
    fn of(metrics: &str) -> Self {
        let mut counts = Self::default();
        for (series, value) in metrics.lines().filter_map(|line| line.rsplit_once(' ')) {
            let value = value.parse().unwrap_or(0.0);
            if series == r#"authenticated_user_requests{username="admin"}"# {
                counts.requests = value;
            } else if is_crd_write(series) {
                counts.crd_writes += value;
            }
        }
        counts
    }
}

fn is_crd_write(series: &str) -> bool {
    series.starts_with("apiserver_request_total{")
        && series.contains(r#",resource="customresourcedefinitions""#)
        && ["APPLY", "PATCH", "POST", "PUT"]
            .iter()
            .any(|verb| series.contains(&format!(r#"subresource="",verb="{verb}""#)))
}

pub struct Requests<'a>(pub &'a Tools<'a>);

impl Requests<'_> {
    pub fn counts(&self) -> Result<Counts> {
        let mut curl = self.0.cluster.command("curl");
        curl.args(["--disable", "--silent", "--show-error", "--config"])
            .arg(self.write_config(&self.common_config()?)?);
        Ok(Counts::of(&curl.arg(self.0.cluster.url()? + "/metrics").read()?))
    }

    pub fn get_each(&self, bundle: &Bundle) -> Result<()> {
        self.send_to_each(bundle, "", |_| String::new())
    }

    pub fn annotate_each(&self, bundle: &Bundle) -> Result<()> {
        let body = r#"{"metadata":{"annotations":{"bench":"1"}}}"#;
        self.send_to_each(bundle, "?fieldManager=curl", |_| patch("application/merge-patch+json", body))
    }

    pub fn dry_run_each(&self, bundle: &Bundle) -> Result<()> {
        self.send_to_each(bundle, "?fieldManager=curl&force=true&dryRun=All", apply)
    }

    /// Ready means discoverable, so the raw applies are timed to that too.
    pub fn apply_each(&self, bundle: &Bundle) -> Result<()> {
        self.send_to_each(bundle, "?fieldManager=curl&force=true", apply)?;
        bundle.crds.last().map_or(Ok(()), |last| self.await_discovery(last))
    }

    /// The polls must take no CPU from the server, so they share one process and connection, and ask only for the CRD
    /// that was sent last. That can only favour the raw applies.
    fn await_discovery(&self, crd: &Crd) -> Result<()> {
        let (plural, group) = crd.name.split_once('.').with_context(|| format!("{} has no group", crd.name))?;
        let version = crd.served_version.as_ref().with_context(|| format!("{} serves no version", crd.name))?;
        let mut curl = self.0.logged("curl")?;
        curl.args(["--disable", "--silent", "--no-buffer", "--config"]).arg(self.write_config(&self.common_config()?)?);
        curl.args(["--no-fail", "--rate", "50/s"]);
        curl.arg(format!("{}/apis/{group}/{version}?pretty=0&poll=[1-90000]", self.0.cluster.url()?));

        let mut poller = Background(curl.stdout(Stdio::piped()).start()?);
        let answers = BufReader::new(poller.0.stdout.take().context("curl has no stdout")?);
        let wanted = format!(r#""name":"{plural}""#);
        let search = || answers.lines().map_while(Result::ok).any(|line| line.contains(&wanted));
        ensure!(interrupt::while_running(poller.0.id(), search), "{} did not become discoverable", crd.name);
        Ok(())
    }

    /// The seconds that each read of a namespace takes, at a hundred a second, while `action` runs.
    pub fn time_reads_during(&self, action: impl FnOnce() -> Result<()>) -> Result<Vec<f64>> {
        let (mut curl, times) = (self.0.cluster.command("curl"), self.0.cluster.folder.join("times"));
        curl.args(["--disable", "--silent", "--config"]).arg(self.write_config(&self.common_config()?)?);
        // Unlike its stdout, its stderr has no buffer to lose when it is killed.
        curl.args(["--rate", "100/s", "--write-out", "%{stderr}%{http_code} %{time_total}\n"]);
        curl.arg(self.0.cluster.url()? + "/api/v1/namespaces/default?read=[1-900000]");
        let reader = Background(curl.stdout(Stdio::null()).stderr(fs::File::create(&times)?.into_file()).start()?);
        action()?;
        drop(reader);
        let seconds = |line: &str| line.strip_prefix("200 ")?.parse().ok();
        let times = fs::read_to_string(times)?;
        let whole_lines = times.rsplit_once('\n').map_or("", |(lines, _)| lines).lines();
        whole_lines.map(seconds).collect::<Option<_>>().context("a bystander's read has failed")
    }

    /// Four at a time. `options` gives the lines that make a request more than a GET.
    fn send_to_each(&self, bundle: &Bundle, query: &str, options: impl Fn(&Crd) -> String) -> Result<()> {
        let (common, server) = (self.common_config()?, self.0.cluster.url()?);
        let request = |crd: &Crd| {
            let url = line("url", &format!("{server}{CRD_PATH}/{}{query}", crd.name));
            format!("{common}output = /dev/null\n{url}{}", options(crd))
        };
        let config = self.write_config(&bundle.crds.iter().map(request).collect::<Vec<_>>().join("next\n"))?;
        let mut curl = self.0.tracked("curl")?;
        curl.args(["--disable", "--no-progress-meter", "--fail-early", "--parallel", "--parallel-immediate"]);
        curl.args(["--parallel-max", "4", "--config"]).arg(config).run().map(drop)
    }

    fn common_config(&self) -> Result<String> {
        let folder = &self.0.cluster.folder;
        let token = fs::read_to_string(folder.join("admin.token"))?;
        let lines = [
            "fail\nhttp1.1\n".into(),
            line("noproxy", "*"),
            line("cacert", &folder.join("certs/apiserver.crt").to_string_lossy()),
            line("header", &format!("Authorization: Bearer {}", token.trim())),
        ];
        Ok(lines.concat())
    }

    /// A file keeps the token out of the list of processes.
    fn write_config(&self, config: &str) -> Result<PathBuf> {
        let path = self.0.cluster.folder.join("curl.conf");
        fs::write(&path, config)?;
        Ok(path)
    }
}

fn apply(crd: &Crd) -> String {
    patch("application/apply-patch+yaml", &format!("@{}", crd.body.display()))
}

fn patch(content_type: &str, body: &str) -> String {
    let content_type = format!("Content-Type: {content_type}");
    [line("request", "PATCH"), line("header", &content_type), line("header", "Expect:"), line("data-binary", body)]
        .concat()
}

/// A line of curl's config.
fn line(option: &str, value: &str) -> String {
    format!("{option} = \"{}\"\n", value.replace('\\', r"\\").replace('"', r#"\""#))
}

#[cfg(test)]
mod tests {
    use super::Counts;

    #[test]
    fn counts_leave_out_other_users_reads_and_the_status() {
        let metrics = r#"# HELP apiserver_request_total Counter of requests
authenticated_user_requests{username="admin"} 1.2e+06
authenticated_user_requests{username="other"} 7
apiserver_request_total{dry_run="All",resource="customresourcedefinitions",subresource="",verb="APPLY"} 1
apiserver_request_total{dry_run="",resource="customresourcedefinitions",subresource="",verb="POST"} 2
apiserver_request_total{dry_run="",resource="customresourcedefinitions",subresource="",verb="GET"} 4
apiserver_request_total{dry_run="",resource="customresourcedefinitions",subresource="status",verb="PUT"} 8
apiserver_request_total{dry_run="",resource="leases",subresource="",verb="PUT"} 16"#;
        assert_eq!(Counts::of(metrics), Counts { requests: 1_200_000.0, crd_writes: 3.0 });
    }
}
