//! What a package sees, as bubblewrap's options.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::net::SocketAddr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

use crate::images::Image;

/// Where in its own network a package finds the API server, and a proxy to other machines.
pub(super) const API_SERVER_PORT: u16 = 6443;
pub(super) const PROXY_PORT: u16 = 3128;

/// The package keeps the network that has been made for it. The user is the one that packages' pods have.
#[rustfmt::skip]
pub(super) const ISOLATION: [&str; 14] = [
    "--unshare-user", "--unshare-pid", "--unshare-ipc", "--unshare-uts", "--unshare-cgroup-try",
    "--uid", "2000", "--gid", "2000", "--cap-drop", "ALL", "--new-session", "--die-with-parent", "--as-pid-1",
];
const DEFAULT_PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";
const MOST_LINKS: usize = 40;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("its image has no program to run")]
    NoProgram,
    #[error("a variable or a path of its has a NUL character")]
    Nul,
    #[error("the links at {} in its image form a circle", .0.display())]
    Circle(PathBuf),
}

/// A file or a folder of this machine, at a path in the container.
#[derive(Clone, Debug)]
pub struct Mount {
    pub source: PathBuf,
    pub target: PathBuf,
    pub is_writable: bool,
}

/// All that a package is given. Its image is read-only, and `/tmp` is its own.
#[derive(Clone, Debug)]
pub struct Container {
    pub root: PathBuf,
    pub command: Vec<String>,
    pub variables: BTreeMap<String, String>,
    pub working_dir: String,
    pub mounts: Vec<Mount>,
    /// The ports at which it can be called.
    pub ports: Vec<u16>,
    /// The API server that it may call.
    pub api_server: Option<SocketAddr>,
    /// Whether it may call other machines, through `HTTPS_PROXY`.
    pub has_internet: bool,
}

impl Container {
    /// Runs an image as a pod would that states this `command` and these `args`, and nothing else.
    pub fn of(image: &Image, command: &[String], args: &[String]) -> Self {
        let config = &image.config;
        let command = match (command, args) {
            ([], []) => [&config.entrypoint[..], &config.cmd],
            ([], args) => [&config.entrypoint[..], args],
            (command, args) => [command, args],
        };
        let stated = config.env.iter().filter_map(|it| it.split_once('='));
        let variables = [("PATH", DEFAULT_PATH), ("HOME", "/tmp")]
            .into_iter()
            .chain(stated);
        Self {
            root: image.root.clone(),
            command: command.concat(),
            variables: variables
                .map(|(name, value)| (name.to_owned(), value.to_owned()))
                .collect(),
            working_dir: format!("/{}", config.working_dir.trim_start_matches('/')),
            mounts: Vec::new(),
            ports: Vec::new(),
            api_server: None,
            has_internet: false,
        }
    }

    /// The options, each followed by a NUL.
    pub(super) fn options(&self) -> Result<Vec<u8>, Error> {
        if self.command.is_empty() {
            return Err(Error::NoProgram);
        }
        let mut all = Vec::from(ISOLATION.map(OsString::from));
        all.extend(["--bind".into(), self.root.clone().into(), "/".into()]);
        for (option, target) in [("--proc", "/proc"), ("--dev", "/dev"), ("--tmpfs", "/tmp")] {
            all.extend([option.into(), self.resolved(target.as_ref())?.into()]);
        }
        for Mount {
            source,
            target,
            is_writable,
        } in &self.mounts
        {
            let option = if *is_writable { "--bind" } else { "--ro-bind" };
            all.extend([option.into(), source.into(), self.resolved(target)?.into()]);
        }
        all.extend(["--remount-ro", "/", "--chdir", &self.working_dir].map(OsString::from));
        for (name, value) in self
            .variables
            .clone()
            .into_iter()
            .chain(self.network_variables())
        {
            all.extend(["--setenv".into(), name.into(), value.into()]);
        }
        // A NUL would begin another option.
        if all.iter().any(|it| it.as_bytes().contains(&0)) {
            return Err(Error::Nul);
        }
        Ok(all
            .iter()
            .flat_map(|it| it.as_bytes().iter().chain(b"\0"))
            .copied()
            .collect())
    }

    fn network_variables(&self) -> Vec<(String, String)> {
        let mut all = Vec::new();
        if self.api_server.is_some() {
            all.push(("KUBERNETES_SERVICE_HOST", "127.0.0.1".to_owned()));
            all.push(("KUBERNETES_SERVICE_PORT", API_SERVER_PORT.to_string()));
        }
        if self.has_internet {
            all.push(("HTTPS_PROXY", format!("http://127.0.0.1:{PROXY_PORT}")));
            all.push(("NO_PROXY", "localhost,127.0.0.1".to_owned()));
        }
        all.into_iter()
            .map(|(name, value)| (name.to_owned(), value))
            .collect()
    }

    /// A path with the image's links followed. bubblewrap would follow them on this machine instead.
    fn resolved(&self, target: &Path) -> Result<PathBuf, Error> {
        let (mut done, mut rest) = (PathBuf::new(), target.to_owned());
        let mut links = 0;
        loop {
            let mut components = rest.components();
            let Some(next) = components.next() else {
                return Ok(Path::new("/").join(done));
            };
            let mut after = components.as_path().to_owned();
            match next {
                Component::RootDir => done.clear(),
                Component::ParentDir => _ = done.pop(),
                Component::Normal(name) => match self.root.join(&done).join(name).read_link() {
                    Ok(_) if links == MOST_LINKS => return Err(Error::Circle(target.to_owned())),
                    Ok(link) => (links, after) = (links + 1, link.join(after)),
                    Err(_) => done.push(name),
                },
                Component::CurDir | Component::Prefix(_) => {}
            }
            rest = after;
        }
    }
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::os::unix::fs::symlink;

    use crossplane_oci::registry::ImageConfig;

    use super::*;

    fn words(line: &str) -> Vec<String> {
        line.split_whitespace().map(str::to_owned).collect()
    }

    fn image(root: &Path) -> Image {
        let config = ImageConfig {
            entrypoint: words("entry"),
            cmd: words("default"),
            ..ImageConfig::default()
        };
        Image {
            root: root.to_owned(),
            config,
        }
    }

    #[test]
    fn a_pods_command_and_args_replace_the_images_as_in_kubernetes() {
        for (command, args, expected) in [
            ("", "", "entry default"),
            ("", "a", "entry a"),
            ("c", "", "c"),
            ("c", "a", "c a"),
        ] {
            let container = Container::of(&image("/none".as_ref()), &words(command), &words(args));
            assert_eq!(container.command, words(expected));
        }
    }

    #[test]
    fn neither_a_link_nor_a_variable_reaches_outside_the_image() {
        let root = tempfile::tempdir().unwrap();
        fs::create_dir(root.path().join("var")).unwrap();
        for (link, target) in [
            ("var/run", "/run"),
            ("up", "../../../etc"),
            ("var/near", "run/x"),
            ("loop", "loop"),
        ] {
            symlink(target, root.path().join(link)).unwrap();
        }
        let mut container = Container::of(&image(root.path()), &[], &[]);
        for (target, expected) in [
            ("/var/run/secrets", Some("/run/secrets")),
            ("/up/a", Some("/etc/a")),
            ("/var/near", Some("/run/x")),
            ("/loop", None),
        ] {
            assert_eq!(
                container.resolved(target.as_ref()).ok(),
                expected.map(PathBuf::from),
                "{target}"
            );
        }
        assert!(container.options().is_ok());
        container.variables.insert("A".into(), "a\0--bind".into());
        assert_eq!(container.options(), Err(Error::Nul));
    }
}
