//! The Service in front of a package's pods.

use crossplane_api::pkg::lock::PackageType;
use crossplane_object::Unstructured;
use serde_json::{Value, json};

use super::config::Runtime;
use super::ports;
use crate::webhooks::SERVICE_PORT;

impl Runtime<'_> {
    /// The Service, for the pods of `deployment` if that exists already.
    pub fn service(&self, deployment: Option<&Value>) -> Value {
        let mut service = self.start("v1", "Service", "serviceTemplate", &self.service_name());
        service.put(&["spec", "selector"], self.selector(deployment));
        let port = if self.package_type == PackageType::Function {
            service.put(&["spec", "clusterIP"], "None");
            json!({"name": ports::GRPC, "protocol": "TCP", "port": self.grpc_port(), "targetPort": ports::GRPC, "appProtocol": "tls"})
        } else {
            json!({"name": ports::WEBHOOK, "protocol": "TCP", "port": SERVICE_PORT, "targetPort": ports::WEBHOOK})
        };
        service.put(&["spec", "ports"], vec![port]);
        service
    }

    /// Where a function is called. Its Service is headless, so this is the pods' own port.
    pub fn endpoint(&self) -> String {
        format!(
            "dns:///{}.{}:{}",
            self.service_name(),
            self.namespace,
            self.grpc_port()
        )
    }
}
