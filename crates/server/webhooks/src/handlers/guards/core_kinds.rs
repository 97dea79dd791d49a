//! Finds what would go with one of Crossplane's own CRDs.
//!
//! The API server removes the objects of a deleted CRD without asking any webhook, so their guards
//! are asked here, all at once.

use std::collections::BTreeSet;

use crossplane_admission::definition::Definition;
use crossplane_admission::deletion;
use crossplane_admission::deletion::{Dependents, Stake};
use crossplane_api::apiextensions::composition::Composition;
use crossplane_api::apiextensions::managed::ManagedResourceDefinition;
use crossplane_api::apiextensions::rollout::CompositionRollout;
use crossplane_api::pkg::package::{Configuration, Provider};
use crossplane_object::Unstructured;
use crossplane_runtime::{Error, Kind};
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use serde_json::Value;

use super::{Guards, ObjectCounter, Source, each};

impl Guards {
    pub(super) async fn dependents_of_core_kind(
        &self,
        crd: &Value,
        counter: &ObjectCounter<'_>,
    ) -> Result<Dependents, Error> {
        let own = counter.count([crd.name().to_owned()].into()).await;
        let mut found = Dependents::default();
        match deletion::stake(crd).filter(|_| own.count > 0) {
            None | Some(Stake::Usages) => found = own,
            Some(Stake::Composites) => {
                let xrds = each(&self.xrds, Source::ApiServer, Definition::of).await?;
                let crds = xrds.iter().flat_map(|it| it.crds()).collect();
                found = counter.count(crds).await;
            }
            Some(Stake::Compositions) => {
                let all = self.all(Kind::cluster::<Composition>()).await?;
                found = self.users(&Vec::from_iter(&all)).await?;
            }
            Some(Stake::Rollouts) => {
                for rollout in self.all(Kind::cluster::<CompositionRollout>()).await? {
                    found = found.and(self.held_by_rollout(&rollout).await?);
                }
            }
            Some(Stake::ManagedResources) => found = managed_resources(counter).await,
            Some(Stake::Providers) => {
                for provider in self.all(Kind::cluster::<Provider>()).await? {
                    found = found.and(self.objects_of_provider(&provider, counter).await?);
                }
            }
            Some(Stake::Configurations) => {
                for package in self.all(Kind::cluster::<Configuration>()).await? {
                    found = found.and(self.objects_of_configuration(&package, counter).await?);
                }
            }
        }
        Ok(found)
    }

    /// The objects of one of Crossplane's kinds, whose CRD may have been deleted already.
    pub(super) async fn all(&self, kind: Kind) -> Result<Vec<Value>, Error> {
        match self.caches.reader().list(&kind, "").await {
            Err(error) if error.has_code(404) => Ok(Vec::new()),
            listed => listed,
        }
    }
}

async fn managed_resources(counter: &ObjectCounter<'_>) -> Dependents {
    let outlines = tokio::try_join!(
        counter.outlines::<ManagedResourceDefinition>(),
        counter.outlines::<CustomResourceDefinition>()
    );
    match outlines {
        Ok(both) => {
            let [offered, served]: [BTreeSet<_>; 2] =
                <[_; 2]>::from(both).map(|all| all.iter().map(|it| it.name.clone()).collect());
            counter.of_provider().count(&offered & &served).await
        }
        Err(why) => Dependents::unknown(why),
    }
}
