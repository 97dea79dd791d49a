//! Plays one case.

use std::collections::{BTreeMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use crossplane_e2e::{Cluster, ObjectExt, Ref, parse_yaml, stand_in_crd, status_code};
use regex::Regex;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::aliases::Aliases;
use super::compare::differences;
use super::summary::{sort_references, summarize};

/// A match must last, or a step that should change nothing could never fail.
const HOLD: Duration = Duration::from_secs(1);
const PATIENCE: Duration = Duration::from_secs(90);
const POLL_INTERVAL: Duration = Duration::from_millis(200);

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct About {
    release: String,
    function: bool,
    group: String,
    watch: Vec<String>,
    #[serde(default)]
    stand_ins: Vec<String>,
}

#[derive(Deserialize)]
struct Action {
    #[serde(flatten)]
    verb: Verb,
    with: Option<Value>,
    #[serde(default)]
    refused: Vec<u16>,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Verb {
    Apply(Value),
    Patch(String),
    Status(String),
    Delete(String),
}

struct Case<'a> {
    cluster: &'a Cluster,
    about: About,
    /// Of every object that has belonged to the case, so that an orphan is still seen.
    uids: HashSet<String>,
    aliases: Aliases,
}

pub async fn play(cluster: &Cluster, folder: &Path) -> Result<()> {
    play_steps(cluster, folder, steps(folder)?).await
}

/// Stops before the first step that deletes something, so that the case's objects stay.
pub async fn play_until_deletion(cluster: &Cluster, folder: &Path) -> Result<()> {
    let deletes = |file: &PathBuf| {
        read(file).is_ok_and(|all| all.iter().any(|it| it.get("delete").is_some()))
    };
    let steps = steps(folder)?.into_iter();
    let steps = steps.take_while(|(_, files)| !files.iter().any(deletes));
    play_steps(cluster, folder, steps.collect()).await
}

async fn play_steps(
    cluster: &Cluster,
    folder: &Path,
    steps: BTreeMap<u32, Vec<PathBuf>>,
) -> Result<()> {
    let about: About = serde_json::from_value(read_one(&folder.join("case.yaml"))?)?;
    for (api_version, kind) in kinds(&about.stand_ins) {
        let crd = cluster.apply(&stand_in_crd(api_version, kind)).await?;
        cluster
            .until_condition(&crd, "Established", "True/InitialNamesAccepted")
            .await?;
    }

    let mut case = Case {
        cluster,
        about,
        uids: HashSet::new(),
        aliases: Aliases::default(),
    };
    for (number, files) in steps {
        for file in files {
            for (index, document) in read(&file)?.into_iter().enumerate() {
                let place = || format!("document {} of {}", index + 1, file.display());
                case.perform(document).await.with_context(place)?;
            }
        }
        let recording = read_one(&folder.join(format!("expected/{number}.yaml")))?;
        case.settle_on(&recording)
            .await
            .with_context(|| format!("step {number}"))?;
    }
    Ok(())
}

impl Case<'_> {
    async fn perform(&mut self, document: Value) -> Result<()> {
        let is_object = document.get("kind").is_some();
        let action: Action = serde_json::from_value(if is_object {
            json!({ "apply": document })
        } else {
            document
        })?;
        let with = self.aliases.reveal(&action.with.unwrap_or(json!({})))?;
        let targets = match &action.verb {
            Verb::Apply(object) => vec![self.aliases.reveal(object)?],
            Verb::Patch(glob) | Verb::Status(glob) | Verb::Delete(glob) => {
                self.matching(glob).await?
            }
        };
        for object in targets {
            let (cluster, target) = (self.cluster, Ref::of(&object)?);
            // Upstream has no guards, and the case is about what follows the deletion.
            if matches!(action.verb, Verb::Delete(_))
                && target.kind == "CompositeResourceDefinition"
            {
                cluster.let_go(&target, true).await?;
            }
            let answer = match action.verb {
                Verb::Apply(_) if !action.refused.is_empty() => cluster.apply_now(&object).await,
                Verb::Apply(_) => cluster.get(&cluster.apply(&object).await?).await,
                Verb::Patch(_) => cluster.patch(&target, with.clone()).await,
                Verb::Status(_) => cluster.patch_status(&target, with.clone()).await,
                Verb::Delete(_) => cluster.delete_with(&target, &with).await,
            };
            match answer {
                Ok(stored) if action.refused.is_empty() => {
                    self.uids.insert(stored.uid().to_owned());
                }
                Ok(_) => bail!(
                    "{target} was accepted, and not refused with one of {:?}",
                    action.refused
                ),
                Err(error)
                    if status_code(&error).is_some_and(|code| action.refused.contains(&code)) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    async fn matching(&mut self, glob: &str) -> Result<Vec<Value>> {
        let pattern = Regex::new(&format!("^{}$", regex::escape(glob).replace(r"\*", ".*")))?;
        let mut objects = self.objects().await?;
        objects.retain(|key, _| pattern.is_match(key));
        ensure!(!objects.is_empty(), "nothing matches {glob}");
        Ok(objects.into_values().collect())
    }

    async fn settle_on(&mut self, recording: &Value) -> Result<()> {
        let start = Instant::now();
        let mut matching_since = None;
        loop {
            let mut summaries = Map::new();
            for (key, object) in self.objects().await? {
                summaries.insert(
                    key,
                    summarize(&object, &self.aliases, self.about.release.starts_with("v2"))?,
                );
            }
            let (mut recorded, mut actual) = (recording.clone(), summaries.into());
            if self.about.function {
                sort_references(&mut recorded);
                sort_references(&mut actual);
            }
            let wrong = differences(&recorded, &actual);
            if !wrong.is_empty() {
                ensure!(
                    start.elapsed() < PATIENCE,
                    "the objects differ from the recording:\n{}",
                    wrong.join("\n")
                );
                matching_since = None;
            } else if matching_since.get_or_insert_with(Instant::now).elapsed() >= HOLD {
                return Ok(());
            }
            tokio::time::sleep(POLL_INTERVAL).await;
        }
    }

    /// The objects in the case's API group, those that it applied, and all that they own, by key.
    async fn objects(&mut self) -> Result<BTreeMap<String, Value>> {
        let mut others = Vec::new();
        for (api_version, kind) in kinds(&self.about.watch).chain(kinds(&self.about.stand_ins)) {
            others.extend(self.cluster.list(api_version, kind).await?);
        }
        let mut own = Vec::new();
        while let Some(index) = others.iter().position(|object| self.owns(object)) {
            let object = others.swap_remove(index);
            self.uids.insert(object.uid().to_owned());
            own.push(object);
        }
        for object in &own {
            self.aliases.learn(object, &own);
        }
        let mut keyed = BTreeMap::new();
        for object in own {
            let mut key = self.aliases.hide_in(&Ref::of(&object)?.to_string());
            // A duplicate must show as one object too many.
            while keyed.contains_key(&key) {
                key.push('+');
            }
            keyed.insert(key, object);
        }
        Ok(keyed)
    }

    fn owns(&self, object: &Value) -> bool {
        let in_group =
            format!(".{}", object.text("/apiVersion")).contains(&format!(".{}/", self.about.group));
        let mut owners = object.items("/metadata/ownerReferences").iter();
        in_group
            || self.uids.contains(object.uid())
            || owners.any(|owner| self.uids.contains(owner.text("/uid")))
    }
}

fn kinds(entries: &[String]) -> impl Iterator<Item = (&str, &str)> {
    entries.iter().filter_map(|entry| entry.split_once(' '))
}

/// The files of each step, in order.
fn steps(folder: &Path) -> Result<BTreeMap<u32, Vec<PathBuf>>> {
    let mut steps = BTreeMap::<_, Vec<_>>::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let digits: String = entry
            .file_name()
            .to_string_lossy()
            .chars()
            .take_while(char::is_ascii_digit)
            .collect();
        if let Ok(number) = digits.parse() {
            steps.entry(number).or_default().push(entry.path());
        }
    }
    ensure!(!steps.is_empty(), "the case has no steps");
    for files in steps.values_mut() {
        files.sort();
    }
    Ok(steps)
}

fn read(file: &Path) -> Result<Vec<Value>> {
    let read = || parse_yaml(&fs::read_to_string(file)?);
    read().with_context(|| format!("cannot read {}", file.display()))
}

fn read_one(file: &Path) -> Result<Value> {
    read(file)?
        .pop()
        .with_context(|| format!("{} is empty", file.display()))
}
