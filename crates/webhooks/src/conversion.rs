//! Converts composite resources and claims between the versions of their XRD.
//!
//! It needs no leader and no cache, so the API server can read stored objects as soon as one replica
//! has its certificate.

mod converters;
pub(crate) mod review;

use crossplane_cluster::{Caches, describe, off_thread};
use serde_json::Value;

pub(crate) use self::converters::Converters;
use self::review::Request;
use crate::Routes;

/// Adds the paths for conversions.
pub fn serve(routes: Routes, caches: &Caches) -> Routes {
    routes.converting(Converters::new(caches.reader().clone()))
}

/// Converts all objects of a request that was sent to `path`, or says why the first cannot be.
pub(crate) async fn convert(
    converters: &Converters,
    path: &str,
    request: Request,
    is_small: bool,
) -> Result<Vec<Value>, String> {
    let converter = converters.at(path).await.map_err(|it| describe(&it))?;
    let work = move || {
        let convert =
            |object| converter.convert(Value::Object(object), &request.desired_api_version);
        let all: Result<_, _> = request.objects.into_iter().map(convert).collect();
        all.map_err(|failure| failure.to_string())
    };
    if is_small {
        work()
    } else {
        off_thread(work).await
    }
}

#[cfg(test)]
mod tests {
    use crossplane_composition::conversion::crd::{self, Endpoint};
    use serde_json::json;

    use crate::configuration::{self, Backends};

    #[test]
    fn a_crd_is_pointed_at_whatever_serves_the_registered_webhooks() {
        let path = "/convert/xs.g.org/12";
        let old = json!({
            "metadata": {"name": "xs.g.org", "annotations": {crd::MAPPINGS: "[]"}},
            "spec": {"conversion": {"webhook": {"clientConfig": {"url": format!("https://old{path}")}}}},
        });
        let service = configuration::Endpoint::Service {
            namespace: "ns".into(),
            name: "svc".into(),
            port: 9443,
        };
        for (endpoint, expected) in [
            (
                configuration::Endpoint::Url("https://example.org/hooks/".into()),
                json!({"caBundle": "Y2E=", "url": format!("https://example.org/hooks{path}")}),
            ),
            (
                service,
                json!({"caBundle": "Y2E=", "service": {"namespace": "ns", "name": "svc", "port": 9443, "path": path}}),
            ),
        ] {
            let registered = configuration::validating(&endpoint, b"ca", Backends::OnlyOurs);
            let endpoint = Endpoint::of(&json!(registered)).unwrap();
            let new = endpoint.take_over(&old).unwrap();
            assert_eq!(
                new["spec"]["conversion"]["webhook"]["clientConfig"],
                expected
            );
            assert_eq!(
                (crd::path(&new), endpoint.take_over(&new)),
                (Some(path), None)
            );
        }
    }
}
