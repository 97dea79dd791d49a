//! What commands that answer a person have in common: colour and output.

use std::env;
use std::error::Error;
use std::fmt::Display;
use std::io::{self, ErrorKind, IsTerminal, Write};

use anyhow::{Context, Result};
use crossplane_text::{Palette, printable};
use kube::client::AuthError;
use kube::config::KubeconfigError;

/// Colour is for a terminal whose user has not turned it off.
pub fn palette() -> Palette {
    let is_refused = env::var_os("NO_COLOR").is_some_and(|it| !it.is_empty())
        || env::var_os("TERM").is_some_and(|it| it == "dumb");
    if io::stdout().is_terminal() && !is_refused {
        Palette::Coloured
    } else {
        Palette::Plain
    }
}

/// Writes text that has been made printable. A reader that has gone, as `head` does, is no error.
pub fn print(text: &str) -> Result<()> {
    let mut output = io::stdout().lock();
    match output
        .write_all(text.as_bytes())
        .and_then(|()| output.flush())
    {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        outcome => outcome.context("cannot write to standard output"),
    }
}

/// Prints a line. A reader that has gone, as `head` does, is no reason to stop a control plane.
pub fn say(line: impl Display) {
    let _ = writeln!(io::stdout(), "{line}");
}

/// Writes a line that is no part of the answer, on standard error.
pub fn remark(line: &str) {
    let _ = writeln!(io::stderr(), "{}", printable(line));
}

/// An error and its causes, without what kube quotes of a kubeconfig or of a credential program's
/// output. Either may hold a token.
pub fn describe(error: &(dyn Error + 'static)) -> String {
    let causes = std::iter::successors(Some(error), |it| (*it).source());
    causes.fold(crossplane_cluster::describe(error), |text, cause| {
        let whole = cause.to_string();
        let discreet = match (cause.downcast_ref(), cause.downcast_ref()) {
            (Some(KubeconfigError::Parse(_)), _) => whole.lines().take(1).collect(),
            (_, Some(AuthError::AuthExecParse(_))) => "its program printed no credential".into(),
            (_, Some(AuthError::AuthExecRun { out, .. })) => {
                let said = String::from_utf8_lossy(&out.stderr);
                format!("its program failed ({}) {}", out.status, said.trim())
            }
            _ => return text,
        };
        text.replace(&whole, discreet.trim_end())
    })
}
