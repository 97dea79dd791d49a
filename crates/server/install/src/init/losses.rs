//! Finds out what objects would lose if the cluster's CRDs were replaced with ours.

use crossplane_api::apiextensions::xrd::Xrd;
use crossplane_gocompat::json::normalize_numbers;
use crossplane_migration::Release;
use crossplane_migration::guard::{XRD_CRD, releases_that_write};
use crossplane_migration::replacement::{Losses, Replacement};
use crossplane_object::Unstructured;
use crossplane_runtime::{Key, Kind, Reader, Scope};
use crossplane_schema::definition::Api;
use futures::{StreamExt, TryStreamExt, stream};
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use serde_json::{Value, json};

use crate::init::Error;

const AT_ONCE: usize = 8;

/// Which CRDs are about to be replaced.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reach {
    CoreKinds,
    /// In a takeover, also those that the other core has generated from XRDs.
    AllKinds,
}

/// One of our CRDs, which may replace the cluster's.
pub(crate) struct Checked {
    pub ours: Value,
    /// The `metadata.generation` of the cluster's CRD that it was compared with.
    generation: Option<i64>,
}

impl Checked {
    /// Whether the check still holds. Another core's init may have written the CRD since.
    pub fn holds_for(&self, present: &Value) -> bool {
        present.generation() == self.generation
            || Replacement::of_core(present, &self.ours).is_none()
    }
}

/// How our CRDs compare with a cluster's.
pub struct Survey {
    pub losses: Losses,
    crds: Vec<Checked>,
}

impl Survey {
    /// Our core CRDs. There is no other way to them, so none is installed while anything would be lost.
    pub(crate) fn checked(self) -> Result<Vec<Checked>, Error> {
        if self.losses.all().is_empty() {
            Ok(self.crds)
        } else {
            Err(Error::WouldLose(self.losses))
        }
    }
}

/// Only reads. The objects of a kind are listed only if its CRD has something that ours lacks.
pub async fn survey(reader: &Reader, reach: Reach) -> Result<Survey, crossplane_runtime::Error> {
    let pairs = stream::iter(crossplane_api::crds::all()).map(|crd| async move {
        let mut ours = json!(crd);
        // A bound of 100.0 is stored as 100, and would look like a change to every init.
        normalize_numbers(&mut ours);
        let present = read_crd(reader, ours.name()).await?;
        Ok::<_, crossplane_runtime::Error>((ours, present))
    });
    let mut pairs = pairs.buffered(AT_ONCE);
    let (mut crds, mut replacements, mut is_takeover) = (Vec::new(), Vec::new(), false);
    while let Some((ours, present)) = pairs.try_next().await? {
        if let Some(present) = &present {
            replacements.extend(Replacement::of_core(present, &ours));
            is_takeover |=
                ours.name() == XRD_CRD && releases_that_write(present) != [Release::Ours];
        }
        let generation = present.and_then(|it| it.generation());
        crds.push(Checked { ours, generation });
    }
    if is_takeover && reach == Reach::AllKinds {
        replacements.extend(of_generated(reader).await?);
    }

    let mut losses = Losses::default();
    for mut replacement in replacements {
        let it = replacement.source();
        // A list of all namespaces has the same path in either scope.
        let kind = Kind::new(&it.group, &it.version, &it.kind, &it.plural, Scope::Cluster);
        reader.visit(&kind, |it| replacement.observe(it)).await?;
        losses.add(replacement);
    }
    Ok(Survey { losses, crds })
}

async fn of_generated(reader: &Reader) -> Result<Vec<Replacement>, crossplane_runtime::Error> {
    let mut replacements = Vec::new();
    for xrd in reader.list::<Value>(&Kind::cluster::<Xrd>(), "").await? {
        for api in [Api::Composite, Api::Claim] {
            if let Some(name) = api.crd_name(&xrd)
                && let Some(present) = read_crd(reader, &name).await?
            {
                replacements.extend(Replacement::of_generated(&xrd, api, &present));
            }
        }
    }
    Ok(replacements)
}

async fn read_crd(reader: &Reader, name: &str) -> Result<Option<Value>, crossplane_runtime::Error> {
    let kind = Kind::cluster::<CustomResourceDefinition>();
    reader.get(&kind, &Key::cluster(name)).await
}
