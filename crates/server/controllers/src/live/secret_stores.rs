//! The engine's external secret stores in a cluster.

use crossplane_composition::secret::{Details, Publication};
use crossplane_engine::reasons::{COMPOSE, DELETE, PROPAGATE, PUBLISH};
use crossplane_engine::{SecretStores, StoreError};
use futures::future::BoxFuture;
use serde_json::Value;

use super::errors::ForEngine;
use super::reader::LiveStore;
use super::subject::LiveSubject;
use crate::stores::Publisher;

type Answer<'a, T> = BoxFuture<'a, Result<T, StoreError>>;

impl LiveStore<'_> {
    fn publisher(&self, reason: &'static str) -> Publisher<'_> {
        Publisher::new(self.ctx, self.context, reason)
    }
}

impl<'s> SecretStores<LiveSubject<'s>> for LiveStore<'s> {
    fn is_enabled(&self) -> bool {
        self.context.stores.is_some()
    }

    fn read_resource<'a>(&'a self, resource: &'a Value) -> Answer<'a, Details> {
        Box::pin(async {
            self.publisher(COMPOSE)
                .of_resource(resource)
                .await
                .for_engine()
        })
    }

    fn read_composite<'a>(&'a self, xr: &'a Value) -> Answer<'a, Details> {
        Box::pin(async { self.publisher(COMPOSE).of_composite(xr).await.for_engine() })
    }

    fn check_connection_secret<'a>(&'a self, owner: &'a Value) -> Answer<'a, ()> {
        Box::pin(async {
            self.publisher(PUBLISH)
                .check_connection_secret(owner)
                .await
                .for_engine()
        })
    }

    fn publish<'a>(
        &'a self,
        xr: &'a mut LiveSubject<'s>,
        publication: Publication,
    ) -> Answer<'a, ()> {
        Box::pin(async {
            self.publisher(PUBLISH)
                .publish(xr.0, publication)
                .await
                .for_engine()
        })
    }

    fn copy<'a>(&'a self, claim: &'a mut LiveSubject<'s>, xr: &'a Value) -> Answer<'a, ()> {
        Box::pin(async {
            self.publisher(PROPAGATE)
                .copy(claim.0, xr)
                .await
                .for_engine()
        })
    }

    fn unpublish<'a>(&'a self, subject: &'a mut LiveSubject<'s>) -> Answer<'a, ()> {
        Box::pin(async {
            self.publisher(DELETE)
                .unpublish(subject.0)
                .await
                .for_engine()
        })
    }
}
