//! What commands that answer a person have in common: colour and output.

use std::fmt::Display;
use std::io::{ErrorKind, IsTerminal, Write};
use std::{env, io};

use anyhow::{Context, Result};
use crossplane_object::text::{Palette, printable};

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

/// A bar on standard error, with a line above it for each new message. A terminal redraws the bar in
/// place, and a log gets a line for each change.
#[derive(Default)]
pub struct ProgressBar {
    bar: String,
    message: String,
}

impl ProgressBar {
    pub fn show(&mut self, bar: &str, message: &str) {
        Self::erase();
        if message != self.message {
            remark(message);
        }
        if io::stderr().is_terminal() {
            let _ = write!(io::stderr(), "{}", printable(bar));
        } else if bar != self.bar {
            remark(bar);
        }
        bar.clone_into(&mut self.bar);
        message.clone_into(&mut self.message);
    }

    fn erase() {
        if io::stderr().is_terminal() {
            let _ = write!(io::stderr(), "\r\u{1b}[K");
        }
    }
}

impl Drop for ProgressBar {
    fn drop(&mut self) {
        Self::erase();
    }
}
