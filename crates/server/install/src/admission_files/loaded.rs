//! What an API server's metrics say about the files.

use std::collections::BTreeMap;
use std::fmt;
use std::time::{Duration, SystemTime};

use crate::admission_files::names::PLUGIN;
use crate::admission_files::{KubernetesVersion, UnsupportedVersion};

const LOADED: &str = "apiserver_manifest_admission_config_controller_last_config_info";
const RELOADED: &str =
    "apiserver_manifest_admission_config_controller_automatic_reload_last_timestamp_seconds";

/// An API server reads the folder again each minute, so a fault that lasts is never older than this.
/// Nothing else tells that it has ended: a folder that is as before the fault counts as no reload.
const FAULT_LASTS: Duration = Duration::from_secs(75);

/// Whether one API server has loaded the files.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    state: State,
    is_failing: bool,
    identity: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum State {
    Loaded,
    Other(String),
    Empty,
    TooOld(String),
    Unconfigured,
}

impl Finding {
    /// Reads `metrics`, in Prometheus' text format, for the files with this hash. `now` is by the
    /// server's clock.
    pub fn new(metrics: &str, hash: &str, now: SystemTime) -> Self {
        let ours = |name| samples(metrics, name).filter(|it| it.label("plugin") == Some(PLUGIN));
        let version =
            samples(metrics, "kubernetes_build_info").find_map(|it| it.label("git_version"));
        let is_too_old = |it: &&str| {
            matches!(
                it.parse::<KubernetesVersion>(),
                Err(UnsupportedVersion::TooOld(..))
            )
        };
        let loaded = ours(LOADED).find_map(|it| it.label("hash"));
        let state = match (loaded, version.filter(is_too_old)) {
            (Some(loaded), _) if loaded == hash => State::Loaded,
            (Some(""), _) => State::Empty,
            (Some(other), _) => State::Other(other.to_owned()),
            (None, Some(version)) => State::TooOld(version.to_owned()),
            (None, None) => State::Unconfigured,
        };
        let last = |status| ours(RELOADED).find(|it| it.label("status") == Some(status));
        let [failure, success] = ["failure", "success"].map(|it| last(it).map(|it| it.value));
        let now = now.duration_since(SystemTime::UNIX_EPOCH);
        let recently = now.unwrap_or_default().saturating_sub(FAULT_LASTS);
        let identity = ours(LOADED).find_map(|it| it.label("apiserver_id_hash"));
        Self {
            state,
            is_failing: failure > success && failure > Some(recently.as_secs_f64()),
            identity: identity.filter(|it| !it.is_empty()).map(String::from),
        }
    }

    /// Whether the files are in force there, and would be after a restart.
    fn is_sound(&self) -> bool {
        self.state == State::Loaded && !self.is_failing
    }
}

/// How many API servers were asked, and how many of them have the files and no fault.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tally {
    /// The servers that have the files and no fault.
    pub sound: usize,
    /// All servers. One that answered at several addresses counts once.
    pub servers: usize,
}

impl Tally {
    /// Counts the findings, of which there is none where a server gave no answer.
    pub fn new<'a>(findings: impl IntoIterator<Item = Option<&'a Finding>>) -> Self {
        let mut servers = BTreeMap::new();
        for (index, finding) in findings.into_iter().enumerate() {
            let identity = finding.and_then(|it| it.identity.as_deref()).ok_or(index);
            // Two servers on one machine share an identity, so every answer has to be good.
            *servers.entry(identity).or_insert(true) &= finding.is_some_and(Finding::is_sound);
        }
        Self {
            sound: servers.values().filter(|is_sound| **is_sound).count(),
            servers: servers.len(),
        }
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.state {
            State::Loaded => write!(f, "loaded"),
            State::Other(hash) => write!(f, "not loaded: it has other files, {hash}"),
            State::Empty => write!(f, "not loaded: its folder of manifests is empty"),
            State::TooOld(version) => {
                write!(
                    f,
                    "not loaded: it runs {version}, and the files need 1.36 or later"
                )
            }
            State::Unconfigured => write!(
                f,
                "not loaded: it was not started with an --admission-control-config-file that names them"
            ),
        }?;
        if self.is_failing {
            write!(
                f,
                "; a reload failed in the last {} s, and it cannot restart while that fault lasts: see its log",
                FAULT_LASTS.as_secs()
            )?;
        }
        Ok(())
    }
}

struct Sample<'a> {
    labels: &'a str,
    value: f64,
}

impl<'a> Sample<'a> {
    /// The values that are asked for hold neither commas nor quotes.
    fn label(&self, name: &str) -> Option<&'a str> {
        let value = |pair: &'a str| {
            pair.strip_prefix(name)?
                .strip_prefix("=\"")?
                .strip_suffix('"')
        };
        self.labels.split(',').find_map(value)
    }
}

fn samples<'a>(metrics: &'a str, name: &'a str) -> impl Iterator<Item = Sample<'a>> {
    metrics.lines().filter_map(move |line| {
        let (labels, value) = line
            .strip_prefix(name)?
            .strip_prefix('{')?
            .rsplit_once('}')?;
        let value = value.trim().parse().ok()?;
        Some(Sample { labels, value })
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn finding(metrics: &str) -> Finding {
        let now = SystemTime::UNIX_EPOCH + Duration::from_secs(1_800_000_061);
        Finding::new(metrics, "sha256:a", now)
    }

    #[test]
    fn a_server_counts_once_and_only_if_all_its_answers_are_good() {
        let [a, b, other_a, nameless] =
            [("a", "a"), ("b", "a"), ("a", "b"), ("", "a")].map(|(id, hash)| {
                let labels = format!("apiserver_id_hash=\"{id}\",hash=\"sha256:{hash}\"");
                finding(&format!("{LOADED}{{{labels},plugin=\"{PLUGIN}\"}} 1"))
            });
        for (findings, sound, servers) in [
            ([Some(&a), Some(&b)], 2, 2),
            ([Some(&a), Some(&a)], 1, 1),
            ([Some(&other_a), Some(&a)], 0, 1),
            ([Some(&nameless), Some(&nameless)], 2, 2),
            ([None, None], 0, 2),
        ] {
            assert_eq!(Tally::new(findings), Tally { sound, servers });
        }
    }

    #[test]
    fn only_our_plugins_hash_counts_and_each_other_state_is_explained() {
        let info = |plugin, hash| {
            format!(
                "{LOADED}{{apiserver_id_hash=\"sha256:a\",hash=\"{hash}\",plugin=\"{plugin}\"}} 1\n"
            )
        };
        let build =
            |version| format!("kubernetes_build_info{{git_version=\"{version}\",major=\"1\"}} 1\n");
        let reloads = |success, failure| {
            let at = |status, time| {
                format!("{RELOADED}{{plugin=\"{PLUGIN}\",status=\"{status}\"}} {time}\n")
            };
            at("success", success) + &at("failure", failure)
        };
        let ours = info(PLUGIN, "sha256:a");
        for (metrics, is_sound, ending) in [
            (ours.clone(), true, "loaded"),
            (reloads("1.8e+09", "9") + &ours, true, "loaded"),
            (reloads("9", "1.8e+09") + &ours, false, "see its log"),
            (reloads("9", "1.79999998e+09") + &ours, true, "loaded"),
            (info(PLUGIN, "sha256:b"), false, "other files, sha256:b"),
            (info(PLUGIN, ""), false, "is empty"),
            (
                info("MutatingAdmissionWebhook", "sha256:a"),
                false,
                "names them",
            ),
            (format!("# HELP {ours}"), false, "names them"),
            (build("v1.36.3"), false, "names them"),
            (build("v1.34.3"), false, "1.36 or later"),
        ] {
            let finding = finding(&metrics);
            assert_eq!(finding.is_sound(), is_sound, "{metrics}");
            assert!(
                finding.to_string().ends_with(ending),
                "{metrics}: {finding}"
            );
        }
    }
}
