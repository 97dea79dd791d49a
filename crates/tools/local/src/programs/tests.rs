use std::fs;
use std::process::Output;

use super::*;

fn put(folder: &Path, name: &str, script: &str, mode: u32) {
    fs::create_dir_all(folder).unwrap();
    // A shell writes it. A file that this process had open for writing could not be run while a
    // child that another test is starting shares the descriptor.
    let mut write = crate::testing::shell(r#"printf '#!/bin/sh\n%s\n' "$1" >"$0""#);
    let path = folder.join(name);
    assert!(write.arg(&path).arg(script).status().unwrap().success());
    fs::set_permissions(path, PermissionsExt::from_mode(mode)).unwrap();
}

/// Runs the installer for etcd on a machine that has only basic tools and those in `root/path`.
fn install_etcd(root: &Path) -> Output {
    let path = root.join("path");
    for tool in ["chmod", "ln", "mkdir", "mktemp", "rm", "sha256sum", "tr"] {
        std::os::unix::fs::symlink(find(tool).unwrap(), path.join(tool)).unwrap();
    }
    let uname = "[ $1 = -s ] && echo Linux || echo x86_64";
    put(&path, "uname", uname, 0o755);
    let mut command = installer(&root.join("my tools"), &["etcd"]);
    command.env_clear().env("PATH", path).output().unwrap()
}

#[test]
fn the_first_executable_file_wins_and_a_missing_one_says_what_to_do() {
    let root = tempfile::tempdir().unwrap();
    let folders = ["plain", "folder", "first", "second"].map(|name| root.path().join(name));
    put(&folders[0], "etcd", "", 0o644);
    fs::create_dir_all(folders[1].join("etcd")).unwrap();
    put(&folders[2], "etcd", "", 0o755);
    put(&folders[3], "etcd", "", 0o755);

    let found = find_in(folders.clone(), "etcd").unwrap();
    assert_eq!(found, folders[2].join("etcd"));
    let error = find_in(folders, "kubectl").unwrap_err().to_string();
    assert!(error.starts_with("cannot find kubectl"), "{error}");
    assert!(error.contains("`crossplane local install`"), "{error}");
}

#[test]
fn a_program_that_the_machine_has_is_not_fetched() {
    let root = tempfile::tempdir().unwrap();
    put(&root.path().join("path"), "etcd", "", 0o755);
    let output = install_etcd(root.path());
    assert_eq!((output.status.code(), output.stderr), (Some(0), Vec::new()));
}

#[test]
fn a_failing_conda_client_leads_to_a_download_which_must_match_its_checksum() {
    let root = tempfile::tempdir().unwrap();
    let path = root.path().join("path");
    put(&path, "conda", "exit 1", 0o755);
    let curl = r#"until [ "$1" = --output ]; do shift; done; echo damaged >"$2""#;
    put(&path, "curl", curl, 0o755);

    let output = install_etcd(root.path());
    let stderr = String::from_utf8(output.stderr).unwrap();
    assert!(stderr.contains("has the SHA-256 checksum"), "{stderr}");
    assert_eq!(output.status.code(), Some(1));
    let entries = |dir| fs::read_dir(root.path().join(dir)).unwrap().count();
    assert_eq!((entries("my tools"), entries("my tools/bin")), (1, 0));
}
