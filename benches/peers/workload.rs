//! The modules that are timed: folders, and shapes that only repeated text can make.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::Result;

pub struct Workload {
    pub name: String,
    pub size: Option<usize>,
    pub plan_only: bool,
    folder: PathBuf,
}

impl Workload {
    pub fn new(argument: &str, size: Option<usize>, plan_only: bool) -> Self {
        let folder = PathBuf::from(argument);
        let name = folder.file_name().unwrap_or_default().to_string_lossy().into_owned();
        Self { name, size, plan_only, folder }
    }

    /// Returns the root module's folder.
    pub fn lay_out(&self, into: &Path) -> Result<PathBuf> {
        let text = match self.folder.to_str() {
            Some("chain") => chain(self.size.unwrap_or(200)),
            Some("aliases") => aliases(self.size.unwrap_or(200)),
            _ => return self.copy(into),
        };
        fs::write(into.join("main.tf"), text)?;
        Ok(into.into())
    }

    /// As in a module's address, `//` parts what is copied from the root module's folder in it.
    fn copy(&self, into: &Path) -> Result<PathBuf> {
        let folder = self.folder.to_string_lossy();
        let (package, root) = folder.split_once("//").unwrap_or((&folder, "."));
        let copied = Command::new("cp").args(["-R", "--"]).arg(Path::new(package).join(".")).arg(into).status()?;
        copied.success().then(|| into.join(root)).ok_or_else(|| format!("cannot copy {package}").into())
    }
}

/// Each resource refers to the one before it.
fn chain(size: usize) -> String {
    let link = |n: usize| {
        let before = n.checked_sub(1).map_or("\"\"".into(), |before| format!("null_resource.link{before}.id"));
        format!("resource \"null_resource\" \"link{n}\" {{ triggers = {{ before = {before} }} }}\n")
    };
    (0..size).map(link).collect()
}

/// A provider configuration for every five resources.
fn aliases(size: usize) -> String {
    let alias = |n: usize| {
        let resource = format!("count = 5\n  length = 16\n  provider = random.a{n}");
        format!(
            "provider \"random\" {{ alias = \"a{n}\" }}\nresource \"random_string\" \"r{n}\" {{\n  {resource}\n}}\n"
        )
    };
    (0..size / 5).map(alias).collect()
}
