//! The objects that exist before anything is written to the store in memory.

use std::sync::Arc;

use crossplane_object::Reference;
use serde_json::Value;

use super::shape::Shape;
use crate::error::StoreError;

/// A cluster that is only read, or some files. Each method's default is that of files which have nothing.
pub trait Backing: Sync {
    fn get(
        &self,
        _reference: &Reference,
    ) -> impl Future<Output = Result<Option<Arc<Value>>, StoreError>> + Send {
        async { Ok(None) }
    }

    /// The objects of a kind, in one namespace or in all.
    fn list(
        &self,
        _api_version: &str,
        _kind: &str,
        _namespace: Option<&str>,
    ) -> impl Future<Output = Result<Vec<Arc<Value>>, StoreError>> + Send {
        async { Ok(Vec::new()) }
    }

    /// `None` if the kind is not served in this version.
    fn shape(
        &self,
        api_version: &str,
        _kind: &str,
    ) -> impl Future<Output = Result<Option<Shape>, StoreError>> + Send {
        async { Ok(Some(Shape::new(api_version, None, None))) }
    }

    /// The `apiVersion` in which a kind can be read: this one, or else the preferred one.
    fn served_version(&self, api_version: &str, _kind: &str) -> Option<String> {
        Some(api_version.to_owned())
    }

    /// Whether an object that is not found does not exist. Files may just leave it out.
    fn is_complete(&self) -> bool {
        false
    }

    /// Is shown every object that the store reads or is asked to write.
    fn inspect(&self, _object: &Value) {}
}

/// A cluster with no objects, which serves every kind with no schema.
#[derive(Clone, Copy, Debug)]
pub struct Empty;

impl Backing for Empty {
    fn is_complete(&self) -> bool {
        true
    }
}
