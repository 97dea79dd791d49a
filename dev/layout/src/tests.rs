//! Each check, on small workspaces that keep or break its rule.

use std::fs;
use std::path::Path;

use tempfile::TempDir;

use crate::{check, circles};

fn write(root: &Path, file: &str, text: &str) {
    let path = root.join(file);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, text).unwrap();
}

/// The circles of a crate with these four files. `child` counts only if `a` declares it.
fn circles_of([lib, a, b, child]: [&str; 4]) -> Vec<String> {
    let root = TempDir::new().unwrap();
    write(root.path(), "c/src/lib.rs", &format!("mod a; mod b; {lib}"));
    write(root.path(), "c/src/a.rs", &format!("pub struct A; {a}"));
    write(root.path(), "c/src/b.rs", &format!("pub struct B; {b}"));
    write(
        root.path(),
        "c/src/a/child.rs",
        &format!("pub struct C; {child}"),
    );
    circles::check(root.path(), Path::new("c")).unwrap()
}

#[test]
fn files_that_import_each_other_are_a_circle() {
    let (siblings, family) = ("a.rs -> b.rs -> a.rs", "a/child.rs -> a.rs -> a/child.rs");
    let uses_a = "use crate::a::A;";
    for (files, expected) in [
        (["", "use crate::b::B;", uses_a, ""], siblings),
        (
            ["", "use crate::b::{self}; fn f(_: b::B) {}", uses_a, ""],
            siblings,
        ),
        (
            ["", "fn f() { use super::b::B as _; }", uses_a, ""],
            siblings,
        ),
        (
            ["", "fn f() { m!(x = crate::b::B); }", uses_a, ""],
            siblings,
        ),
        (
            ["", "mod inline { use crate::b::B; }", uses_a, ""],
            siblings,
        ),
        (["", "use crate::b::*; fn f(_: B) {}", uses_a, ""], siblings),
        (
            ["pub use b::B as Other;", "use crate::Other;", uses_a, ""],
            siblings,
        ),
        (["pub use b::*;", "use crate::B;", uses_a, ""], siblings),
        (
            ["", "mod child; fn f(_: child::C) {}", "", "use super::A;"],
            family,
        ),
        (
            [
                "",
                "mod child; pub use child::C; fn f(_: C) {}",
                "",
                "use super::*; fn g(_: A) {}",
            ],
            family,
        ),
        (
            ["struct L(a::A);", "use crate::b::B;", "use crate::L;", ""],
            "a.rs -> b.rs -> lib.rs -> a.rs",
        ),
    ] {
        assert_eq!(
            circles_of(files),
            [format!("c has an import circle: {expected}")],
            "{files:?}"
        );
    }
}

#[test]
fn declarations_re_exports_and_tests_are_no_imports() {
    let uses_a = "use crate::a::A;";
    for files in [
        ["", "", uses_a, ""],
        [
            "pub use a::*; pub use b::*; struct L(A);",
            "use super::B;",
            "",
            "",
        ],
        ["", "mod child; pub use child::C;", "", "use super::A;"],
        [
            "",
            "mod child; pub use child::*;",
            "",
            "use super::*; fn f(_: A, _: String) {}",
        ],
        [
            "",
            "mod child; fn f(child: u8) -> u8 { child }",
            "",
            "use super::A;",
        ],
        [
            "",
            "mod child; use child::C;",
            "",
            "pub(in crate::a) fn f() {}",
        ],
        ["pub use b::B; struct L(a::A);", "use crate::B;", "", ""],
        [
            "",
            "#[cfg(test)] mod tests { use crate::b::B; }",
            uses_a,
            "",
        ],
        [
            "",
            "#[cfg(test)] mod child; use crate::b::B;",
            "",
            "use crate::b::B;",
        ],
        [
            "",
            "impl A { #[cfg(test)] fn f(_: crate::b::B) {} }",
            uses_a,
            "",
        ],
        ["", "/// [`crate::b::B`]\nfn f() {}", uses_a, ""],
    ] {
        assert_eq!(circles_of(files), [""; 0], "{files:?}");
    }
}

const HACK: &str = "[dev-dependencies.workspace-hack]\nworkspace = true\n";

/// The violations of a sound workspace that has gained `added`: folders, and the rest of each manifest.
fn violations_with(added: &[(String, String)]) -> Vec<String> {
    let outside = TempDir::new().unwrap();
    let root = outside.path().join("workspace");
    let (mut members, mut dependencies) = (Vec::new(), String::new());
    let hack = "[dependencies]\ntokio.workspace = true\nwrapper.workspace = true";
    let sound = [
        // These two stand for third-party crates, since they are outside the workspace.
        ("../tokio", "[features]\ntest-util = []"),
        ("../wrapper", "[dependencies]\ntokio.path = \"../tokio\""),
        ("crates/model/api", HACK),
        ("crates/model/gocompat", HACK),
        ("crates/engine", HACK),
        ("crates/platform/net", HACK),
        ("crates/server/webhooks", HACK),
        ("crates/tools/preview", HACK),
        ("dev/workspace-hack", hack),
    ];
    let added = added
        .iter()
        .map(|(folder, rest)| (folder.as_str(), rest.as_str()));
    fs::create_dir(&root).unwrap();
    for (folder, rest) in sound.into_iter().chain(added) {
        let name = folder.rsplit('/').next().unwrap();
        let manifest =
            format!("[package]\nname = {name:?}\nversion = \"1.0.0\"\nedition = \"2024\"\n{rest}");
        write(&root, &format!("{folder}/Cargo.toml"), &manifest);
        write(&root, &format!("{folder}/src/lib.rs"), "");
        dependencies.extend([name, ".path = \"", folder, "\"\n"]);
        members.extend((!folder.starts_with("..")).then_some(folder));
    }
    let manifest = format!(
        "[workspace]\nresolver = \"3\"\nmembers = {members:?}\n[workspace.dependencies]\n{dependencies}"
    );
    write(&root, "Cargo.toml", &manifest);
    check(&root).unwrap()
}

#[test]
fn a_group_uses_only_what_it_may() {
    let cases = [
        ("crates/model", "dependencies.gocompat", None),
        ("crates/model", "dependencies.tokio", Some("tokio")),
        (
            "crates/model",
            "dependencies.wrapper",
            Some("tokio through wrapper"),
        ),
        ("crates/model", "dependencies.net", Some("net")),
        ("crates/model", "build-dependencies.engine", Some("engine")),
        ("crates/model", "dev-dependencies.preview", None),
        ("crates/engine", "dependencies.api", None),
        ("crates/engine", "dependencies.tokio", Some("tokio")),
        ("crates/platform", "dependencies.gocompat", None),
        ("crates/platform", "dependencies.api", Some("api")),
        ("crates/server", "dependencies.engine", None),
        ("crates/server", "dependencies.preview", Some("preview")),
        ("crates/tools", "dependencies.webhooks", None),
        ("cmd", "dependencies.workspace-hack", Some("workspace-hack")),
    ];
    let mut added = vec![("crates/stray".to_owned(), HACK.to_owned())];
    let mut expected = vec!["crates/stray is in none of the groups of crates".to_owned()];
    for (number, (group, table, forbidden)) in cases.into_iter().enumerate() {
        let folder = format!("{group}/case{number}");
        expected.extend(
            forbidden.map(|it| format!("{folder} uses {it}, which nothing in {group} may use")),
        );
        added.push((folder, format!("{HACK}[{table}]\nworkspace = true")));
    }
    let mut found = violations_with(&added);
    found.sort();
    expected.sort();
    assert_eq!(found, expected);
}

#[test]
fn every_members_tests_share_the_features_of_the_workspace() {
    let feature = "[dev-dependencies.tokio]\nworkspace = true\nfeatures = [\"test-util\"]";
    let found = violations_with(&[("e2e".to_owned(), feature.to_owned())]);
    let [lacks_hack, lacks_feature] = &found[..] else {
        panic!("{found:?}");
    };
    assert_eq!(
        lacks_hack,
        "e2e needs `workspace-hack.workspace = true` in its [dev-dependencies]"
    );
    assert!(
        lacks_feature.ends_with("are not shared: tokio v1.0.0 [test-util]"),
        "{lacks_feature}"
    );
}

/// Real code has paths and macros that the small cases lack, and none may be taken for a violation.
#[test]
fn this_workspace_has_no_violation() {
    let violations = check(Path::new(env!("CARGO_MANIFEST_DIR"))).unwrap();
    assert!(violations.is_empty(), "{}", violations.join("\n"));
}
