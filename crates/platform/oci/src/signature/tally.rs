//! Judges layers one by one, and keeps track of what each authority still lacks.

use std::collections::{BTreeMap, BTreeSet};

use crate::registry::Digest;
use crate::signature::Authority;
use crate::signature::claim::Claim;
use crate::signature::error::{Misconfigured, Rejection};
use crate::signature::evidence::Evidence;
use crate::signature::layer::{Layer, Place};
use crate::signature::policy::Policy;

/// Reasons quote what a registry sent, and end up in a condition.
const MAX_REASONS: usize = 3;
const MAX_REASON_CHARS: usize = 400;

pub(crate) struct Tally<'a> {
    sigstore: &'a sigstore_verify::Verifier,
    image: &'a Digest,
    authorities: Vec<(&'a str, Result<Progress, Misconfigured>)>,
}

struct Progress {
    policy: Policy,
    /// Starts with at least one entry. Reasons are sorted, so a registry's order does not show.
    lacking: BTreeMap<Claim, BTreeSet<String>>,
}

impl<'a> Tally<'a> {
    pub(crate) fn new(
        sigstore: &'a sigstore_verify::Verifier,
        image: &'a Digest,
        authorities: &'a [Authority],
    ) -> Self {
        let start = |authority: &'a Authority| (authority.name.as_str(), Progress::new(authority));
        Self {
            sigstore,
            image,
            authorities: authorities.iter().map(start).collect(),
        }
    }

    fn usable(&self) -> impl Iterator<Item = &Progress> {
        self.authorities.iter().filter_map(|(_, p)| p.as_ref().ok())
    }

    pub(crate) fn is_satisfied(&self) -> bool {
        self.usable().any(|progress| progress.lacking.is_empty())
    }

    /// Whether a layer from `place` could help, if its label says that it makes `claim`.
    pub(crate) fn wants(&self, place: Place, claim: Option<&Claim>) -> bool {
        let mut lacking = self.usable().flat_map(|progress| progress.lacking.keys());
        lacking.any(|lacked| place.can_hold(lacked) && claim.is_none_or(|claim| claim == lacked))
    }

    pub(crate) fn judge(&mut self, layer: &Layer) {
        let evidence = Evidence::read(layer, self.image);
        let usable = self.authorities.iter_mut().flat_map(|(_, p)| p);
        for Progress { policy, lacking } in usable {
            lacking.retain(|claim, reasons| {
                let rejection = match &evidence {
                    _ if !layer.place.can_hold(claim) => return true,
                    Ok(evidence) if evidence.claim != *claim => return true,
                    Ok(evidence) => match policy.check(self.sigstore, evidence) {
                        Ok(()) => return false,
                        Err(rejection) => rejection,
                    },
                    Err(unreadable) => Rejection::clone(unreadable),
                };
                reasons.insert(shorten(rejection.to_string()));
                true
            });
        }
    }

    /// Says for each authority why it is not satisfied.
    pub(crate) fn refusals(&self) -> String {
        let refusals = self.authorities.iter().map(|(name, progress)| {
            let why = match progress {
                Ok(progress) => progress.shortfall(),
                Err(misconfigured) => shorten(misconfigured.to_string()),
            };
            format!("authority {name:?}: {why}")
        });
        refusals.collect::<Vec<_>>().join("; ")
    }
}

impl Progress {
    fn new(authority: &Authority) -> Result<Self, Misconfigured> {
        let types = &authority.predicate_types;
        if types.iter().any(String::is_empty) {
            return Err(Misconfigured::EmptyPredicateType);
        }
        let attestations = types.iter().map(|name| Claim::requested(name));
        let claims = attestations.chain(types.is_empty().then_some(Claim::Signature));
        Ok(Self {
            policy: Policy::new(&authority.signer)?,
            lacking: claims.map(|claim| (claim, BTreeSet::new())).collect(),
        })
    }

    fn shortfall(&self) -> String {
        let lacks = self.lacking.iter().map(|(claim, reasons)| {
            if reasons.is_empty() {
                return format!("no {claim} was found");
            }
            let mut shown: Vec<_> = reasons.iter().take(MAX_REASONS).cloned().collect();
            if reasons.len() > MAX_REASONS {
                shown.push(format!("{} more", reasons.len() - MAX_REASONS));
            }
            format!("no {claim} is valid [{}]", shown.join(" | "))
        });
        lacks.collect::<Vec<_>>().join(", and ")
    }
}

fn shorten(mut reason: String) -> String {
    if let Some((end, _)) = reason.char_indices().nth(MAX_REASON_CHARS) {
        reason.replace_range(end.., "...");
    }
    reason
}
