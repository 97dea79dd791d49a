//! Converts composite resources and claims between the versions of their XRD.
//!
//! Converting needs no leader and no cache, so the API server can read stored objects as soon as one replica
//! has its certificate.

mod converters;
mod error;
pub(crate) mod review;

use crossplane_runtime::{Caches, off_thread};
use crossplane_schema::conversion::Converter;
use serde_json::value::{RawValue, to_raw_value};

pub(crate) use self::converters::Converters;
pub(crate) use self::error::Error;
use self::review::Request;
use crate::Routes;
use crate::memory::Reservation;

/// Adds the paths for conversions.
pub fn serve(routes: Routes, caches: &Caches) -> Routes {
    routes.converting(Converters::new(caches.reader().clone()))
}

/// Converts all objects of a request that was sent to `path`, or says why the first cannot be.
///
/// A request that comes with reserved memory is large enough for another thread.
pub(crate) async fn convert(
    converters: &Converters,
    path: &str,
    request: Request,
    reservation: Option<Reservation>,
) -> Result<Vec<Box<RawValue>>, Error> {
    let converter = converters.at(path).await.map_err(Error::NoMappings)?;
    if reservation.is_none() {
        return convert_all(&converter, &request);
    }
    off_thread(move || {
        let _reservation = reservation;
        convert_all(&converter, &request)
    })
    .await
}

/// A list comes as one request, so only one of its objects is a tree at a time.
fn convert_all(converter: &Converter, request: &Request) -> Result<Vec<Box<RawValue>>, Error> {
    let convert = |(json, number)| {
        let object = review::parse_object(json, number)?;
        let object = converter.convert(object, &request.desired_api_version)?;
        to_raw_value(&object).map_err(Error::Unwritable)
    };
    request
        .objects()?
        .into_iter()
        .zip(1..)
        .map(convert)
        .collect()
}

#[cfg(test)]
mod tests {
    use crossplane_admission::configuration;
    use crossplane_admission::configuration::Backends;
    use crossplane_schema::conversion::crd;
    use crossplane_schema::conversion::crd::Endpoint;
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn a_list_is_converted_in_order_unless_one_object_is_past_a_limit() {
        let version =
            |name| json!({"name": name, "schema": {"openAPIV3Schema": {"type": "object"}}});
        let converter = Converter::of(&json!({
            "metadata": {"annotations": {crd::MAPPINGS: r#"[{"from": "v1", "to": "v2"}]"#}},
            "spec": {"group": "g.org", "names": {"kind": "X"}, "versions": [version("v1"), version("v2")]},
        }));
        let converter = converter.unwrap();
        let object =
            |extra: &str| format!(r#"{{"apiVersion":"g.org/v1","kind":"X","extra":{extra}}}"#);
        let convert = |objects: &str| {
            let request =
                format!(r#"{{"uid":"u","desiredAPIVersion":"g.org/v2","objects":{objects}}}"#);
            convert_all(&converter, &serde_json::from_str(&request).unwrap())
        };
        let after_one = |extra: &str| format!("[{},{}]", object("1"), object(extra));

        let answer = review::answer("u", &convert(&after_one("2"))).unwrap();
        let in_v2 = |extra: u8| json!({"apiVersion": "g.org/v2", "kind": "X", "metadata": {}, "extra": extra});
        assert_eq!(
            serde_json::from_str::<Value>(&answer).unwrap()["response"]["convertedObjects"],
            json!([in_v2(1), in_v2(2)])
        );
        let nested = |depth: usize| "[".repeat(depth) + &"]".repeat(depth);
        convert(&after_one(&nested(200))).unwrap();

        let dense = format!("[{}0]", r#"{"":0},"#.repeat(600_000));
        for (objects, cause) in [
            (after_one(&dense), "once parsed, and the limit is"),
            (after_one(&nested(100_000)), "nested deeper than the limit"),
            (
                r#"["secret"]"#.to_owned(),
                "the mappings are for the kind X",
            ),
            (r#""secret""#.to_owned(), "not a list"),
        ] {
            let error = convert(&objects).unwrap_err().to_string();
            assert!(
                error.contains(cause) && !error.contains("secret"),
                "{error}"
            );
        }
    }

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
