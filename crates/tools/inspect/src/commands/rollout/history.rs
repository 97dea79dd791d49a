//! `core rollout history`: a Composition's revisions, who is on each, and the difference between two.

use std::collections::HashMap;

use crossplane_api::apiextensions::composition::{Composition, CompositionRevision};
use crossplane_api::names::labels;
use crossplane_composition::selection::Candidate;
use crossplane_object::Unstructured;
use crossplane_object::status::enumerate;
use crossplane_object::text::{Palette, Tone, json};
use crossplane_rollout::{CompositionRollout, Status, checkpoint, gate, key_of};
use crossplane_runtime::{Key, Kind};
use crossplane_view::{Seen, View};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use similar::TextDiff;

use super::{Error, name_of, of_composition};
use crate::commands::Format;

/// How many XRs of each revision are named, unless all are asked for.
const NAMED: usize = 3;

/// A Composition, with its revisions from the oldest.
pub struct History {
    composition: Candidate,
    revisions: Vec<Value>,
    rollout: Option<Status>,
}

#[derive(Serialize)]
struct Entry<'a> {
    revision: i64,
    name: &'a str,
    created: &'a str,
    #[serde(skip_serializing_if = "str::is_empty")]
    role: &'static str,
    composites: Vec<String>,
}

impl History {
    /// Reads the history of the Composition of this name, or else of the one that the rollout of this name is for.
    pub async fn read(view: &View, name: &str) -> Result<Self, Error> {
        // A cluster that runs upstream has no such kind.
        let rollouts = view
            .list(&Kind::cluster::<CompositionRollout>(), None, "")
            .await?
            .found();
        let rollouts =
            Vec::<CompositionRollout>::deserialize(Value::Array(rollouts.unwrap_or_default()))?;
        let staged = rollouts
            .iter()
            .find(|it| name_of(it) == name)
            .map(|it| it.spec.composition_ref.name.as_str());
        let (kind, mut found) = (Kind::cluster::<Composition>(), None::<Candidate>);
        for key in [name].into_iter().chain(staged).map(Key::cluster) {
            if found.is_none() && kind.can_have(&key) {
                found = view.reader().get(&kind, &key).await?;
            }
        }
        let composition =
            found.ok_or_else(|| Error::NoComposition(staged.unwrap_or(name).to_owned()))?;
        let label = crossplane_api::names::label_value(&composition.name);
        let (kind, own) = (
            Kind::cluster::<CompositionRevision>(),
            [(labels::COMPOSITION_NAME, &*label)],
        );
        let mut revisions: Vec<Value> = view.reader().list_labelled(&kind, own).await?;
        revisions.sort_by_key(number);
        Ok(Self {
            rollout: of_composition(&rollouts, &composition.name).map(checkpoint::status_of),
            composition,
            revisions,
        })
    }

    /// Lists the revisions with the XRs that have each. With `all`, text names every XR.
    pub async fn list(
        &self,
        view: &View,
        all: bool,
        format: Format,
        palette: Palette,
    ) -> Result<String, Error> {
        let r#type = &self.composition.composite_type;
        let composites = match view
            .discovery()
            .surviving(&r#type.api_version, &r#type.kind)
        {
            Some(served) => view.list_visible(&served.kind, "").await?,
            None => Seen::Absent,
        };
        let composites = composites.found().unwrap_or_default();
        let (entries, strays) = (self.entries(&composites), self.strays(&composites));
        let unseen = view.unseen();
        Ok(match format {
            Format::Json => json(
                &json!({"composition": self.composition.name, "revisions": entries, "onNoRevision": strays, "unseen": unseen}),
            ),
            Format::Text => {
                let names = enumerate(strays.iter().map(String::as_str).collect());
                let strays =
                    (!strays.is_empty()).then(|| format!("On none of these revisions: {names}."));
                let unseen = unseen
                    .iter()
                    .map(|it| format!("This is not all: you may not {it}."));
                let notes = strays.into_iter().chain(unseen);
                let notes: String = notes
                    .map(|it| palette.paint(Tone::Warning, &it) + "\n")
                    .collect();
                table(&entries, if all { usize::MAX } else { NAMED }, palette) + &notes
            }
        })
    }

    /// The difference between two revisions, each given by its name or its number.
    pub fn diff(&self, pair: [&str; 2], format: Format, palette: Palette) -> Result<String, Error> {
        let (from, to) = (self.revision(pair[0])?, self.revision(pair[1])?);
        let (before, after) = (content(from)?, content(to)?);
        let diff = TextDiff::from_lines(&before, &after)
            .unified_diff()
            .header(from.name(), to.name())
            .to_string();
        let painted = |line: &str| {
            let tone = match line.chars().next() {
                Some('+') => Tone::Good,
                Some('-') => Tone::Bad,
                Some('@') => Tone::Faint,
                _ => Tone::Plain,
            };
            palette.paint(tone, line) + "\n"
        };
        Ok(match format {
            Format::Json => json(&json!({"from": from.name(), "to": to.name(), "diff": diff})),
            Format::Text if diff.is_empty() => {
                "The two have the same spec and labels.\n".to_owned()
            }
            Format::Text => diff.lines().map(painted).collect(),
        })
    }

    fn revision(&self, word: &str) -> Result<&Value, Error> {
        let found = self
            .revisions
            .iter()
            .find(|it| it.name() == word || word.parse() == Ok(number(it)));
        found.ok_or_else(|| Error::NoRevision {
            composition: self.composition.name.clone(),
            revision: word.to_owned(),
        })
    }

    fn entries(&self, composites: &[Value]) -> Vec<Entry<'_>> {
        let mut users = HashMap::<_, Vec<_>>::new();
        for xr in composites {
            if let Some((_, revision)) = gate::selected(xr) {
                users
                    .entry(revision)
                    .or_default()
                    .push(key_of(xr.namespace(), xr.name()));
            }
        }
        let entries = self.revisions.iter().map(|it| Entry {
            revision: number(it),
            name: it.name(),
            created: it
                .text(&["metadata", "creationTimestamp"])
                .unwrap_or_default(),
            role: self.role(it.name()),
            composites: users.remove(it.name()).unwrap_or_default(),
        });
        entries.collect()
    }

    /// The XRs of this Composition that name a revision which it does not have.
    fn strays(&self, composites: &[Value]) -> Vec<String> {
        let is_stray = |xr: &&Value| {
            gate::selected(xr).is_some_and(|(composition, revision)| {
                composition == self.composition.name
                    && self.revisions.iter().all(|it| it.name() != revision)
            })
        };
        let strays = composites.iter().filter(is_stray);
        strays.map(|it| key_of(it.namespace(), it.name())).collect()
    }

    fn role(&self, revision: &str) -> &'static str {
        match &self.rollout {
            Some(it) if it.stable_revision == revision => "stable",
            Some(it) if it.candidate_revision == revision => "candidate",
            Some(it) if it.withheld_revisions.iter().any(|it| it == revision) => "withheld",
            _ if self
                .revisions
                .last()
                .is_some_and(|it| it.name() == revision) =>
            {
                "latest"
            }
            _ => "",
        }
    }
}

fn number(revision: &Value) -> i64 {
    revision["spec"]["revision"].as_i64().unwrap_or_default()
}

/// What its author wrote, as YAML.
fn content(revision: &Value) -> Result<String, Error> {
    let mut content =
        json!({"metadata": {"labels": revision["metadata"]["labels"]}, "spec": revision["spec"]});
    content.unset(&["spec", "revision"]);
    for label in [labels::COMPOSITION_NAME, labels::COMPOSITION_HASH] {
        content.unset(&["metadata", "labels", label]);
    }
    content.sort_all_objects();
    Ok(serde_saphyr::to_string(&content)?)
}

fn table(entries: &[Entry], most: usize, palette: Palette) -> String {
    let rows = entries.iter().map(|it| {
        let (count, mut names) = (
            it.composites.len(),
            it.composites
                .iter()
                .take(most)
                .cloned()
                .collect::<Vec<_>>()
                .join(", "),
        );
        if count > most {
            names = format!("{names} and {} more", count - most);
        }
        let cells = [
            it.revision.to_string(),
            it.name.to_owned(),
            it.created.to_owned(),
            it.role.to_owned(),
            count.to_string(),
            names,
        ];
        cells.map(|cell| (Tone::Plain, cell))
    });
    palette.table(
        ["REVISION", "NAME", "CREATED", "ROLE", "COUNT", "COMPOSITES"],
        rows,
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    fn history(rollout: Option<Status>) -> History {
        let revision = |number: i64, name: &str, size: &str| {
            let labels = json!({labels::COMPOSITION_HASH: name});
            json!({"metadata": {"name": name, "labels": labels}, "spec": {"revision": number, "size": size}})
        };
        History {
            composition: Candidate::deserialize(json!({"metadata": {"name": "db"}})).unwrap(),
            revisions: vec![
                revision(1, "db-a", "small"),
                revision(2, "db-b", "large"),
                revision(3, "db-c", "large"),
            ],
            rollout,
        }
    }

    #[test]
    fn each_revision_has_its_role_and_its_composites_of_any_scope() {
        let chosen = |revision| json!({"compositionRef": {"name": "db"}, "compositionRevisionRef": {"name": revision}});
        let composites = [
            json!({"metadata": {"name": "x", "namespace": "n"}, "spec": {"crossplane": chosen("db-a")}}),
            json!({"metadata": {"name": "y"}, "spec": chosen("db-c")}),
            json!({"metadata": {"name": "new"}}),
        ];
        let said = |history: History| {
            let entries = history.entries(&composites);
            entries
                .iter()
                .map(|it| format!("{}:{}", it.role, it.composites.concat()))
                .collect::<Vec<_>>()
        };
        assert_eq!(said(history(None)), [":n/x", ":", "latest:y"]);
        let status = json!({"stableRevision": "db-a", "candidateRevision": "db-c", "withheldRevisions": ["db-b"]});
        assert_eq!(
            said(history(Status::deserialize(status).ok())),
            ["stable:n/x", "withheld:", "candidate:y"]
        );
    }

    #[test]
    fn a_difference_shows_only_what_the_author_changed() {
        let diff = |pair| history(None).diff(pair, Format::Text, Palette::Plain);
        let text = diff(["1", "db-b"]).unwrap();
        let changed: Vec<_> = text
            .lines()
            .filter(|it| it.starts_with(['+', '-']))
            .collect();
        assert_eq!(
            changed,
            ["--- db-a", "+++ db-b", "-  size: small", "+  size: large"]
        );
        assert!(
            diff(["2", "3"])
                .unwrap()
                .starts_with("The two have the same")
        );
        assert!(matches!(diff(["2", "4"]), Err(Error::NoRevision { .. })));
    }
}
