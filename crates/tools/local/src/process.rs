//! Child processes that cannot outlive this one.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::Duration;
use std::{fmt, io};

use rustix::process::{Pid, Signal, kill_process};
use tokio::signal::unix::{SignalKind, signal};

use crate::files::{FileError, private_file};

/// Waits for the end of its input, removes the file named as its argument, and kills its own process
/// group. The kernel sends SIGHUP to a group that loses its parent while a member is frozen.
const WATCHDOG: &str =
    r#"trap '' HUP INT TERM; read -r _; command -p rm -f -- "$@"; kill -s KILL 0"#;

/// How much of a log an [`Exit`] quotes.
const TAIL_BYTES: u64 = 4096;
const TAIL_LINES: usize = 8;

/// A process could not be started.
#[derive(Debug, thiserror::Error)]
pub enum SpawnError {
    #[error(transparent)]
    Log(#[from] FileError),
    #[error("cannot run {}", program.display())]
    Run { program: PathBuf, source: io::Error },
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
    /// Creates a group. The file `marker` is removed when the group ends.
    pub(crate) fn new(marker: Option<&Path>) -> Result<Self, SpawnError> {
        let mut command = Command::new("/bin/sh");
        command
            .args(["-c", WATCHDOG, "watchdog"])
            .args(marker)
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
        drop(self.watchdog.stdin.take());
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
    text.replace(crossplane_object::text::is_command, " ")
}

/// How a process ended. The alternate format, `{:#}`, also quotes the end of its output.
#[derive(Clone, Debug)]
pub struct Exit {
    status: Option<ExitStatus>,
    log: PathBuf,
    last_lines: Vec<String>,
}

impl Exit {
    /// The end of the output on one line, for a log that is not kept.
    pub fn last_words(&self) -> String {
        self.last_lines.join(" | ")
    }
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

#[cfg(test)]
mod tests {
    use std::os::unix::process::ExitStatusExt;

    use super::*;
    use crate::testing::{PATIENCE, eventually, shell};

    fn signal_of(exit: &Exit) -> Option<i32> {
        exit.status?.signal()
    }

    /// Closing the pipe is all that the death of this process would do.
    #[tokio::test]
    async fn the_end_of_a_group_kills_even_frozen_members_and_removes_its_marker() {
        let dir = tempfile::tempdir().unwrap();
        let marker = dir.path().join("-a marker; $(exit)");
        File::create(&marker).unwrap();
        let group = Group::new(Some(&marker)).unwrap();
        let log = dir.path().join("log");
        let mut running = group.spawn(shell("exec sleep 600"), &log).unwrap();
        let mut frozen = group.spawn(shell("exec sleep 600"), &log).unwrap();
        kill_process(Pid::from_child(&frozen.child), Signal::STOP).unwrap();

        drop(group);
        assert!(!marker.exists());
        for process in [&mut running, &mut frozen] {
            let exit = process.exited().await;
            assert_eq!(signal_of(&exit), Some(Signal::KILL.as_raw()));
        }
    }

    #[tokio::test]
    async fn a_frozen_process_gets_to_stop_in_order_and_a_stubborn_one_is_killed() {
        let dir = tempfile::tempdir().unwrap();
        let group = Group::new(None).unwrap();
        for (name, on_term, grace, output) in [
            ("tidy", "echo down; exit", PATIENCE, "up\ndown\n"),
            ("stubborn", "", Duration::from_millis(50), "up\n"),
        ] {
            let log = dir.path().join(name);
            let script = format!("trap '{on_term}' TERM; echo up; while :; do sleep 1; done");
            let process = group.spawn(shell(&script), &log).unwrap();
            let read = || std::fs::read_to_string(&log).unwrap();
            eventually("it has set its trap", async || read() == "up\n").await;
            let pid = Pid::from_child(&process.child);
            kill_process(pid, Signal::STOP).unwrap();

            process.stop(grace).await;
            assert_eq!(read(), output);
            assert!(rustix::process::test_kill_process(pid).is_err());
        }
    }

    #[tokio::test]
    async fn an_exit_quotes_only_the_last_lines_of_its_own_output_as_plain_text() {
        let dir = tempfile::tempdir().unwrap();
        let (group, log) = (Group::new(None).unwrap(), dir.path().join("log"));
        let run = async |script| group.spawn(shell(script), &log).unwrap().exited().await;

        let verbose = run("seq 10000").await;
        assert_eq!(verbose.last_lines.len(), TAIL_LINES);
        assert_eq!(verbose.last_lines.last().unwrap(), "10000");
        let short = run(r"printf 'no\033[2J\342\200\256!\n' >&2; exit 3").await;
        assert_eq!(
            format!("{short:#}"),
            format!("exit status: 3; see {}\n  | no [2J !", log.display())
        );
    }
}
