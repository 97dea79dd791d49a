//! Everything in a control plane that needs a person, grouped by root cause.

mod diagnosis;
mod listing;
mod platform;

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap, HashSet};

use crossplane_composition::cause::lasting_words;
use crossplane_object::{Reference, Unstructured};
use jiff::Timestamp;
use serde::Serialize;
use serde_json::Value;

pub use self::diagnosis::GRACE;
use self::diagnosis::{Diagnoser, Diagnosis};
pub use self::listing::Filter;
use self::listing::Listing;
use crate::explain::Facts;
use crate::explain::status::{Installation, installation_problems};
use crate::explain::tree::{Cause, Finding};

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Overview {
    /// How many claims and XRs were looked at.
    pub checked: usize,
    /// What is wrong with Crossplane itself. A filter leaves this out.
    pub control_plane: Vec<String>,
    /// The likeliest causes first, and of two alike the one with more objects.
    pub problems: Vec<Group>,
    /// What reports no failure, and has waited for less than [`GRACE`].
    pub in_progress: Vec<Group>,
    /// Whether no kind of claim or XR could be listed.
    #[serde(skip)]
    pub is_blind: bool,
}

/// The objects that have one root cause.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Group {
    /// The cause as it reads for the first object.
    #[serde(flatten)]
    pub finding: Finding,
    /// Where the first object's cause lies, which may be further down.
    pub culprit: Reference,
    pub count: usize,
    pub objects: Vec<Reference>,
    /// The command that tells more of the first object.
    pub command: String,
}

impl Overview {
    /// `now` is the reader's clock.
    pub fn of(facts: &Facts, installation: &Installation, filter: &Filter, now: Timestamp) -> Self {
        let listing = Listing::read(facts, filter);
        let diagnoser = Diagnoser::new(facts, &listing, now);
        let mut all = platform::diagnose(facts, filter);
        for &object in listing.selected.iter().chain(&listing.leaving) {
            all.extend(diagnoser.all(object).into_iter().map(|it| (object, it)));
        }
        let (recent, overdue) = all.into_iter().partition(|(_, it)| it.is_recent);
        Self {
            checked: listing.selected.len(),
            control_plane: if filter.is_narrow() {
                Vec::new()
            } else {
                installation_problems(facts, installation, now)
            },
            problems: group(facts, overdue),
            in_progress: group(facts, recent),
            is_blind: listing.is_blind,
        }
    }

    pub fn needs_a_person(&self) -> bool {
        !self.control_plane.is_empty() || !self.problems.is_empty()
    }

    /// How many objects have a problem. One may have several.
    pub fn affected(&self) -> usize {
        let objects = self.problems.iter().flat_map(|it| &it.objects);
        objects.collect::<HashSet<_>>().len()
    }
}

impl Group {
    /// How many of its objects are of each kind.
    pub fn kinds(&self) -> BTreeMap<&str, usize> {
        let mut kinds = BTreeMap::new();
        for object in &self.objects {
            *kinds.entry(object.kind.as_str()).or_default() += 1;
        }
        kinds
    }
}

fn group(facts: &Facts, diagnoses: Vec<(&Value, Diagnosis)>) -> Vec<Group> {
    let (mut groups, mut positions) = (Vec::new(), HashMap::new());
    for (object, diagnosis) in diagnoses {
        let position = *positions
            .entry(signature(&diagnosis))
            .or_insert(groups.len());
        if position == groups.len() {
            groups.push(Group {
                command: command(facts, object, diagnosis.finding.cause),
                finding: diagnosis.finding,
                culprit: diagnosis.culprit,
                count: 0,
                objects: Vec::new(),
            });
        }
        groups[position].count += 1;
        groups[position].objects.push(Reference::to(object));
    }
    groups.sort_by_key(|it| (it.finding.cause, Reverse(it.count)));
    groups
}

/// What the diagnoses of one root cause have in common: all but request IDs, times and the culprit's own names.
fn signature(
    Diagnosis {
        finding, culprit, ..
    }: &Diagnosis,
) -> (Cause, String, String) {
    let is_name = |part: &str| {
        let rest = part.strip_prefix(culprit.name.as_str());
        part == culprit.namespace || rest.is_some_and(|it| it.is_empty() || it.starts_with('-'))
    };
    let words = lasting_words(&finding.message).into_iter();
    let parts = words.flat_map(|it| it.split(['/', ':']));
    let mut lasting: Vec<_> = parts.filter(|it| !it.is_empty() && !is_name(it)).collect();
    // A remedy names what to act on, so it must hold for every object of its group.
    lasting.extend(finding.remedy.as_deref());
    (finding.cause, culprit.kind.clone(), lasting.join(" "))
}

fn command(facts: &Facts, object: &Value, cause: Cause) -> String {
    let name = object.name();
    if cause == Cause::Rollout {
        return format!("crossplane core rollout status {name}");
    }
    let known = facts.kind(object.api_version(), object.kind());
    let kind = known.map_or(object.kind(), |it| &it.full_name);
    let namespace = object.namespace().map(|it| format!(" -n {it}"));
    format!(
        "crossplane core explain {kind}/{name}{}",
        namespace.unwrap_or_default()
    )
}
