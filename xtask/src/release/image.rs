//! Builds the binary and the image with `hack/image`, and saves the image as an OCI archive.

use std::{
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result};

use crate::{
    host::path_setting,
    outcome::pass_on,
    program::{self, Run},
};

pub struct ContainerTool(PathBuf);

impl ContainerTool {
    pub fn find() -> Result<Self> {
        let tool = path_setting("CONTAINER_TOOL").or_else(|| program::find(&["buildah", "podman"]));
        tool.filter(|it| !it.ends_with("docker"))
            .map(Self)
            .context("an OCI archive needs buildah or podman: install one, or set CONTAINER_TOOL")
    }

    /// In the caller's folder, since `hack/image` takes relative paths from the environment.
    pub fn build(&self, checkout: &Path, image: &str, binary_folder: &Path) -> Result<()> {
        let mut command = Command::new(checkout.join("hack/image"));
        command.arg(image).env("CONTAINER_TOOL", &self.0).env("BINARY_FOLDER", binary_folder);
        command.run().map(drop).map_err(|error| pass_on(error, "could not build the image: see the messages above"))
    }

    pub fn save(&self, image: &str, file: &Path) -> Result<()> {
        let mut command = Command::new(&self.0);
        if self.0.ends_with("buildah") {
            command.args(["push", "--quiet", image, &format!("oci-archive:{}:{image}", file.display())]);
        } else {
            command.args(["save", "--quiet", "--format", "oci-archive", "--output"]).arg(file).arg(image);
        }
        command.run().map(drop).map_err(|error| pass_on(error, "could not save the image: see the messages above"))
    }
}
