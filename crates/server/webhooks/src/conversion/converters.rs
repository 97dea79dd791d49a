//! Finds the mappings that a call asks for.
//!
//! They are read from the CRD, live, and once for each path: a path ends in a digest of the mappings
//! and the schemas, so what was compiled for it never goes out of date. No watch can lag, and an XRD
//! that was refused its CRD changes nothing.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use crossplane_object::problem::Invalid;
use crossplane_runtime::{Key, Kind, Reader, off_thread};
use crossplane_schema::conversion::{Converter, crd};
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use parking_lot::Mutex;
use serde_json::Value;

/// Mappings that have had no call for this long make way when others are compiled.
const IDLE: Duration = Duration::from_hours(1);

/// Why there are no mappings for a path.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error("the path names no CRD; call the one in the CRD's spec.conversion")]
    NoName,
    #[error(transparent)]
    Unreadable(#[from] crossplane_runtime::Error),
    #[error("CRD {0} does not exist")]
    Gone(String),
    #[error("CRD {0} has just changed, or is not converted at this path; try again")]
    Moved(String),
    #[error("CRD {0} has mappings that cannot be used")]
    Invalid(String, #[source] Invalid),
}

pub(crate) struct Converters {
    reader: Reader,
    /// By path, with the time of the last call.
    compiled: Mutex<HashMap<String, (Arc<Converter>, Instant)>>,
}

impl Converters {
    pub(super) fn new(reader: Reader) -> Self {
        Self {
            reader,
            compiled: Mutex::default(),
        }
    }

    pub(super) async fn at(&self, path: &str) -> Result<Arc<Converter>, Error> {
        if let Some((converter, called)) = self.compiled.lock().get_mut(path) {
            *called = Instant::now();
            return Ok(Arc::clone(converter));
        }
        let name = crd::name_in(path).ok_or(Error::NoName)?.to_owned();
        let (kind, key) = (
            Kind::cluster::<CustomResourceDefinition>(),
            Key::cluster(&name),
        );
        let Some(live) = self.reader.get::<Value>(&kind, &key).await? else {
            return Err(Error::Gone(name));
        };
        // The caller would prune the result of other mappings by schemas that they do not fit.
        if crd::path(&live) != Some(path) {
            return Err(Error::Moved(name));
        }
        let converter = off_thread(move || Converter::of(&live)).await;
        let converter = Arc::new(converter.map_err(|invalid| Error::Invalid(name, invalid))?);
        let mut compiled = self.compiled.lock();
        compiled.retain(|_, (_, called)| called.elapsed() < IDLE);
        compiled.insert(path.to_owned(), (Arc::clone(&converter), Instant::now()));
        Ok(converter)
    }
}
