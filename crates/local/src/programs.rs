//! Finding the Kubernetes programs.

use std::env;
use std::path::{Path, PathBuf};

use std::os::unix::fs::PermissionsExt;

use crate::files::user_dir;

/// A program is in none of the places where it is looked for.
#[derive(Debug, thiserror::Error)]
#[error(
    "cannot find {0}, which a private control plane needs: run `crossplane local install` to fetch \
     it, or put it on PATH or in the folder that KUBEBUILDER_ASSETS names"
)]
pub struct Missing(&'static str);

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
    let checkout = Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2)?;
    let executable = env::current_exe().ok()?;
    executable
        .starts_with(checkout)
        .then(|| checkout.join(".tools"))
}

fn installed_tools() -> Option<PathBuf> {
    Some(user_dir("XDG_CACHE_HOME", ".cache")?.join("crossplane/tools"))
}
