//! What the Makefile asks of cargo on other distributions. Stand-ins take the place of the programs
//! that differ there, and of cargo, so nothing is built.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use anyhow::Result;
use tokio::process::Command;

const REPOSITORY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");

/// All that `make` prints, up to cargo's build. `glibc` is `None` for another C library.
async fn make(target: &str, glibc: Option<&str>, has_libc_a: bool) -> Result<String> {
    let tools = tempfile::tempdir()?;
    fs::create_dir(tools.path().join("bin"))?;
    let getconf = glibc.map_or("false".into(), |it| format!("echo glibc {it}"));
    for (name, script) in [
        ("cargo", r#"echo "built with $*"; false"#),
        ("getconf", &getconf),
        ("rustc", &format!("cat >/dev/null; {has_libc_a}")),
    ] {
        let path = tools.path().join("bin").join(name);
        fs::write(&path, format!("#!/bin/sh\n{script}\n"))?;
        fs::set_permissions(&path, fs::Permissions::from_mode(0o755))?;
    }
    let output = Command::new("make")
        .args(["--silent", "--directory", REPOSITORY, target])
        .arg(format!("TOOLS={}", tools.path().display()))
        .env_remove("MAKEFLAGS")
        .output()
        .await?;
    Ok(String::from_utf8([output.stderr, output.stdout].concat())?)
}

#[tokio::test]
async fn a_build_is_static_where_that_works_and_an_image_that_would_not_is_refused_before_it()
-> Result<()> {
    let (fixed, dynamic) = ("+crt-static\n", "--package crossplane --\n");
    for (target, glibc, has_libc_a, words) in [
        ("build", Some("2.34"), true, &[fixed][..]),
        ("build", Some("2.40"), false, &[dynamic, "needs libc.a"]),
        ("build", Some("2.28"), true, &[dynamic, "to resolve names"]),
        ("image", None, true, &[fixed]),
        ("image", Some("2.34"), false, &[dynamic]),
    ] {
        let output = make(target, glibc, has_libc_a).await?;
        assert!(words.iter().all(|it| output.contains(it)), "{output}");
    }
    for glibc in ["2.4", "2.33"] {
        let output = make("image", Some(glibc), true).await?;
        assert!(output.contains("would resolve no names"), "{output}");
        assert!(!output.contains("built with"), "{output}");
    }
    Ok(())
}
