//! Whether a cluster runs a release that the checks know.
//!
//! The checks go by the CRDs, since an image can have any tag. But a release may change what it does and keep
//! its CRDs, so only the tag can tell that it is unknown.

use crossplane_object::Unstructured;
use crossplane_packages::reference::Reference;

use super::Inventory;
use super::command::Command;
use super::report::Findings;
use crate::Release;

/// A text such as `v2.4.1` or `2.5.0-rc.1`.
#[derive(Clone, Copy)]
struct Version<'a> {
    text: &'a str,
    line: (u64, u64),
    has_suffix: bool,
}

impl<'a> Version<'a> {
    fn parse(text: &'a str) -> Option<Self> {
        let text = text.strip_prefix('v').unwrap_or(text);
        let numbers = text.split(['-', '+', '_']).next()?;
        let mut parts = numbers.split('.').map(|it| it.parse().ok());
        Some(Self {
            text,
            line: (parts.next()??, parts.next()??),
            has_suffix: numbers != text,
        })
    }

    /// The version in the tag of a container's image.
    fn of(core: Command<'a>) -> Option<Self> {
        let image = core.image()?;
        let name = Reference::parse(image, "").ok()?;
        let tag = image.strip_prefix(name.source())?.strip_prefix(':')?;
        Self::parse(tag.split('@').next()?)
    }

    /// How this version stands to the release that the CRDs show.
    fn standing(self, by_crds: Release) -> Standing {
        let (nearest, is_known) = match self.line {
            (2, 5) => (Release::V2_5, true),
            (2, 4) => (Release::V2_4, true),
            (2, minor @ ..=3) => (Release::V2_3, minor == 3),
            (1, minor) => (Release::V1_20, minor == 20),
            (0, _) => return Standing::AtOdds,
            _ => return Standing::Newer,
        };
        match (nearest == by_crds, is_known, self.has_suffix) {
            (false, ..) => Standing::AtOdds,
            (true, false, _) => Standing::Older,
            (true, true, true) => Standing::Suffixed,
            (true, true, false) => Standing::Known,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Standing {
    Known,
    Newer,
    Older,
    /// A pre-release, or a vendor's build.
    Suffixed,
    /// The image is named by a digest, or by a tag that is no version.
    Unnamed,
    /// The image is of another release than the CRDs.
    AtOdds,
}

fn standing(core: Command, by_crds: Release) -> Standing {
    if core.is_of_our_chart() {
        return Standing::AtOdds;
    }
    if let Some(version) = Version::of(core) {
        return version.standing(by_crds);
    }
    // The chart's version need not be the image's. It is enough to raise a doubt, and not to end one.
    let label = core.deployment.label("app.kubernetes.io/version");
    match label
        .and_then(Version::parse)
        .map(|it| it.standing(by_crds))
    {
        Some(Standing::Newer) => Standing::Newer,
        _ => Standing::Unnamed,
    }
}

fn upstream(cluster: &Inventory) -> Option<Release> {
    cluster.release().filter(|it| *it != Release::Ours)
}

/// The version of upstream's that runs, such as `v2.4.1`, if its image says so.
pub(super) fn version(cluster: &Inventory) -> Option<String> {
    let (release, core) = (upstream(cluster)?, *cluster.cores().first()?);
    let version = Version::of(core).filter(|_| standing(core, release) != Standing::AtOdds)?;
    Some(format!("v{}", version.text))
}

pub(super) fn check(cluster: &Inventory, findings: &mut Findings) {
    const CHECK: &str = "unknown-release";
    let Some(release) = upstream(cluster) else {
        return;
    };
    let with = |wanted| {
        let cores = cluster.cores().into_iter();
        let cores = cores.filter(|it| standing(*it, release) == wanted);
        let subject = |it: Command| it.subject().with(it.image().unwrap_or("no image"));
        cores.map(subject).collect()
    };
    findings.breaks(
        CHECK,
        with(Standing::Newer),
        &format!("This release is newer than {}, the newest that is known here. It was judged as {release}. What else it stores or does may not survive a move.", Release::NEWEST),
        "Use a newer release of this program, or try the move on a copy of the cluster first.",
    );
    let judged = format!("It was judged as {release}, by its CRDs.");
    for (standing, cause, remedy) in [
        (
            Standing::Older,
            "This release is older than those that are known here.",
            Some(format!(
                "Upgrade to {release} first, so that there is a known way back."
            )),
        ),
        (
            Standing::Suffixed,
            "This is a pre-release or a vendor's build, which may differ from upstream's release.",
            None,
        ),
        (
            Standing::Unnamed,
            "This image is named by a digest, or by a tag that is no version, so its release is not known.",
            Some(format!(
                "Check that it is not newer than {}.",
                Release::NEWEST
            )),
        ),
        (
            Standing::AtOdds,
            "This image is not of the release that wrote the cluster's CRDs, as during a rollout.",
            Some("Let the rollout end, or undo it.".to_owned()),
        ),
    ] {
        findings.changes(
            CHECK,
            with(standing),
            &format!("{cause} {judged}"),
            remedy.as_deref(),
        );
    }
}
