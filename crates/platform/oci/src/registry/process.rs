//! The variables of this process, and the programs that it runs for credentials.

use std::collections::HashMap;
use std::io::{self, ErrorKind};
use std::process::{Output, Stdio};

use tokio::io::AsyncWriteExt;
use tokio::process::Command;
use tokio::time::timeout;

use crate::registry::transport::TIMEOUT;

/// Environment variables. An empty one counts as unset. There is no `Debug`, since they hold secrets.
#[derive(Clone)]
pub(crate) struct Variables(HashMap<String, String>);

impl FromIterator<(String, String)> for Variables {
    fn from_iter<T: IntoIterator<Item = (String, String)>>(pairs: T) -> Self {
        let pairs = pairs.into_iter();
        Self(pairs.filter(|(_, value)| !value.is_empty()).collect())
    }
}

impl Variables {
    pub(crate) fn of_process() -> Self {
        std::env::vars_os()
            .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)))
            .collect()
    }

    pub(crate) fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    pub(crate) fn to_map(&self) -> HashMap<String, String> {
        self.0.clone()
    }

    /// Runs a program with these variables. What it writes to standard error may be secret, and is dropped.
    pub(crate) async fn run(
        &self,
        program: &str,
        args: &[&str],
        input: &str,
    ) -> io::Result<Output> {
        let mut child = Command::new(program)
            .args(args)
            .env_clear()
            .envs(&self.0)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .kill_on_drop(true)
            .spawn()?;
        let finish = async {
            if let Some(mut stdin) = child.stdin.take() {
                // A program may answer without reading its input.
                stdin.write_all(input.as_bytes()).await.ok();
            }
            child.wait_with_output().await
        };
        timeout(TIMEOUT, finish)
            .await
            .map_err(|_| ErrorKind::TimedOut)?
    }
}
