//! The manual's console examples. Each page has a control plane of its own.

use std::path::Path;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use crossplane_e2e::Local;
use crossplane_manual::Page;
use crossplane_manual::examples::{Step, is_as_shown, steps};
use crossplane_testkit::eventually;

use crate::examples::Terminal;

const SCRIPTS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/testdata/manual");

async fn follow(steps: &[Step]) -> Result<()> {
    let local = Local::start(&[]).await?;
    let exports = format!(
        "export KUBECONFIG=$PWD/.state/kubeconfig PATH=$PWD/.tools/bin:$PATH MANUAL='{SCRIPTS}'"
    );
    let terminal = Terminal::beside(&local, &exports)?;
    for step in steps {
        match step {
            Step::Setup(name) => {
                let script = format!(r#"sh -e "$MANUAL/{name}.sh""#);
                terminal.succeed(&script).await?;
            }
            Step::File { name, text } => {
                let path = terminal.folder().join(name);
                fs::create_dir_all(path.parent().unwrap_or(Path::new("")))?;
                fs::write(path, text)?;
            }
            Step::Command { line, shown } => until_as_shown(&terminal, line, shown).await?,
        }
    }
    Ok(())
}

/// A reader types slowly enough for statuses and caches to catch up, so a command is tried again.
async fn until_as_shown(terminal: &Terminal, line: &str, shown: &str) -> Result<()> {
    eventually(&format!("$ {line}"), || async {
        let output = terminal.run(&format!("exec 2>&1\n{line}")).await?;
        let printed = String::from_utf8_lossy(&output.stdout);
        ensure!(
            is_as_shown(&printed, shown)?,
            "it prints\n{printed}\nand the page shows\n{shown}"
        );
        Ok(())
    })
    .await
}

/// `MANUAL_PAGE` selects one page, by its name without `.md`.
#[tokio::test]
async fn each_console_example_prints_what_the_page_shows() -> Result<()> {
    let only = env::var_os("MANUAL_PAGE");
    let (mut followed, mut failures) = (0, Vec::new());
    for page in Page::all_in("docs")? {
        let name = page.path.display().to_string();
        let steps = steps(&page).context(name.clone())?;
        let is_selected = only.is_none() || only.as_deref() == page.path.file_stem();
        if is_selected && steps.iter().any(|it| matches!(it, Step::Command { .. })) {
            followed += 1;
            failures.extend(follow(&steps).await.context(name).err());
        }
    }
    let failures: Vec<_> = failures.iter().map(|it| format!("{it:#}")).collect();
    ensure!(failures.is_empty(), "{}", failures.join("\n\n"));
    ensure!(followed > 0, "no page has a console example");
    Ok(())
}
