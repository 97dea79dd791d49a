//! Checks an XRD as far as that is possible without an API server, which alone can judge a CRD.

use crossplane_api::apiextensions::xrd::Xrd;
use crossplane_object::problem::{Invalid, Problem, Report, quote};
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use serde_json::json;

use crate::definition::Api;
use crate::{keywords, xcrd};

/// The CRDs that an XRD stands for, or why it stands for none.
pub fn definitions(xrd: &Xrd) -> Result<Vec<(Api, CustomResourceDefinition)>, Invalid> {
    Invalid::check([name(xrd), conversion(xrd)].into_iter().flatten().collect())?;
    let located = |error| locate(xrd, &error);
    let mut crds = vec![(Api::Composite, xcrd::for_composite(xrd).map_err(located)?)];
    if xrd.spec.claim_names.is_some() {
        crds.push((Api::Claim, xcrd::for_claim(xrd).map_err(located)?));
    }
    Ok(crds)
}

/// What is wrong or doubtful in an XRD's `versionMappings`. It is silent about an XRD that has no
/// [`definitions`].
pub fn mappings(xrd: &Xrd) -> Report {
    if xrd.spec.version_mappings.is_empty() {
        return Report::default();
    }
    xcrd::for_composite(xrd)
        .map(|crd| crate::conversion::check(xrd, &json!(crd)))
        .unwrap_or_default()
}

/// The rules of an XRD that cannot work, and its mappings that can lose a kept field. Older releases
/// took these, so only an edit that adds one is refused.
pub fn flaws(xrd: &Xrd) -> Vec<Problem> {
    [xcrd::unworkable_rules(&xrd.spec), hazards(xrd)].concat()
}

/// The [`flaws`] of `old`, as they would read in `new`, where a version may have another index.
pub fn former_flaws(old: &Xrd, new: &Xrd) -> Vec<Problem> {
    let rules = xcrd::former_unworkable_rules(&old.spec, &new.spec);
    [rules, hazards(old)].concat()
}

/// What has no effect in an XRD's schemas, or not the one meant. Its CRDs go without the defaults for a whole `spec` or `status`.
pub fn doubts(xrd: &Xrd) -> Vec<Problem> {
    let mut problems = Vec::new();
    for (index, version) in xrd.spec.versions.iter().enumerate() {
        let schema = (version.schema.as_ref()).and_then(|it| it.open_api_v3_schema.as_ref());
        let field = format!("spec.versions[{index}].schema.openAPIV3Schema");
        problems.extend(
            schema
                .into_iter()
                .flat_map(|it| keywords::slips(it, &field, true)),
        );
        for part in ["spec", "status"] {
            if schema.is_some_and(|it| !it["properties"][part]["default"].is_null()) {
                problems.push(Problem::invalid(
                    format!("{field}.properties[{part}].default"),
                    "has no effect; give each field a default of its own",
                ));
            }
        }
    }
    problems
}

/// The XRD's mappings that can lose a kept field, or give it to another list item.
pub(crate) fn hazards(xrd: &Xrd) -> Vec<Problem> {
    match &xrd.spec.version_mappings[..] {
        [] => Vec::new(),
        mappings => xcrd::for_composite(xrd)
            .map(|crd| crate::conversion::hazards::of(mappings, &json!(crd)))
            .unwrap_or_default(),
    }
}

/// The field of an XRD that is to blame when the API server objects to `field` of one of its CRDs.
pub fn origin(api: Api, field: &str) -> String {
    // The API server lifts what all versions have in common out of them.
    let moves = [
        ("spec.validation", "spec.versions[0].schema"),
        (
            "spec.additionalPrinterColumns",
            "spec.versions[0].additionalPrinterColumns",
        ),
        ("spec.subresources", "spec.versions[0].subresources"),
        (
            "spec.conversion.webhookClientConfig",
            "spec.conversion.webhook.clientConfig",
        ),
        (
            "spec.conversion.conversionReviewVersions",
            "spec.conversion.webhook.conversionReviewVersions",
        ),
    ];
    let claim_moves = [
        ("spec.names", "spec.claimNames"),
        ("metadata.name", "spec.claimNames.plural"),
    ];
    moves
        .iter()
        .chain(claim_moves.iter().filter(|_| api == Api::Claim))
        .find_map(|(from, to)| Some(format!("{to}{}", field.strip_prefix(from)?)))
        .unwrap_or_else(|| match field {
            // Objects exist in a version that the XRD no longer lists.
            _ if field.starts_with("status.storedVersions") => "spec.versions".to_owned(),
            "" => "spec".to_owned(),
            _ => field.to_owned(),
        })
}

fn name(xrd: &Xrd) -> Option<Problem> {
    let wanted = format!("{}.{}", xrd.spec.names.plural, xrd.spec.group);
    (xrd.metadata.name.as_ref() != Some(&wanted)).then(|| {
        Problem::invalid(
            "metadata.name",
            format!(
                "must be spec.names.plural and spec.group joined by a dot: {}",
                quote(&wanted)
            ),
        )
    })
}

fn conversion(xrd: &Xrd) -> Option<Problem> {
    let conversion = xrd.spec.conversion.as_ref()?;
    let client = conversion
        .webhook
        .as_ref()
        .and_then(|webhook| webhook.client_config.as_ref());
    (conversion.strategy == "Webhook" && client.is_none()).then(|| {
        Problem::required(
            "spec.conversion.webhook.clientConfig",
            "must be set when the strategy is Webhook",
        )
    })
}

fn locate(xrd: &Xrd, error: &xcrd::Error) -> Problem {
    let schema_of = |name: &str| {
        let index = xrd
            .spec
            .versions
            .iter()
            .position(|version| version.name == name);
        format!(
            "spec.versions[{}].schema.openAPIV3Schema",
            index.unwrap_or_default()
        )
    };
    match error {
        xcrd::Error::NoClaimNames => Problem::required("spec.claimNames", "must be set"),
        xcrd::Error::ClaimNameClash { field, name } => Problem::invalid(
            format!("spec.claimNames.{field}"),
            format!(
                "must differ from spec.names.{field}, but both are {}",
                quote(name)
            ),
        ),
        xcrd::Error::Referenceable(count) => Problem::invalid(
            "spec.versions",
            format!("exactly one must be referenceable, but {count} are"),
        ),
        xcrd::Error::NoSchema { version } => Problem::required(schema_of(version), "must be set"),
        xcrd::Error::Schema { version, source } => {
            Problem::invalid(schema_of(version) + &source.path, source.source.to_string())
        }
    }
}

#[cfg(test)]
mod tests {
    use crossplane_fuzz::recorded::typed;
    use crossplane_object::Unstructured;
    use serde_json::Value;

    use super::*;

    #[test]
    fn an_xrd_is_refused_at_its_field() {
        let version = |schema: Value| json!({"name": "v1", "served": true, "referenceable": true, "schema": {"openAPIV3Schema": schema}});
        let defined = |change: &Value| {
            let mut spec = json!({
                "group": "example.org",
                "names": {"kind": "XApp", "plural": "xapps"},
                "claimNames": {"kind": "App", "plural": "apps"},
                "versions": [version(json!({}))],
            });
            spec.overlay(&[], change);
            definitions(&typed(
                &json!({"metadata": {"name": "xapps.example.org"}, "spec": spec}),
            ))
        };
        let roles: Vec<_> = defined(&json!({}))
            .unwrap()
            .into_iter()
            .map(|(role, _)| role)
            .collect();
        assert_eq!(roles, [Api::Composite, Api::Claim]);
        for (change, field) in [
            (json!({"group": "example.com"}), "metadata.name"),
            (
                json!({"claimNames": {"kind": "XApp", "plural": "apps"}}),
                "spec.claimNames.kind",
            ),
            (
                json!({"conversion": {"strategy": "Webhook"}}),
                "spec.conversion.webhook.clientConfig",
            ),
            (json!({"versions": []}), "spec.versions"),
            (
                json!({"versions": [version(Value::Null)]}),
                "spec.versions[0].schema.openAPIV3Schema",
            ),
            (
                json!({"versions": [version(json!({"properties": {"spec": {"required": true}}}))]}),
                "spec.versions[0].schema.openAPIV3Schema.properties[spec].required",
            ),
        ] {
            assert_eq!(
                defined(&change)
                    .unwrap_err()
                    .problems()
                    .iter()
                    .map(|it| it.field.as_str())
                    .collect::<Vec<_>>(),
                [field]
            );
        }
    }
}
