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

/// The violations of a sound workspace, after `lines` are added to the manifest in `folder`. With no
/// lines, that member lacks workspace-hack.
fn violations_with(folder: &str, lines: &str) -> Vec<String> {
    const MEMBERS: [&str; 8] = [
        "crates/model/api",
        "crates/model/gocompat",
        "crates/engine",
        "crates/platform/net",
        "crates/server/webhooks",
        "crates/tools/preview",
        "cmd/program",
        "dev/workspace-hack",
    ];
    let outside = TempDir::new().unwrap();
    let root = outside.path().join("workspace");
    let package = |root: &Path, folder: &str, rest: &str| {
        let name = folder.rsplit('/').next().unwrap();
        let manifest =
            format!("[package]\nname = {name:?}\nversion = \"1.0.0\"\nedition = \"2024\"\n{rest}");
        write(root, &format!("{folder}/Cargo.toml"), &manifest);
        write(root, &format!("{folder}/src/lib.rs"), "");
    };
    // These two stand for third-party crates, since they are outside the workspace.
    package(outside.path(), "tokio", "[features]\ntest-util = []");
    package(
        outside.path(),
        "wrapper",
        "[dependencies]\ntokio.path = \"../tokio\"",
    );

    let mut manifest =
        format!("[workspace]\nresolver = \"3\"\nmembers = {MEMBERS:?}\n[workspace.dependencies]\n");
    for member in MEMBERS.into_iter().chain(["../tokio", "../wrapper"]) {
        let name = member.rsplit('/').next().unwrap();
        manifest.extend([name, ".path = \"", member, "\"\n"]);
    }
    write(&root, "Cargo.toml", &manifest);
    for member in MEMBERS {
        let usual = match member {
            "dev/workspace-hack" => {
                "[dependencies]\ntokio.workspace = true\nwrapper.workspace = true"
            }
            _ if member == folder && lines.is_empty() => "",
            _ => "[dev-dependencies.workspace-hack]\nworkspace = true",
        };
        let added = if member == folder { lines } else { "" };
        package(&root, member, &format!("{usual}\n{added}"));
    }
    check(&root).unwrap()
}

#[test]
fn a_group_uses_only_what_it_may() {
    for (folder, dependency, violation) in [
        ("crates/model/api", "gocompat", None),
        (
            "crates/model/api",
            "tokio",
            Some("uses tokio, which nothing in crates/model may use"),
        ),
        (
            "crates/model/api",
            "wrapper",
            Some("uses tokio through wrapper, which nothing in crates/model may use"),
        ),
        (
            "crates/model/api",
            "net",
            Some("uses net, which nothing in crates/model may use"),
        ),
        ("crates/engine", "api", None),
        (
            "crates/engine",
            "tokio",
            Some("uses tokio, which nothing in crates/engine may use"),
        ),
        ("crates/platform/net", "gocompat", None),
        (
            "crates/platform/net",
            "api",
            Some("uses api, which nothing in crates/platform may use"),
        ),
        ("crates/server/webhooks", "engine", None),
        (
            "crates/server/webhooks",
            "preview",
            Some("uses preview, which nothing in crates/server may use"),
        ),
        ("crates/tools/preview", "webhooks", None),
        (
            "cmd/program",
            "workspace-hack",
            Some("uses workspace-hack, which nothing in cmd may use"),
        ),
    ] {
        let found = violations_with(
            folder,
            &format!("[dependencies]\n{dependency}.workspace = true"),
        );
        assert_eq!(
            found,
            Vec::from_iter(violation.map(|it| format!("{folder} {it}")))
        );
    }
    let for_tests = "[dev-dependencies.preview]\nworkspace = true";
    assert_eq!(violations_with("crates/model/api", for_tests), [""; 0]);
}

#[test]
fn every_members_tests_share_the_features_of_the_workspace() {
    let feature = "[dev-dependencies.tokio]\nworkspace = true\nfeatures = [\"test-util\"]";
    for (lines, ending) in [
        (
            feature,
            "These builds are not shared: tokio v1.0.0 [test-util]",
        ),
        (
            "",
            "crates/engine needs `workspace-hack.workspace = true` in its [dev-dependencies]",
        ),
    ] {
        let found = violations_with("crates/engine", lines);
        assert!(
            matches!(&found[..], [only] if only.ends_with(ending)),
            "{found:?}"
        );
    }
}
