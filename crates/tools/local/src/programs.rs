//! Finding and installing the Kubernetes programs.

#[cfg(test)]
mod tests;

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};
use std::{env, io};

use crate::files::user_dir;

/// The script that `make` uses too, so that versions and checksums are kept in one place.
const INSTALLER: &str = include_str!("../../../../scripts/tools.sh");

/// What a private control plane and its user need.
const PROGRAMS: [&str; 5] = [
    "etcd",
    "kube-apiserver",
    "kube-controller-manager",
    "kubectl",
    "bwrap",
];

/// A program is in none of the places where it is looked for.
#[derive(Debug, thiserror::Error)]
#[error(
    "cannot find {0}, which a private control plane needs: run `crossplane local install` to fetch \
     it, or put it on PATH or in the folder that KUBEBUILDER_ASSETS names"
)]
pub struct Missing(&'static str);

/// Why the programs could not be installed.
#[derive(Debug, thiserror::Error)]
pub enum InstallError {
    #[error("cannot tell where to install the programs; set HOME or XDG_CACHE_HOME")]
    NoHome,
    #[error("cannot run /bin/sh")]
    Shell(#[source] io::Error),
    #[error("the programs could not be installed ({0})")]
    Failed(ExitStatus),
}

/// Fetches the programs that the machine lacks into the user's cache, reporting on standard error.
/// Returns the folder that holds them, which [`find`] looks in.
pub fn install() -> Result<PathBuf, InstallError> {
    let tools = installed_tools().ok_or(InstallError::NoHome)?;
    let status = installer(&tools, &PROGRAMS)
        .status()
        .map_err(InstallError::Shell)?;
    if !status.success() {
        return Err(InstallError::Failed(status));
    }
    Ok(tools.join("bin"))
}

fn installer(tools: &Path, programs: &[&str]) -> Command {
    let mut command = Command::new("/bin/sh");
    command
        .args(["-c", INSTALLER, "install"])
        .arg(tools)
        .args(programs);
    command
}

/// Looks for a program in `KUBEBUILDER_ASSETS`, on `PATH`, in the `.tools` of the checkout that
/// this executable was built in, and among the installed programs, in that order.
pub fn find(name: &'static str) -> Result<PathBuf, Missing> {
    let path = env::var_os("PATH").unwrap_or_default();
    let folders = env::var_os("KUBEBUILDER_ASSETS")
        .map(PathBuf::from)
        .into_iter()
        .chain(env::split_paths(&path))
        .chain(checkout_tools().map(|tools| tools.join("bin")))
        .chain(installed_tools().map(|tools| tools.join("bin")));
    find_in(folders, name)
}

fn find_in(
    folders: impl IntoIterator<Item = PathBuf>,
    name: &'static str,
) -> Result<PathBuf, Missing> {
    folders
        .into_iter()
        // An empty variable does not mean the current folder.
        .filter(|folder| !folder.as_os_str().is_empty())
        .filter_map(|folder| std::path::absolute(folder.join(name)).ok())
        .find(|path| is_executable(path))
        .ok_or(Missing(name))
}

fn is_executable(path: &Path) -> bool {
    path.metadata()
        .is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
}

/// The checkout's `.tools`, as long as this executable has not left that checkout.
fn checkout_tools() -> Option<PathBuf> {
    let checkout = Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(3)?;
    let executable = env::current_exe().ok()?;
    executable
        .starts_with(checkout)
        .then(|| checkout.join(".tools"))
}

fn installed_tools() -> Option<PathBuf> {
    Some(user_dir("XDG_CACHE_HOME", ".cache")?.join("crossplane/tools"))
}
