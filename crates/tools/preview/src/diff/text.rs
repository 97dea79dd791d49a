//! A diff for people: on a terminal, or in a pull request.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use crossplane_composition::state::BrakeReason;
use crossplane_object::text::{Palette, Tone};

use super::Diff;
use super::advice::{ConsentNeeded, PossibleRename};
use super::change::{Action, Change};
use super::compare::Affected;
use super::steps::Staged;
use crate::finding;
use crate::finding::{Finding, Severity};

/// How many members of a group are named. Deletions deserve more.
const NAMED: usize = 3;
const NAMED_DELETIONS: usize = 20;
const LISTED_FINDINGS: usize = 20;

/// How much is shown.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Detail {
    /// Changes to the same fields of the same resource are shown once.
    Grouped,
    /// Every change of every XR is shown.
    Each,
}

type Line = (Tone, String);
type Member<'a> = (&'a Affected, &'a Change);

fn counted(count: usize, one: &str, several: &str) -> String {
    format!("{count} {}", if count == 1 { one } else { several })
}

fn composites(count: usize) -> String {
    counted(count, "composite resource", "composite resources")
}

impl Action {
    fn style(self) -> (Tone, char, &'static str) {
        match self {
            Self::Delete => (Tone::Bad, '-', "DELETE"),
            Self::DeleteHeld => (Tone::Bad, '-', "DELETE held"),
            Self::DeleteLater => (Tone::Bad, '-', "DELETE later"),
            Self::Release => (Tone::Warning, '~', "release"),
            Self::Create => (Tone::Good, '+', "create"),
            Self::CreateLater => (Tone::Good, '+', "create later"),
            Self::Change => (Tone::Warning, '~', "change"),
        }
    }
}

impl Diff {
    /// For a terminal or a log.
    pub fn text(&self, detail: Detail, palette: Palette) -> String {
        let lines = self.summary().into_iter().chain(self.body(detail));
        lines
            .map(|(tone, text)| palette.paint(tone, &text) + "\n")
            .collect()
    }

    /// For a pull request. All that users have written is in a code block, where no line can end it.
    pub fn markdown(&self, detail: Detail) -> String {
        let paragraph = |(tone, text): Line| match tone {
            Tone::Plain => text + "\n\n",
            _ => format!("**{text}**\n\n"),
        };
        let summary: String = self.summary().into_iter().map(paragraph).collect();
        let line = |(_, text): &Line| Palette::Plain.paint(Tone::Plain, text) + "\n";
        match &self.body(detail)[..] {
            [_, lines @ ..] => format!(
                "{summary}```diff\n{}```\n",
                lines.iter().map(line).collect::<String>()
            ),
            [] => format!("{}\n", summary.trim_end()),
        }
    }

    fn summary(&self) -> Vec<Line> {
        let it = &self.summary;
        let mut lines = Vec::new();
        match finding::worst(&self.findings) {
            Some(Severity::Unknown) => lines.push((
                Tone::Bad,
                "This preview is incomplete: see the end.".to_owned(),
            )),
            Some(Severity::Error) => {
                lines.push((Tone::Bad, "These files would fail: see the end.".to_owned()));
            }
            _ => {}
        }
        let (tone, deleted) = match it.deleted + it.held + it.deleted_later {
            0 => (Tone::Heading, "none to delete".to_owned()),
            count if it.held > 0 => (Tone::Bad, format!("{count} to DELETE ({} HELD)", it.held)),
            count => (Tone::Bad, format!("{count} to DELETE")),
        };
        let (affected, examined) = (it.affected, composites(it.examined));
        if affected > 0 {
            let released = match it.released {
                0 => String::new(),
                count => format!(", {count} to release"),
            };
            let counts = format!(
                "{deleted}{released}, {} to create, {} to change",
                it.created + it.created_later,
                it.changed
            );
            lines.push((
                tone,
                format!("{affected} of {examined} affected. Resources: {counts}."),
            ));
        } else if it.examined > 0 {
            lines.push((Tone::Heading, format!("No resource changes in {examined}.")));
        } else if lines.is_empty() {
            lines.push((
                Tone::Heading,
                "No composite resource is affected.".to_owned(),
            ));
        }
        if !self.rollouts.is_empty() {
            let line = "A rollout makes these changes in steps, and deletes nothing until it is complete: see the end.";
            lines.push((Tone::Plain, line.to_owned()));
        }
        if !self.consent_needed.is_empty() {
            let line = "The brake holds deletions until you consent: see the end.";
            lines.push((Tone::Bad, line.to_owned()));
        }
        if it.deleted_later > 0 {
            let held = counted(it.deleted_later, "deletion waits", "deletions wait");
            let line = format!("{held} until other resources can be written, or have gone.");
            lines.push((Tone::Plain, line));
        }
        for (count, state) in [(it.pinned, "pinned to a revision"), (it.paused, "paused")] {
            if count > 0 {
                lines.push((
                    Tone::Plain,
                    format!("Left out: {} {state}.", composites(count)),
                ));
            }
        }
        lines
    }

    /// Sections, each of which begins with an empty line.
    fn body(&self, detail: Detail) -> Vec<Line> {
        let applied = self.applied.iter().map(|it| {
            let (tone, sign, _) = it.action.style();
            (tone, format!("{sign} apply {}", it.resource))
        });
        let mut sections = vec![applied.collect()];
        let mut groups = BTreeMap::<_, Vec<Member>>::new();
        for (position, affected) in self.composites.iter().enumerate() {
            for change in &affected.changes {
                let apart = (detail == Detail::Each).then_some((position, &change.resource.name));
                let paths: Vec<_> = change
                    .fields
                    .iter()
                    .map(|it| (&it.path, it.sign()))
                    .collect();
                let place = (
                    &affected.composite.kind,
                    &change.role,
                    &change.resource.kind,
                );
                let key = (
                    apart.map(|it| it.0),
                    change.action,
                    place,
                    (change.caveat, &change.condition, &change.renamed_from),
                    paths,
                    apart,
                );
                groups.entry(key).or_default().push((affected, change));
            }
        }
        sections.extend(groups.values().map(|it| group(it)));
        sections.extend(self.rollouts.iter().map(|it| steps(it, detail)));
        sections.push(self.renames());
        sections.extend(self.consent_needed.iter().map(|it| self.consent(it)));
        sections.push(findings(&self.findings, detail));
        sections.retain(|it: &Vec<Line>| !it.is_empty());
        let spaced = |lines| [(Tone::Plain, String::new())].into_iter().chain(lines);
        sections.into_iter().flat_map(spaced).collect()
    }

    fn renames(&self) -> Vec<Line> {
        let mut lines = Vec::new();
        for it in &self.possible_renames {
            let PossibleRename {
                composition,
                kind,
                to,
                from,
                annotation,
            } = it;
            let advice = format!(
                "If {to} ({kind}) of Composition {composition} is {from} under a new name, keep the object by adding to its annotations:"
            );
            lines.extend([
                (Tone::Warning, advice),
                (Tone::Plain, format!("    {annotation}")),
            ]);
        }
        lines
    }

    fn consent(&self, needed: &ConsentNeeded) -> Vec<Line> {
        let ConsentNeeded {
            composition,
            reasons,
            annotation,
            ..
        } = needed;
        let reason = |it: &BrakeReason| match (it, self.brake_threshold) {
            (BrakeReason::Everything, _) => {
                "a composite resource would lose all that it has".to_owned()
            }
            (BrakeReason::Burst, 0) => "its threshold is 0".to_owned(),
            (BrakeReason::Burst, most) => format!(
                "more than {} would lose resources within an hour",
                composites(most)
            ),
        };
        let reasons: Vec<_> = reasons.iter().map(reason).collect();
        vec![
            (
                Tone::Bad,
                format!(
                    "The brake holds deletions, since {}.",
                    reasons.join(", and ")
                ),
            ),
            (
                Tone::Plain,
                format!(
                    "To consent, put this line into the annotations of Composition {composition}:"
                ),
            ),
            (Tone::Plain, format!("    {annotation}")),
        ]
    }
}

fn group(members: &[Member]) -> Vec<Line> {
    let Some((_, first)) = members.first() else {
        return Vec::new();
    };
    let ((tone, sign, verb), kind) = (first.action.style(), &first.resource.kind);
    let mut heading = vec![match &first.role[..] {
        [] => format!("{sign} {verb} {kind}"),
        role => format!("{sign} {verb} {} ({kind})", role.join(" > ")),
    }];
    heading.extend((members.len() > 1).then(|| format!("{} times", members.len())));
    heading.extend(first.caveat.map(String::from));
    heading.extend(first.condition.clone());
    heading.extend(
        first
            .renamed_from
            .iter()
            .map(|it| format!("renamed from {it}")),
    );
    let mut lines = vec![(tone, heading.join(", "))];

    let named = if first.action <= Action::Release {
        NAMED_DELETIONS
    } else {
        NAMED
    };
    for (affected, Change { resource, .. }) in members.iter().take(named) {
        let owner = affected.claim.as_ref().unwrap_or(&affected.composite);
        let slash = if resource.namespace.is_empty() {
            ""
        } else {
            "/"
        };
        let name = format!("    {}{slash}{}", resource.namespace, resource.name);
        lines.push((
            Tone::Faint,
            if owner == resource {
                name
            } else if resource.name.is_empty() {
                format!("    of {owner}")
            } else {
                format!("{name}, of {owner}")
            },
        ));
    }
    if members.len() > named {
        lines.push((
            Tone::Faint,
            format!("    and {} more", members.len() - named),
        ));
    }

    for (position, field) in first.fields.iter().enumerate() {
        let mut variants = BTreeMap::<_, usize>::new();
        for (_, change) in members {
            *variants
                .entry(change.fields[position].values())
                .or_default() += 1;
        }
        let mut variants = Vec::from_iter(variants);
        variants.sort_by_key(|(_, count)| Reverse(*count));
        let start = format!("      {} {}:", field.sign(), field.path);
        for (values, count) in variants.iter().take(NAMED) {
            let share = if variants.len() > 1 {
                format!(" (in {count})")
            } else {
                String::new()
            };
            lines.push((Tone::Plain, format!("{start} {values}{share}")));
        }
        if variants.len() > NAMED {
            let rest = counted(variants.len() - NAMED, "other value", "other values");
            lines.push((Tone::Faint, format!("{start} and {rest}")));
        }
    }
    lines
}

fn steps(staged: &Staged, detail: Detail) -> Vec<Line> {
    let heading = format!(
        "CompositionRollout {} stages Composition {}:",
        staged.rollout, staged.composition
    );
    let mut lines = vec![(Tone::Heading, heading)];
    lines.extend(
        staged
            .warning
            .iter()
            .map(|it| (Tone::Warning, format!("  warning: {it}"))),
    );
    for (index, step) in staged.steps.iter().enumerate() {
        let approval = if step.needs_approval {
            ", after approval"
        } else {
            ""
        };
        let soak = step
            .soak
            .as_ref()
            .map(|it| format!(" Then it soaks for {it}."));
        lines.push((
            Tone::Plain,
            format!(
                "  Step {}, {}%{approval}: {}. Resources: {} to drop, {} to create, {} to change.{}",
                index + 1,
                step.percentage,
                composites(step.composites.len()),
                step.dropped,
                step.created,
                step.changed,
                soak.unwrap_or_default(),
            ),
        ));
        let named = if detail == Detail::Each {
            step.composites.len()
        } else {
            NAMED
        };
        lines.extend(
            step.composites
                .iter()
                .take(named)
                .map(|it| (Tone::Faint, format!("    {it}"))),
        );
        if step.composites.len() > named {
            lines.push((
                Tone::Faint,
                format!("    and {} more", step.composites.len() - named),
            ));
        }
    }
    lines
}

fn findings(all: &[Finding], detail: Detail) -> Vec<Line> {
    let mut groups: Vec<(Finding, usize)> = Vec::new();
    let mut positions = BTreeMap::new();
    for it in all {
        let key = (
            it.severity,
            &it.location,
            &it.message,
            (detail == Detail::Each).then_some(&it.subject),
        );
        let position = *positions.entry(key).or_insert(groups.len());
        match groups.get_mut(position) {
            Some((_, others)) => *others += 1,
            None => groups.push((it.clone(), 0)),
        }
    }
    let listed = if detail == Detail::Each {
        groups.len()
    } else {
        LISTED_FINDINGS
    };
    let rest = (groups.len() > listed)
        .then(|| format!("and {} more; --each shows all", groups.len() - listed));
    let line = |(mut finding, others): (Finding, usize)| {
        if others > 0 {
            finding.subject = format!("{} and {others} more", finding.subject);
        }
        (finding.severity.tone(), finding.to_string())
    };
    let lines = groups.into_iter().take(listed).map(line);
    lines.chain(rest.map(|it| (Tone::Faint, it))).collect()
}
