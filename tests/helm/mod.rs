//! CRDs that charts have installed, with the real helm.

mod init;
mod releases;
mod walk;

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use crate::{
    sources::server::{Server, reply},
    support::*,
};

/// A user of helm and of crd-bootstrap, with one home folder for both.
struct User<'a> {
    scene: &'a Scene<'a>,
    home: PathBuf,
}

impl<'a> User<'a> {
    fn new(scene: &'a Scene<'a>) -> Self {
        let home = scene.cluster.scratch_file("home");
        fs::create_dir_all(&home).unwrap();
        Self { scene, home }
    }

    /// A folder in the home, `NAME-VERSION`.
    fn chart(&self, name: &str, version: &str, files: &[(&str, String)]) -> String {
        let folder = format!("{name}-{version}");
        let about = ("Chart.yaml", format!("apiVersion: v2\nname: {name}\nversion: '{version}'\n"));
        [about].iter().chain(files).for_each(|(path, text)| self.write(Path::new(&folder).join(path), text));
        format!("./{folder}")
    }

    fn write(&self, path: impl AsRef<Path>, text: &str) {
        let path = self.home.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    fn try_helm(&self, words: &str) -> Result<String, String> {
        let mut helm = Command::new(binaries().join("helm"));
        helm.env_clear().env("KUBECONFIG", &self.scene.cluster.kubeconfig).env("HOME", &self.home);
        let output = helm.current_dir(&self.home).args(words.split(' ')).output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        if output.status.success() { Ok(text(output.stdout)) } else { Err(text(output.stderr)) }
    }

    #[track_caller]
    fn helm(&self, words: &str) {
        self.try_helm(words).unwrap();
    }

    fn cli(&self, words: &str) -> Cli {
        let mut cli = self.scene.cluster.cli(words);
        cli.command.current_dir(&self.home).env("HOME", &self.home).env("PATH", binaries());
        cli
    }
}

fn text(crd: &Crd) -> String {
    format!("---\n{}\n", crd.0)
}

/// Publishes `charts` as the repository `name`, and adds it to helm's.
fn publish(user: &User, name: &str, charts: &[&str]) -> Server {
    user.helm(&format!("package -d {name} {}", charts.join(" ")));
    user.helm(&format!("repo index {name}"));
    let folder = user.home.join(name);
    let server = Server::start(move |request| match std::fs::read(folder.join(&request.path[1..])) {
        Ok(body) => reply(200, "", body),
        Err(_) => reply(404, "", ""),
    });
    user.helm(&format!("repo add {name} {} --force-update", server.url("http", "")));
    server
}
