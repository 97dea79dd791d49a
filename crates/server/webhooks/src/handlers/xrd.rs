//! Reviews XRDs: whether the API server would take their CRDs, and their objects would lose nothing.

use std::time::Duration;

use crossplane_api::apiextensions::xrd::Xrd;
use crossplane_net::retry::{self, Retryable};
use crossplane_object::Unstructured;
use crossplane_object::problem::{Invalid, Problem, Report};
use crossplane_runtime::{Error, Key, Kind, Reader, ReplicaWriter, Scope, off_thread};
use crossplane_schema::conversion::crd::{check_adoption, check_withdrawal};
use crossplane_schema::definition::Api;
use crossplane_schema::definition::removal::Removal;
use crossplane_schema::validation::{definitions, doubts, flaws, former_flaws, mappings, origin};
use kube_core::Status;
use serde_json::{Value, json};
use tokio::time::{Instant, timeout_at};

use super::ask::{TIME_TO_ASK, ask};
use super::{crds, decode, name_of, unchecked, verdict};
use crate::{Request, Verdict};

/// The pause before a dry run that met a write to its CRD is made again.
const AFTER_CONFLICT: Duration = Duration::from_millis(50);

pub(super) struct Xrds {
    pub reader: Reader,
    pub writer: ReplicaWriter,
}

/// An XRD that is sound by itself.
struct Rendered {
    xrd: Xrd,
    crds: Vec<(Api, Value)>,
    warnings: Vec<Problem>,
}

/// What would happen to the CRDs that exist if an XRD were applied.
#[derive(Default)]
struct Impact {
    /// What is wrong with the first CRD that is refused. The next has the same schema.
    errors: Vec<Problem>,
    removals: Vec<Removal>,
}

impl Xrds {
    pub async fn review(&self, request: &Request) -> Verdict {
        let (name, deadline) = (name_of(request), Instant::now() + TIME_TO_ASK);
        let (object, old) = (request.object.clone(), request.old_object.clone());
        let rendered = match off_thread(move || render(object, old)).await {
            Ok(rendered) => rendered,
            Err(invalid) => return verdict::<Xrd>(&name, invalid.into()),
        };
        let Impact { errors, removals } = match ask(self.assess(request, &rendered)).await {
            Ok(impact) => impact,
            Err(why) => return unchecked::<Xrd>(&name, &why, true),
        };
        let warnings = rendered.warnings;
        let mut report = Report { errors, warnings };
        for mut removal in removals {
            let search = timeout_at(deadline, find_users(&self.reader, &mut removal)).await;
            if let Err(in_use) = removal.verdict() {
                report
                    .errors
                    .push(Problem::invalid("spec", in_use.to_string()));
            } else if !matches!(search, Ok(Ok(()))) {
                // Refusing would leave an XRD with very many objects no way to lose an unused field.
                let message = format!(
                    "not every object could be read, so the leader will hold this edit up if one uses {}",
                    removal.consent()
                );
                report.warnings.push(Problem::invalid("spec", message));
            }
        }
        verdict::<Xrd>(&name, report)
    }

    async fn assess(&self, request: &Request, rendered: &Rendered) -> Result<Impact, Error> {
        let (xrd, mut found) = (&rendered.xrd, Impact::default());
        let is_ours = |live: &Value| live.check_controllable_by(&request.object).is_ok();
        for (api, crd) in &rendered.crds {
            let live = match self.dry_run(crd).await {
                Ok(Some(live)) => live,
                Ok(None) => continue,
                Err(Error::Refused { status, .. }) if matches!(status.code, 400 | 413 | 422) => {
                    found.errors = problems(*api, *status);
                    return Ok(found);
                }
                Err(error) => return Err(error),
            };
            let mut crd = crd.clone();
            let outcome = if xrd.spec.version_mappings.is_empty() {
                check_withdrawal(&live, &crd)
            } else {
                crd.put(&["spec", "conversion", "strategy"], "Webhook");
                check_adoption(&live)
            };
            if let Err(stranded) = outcome {
                found.errors = vec![Problem::invalid("spec", stranded.to_string())];
                return Ok(found);
            }
            if is_ours(&live) {
                found.removals.extend(Removal::between(xrd, &live, &crd));
            }
        }
        let had_claims = !request.old_object["spec"]["claimNames"].is_null();
        if had_claims
            && xrd.spec.claim_names.is_none()
            && let Some(name) = Api::Claim.crd_name(&request.old_object)
            && let Some(live) = self.reader.get(&crds(), &Key::cluster(&name)).await?
            && is_ours(&live)
        {
            found.removals.extend(Removal::of_claims(xrd, &live));
        }
        Ok(found)
    }

    /// Returns the CRD that would be replaced. The leader may be writing it, so a conflict is tried
    /// again until the caller gives up.
    async fn dry_run(&self, crd: &Value) -> Result<Option<Value>, Error> {
        let (kind, key) = (crds(), Key::of(crd));
        let attempt = || async {
            let live = self.reader.get::<Value>(&kind, &key).await?;
            let outcome = match live.clone() {
                None => self.writer.dry_run_create(&kind, crd).await,
                Some(mut live) => {
                    live["spec"] = crd["spec"].clone();
                    self.writer.dry_run_replace(&kind, &live).await
                }
            };
            outcome.map(|()| live)
        };
        attempt
            .retry(retry::forever(AFTER_CONFLICT))
            .when(Error::is_conflict)
            .await
    }
}

/// Shows a removal the objects of its kind. They are read live, a page at a time, since a watch may
/// lag or have pruned them.
pub async fn find_users(reader: &Reader, removal: &mut Removal) -> Result<(), Error> {
    for it in removal.sources() {
        let scope = if it.namespaced {
            Scope::Namespaced
        } else {
            Scope::Cluster
        };
        let kind = Kind::new(&it.group, &it.version, &it.kind, &it.plural, scope);
        reader
            .visit(&kind, |object| removal.observe(object))
            .await?;
    }
    Ok(())
}

/// A flaw that the `old` XRD has too is only a warning, so that it does not block other edits.
fn render(object: Value, old: Value) -> Result<Rendered, Invalid> {
    let xrd = decode(object)?;
    let crds = definitions(&xrd)?.into_iter();
    let Report {
        mut errors,
        mut warnings,
    } = mappings(&xrd);
    warnings.extend(doubts(&xrd));
    let mut new = flaws(&xrd);
    if !new.is_empty() {
        let known = decode(old)
            .map(|old| former_flaws(&old, &xrd))
            .unwrap_or_default();
        warnings.extend(new.extract_if(.., |flaw| known.contains(flaw)));
    }
    errors.extend(new);
    Invalid::check(errors)?;
    Ok(Rendered {
        crds: crds.map(|(api, crd)| (api, json!(crd))).collect(),
        xrd,
        warnings,
    })
}

fn problems(api: Api, status: Status) -> Vec<Problem> {
    let causes = status
        .details
        .map(|details| details.causes)
        .unwrap_or_default();
    if causes.is_empty() {
        return vec![Problem::invalid("spec", status.message)];
    }
    causes
        .into_iter()
        .map(|cause| Problem::invalid(origin(api, &cause.field), cause.message))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn xrd(versions: &[(&str, &Value)]) -> Value {
        let version = |&(name, schema): &(&str, &Value)| json!({"name": name, "served": true, "referenceable": name == "v1", "schema": {"openAPIV3Schema": schema}});
        let versions: Vec<_> = versions.iter().map(version).collect();
        json!({
            "metadata": {"name": "xs.g.org"},
            "spec": {"group": "g.org", "names": {"kind": "X", "plural": "xs"}, "versions": versions},
        })
    }

    #[test]
    fn a_flaw_is_refused_only_when_it_is_new_to_its_version() {
        let (sound, flawed) = (&json!({}), &json!({"maxProperties": 9}));
        let new = xrd(&[("v2", sound), ("v1", flawed)]);
        for (old, warnings) in [
            (Value::Null, None),
            (xrd(&[("v1", sound)]), None),
            (xrd(&[("v1", sound), ("v2", flawed)]), None),
            (xrd(&[("v1", flawed)]), Some(1)),
            (new.clone(), Some(1)),
        ] {
            let outcome = render(new.clone(), old.clone()).ok();
            assert_eq!(outcome.map(|it| it.warnings.len()), warnings, "{old}");
        }
    }

    #[test]
    fn a_default_for_a_whole_spec_only_gets_a_warning() {
        let schema = json!({"properties": {"spec": {"required": ["a"], "properties": {"a": {"type": "string"}}, "default": {}}}});
        let rendered = render(xrd(&[("v1", &schema)]), Value::Null).unwrap();
        let fields: Vec<_> = rendered.warnings.into_iter().map(|it| it.field).collect();
        assert_eq!(
            fields,
            ["spec.versions[0].schema.openAPIV3Schema.properties[spec].default"]
        );
    }
}
