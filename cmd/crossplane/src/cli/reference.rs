//! The manual's reference of the commands and their flags, from their definitions.

use std::fmt::Write;

use clap::{Arg, ArgAction, Command};
use crossplane_manual::generated::{self, cell};

use super::commands::command;

const INTRODUCTION: &str = "# Commands and flags

Each command, as `--help` describes it. A flag overrides its variable. A switch can be turned off as `--name=false`.
[Configuration](configuration.md) says how the flags of `core start` work together.
";

/// The commands that do something and are not hidden, each with the words that call it.
pub fn leaves<'a>(command: &'a Command, path: &str) -> Vec<(String, &'a Command)> {
    if !command.has_subcommands() {
        return vec![(path.to_owned(), command)];
    }
    let mut shown: Vec<_> = command.get_subcommands().collect();
    shown.sort_by_key(|it| it.get_display_order());
    shown
        .into_iter()
        .filter(|it| !it.is_hide_set())
        .flat_map(|it| leaves(it, &format!("{path} {}", it.get_name())))
        .collect()
}

fn spelling(flag: &Arg) -> String {
    let values = flag.get_value_names().unwrap_or_default();
    let takes_value = flag.get_action().takes_values() && !flag.is_require_equals_set();
    let mut words = Vec::from_iter(flag.get_short().map(|it| format!("-{it},")));
    words.extend(flag.get_long().map(|it| format!("--{it}")));
    words.extend(
        values
            .iter()
            .filter(|_| takes_value)
            .map(ToString::to_string),
    );
    format!("`{}`", words.join(" "))
}

fn row(flag: &Arg) -> String {
    let help = flag.get_long_help().or(flag.get_help());
    let mut meaning = help.map(ToString::to_string).unwrap_or_default();
    let mut values = flag.get_possible_values();
    values.retain(|it| !it.is_hide_set() && !flag.is_require_equals_set());
    if !values.is_empty() {
        let names: Vec<_> = values
            .iter()
            .map(clap::builder::PossibleValue::get_name)
            .collect();
        write!(meaning, " (`{}`)", names.join("`, `")).unwrap();
    }
    let quoted = |it: &std::ffi::OsStr| format!("`{}`", it.display());
    let defaults = flag.get_default_values().iter().filter(|it| !it.is_empty());
    let default: Vec<_> = defaults.map(|it| quoted(it)).collect();
    let variable = flag.get_env().map(quoted).unwrap_or_default();
    let cells = [spelling(flag), meaning, default.join(", "), variable];
    format!("| {} |\n", cells.map(|it| cell(&it)).join(" | "))
}

/// One table for each heading of the help.
fn tables(page: &mut String, command: &Command) {
    let mut tables: Vec<(Option<&str>, String)> = Vec::new();
    let is_shown = |it: &&Arg| !it.is_hide_set() && !matches!(it.get_action(), ArgAction::Help);
    for flag in command.get_arguments().filter(is_shown) {
        let heading = flag.get_help_heading();
        match tables.iter_mut().find(|(it, _)| *it == heading) {
            Some((_, rows)) => rows.push_str(&row(flag)),
            None => tables.push((heading, row(flag))),
        }
    }
    for (heading, rows) in tables {
        let title = heading.unwrap_or("Argument or flag");
        let header = format!("| {title} | Meaning | Default | Variable |\n|---|---|---|---|");
        write!(page, "\n{header}\n{rows}").unwrap();
    }
}

#[test]
fn the_reference_of_the_flags_is_current() {
    let (root, mut page) = (command(), INTRODUCTION.to_owned());
    page.push_str("\nEvery command takes these:\n");
    tables(&mut page, &root);
    for (path, leaf) in leaves(&root, "crossplane") {
        let about = cell(&leaf.get_about().unwrap().to_string());
        let examples = leaf.get_after_help().unwrap().to_string();
        let examples: Vec<_> = examples.lines().skip(1).map(str::trim).collect();
        let examples = examples.join("\n");
        write!(page, "\n## {path}\n\n{about}.\n\n```sh\n{examples}\n```\n").unwrap();
        tables(&mut page, leaf);
    }
    generated::check("docs/reference/flags.md", &page).unwrap();
}
