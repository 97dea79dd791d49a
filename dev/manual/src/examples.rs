//! A page's console examples as steps to run, and whether an output is the one that is shown.
//!
//! `CONTRIBUTING.md` has the format.

use anyhow::{Context, Result};
use pulldown_cmark::{CodeBlockKind, Event, Tag, TagEnd};
use regex::Regex;

use crate::page::Page;

/// What differs from one run to the next: UIDs, times, ages, hashes and generated suffixes of names.
const VARYING: &str = r"(?x)
    \b[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}\b
  | \b\d{4}-\d\d-\d\d([T\ ]\d\d:\d\d(:\d\d)?(Z|\ UTC)?)?
  | \b\d\d:\d\d:\d\d\b
  | \b(\d+(\.\d+)?\ ?(ms|[smhd]))+\b
  | -([0-9a-f]{7}|[0-9a-f]{12}|[bcdfghj-np-tv-z0-9]{5})\b
";

#[derive(Debug, PartialEq, Eq)]
pub enum Step {
    /// Runs the script of this name, which the reader does not see.
    Setup(String),
    /// Saves a block of the page.
    File {
        name: String,
        text: String,
    },
    Command {
        line: String,
        shown: String,
    },
}

/// The steps of a page, in its order.
pub fn steps(page: &Page) -> Result<Vec<Step>> {
    let (mut steps, mut file, mut block) = (Vec::new(), None, String::new());
    let mut is_console = false;
    for event in page.events() {
        match event {
            Event::Html(comment) => {
                let directive = |name| {
                    let rest = comment.trim().strip_prefix("<!-- ")?.strip_prefix(name)?;
                    Some(rest.strip_suffix(" -->")?.to_owned())
                };
                steps.extend(directive("setup: ").map(Step::Setup));
                file = directive("file: ").or(file);
            }
            Event::Start(Tag::CodeBlock(kind)) => {
                is_console = matches!(kind, CodeBlockKind::Fenced(it) if &*it == "console");
                block.clear();
            }
            Event::Text(text) => block.push_str(&text),
            Event::End(TagEnd::CodeBlock) => match file.take() {
                Some(name) => steps.push(Step::File {
                    name,
                    text: block.clone(),
                }),
                None if is_console => steps.extend(commands(&block)?),
                None => {}
            },
            _ => {}
        }
    }
    Ok(steps)
}

fn commands(block: &str) -> Result<Vec<Step>> {
    let mut commands: Vec<(String, String)> = Vec::new();
    for line in block.split_inclusive('\n') {
        if let Some(command) = line.strip_prefix("$ ") {
            commands.push((command.to_owned(), String::new()));
            continue;
        }
        let (command, shown) = commands
            .last_mut()
            .with_context(|| format!("a console block must begin with a command: {line}"))?;
        if command.ends_with("\\\n") {
            command.push_str(line);
        } else {
            shown.push_str(line);
        }
    }
    let step = |(line, shown)| Step::Command { line, shown };
    Ok(commands.into_iter().map(step).collect())
}

/// Whether `printed` is what is `shown`, in which a line `...` stands for any lines. Columns may
/// have other widths.
pub fn is_as_shown(printed: &str, shown: &str) -> Result<bool> {
    let varying = Regex::new(VARYING)?;
    let lines = |text: &str| {
        let masked = varying.replace_all(text.trim(), "*");
        let spaced = |line: &str| line.split_whitespace().collect::<Vec<_>>().join(" ") + "\n";
        masked.lines().map(spaced).collect::<Vec<_>>()
    };
    let pattern = |line: &String| match line.as_str() {
        "...\n" => r"(.*\n)*".to_owned(),
        _ => regex::escape(line),
    };
    let pattern: String = lines(shown).iter().map(pattern).collect();
    Ok(Regex::new(&format!("^{pattern}$"))?.is_match(&lines(printed).concat()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_page_is_read_into_steps() {
        let text = "<!-- setup: scene -->\n<!-- file: a.yaml -->\n```yaml\na: 1\n```\n\n```sh\nnot run\n```\n\n\
            ```console\n$ cat \\\n  a.yaml\na: 1\n$ true\n```\n";
        let page = Page {
            path: "x.md".into(),
            text: text.to_owned(),
        };
        let command = |line: &str, shown: &str| Step::Command {
            line: line.to_owned(),
            shown: shown.to_owned(),
        };
        let file = Step::File {
            name: "a.yaml".to_owned(),
            text: "a: 1\n".to_owned(),
        };
        let expected = [
            Step::Setup("scene".to_owned()),
            file,
            command("cat \\\n  a.yaml\n", "a: 1\n"),
            command("true\n", ""),
        ];
        assert_eq!(steps(&page).unwrap(), expected);
    }

    #[test]
    fn only_what_varies_may_differ() {
        for (printed, shown, expected) in [
            ("db-x7k2p   3s", "db-zlhg4 2m10s", true),
            (
                "db-662fa48 2031-01-02T03:04:05Z",
                "db-0abc123 2030-06-07T08:09:10Z",
                true,
            ),
            ("db-large", "db-small", false),
            ("2 of 3", "1 of 3", false),
            ("a\nb\nc\nd", "a\n...\nd", true),
            ("a\nd", "a\n...\nd", true),
            ("a\nb\nc", "a\n...\nd", false),
            ("a\nb", "a", false),
            ("error", "", false),
            ("", "", true),
        ] {
            assert_eq!(is_as_shown(printed, shown).unwrap(), expected, "{printed}");
        }
    }
}
