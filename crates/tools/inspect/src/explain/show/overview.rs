//! An overview as text. It has no ages in it, so that it changes only when the cluster does.

use crossplane_object::text::Tone;

use super::page::{Page, Style};
use crate::explain::overview::{Filter, GRACE, Group, Overview};

/// How many objects of a group are named.
const NAMED: usize = 3;

/// `is_complete` is whether every read has succeeded.
pub fn overview(overview: &Overview, filter: &Filter, is_complete: bool, style: Style) -> String {
    let mut page = Page::new(style);
    let (tone, verdict) = match (overview.affected(), overview.problems.len()) {
        (0, _) if overview.needs_a_person() => {
            (Tone::Bad, "Crossplane itself needs a person.".to_owned())
        }
        (0, _) if overview.is_blind => (
            Tone::Bad,
            "No claim or composite resource could be listed.".to_owned(),
        ),
        (0, _) if is_complete && filter.is_narrow() && overview.checked == 0 => (
            Tone::Warning,
            "No claim or composite resource matches. Check -n and -l.".to_owned(),
        ),
        (0, _) if is_complete => (Tone::Good, "Nothing needs a person.".to_owned()),
        (0, _) => (
            Tone::Warning,
            "Nothing that you can see needs a person.".to_owned(),
        ),
        (objects, causes) => {
            let verb = if objects == 1 { "needs" } else { "need" };
            let (objects, causes) = (counted(objects, "object"), counted(causes, "root cause"));
            (
                Tone::Bad,
                format!("{objects} {verb} a person, with {causes}."),
            )
        }
    };
    page.line(&[(tone, &verdict)]);
    let namespace = filter.namespace.map(|it| format!(" of namespace {it}"));
    let selector =
        (!filter.selector.is_empty()).then(|| format!(" that match {}", filter.selector));
    let scope = [namespace, selector]
        .map(Option::unwrap_or_default)
        .concat();
    let checked = format!(
        "Claims and composite resources{scope}: {} checked.",
        overview.checked
    );
    page.line(&[(Tone::Faint, &checked)]);

    if !overview.control_plane.is_empty() {
        page.section("Crossplane itself");
    }
    for problem in &overview.control_plane {
        page.remark(problem);
    }
    let (shown, rest) = page.shorten(&overview.problems);
    for group in shown {
        page.group(group);
    }
    if rest > 0 {
        page.section(&format!(
            "And {}; -o json has them all",
            counted(rest, "more root cause")
        ));
    }

    if !overview.in_progress.is_empty() {
        page.section(&format!(
            "On their way, for less than {} minutes",
            GRACE.as_mins()
        ));
    }
    let (shown, rest) = page.shorten(&overview.in_progress);
    for group in shown {
        page.remark(&format!("{}: {}", examples(group), group.finding.message));
    }
    if rest > 0 {
        page.remark(&format!("and {rest} more"));
    }
    page.text
}

impl Page {
    fn group(&mut self, group: &Group) {
        let kinds = group.kinds().into_iter();
        let kinds: Vec<_> = kinds
            .map(|(kind, count)| format!("{count} {kind}"))
            .collect();
        self.section(&format!("{:?}: {}", group.finding.cause, kinds.join(", ")));
        self.remark(&format!("{}: {}", group.culprit, group.finding.message));
        if let Some(remedy) = &group.finding.remedy {
            self.remark(&format!("To do: {remedy}"));
        }
        if group.objects != [group.culprit.clone()] {
            self.remark(&format!("Affects: {}", examples(group)));
        }
        self.line(&[(Tone::Faint, &format!("  More: {}", group.command))]);
    }
}

fn examples(group: &Group) -> String {
    let named = group.objects.iter().take(NAMED).map(ToString::to_string);
    let rest = (group.count > NAMED).then(|| format!("and {} more", group.count - NAMED));
    named.chain(rest).collect::<Vec<_>>().join(", ")
}

fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
