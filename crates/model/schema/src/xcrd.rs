//! Turns an XRD into the CRDs of its composite resource and its claim.

mod injected;
mod observed;
mod root;
mod state;
#[cfg(test)]
mod tests;
mod unworkable;
mod user_schema;

use crossplane_api::apiextensions::xrd::{
    CompositeResourceDefinitionSpec, CompositeResourceDefinitionVersion, CompositeResourceScope,
    Xrd,
};
use crossplane_api::names::categories;
use crossplane_object::fieldpath::Segment;
use crossplane_object::problem::Problem;
use k8s_openapi::Resource as _;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::{
    CustomResourceDefinition, CustomResourceDefinitionNames, CustomResourceDefinitionSpec,
    CustomResourceDefinitionVersion, CustomResourceSubresourceStatus, CustomResourceSubresources,
    CustomResourceValidation,
};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ObjectMeta, OwnerReference};
use serde_json::{Value, json};

use self::injected::Injected;
pub use self::user_schema::SchemaError;
use self::user_schema::drop_zero;

/// Why an XRD yields no CRD.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A claim's CRD was asked of an XRD that offers none.
    #[error("spec.claimNames is not set")]
    NoClaimNames,
    /// The claim and the composite resource share a name.
    #[error("spec.claimNames.{field} must differ from spec.names.{field}, but both are {name:?}")]
    ClaimNameClash {
        /// Which of the names is shared.
        field: &'static str,
        name: String,
    },
    /// There is no single version to store.
    #[error("exactly one of spec.versions must be referenceable, but {0} are")]
    Referenceable(usize),
    /// A version has no schema.
    #[error("version {version:?} has no schema.openAPIV3Schema")]
    NoSchema { version: String },
    /// A version's schema is not OpenAPI.
    #[error("cannot read the schema of version {version:?}")]
    Schema {
        version: String,
        source: SchemaError,
    },
}

/// The CRD of the XRD's composite resource.
pub fn for_composite(xrd: &Xrd) -> Result<CustomResourceDefinition, Error> {
    let scope = match xrd.spec.scope {
        CompositeResourceScope::Namespaced => "Namespaced",
        CompositeResourceScope::Cluster | CompositeResourceScope::LegacyCluster => "Cluster",
    };
    let names = in_category(&xrd.spec.names, categories::COMPOSITE);
    Ok(CustomResourceDefinition {
        metadata: metadata(xrd, xrd.metadata.name.clone()),
        spec: spec(xrd, names, scope, &Injected::composite(&xrd.spec))?,
        status: None,
    })
}

/// The CRD of the XRD's claim.
pub fn for_claim(xrd: &Xrd) -> Result<CustomResourceDefinition, Error> {
    let names = xrd.spec.claim_names.as_ref().ok_or(Error::NoClaimNames)?;
    check_distinct(names, &xrd.spec.names)?;
    let names = in_category(names, categories::CLAIM);
    Ok(CustomResourceDefinition {
        metadata: metadata(xrd, Some(format!("{}.{}", names.plural, xrd.spec.group))),
        spec: spec(xrd, names, "Namespaced", &Injected::claim(&xrd.spec))?,
        status: None,
    })
}

/// The paths of the fields that Crossplane adds to the XRD's kinds.
pub(crate) fn injected_fields(xrd: &CompositeResourceDefinitionSpec) -> Vec<Vec<Segment>> {
    let claim = xrd.claim_names.as_ref().map(|_| Injected::claim(xrd));
    let kinds = [Injected::composite(xrd)].into_iter().chain(claim);
    kinds
        .flat_map(|kind| [("spec", kind.spec), ("status", kind.status)])
        .flat_map(|(part, fields)| fields.into_keys().map(move |name| [part.to_owned(), name]))
        .map(|path| path.map(Segment::Field).into())
        .collect()
}

/// The rules of the XRD's schemas that its CRDs go without, since they cannot work there.
pub(crate) fn unworkable_rules(xrd: &CompositeResourceDefinitionSpec) -> Vec<Problem> {
    unworkable_rules_of(xrd, xrd.versions.iter().enumerate())
}

/// The [`unworkable_rules`] of `old`, each at the index that its version has in `new`.
pub(crate) fn former_unworkable_rules(
    old: &CompositeResourceDefinitionSpec,
    new: &CompositeResourceDefinitionSpec,
) -> Vec<Problem> {
    let moved = old.versions.iter().filter_map(|version| {
        let index = new.versions.iter().position(|it| it.name == version.name)?;
        Some((index, version))
    });
    unworkable_rules_of(old, moved)
}

fn unworkable_rules_of<'a>(
    xrd: &CompositeResourceDefinitionSpec,
    versions: impl Iterator<Item = (usize, &'a CompositeResourceDefinitionVersion)>,
) -> Vec<Problem> {
    let (own, mut problems) = (injected_fields(xrd), Vec::new());
    for (index, version) in versions {
        let found = unworkable::remove(&mut written_schema(version).unwrap_or_default(), &own);
        let schema = format!("spec.versions[{index}].schema.openAPIV3Schema");
        problems.extend(found.into_iter().map(|it| it.under(&schema)));
    }
    problems
}

fn written_schema(version: &CompositeResourceDefinitionVersion) -> Option<Value> {
    version.schema.as_ref()?.open_api_v3_schema.clone()
}

fn check_distinct(
    claim: &CustomResourceDefinitionNames,
    composite: &CustomResourceDefinitionNames,
) -> Result<(), Error> {
    for (field, claim, composite) in [
        ("kind", Some(&claim.kind), Some(&composite.kind)),
        ("plural", Some(&claim.plural), Some(&composite.plural)),
        (
            "singular",
            claim.singular.as_ref(),
            composite.singular.as_ref(),
        ),
        (
            "listKind",
            claim.list_kind.as_ref(),
            composite.list_kind.as_ref(),
        ),
    ] {
        if let Some(name) = claim.filter(|name| !name.is_empty() && claim == composite) {
            return Err(Error::ClaimNameClash {
                field,
                name: name.clone(),
            });
        }
    }
    Ok(())
}

fn in_category(
    names: &CustomResourceDefinitionNames,
    category: &str,
) -> CustomResourceDefinitionNames {
    let mut names = names.clone();
    names
        .categories
        .get_or_insert_default()
        .push(category.into());
    drop_zero(&mut names.list_kind);
    drop_zero(&mut names.short_names);
    drop_zero(&mut names.singular);
    names
}

fn metadata(xrd: &Xrd, name: Option<String>) -> ObjectMeta {
    let extra = xrd.spec.metadata.clone().unwrap_or_default();
    let mut labels = xrd.metadata.labels.clone().unwrap_or_default();
    labels.extend(extra.labels);
    let owner = OwnerReference {
        api_version: Xrd::API_VERSION.into(),
        kind: Xrd::KIND.into(),
        name: xrd.metadata.name.clone().unwrap_or_default(),
        uid: xrd.metadata.uid.clone().unwrap_or_default(),
        controller: Some(true),
        block_owner_deletion: Some(true),
    };
    ObjectMeta {
        name,
        labels: (!labels.is_empty()).then_some(labels),
        annotations: (!extra.annotations.is_empty()).then_some(extra.annotations),
        owner_references: Some(vec![owner]),
        ..ObjectMeta::default()
    }
}

fn spec(
    xrd: &Xrd,
    names: CustomResourceDefinitionNames,
    scope: &str,
    injected: &Injected,
) -> Result<CustomResourceDefinitionSpec, Error> {
    let versions = xrd.spec.versions.iter();
    let referenceable = versions
        .clone()
        .filter(|version| version.referenceable)
        .count();
    if referenceable != 1 {
        return Err(Error::Referenceable(referenceable));
    }
    let own = injected_fields(&xrd.spec);
    let versions = versions.map(|each| version(each, injected, &own));
    let mut versions = versions.collect::<Result<Vec<_>, _>>()?;
    observed::add(&mut versions);
    state::add(&mut versions);
    Ok(CustomResourceDefinitionSpec {
        group: xrd.spec.group.clone(),
        names,
        scope: scope.into(),
        versions,
        conversion: xrd.spec.conversion.clone(),
        preserve_unknown_fields: None,
    })
}

fn version(
    version: &CompositeResourceDefinitionVersion,
    injected: &Injected,
    own: &[Vec<Segment>],
) -> Result<CustomResourceDefinitionVersion, Error> {
    let name = || version.name.clone();
    let mut user = written_schema(version).ok_or_else(|| Error::NoSchema { version: name() })?;
    unworkable::remove(&mut user, own);
    let user = user_schema::parse(&user).map_err(|source| Error::Schema {
        version: name(),
        source,
    })?;

    let mut columns = [&version.additional_printer_columns[..], &injected.columns].concat();
    for column in &mut columns {
        drop_zero(&mut column.description);
        drop_zero(&mut column.format);
        drop_zero(&mut column.priority);
    }
    Ok(CustomResourceDefinitionVersion {
        name: name(),
        served: version.served,
        storage: version.referenceable,
        deprecated: version.deprecated.filter(|&deprecated| deprecated),
        deprecation_warning: version.deprecation_warning.clone(),
        additional_printer_columns: Some(columns),
        schema: Some(CustomResourceValidation {
            open_api_v3_schema: Some(root::schema(*user, injected)),
        }),
        subresources: Some(CustomResourceSubresources {
            status: Some(CustomResourceSubresourceStatus(json!({}))),
            scale: version
                .subresources
                .as_ref()
                .and_then(|subresources| subresources.scale.clone()),
        }),
        selectable_fields: None,
    })
}
