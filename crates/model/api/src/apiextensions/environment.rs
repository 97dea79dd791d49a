//! Data that Compositions share.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::kind::kind;

kind! {
    /// An EnvironmentConfig holds data for composition functions to read, such as the network of
    /// an environment. Nothing else acts on it.
    #[api(group = "apiextensions.crossplane.io", version = "v1beta1")]
    #[resource(plural = "environmentconfigs", scope = ClusterResourceScope)]
    pub struct EnvironmentConfig {
        /// Any keys, with values of any type.
        data: BTreeMap<String, Value>,
    }
}
