//! Child processes that outlive neither their test nor the test process.

use std::io::Write;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::{fs, io};

use anyhow::{Context, Result, bail, ensure};
use crossplane_testkit::eventually;
use parking_lot::Mutex;
use rustix::process::{Pid, Signal, kill_process};

use crate::logs;

/// Reads from a pipe that only the test process holds, so it sees that process end however it
/// ends. A line says that the child is gone, and that its id may now be somebody else's. The
/// child's own children may still be writing as they die, hence the second try.
const JANITOR: &str =
    r#"read -r _ || kill -s KILL "$1"; read -r _; rm -rf "$2" || { sleep 2; rm -rf "$2"; }"#;

/// A running program with a temporary folder. Its output is shown if the test fails.
#[derive(Debug)]
pub struct Process {
    name: String,
    pid: u32,
    dir: PathBuf,
    children: Mutex<Children>,
}

#[derive(Debug)]
struct Children {
    program: Child,
    janitor: Child,
    exit: Option<ExitStatus>,
}

impl Process {
    /// Runs `command`. Its output is shown under `name`.
    pub fn spawn(name: &str, command: Command) -> Result<Self> {
        Self::spawn_with_dir(name, |_| command)
    }

    /// Like [`Self::spawn`], for a command that needs a folder which goes when the process does.
    pub fn spawn_with_dir(name: &str, command: impl FnOnce(&Path) -> Command) -> Result<Self> {
        let dir = tempfile::Builder::new()
            .prefix("crossplane-e2e-")
            .tempdir()?;
        let mut program = command(dir.path())
            .stdin(Stdio::null())
            .stdout(fs::File::create(dir.path().join("stdout"))?)
            .stderr(fs::File::create(dir.path().join("stderr"))?)
            .spawn()
            .with_context(|| format!("cannot run {name}"))?;
        let janitor = Command::new("/bin/sh")
            .args(["-c", JANITOR, "janitor", &program.id().to_string()])
            .arg(dir.path())
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            // In a group of its own, it survives the Ctrl-C that ends the tests.
            .process_group(0)
            .spawn()
            .inspect_err(|_| drop(program.kill()))
            .context("cannot run a shell")?;
        Ok(Self {
            name: name.to_owned(),
            pid: program.id(),
            dir: dir.keep(),
            children: Mutex::new(Children {
                program,
                janitor,
                exit: None,
            }),
        })
    }

    pub fn pid(&self) -> u32 {
        self.pid
    }

    /// The temporary folder.
    pub fn dir(&self) -> &Path {
        &self.dir
    }

    /// Sends a signal. It is an error if the process has ended.
    pub fn signal(&self, signal: Signal) -> Result<()> {
        self.ensure_running()?;
        send_signal(self.pid, signal)
    }

    /// All that it has written to its standard output.
    pub fn stdout(&self) -> String {
        logs::read(&self.dir.join("stdout"))
    }

    /// All that it has written to its standard error.
    pub fn stderr(&self) -> String {
        logs::read(&self.dir.join("stderr"))
    }

    /// Waits for a line of standard output that starts with `prefix`, and returns the rest of it.
    pub async fn line(&self, prefix: &str) -> Result<String> {
        let what = format!("{} to print {prefix:?}", self.name);
        eventually(&what, || async {
            let running = self.ensure_running();
            let output = self.stdout();
            let mut lines = output.split_inclusive('\n');
            match lines.find_map(|line| line.strip_prefix(prefix)?.strip_suffix('\n')) {
                Some(rest) => Ok(Ok(rest.to_owned())),
                None if running.is_ok() => bail!("its output is {output:?}"),
                None => Ok(running.map(|()| output)),
            }
        })
        .await?
    }

    /// Waits for the process to end.
    pub async fn exited(&self) -> Result<ExitStatus> {
        let what = format!("{} to end", self.name);
        eventually(&what, || async {
            self.children.lock().poll()?.context("it is running")
        })
        .await
    }

    pub fn is_running(&self) -> bool {
        self.ensure_running().is_ok()
    }

    fn ensure_running(&self) -> Result<()> {
        match self.children.lock().poll()? {
            Some(status) => bail!("{} has ended: {status}", self.name),
            None => Ok(()),
        }
    }
}

impl Children {
    fn poll(&mut self) -> io::Result<Option<ExitStatus>> {
        if self.exit.is_none() {
            self.exit = self.program.try_wait()?;
            if let (Some(_), Some(janitor)) = (self.exit, &mut self.janitor.stdin) {
                janitor.write_all(b"\n")?;
            }
        }
        Ok(self.exit)
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        for (stream, text) in [("stdout", self.stdout()), ("stderr", self.stderr())] {
            logs::show(
                &format!("{} (pid {}), {stream}", self.name, self.pid),
                &text,
            );
        }
        // Waiting closes the janitor's pipe, which sets it to work.
        let children = self.children.get_mut();
        let _ = children.janitor.wait();
        let _ = children.program.wait();
    }
}

/// Runs a program to its end, and returns its output.
pub async fn run(program: &str, args: &[&str]) -> Result<String> {
    let output = tokio::process::Command::new(program)
        .args(args)
        .kill_on_drop(true)
        .output()
        .await;
    let output = output.with_context(|| format!("cannot run {program}"))?;
    let complaint = String::from_utf8_lossy(&output.stderr);
    ensure!(
        output.status.success(),
        "{program} {args:?} failed: {complaint}"
    );
    Ok(String::from_utf8(output.stdout)?)
}

pub(crate) fn send_signal(pid: u32, signal: Signal) -> Result<()> {
    let target = Pid::from_raw(pid.try_into()?).context("0 is not a process id")?;
    kill_process(target, signal).with_context(|| format!("cannot signal process {pid}"))
}
