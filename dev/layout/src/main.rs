//! Lints the workspace around the current folder. `make lint` runs this.

use std::path::Path;
use std::process::ExitCode;

fn main() -> anyhow::Result<ExitCode> {
    let violations = crossplane_layout::check(Path::new("."))?;
    for violation in &violations {
        eprintln!("error: {violation}");
    }
    Ok(if violations.is_empty() {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    })
}
