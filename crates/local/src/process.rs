//! Child processes that cannot outlive this one.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::Duration;
use std::{fmt, mem};

use rustix::process::{Pid, Signal, kill_process};
use tokio::signal::unix::{SignalKind, signal};

use crate::files::{FileError, private_file};

/// Waits for the end of its input, removes the files named as arguments, and kills its own process
/// group. The kernel sends SIGHUP to a group that loses its parent while a member is frozen.
const WATCHDOG: &str = r#"trap '' HUP INT TERM; read -r _; rm -f -- "$@"; kill -s KILL 0"#;

/// How much of a log an [`Exit`] quotes.
const TAIL_BYTES: u64 = 4096;
const TAIL_LINES: usize = 8;

/// A process could not be started.
#[derive(Debug, thiserror::Error)]
pub enum SpawnError {
    /// Its log could not be opened.
    #[error(transparent)]
    Log(#[from] FileError),
    /// Its program could not be run.
    #[error("cannot run {}", program.display())]
    Run {
        /// The program.
        program: PathBuf,
        /// The cause.
        source: io::Error,
    },
}

/// A process group that is killed when this value is dropped or this process ends, however it ends.
///
/// The group's leader is a shell that reads from a pipe whose other end only we hold, so the kernel
/// itself tells it of our death. Being a group apart also keeps the terminal's Ctrl-C from the
/// members, which lets us stop them in order.
#[derive(Debug)]
pub(crate) struct Group {
    watchdog: Child,
}

impl Group {
    /// Creates a group. The files in `markers` are removed when it ends.
    pub(crate) fn new(markers: &[&Path]) -> Result<Self, SpawnError> {
        let mut command = Command::new("/bin/sh");
        command
            .args(["-c", WATCHDOG, "watchdog"])
            .args(markers)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .process_group(0);
        spawn(&mut command).map(|watchdog| Self { watchdog })
    }

    /// Starts a member, and appends its output to `log`.
    pub(crate) fn spawn(&self, mut command: Command, log: &Path) -> Result<Process, SpawnError> {
        let open = || {
            let mut file = private_file().append(true).open(log)?;
            Ok((file.seek(SeekFrom::End(0))?, file.try_clone()?, file))
        };
        let (log_start, stdout, stderr) = open().map_err(FileError::on("open", log))?;
        command
            .stdin(Stdio::null())
            .stdout(stdout)
            .stderr(stderr)
            .process_group(self.watchdog.id().cast_signed());
        Ok(Process {
            child: spawn(&mut command)?,
            log: log.to_owned(),
            log_start,
        })
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        drop(mem::take(&mut self.watchdog.stdin));
        let _ = self.watchdog.wait();
    }
}

fn spawn(command: &mut Command) -> Result<Child, SpawnError> {
    command.spawn().map_err(|source| SpawnError::Run {
        program: command.get_program().into(),
        source,
    })
}

/// A member of a [`Group`], killed on drop. Unlike tokio's child it belongs to no runtime, and it
/// is gone, with its ports and locks, by the time that `drop` returns.
#[derive(Debug)]
pub(crate) struct Process {
    child: Child,
    log: PathBuf,
    log_start: u64,
}

impl Process {
    pub(crate) fn id(&self) -> u32 {
        self.child.id()
    }

    /// Waits for the process to end. Safe to cancel.
    pub(crate) async fn exited(&mut self) -> Exit {
        Exit {
            status: self.wait().await.ok(),
            last_lines: self.last_lines().unwrap_or_default(),
            log: self.log.clone(),
        }
    }

    /// Asks the process to end, and kills it after `grace`.
    pub(crate) async fn stop(mut self, grace: Duration) {
        // Once a child has been waited for, its id may be somebody else's.
        if let Ok(None) = self.child.try_wait() {
            // A frozen process has to run in order to act on the request.
            for signal in [Signal::TERM, Signal::CONT] {
                let _ = kill_process(Pid::from_child(&self.child), signal);
            }
            let _ = tokio::time::timeout(grace, self.wait()).await;
        }
    }

    async fn wait(&mut self) -> io::Result<ExitStatus> {
        let mut any_child_changed = signal(SignalKind::child())?;
        loop {
            if let Some(status) = self.child.try_wait()? {
                return Ok(status);
            }
            any_child_changed.recv().await;
        }
    }

    fn last_lines(&self) -> io::Result<Vec<String>> {
        let mut log = File::open(&self.log)?;
        let start = log.metadata()?.len().saturating_sub(TAIL_BYTES);
        log.seek(SeekFrom::Start(start.max(self.log_start)))?;
        let mut tail = Vec::new();
        log.take(TAIL_BYTES).read_to_end(&mut tail)?;
        let tail = String::from_utf8_lossy(&tail);
        let skipped = tail.lines().count().saturating_sub(TAIL_LINES);
        Ok(tail.lines().skip(skipped).map(printable).collect())
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// Keeps text from outside from steering the terminal.
pub(crate) fn printable(text: &str) -> String {
    text.replace(char::is_control, " ")
}

/// How a process ended. The alternate format, `{:#}`, also quotes the end of its output.
#[derive(Clone, Debug)]
pub struct Exit {
    status: Option<ExitStatus>,
    log: PathBuf,
    last_lines: Vec<String>,
}

impl fmt::Display for Exit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(status) = self.status {
            write!(f, "{status}; ")?;
        }
        write!(f, "see {}", self.log.display())?;
        if f.alternate() {
            for line in &self.last_lines {
                write!(f, "\n  | {line}")?;
            }
        }
        Ok(())
    }
}
