//! What the audit log may show of the workload's resources.

use std::collections::{BTreeMap, HashMap};

use crossplane_e2e::ObjectExt;
use crossplane_e2e::audit::Write;
use jiff::Timestamp;

/// Each of these templates depends on the one before it.
pub const CHAIN: [&str; 3] = ["a", "b", "c"];
/// The template that the small Composition lacks, so that core has to delete.
pub const OPTIONAL: &str = CHAIN[2];
/// The template that is marked `on-removal: Keep`.
pub const KEPT: &str = "kept";
pub const OWNER: &str = "/metadata/ownerReferences/0/name";

/// The deletions that an XR's user has asked for. A protected XR has none.
#[derive(Default)]
pub struct Asked {
    /// When each change from large to small was first asked for.
    pub shrunk: Vec<Timestamp>,
    pub deleted: Option<Timestamp>,
}

/// The life of one ConfigMap.
struct Life<'a> {
    owner: &'a str,
    template: &'a str,
    creation: &'a Write,
    deletion: Option<&'a Write>,
}

/// The resources that were duplicated, out of order, or deleted without having been asked to go.
pub fn wrongs<'a>(
    writes: impl Iterator<Item = &'a Write>,
    asked: &HashMap<&str, &Asked>,
) -> Vec<String> {
    let mut wrongs = Vec::new();
    for (owner, lives) in lives(writes) {
        let pairs = lives.iter().enumerate().flat_map(|(index, earlier)| {
            lives[index + 1..].iter().map(move |later| (earlier, later))
        });
        wrongs.extend(pairs.filter_map(|(earlier, later)| conflict(earlier, later)));
        if let Some(asked) = asked.get(owner) {
            wrongs.extend(unasked(&lives, asked));
        }
    }
    wrongs
}

/// Each XR's resources, in the order of their creation.
fn lives<'a>(writes: impl Iterator<Item = &'a Write>) -> BTreeMap<&'a str, Vec<Life<'a>>> {
    let (mut all, mut existing) = (Vec::new(), HashMap::new());
    for write in writes {
        if write.verb == "create" && write.pod.is_some() {
            existing.insert(&write.name, all.len());
            all.push(Life {
                owner: write.object.text(OWNER),
                template: write.object.text("/data/template"),
                creation: write,
                deletion: None,
            });
        } else if write.verb == "delete"
            && let Some(index) = existing.remove(&write.name)
        {
            all[index].deletion = Some(write);
        }
    }
    let mut by_owner = BTreeMap::<_, Vec<_>>::new();
    for life in all {
        by_owner.entry(life.owner).or_default().push(life);
    }
    by_owner
}

/// What is wrong between two resources of one XR. A killed API server loses lines of its log, so
/// an order counts as broken only where the log has both writes.
fn conflict(earlier: &Life, later: &Life) -> Option<String> {
    let (one, other) = (&earlier.creation.name, &later.creation.name);
    if earlier.template == later.template {
        let overlaps = earlier
            .deletion
            .is_none_or(|it| it.received > later.creation.received);
        return (overlaps && one != other).then(|| format!("{other} duplicates {one}"));
    }
    let level = |life: &Life| CHAIN.iter().position(|it| *it == life.template);
    if level(earlier)? > level(later)? {
        return Some(format!(
            "{one} was created before {other}, which it depends on"
        ));
    }
    let (below, above) = (earlier.deletion?, later.deletion?);
    (later.creation.answered < below.received && below.received < above.received).then(|| {
        format!(
            "{one} was deleted at {}, before {other}, which depends on it",
            below.received
        )
    })
}

fn unasked(lives: &[Life], asked: &Asked) -> Vec<String> {
    let (mut wrongs, mut shrunk) = (Vec::new(), asked.shrunk.iter());
    for life in lives {
        let Some(Write { name, received, .. }) = life.deletion else {
            continue;
        };
        let is_torn_down = asked.deleted.is_some_and(|at| at <= *received);
        let is_asked = match life.template {
            KEPT => false,
            OPTIONAL => is_torn_down || shrunk.next().is_some_and(|at| at < received),
            _ => is_torn_down,
        };
        if !is_asked {
            wrongs.push(format!("{name} was wrongly deleted at {received}"));
        }
    }
    wrongs
}
