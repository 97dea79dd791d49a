//! The state folder. Its layout is a stored format, which `docs/starting/local-mode.md` describes.

use std::fs;
use std::fs::{DirBuilder, File, TryLockError};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use crate::files::{
    FileError, private_dir, read_if_present, remove_if_present, user_dir, write_private,
};

/// What the file `format` holds. It changes when an older release could no longer use the folder.
const CURRENT_FORMAT: &str = "crossplane-state 1\n";

const FORMAT: &str = "format";
const PID: &str = "pid";
const KUBECONFIG: &str = "kubeconfig";
const CONTROL_PLANE: &str = "control-plane";
const TLS: &str = "tls";
const REPLICAS: &str = "replicas";
/// These two are within [`REPLICAS`], since a user may have put folders of these names beside that.
const IMAGES: &str = "images";
const PODS: &str = "pods";
const LOGS: &str = "logs";
const PREVIOUS_LOGS: &str = "logs.previous";

/// What we may replace or remove, once the folder is marked as ours.
const ENTRIES: [&str; 7] = [
    PID,
    KUBECONFIG,
    CONTROL_PLANE,
    TLS,
    REPLICAS,
    LOGS,
    PREVIOUS_LOGS,
];

/// The state folder of a user who names none.
pub fn default_state_dir() -> Option<PathBuf> {
    Some(user_dir("XDG_STATE_HOME", ".local/state")?.join("crossplane"))
}

/// Why a folder cannot be the state folder.
#[derive(Debug, thiserror::Error)]
pub enum StateError {
    #[error(
        "the state folder {} is in use by another supervisor{}; stop that one, or choose another \
         folder with --state-dir",
        dir.display(),
        pid.map(|pid| format!(" (pid {pid})")).unwrap_or_default()
    )]
    Held {
        dir: PathBuf,
        /// The other supervisor's process, if it has recorded it yet.
        pid: Option<u32>,
    },
    /// The folder holds somebody else's file under a name that we would use.
    #[error(
        "{} is in the way, and is not ours to replace; choose an empty folder with --state-dir",
        .0.display()
    )]
    Occupied(PathBuf),
    /// Another release, or another program, wrote the folder.
    #[error(
        "{} names a format that this release cannot read; use the release that wrote it, or choose \
         another folder with --state-dir",
        .0.display()
    )]
    Format(PathBuf),
    #[error(transparent)]
    File(#[from] FileError),
}

/// A state folder that this process holds.
#[derive(Debug)]
pub(super) struct StateDir {
    path: PathBuf,
    publishes_kubeconfig: bool,
    /// The kernel releases the lock however we end, so none is ever stale.
    _lock: File,
}

impl StateDir {
    /// Creates or reopens the folder, and clears what only meant something to the last run.
    pub(super) fn open(path: &Path, publishes_kubeconfig: bool) -> Result<Self, StateError> {
        let create = || {
            DirBuilder::new().recursive(true).mode(0o700).create(path)?;
            std::path::absolute(path)
        };
        let path = create().map_err(FileError::on("create the state folder", path))?;
        let lock = lock(&path)?;
        claim(&path)?;
        let state = Self {
            path,
            publishes_kubeconfig,
            _lock: lock,
        };
        state.withdraw_kubeconfig()?;
        write_private(&state.path.join(PID), format!("{}\n", std::process::id()))?;
        state.rotate_logs()?;
        Ok(state)
    }

    pub(super) fn path(&self) -> &Path {
        &self.path
    }

    pub(super) fn control_plane_dir(&self) -> PathBuf {
        self.path.join(CONTROL_PLANE)
    }

    pub(super) fn images_dir(&self) -> PathBuf {
        self.path.join(REPLICAS).join(IMAGES)
    }

    /// What a killed supervisor's pods have left is removed.
    pub(super) fn fresh_pods_dir(&self) -> Result<PathBuf, FileError> {
        let path = private_dir(&self.path.join(REPLICAS).join(PODS))?;
        fs::remove_dir_all(&path).map_err(FileError::on("remove", &path))?;
        private_dir(&path)
    }

    pub(super) fn log_dir(&self) -> PathBuf {
        self.path.join(LOGS)
    }

    pub(super) fn replica_log(&self, number: usize) -> PathBuf {
        self.log_dir().join(format!("replica-{number}.log"))
    }

    pub(super) fn tls_dir(&self) -> Result<PathBuf, FileError> {
        private_dir(&self.path.join(TLS))
    }

    pub(super) fn replica_dir(&self, number: usize) -> Result<PathBuf, FileError> {
        private_dir(&self.path.join(REPLICAS).join(number.to_string()))
    }

    /// The file that exists only while all is ready. Another cluster's credentials are never copied.
    pub(super) fn ready_file(&self) -> Option<PathBuf> {
        self.publishes_kubeconfig
            .then(|| self.path.join(KUBECONFIG))
    }

    /// Returns the kubeconfig that the user should use.
    pub(super) fn publish_kubeconfig(&self, source: &Path) -> Result<PathBuf, FileError> {
        let Some(path) = self.ready_file() else {
            return Ok(source.to_owned());
        };
        let contents = fs::read(source).map_err(FileError::on("read", source))?;
        write_private(&path, contents)?;
        Ok(path)
    }

    pub(super) fn withdraw_kubeconfig(&self) -> Result<(), FileError> {
        self.ready_file()
            .map_or(Ok(()), |path| remove_if_present(&path))
    }

    fn rotate_logs(&self) -> Result<(), FileError> {
        let (logs, previous) = (self.log_dir(), self.path.join(PREVIOUS_LOGS));
        if logs.exists() {
            if previous.exists() {
                fs::remove_dir_all(&previous).map_err(FileError::on("remove", &previous))?;
            }
            fs::rename(&logs, previous).map_err(FileError::on("rename", &logs))?;
        }
        private_dir(&logs).map(drop)
    }
}

impl Drop for StateDir {
    fn drop(&mut self) {
        let _ = remove_if_present(&self.path.join(PID));
    }
}

fn lock(dir: &Path) -> Result<File, StateError> {
    let file = File::open(dir).map_err(FileError::on("open", dir))?;
    match file.try_lock() {
        Ok(()) => Ok(file),
        Err(TryLockError::Error(error)) => Err(FileError::on("lock", dir)(error).into()),
        Err(TryLockError::WouldBlock) => Err(StateError::Held {
            dir: dir.to_owned(),
            pid: read_if_present(&dir.join(PID))?.and_then(|pid| pid.trim().parse().ok()),
        }),
    }
}

/// Marks a folder as ours, unless that would put somebody else's files at risk.
fn claim(dir: &Path) -> Result<(), StateError> {
    let marker = dir.join(FORMAT);
    match read_if_present(&marker)?.as_deref() {
        Some(CURRENT_FORMAT) => Ok(()),
        Some(_) => Err(StateError::Format(marker)),
        None => {
            let mut entries = ENTRIES.iter().map(|name| dir.join(name));
            match entries.find(|entry| entry.symlink_metadata().is_ok()) {
                Some(entry) => Err(StateError::Occupied(entry)),
                None => Ok(write_private(&marker, CURRENT_FORMAT)?),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::eventually;

    /// A child that another test is just starting can hold the last lock until it runs its program.
    async fn reopen(dir: &Path) -> StateDir {
        let mut state = None;
        eventually("the lock is free", async || {
            state = StateDir::open(dir, true).ok();
            state.is_some()
        })
        .await;
        state.unwrap()
    }

    #[test]
    fn a_held_folder_is_refused_and_left_as_it_is() {
        let dir = tempfile::tempdir().unwrap();
        let first = StateDir::open(dir.path(), true).unwrap();
        let kubeconfig = first.ready_file().unwrap();
        fs::write(&kubeconfig, "in use").unwrap();

        let error = StateDir::open(dir.path(), true).unwrap_err().to_string();
        let holder = format!("another supervisor (pid {})", std::process::id());
        assert!(error.contains(&holder), "{error}");
        assert!(kubeconfig.exists() && dir.path().join(PID).exists());
    }

    #[test]
    fn somebody_elses_files_are_never_replaced() {
        for name in ENTRIES.into_iter().chain([FORMAT]) {
            let dir = tempfile::tempdir().unwrap();
            let theirs = dir.path().join(name);
            fs::write(&theirs, "precious").unwrap();

            let error = StateDir::open(dir.path(), true).unwrap_err().to_string();
            assert!(error.starts_with(theirs.to_str().unwrap()), "{error}");
            assert_eq!(fs::read_to_string(theirs).unwrap(), "precious");
            assert_eq!(fs::read_dir(&dir).unwrap().count(), 1);
        }
    }

    #[tokio::test]
    async fn reopening_drops_a_stale_kubeconfig_and_keeps_the_last_logs() {
        let dir = tempfile::tempdir().unwrap();
        for run in ["first", "second"] {
            let state = reopen(dir.path()).await;
            fs::write(state.replica_log(1), run).unwrap();
            fs::write(state.ready_file().unwrap(), run).unwrap();
        }
        let state = reopen(dir.path()).await;
        assert!(!state.ready_file().unwrap().exists() && !state.replica_log(1).exists());
        let kept = fs::read_to_string(dir.path().join("logs.previous/replica-1.log"));
        assert_eq!(kept.unwrap(), "second");
    }
}
