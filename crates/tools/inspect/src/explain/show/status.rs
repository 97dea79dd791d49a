//! A control plane's status as text.

use crossplane_object::Reference;
use crossplane_object::status::enumerate;
use crossplane_object::text::Tone;
use jiff::Timestamp;

use super::page::{Page, Style, or_dash, plain};
use crate::explain::status::{
    Certificate, HeldDeletions, KindSummary, Leader, Package, Registration, Status, Workload,
};
use crate::explain::tree::State;

/// The problems, and then each part that can be seen.
pub fn status(status: &Status, now: Timestamp, style: Style) -> String {
    let mut page = Page::new(style);
    let (tone, verdict) = match (status.problems.len(), status.is_complete()) {
        (0, true) => (Tone::Good, "is healthy.".to_owned()),
        (0, false) => (Tone::Warning, "has no problem that you can see.".to_owned()),
        (1, _) => (Tone::Bad, "has a problem:".to_owned()),
        (count, _) => (Tone::Bad, format!("has {count} problems:")),
    };
    page.line(&[(
        tone,
        &format!("Crossplane in {} {verdict}", status.namespace),
    )]);
    for problem in &status.problems {
        page.remark(problem);
    }
    page.held_deletions(&status.held_deletions);

    let leaders = status.leaders.as_deref().unwrap_or_default();
    page.part(
        "Replicas",
        status.workloads.as_deref(),
        "None runs in a pod. The cluster knows only the leader of those that a supervisor runs.",
        |page, all| page.workloads(all, leaders),
    );
    page.part(
        "Leaders",
        status.leaders.as_deref(),
        "There is no Lease.",
        |page, all| {
            page.table(
                ["LEASE", "HOLDER", "FOR", "RENEWED"],
                all.iter().map(|it| leader(it, now)),
            );
        },
    );
    page.part(
        "Webhooks",
        status.webhooks.as_deref(),
        "None is registered.",
        |page, all| {
            let heading = [
                "CONFIGURATION",
                "HOOKS",
                "FAIL CLOSED",
                "ENDPOINT",
                "AUTHORITY EXPIRES",
            ];
            page.table(heading, all.iter().map(|it| registration(it, now)));
        },
    );
    page.part(
        "Certificates",
        status.certificates.as_deref(),
        "There is none.",
        |page, all| {
            let row = |it: &Certificate| [plain(&it.secret), plain(relative(it.expires, now))];
            page.table(["SECRET", "EXPIRES"], all.iter().map(row));
        },
    );
    page.part(
        "Packages",
        status.packages.as_deref(),
        "None is installed.",
        |page, all| {
            let row = |it: &Package| {
                [
                    plain(&it.kind),
                    plain(&it.name),
                    yes_unless(it.problem.as_ref()),
                    plain(&it.package),
                ]
            };
            page.table(["KIND", "NAME", "HEALTHY", "PACKAGE"], all.iter().map(row));
        },
    );
    let populated: Vec<_> = status
        .composites
        .iter()
        .filter(|it| !it.counts.is_empty())
        .collect();
    page.part(
        "Composite resources and claims",
        Some(&populated),
        "None can be seen.",
        |page, all| {
            let heading = [
                "KIND",
                "READY",
                "NOT READY",
                "FAILING",
                "PAUSED",
                "DELETING",
                "LOOK AT",
            ];
            page.table(heading, all.iter().copied().map(summary_row));
        },
    );
    page.text
}

impl Page {
    fn part<T>(
        &mut self,
        title: &str,
        items: Option<&[T]>,
        if_none: &str,
        show: impl FnOnce(&mut Self, &[T]),
    ) {
        let Some(items) = items else {
            return;
        };
        self.section(title);
        if items.is_empty() {
            self.remark(if_none);
        } else {
            show(self, items);
        }
    }

    fn held_deletions(&mut self, groups: &[HeldDeletions]) {
        if groups.is_empty() {
            return;
        }
        self.section("Held deletions");
        let row = |it: &HeldDeletions| {
            let resources = enumerate(it.resources.iter().map(String::as_str).collect());
            [
                or_dash(Some(&it.composition)),
                (Tone::Warning, format!("{:?}", it.held_by)),
                plain(it.count.to_string()),
                or_dash(Some(&resources)),
                plain(names(&it.examples)),
            ]
        };
        let heading = ["COMPOSITION", "HELD BY", "XRS", "RESOURCES", "LOOK AT"];
        self.table(heading, groups.iter().map(row));
        for group in groups {
            if let Some(consent) = &group.consent {
                let composition = &group.composition;
                self.remark(&format!(
                    "To consent, annotate Composition {composition} with {consent}"
                ));
            }
        }
    }

    fn workloads(&mut self, workloads: &[Workload], leaders: &[Leader]) {
        let leads = |pod: &str| {
            let holders = leaders
                .iter()
                .filter(|it| !it.expired)
                .filter_map(|it| it.holder.as_ref());
            holders
                .filter_map(|it| it.split('_').next())
                .any(|it| it == pod)
        };
        let mut rows = Vec::new();
        for Workload {
            name,
            wanted,
            ready,
            replicas,
            ..
        } in workloads
        {
            let tone = if ready < wanted {
                Tone::Bad
            } else {
                Tone::Good
            };
            rows.push([
                plain(name),
                (tone, format!("{ready}/{wanted}")),
                plain(""),
                plain(""),
                plain(""),
            ]);
            rows.extend(replicas.iter().map(|it| {
                let note = it.problem.as_deref().or(leads(&it.name).then_some("leads"));
                [
                    plain(format!("  {}", it.name)),
                    yes_unless(it.problem.as_ref()),
                    plain(it.restarts.to_string()),
                    or_dash(it.node.as_deref()),
                    plain(note.unwrap_or_default()),
                ]
            }));
        }
        self.table(["NAME", "READY", "RESTARTS", "NODE", ""], rows);
    }
}

fn yes_unless(problem: Option<&String>) -> (Tone, String) {
    if problem.is_some() {
        (Tone::Bad, "no".into())
    } else {
        (Tone::Good, "yes".into())
    }
}

fn leader(leader: &Leader, now: Timestamp) -> [(Tone, String); 4] {
    let since = leader
        .since
        .filter(|_| leader.holder.is_some() && !leader.expired);
    // A renewal that seems to lie ahead only shows that the clocks differ.
    let renewed = relative(leader.renewed.map(|it| it.min(now)), now);
    [
        plain(&leader.lease),
        or_dash(leader.holder.as_deref()),
        or_dash(since.map(|it| span(it.min(now), now)).as_deref()),
        (
            if leader.expired {
                Tone::Bad
            } else {
                Tone::Plain
            },
            renewed,
        ),
    ]
}

fn registration(it: &Registration, now: Timestamp) -> [(Tone, String); 5] {
    [
        plain(&it.name),
        plain(it.hooks.to_string()),
        plain(it.failing_closed.to_string()),
        or_dash(it.endpoint.as_deref()),
        plain(relative(it.authority_expires, now)),
    ]
}

fn summary_row(summary: &KindSummary) -> [(Tone, String); 7] {
    let count = |state: State| {
        summary
            .counts
            .get(&state)
            .map_or(plain("0"), |it| (state.tone(), it.to_string()))
    };
    [
        plain(&summary.kind),
        count(State::Ready),
        count(State::NotReady),
        count(State::Failing),
        count(State::Paused),
        count(State::Deleting),
        plain(names(&summary.examples)),
    ]
}

fn names(objects: &[Reference]) -> String {
    let names = objects.iter().map(|it| match &*it.namespace {
        "" => it.name.clone(),
        namespace => format!("{namespace}/{}", it.name),
    });
    names.collect::<Vec<_>>().join(", ")
}

fn relative(time: Option<Timestamp>, now: Timestamp) -> String {
    match time {
        Some(time) if time > now => format!("in {}", span(now, time)),
        Some(time) => format!("{} ago", span(time, now)),
        None => "-".to_owned(),
    }
}

/// In the largest unit of which there are at least two.
fn span(from: Timestamp, to: Timestamp) -> String {
    let seconds = to.duration_since(from).as_secs();
    let units = [(365 * 86_400, "y"), (86_400, "d"), (3600, "h"), (60, "m")];
    let (length, unit) = units
        .into_iter()
        .find(|(length, _)| seconds >= 2 * length)
        .unwrap_or((1, "s"));
    format!("{}{unit}", seconds / length)
}
