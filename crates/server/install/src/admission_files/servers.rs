//! Which API servers a cluster has, and what each must prove before it is sent credentials.

use std::collections::BTreeSet;
use std::net::{IpAddr, SocketAddr};

use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::api::discovery::v1::EndpointSlice;

/// A name that a cluster's own authority gives to API servers alone.
const SERVICE_NAME: &str = "kubernetes.default.svc";

/// An API server renews its Lease every 10 s. That of a dead one stays for an hour.
const STALE_AFTER_SECONDS: i64 = 60;

/// The addresses behind the Service `kubernetes`.
pub fn addresses(slices: &[EndpointSlice]) -> BTreeSet<SocketAddr> {
    let mut found = BTreeSet::new();
    for slice in slices {
        let https = slice
            .ports
            .iter()
            .flatten()
            .find(|it| it.name.as_deref() == Some("https"));
        let Some(port) = https.and_then(|it| u16::try_from(it.port?).ok()) else {
            continue;
        };
        // An endpoint's further addresses are the same server's.
        let first = slice.endpoints.iter().filter_map(|it| it.addresses.first());
        found
            .extend(first.filter_map(|it| Some(SocketAddr::new(it.parse::<IpAddr>().ok()?, port))));
    }
    found
}

/// How many API servers are renewing their identity Leases. Those are compared with each other, so
/// our own clock does not matter.
pub fn running(leases: &[Lease]) -> usize {
    let renewal = |lease: &Lease| Some(lease.spec.as_ref()?.renew_time.as_ref()?.0.as_second());
    let renewals = || leases.iter().filter_map(renewal);
    let latest = renewals().max().unwrap_or_default();
    renewals()
        .filter(|at| latest - at <= STALE_AFTER_SECONDS)
        .count()
}

/// The names of which a server's certificate must have one.
///
/// An address that the cluster lists is never one of them: its authority may also sign each
/// kubelet's certificate for that node's address, and a public authority signs for anybody's.
/// `typed` is the host of a server that the user named.
pub fn acceptable_names<'a>(
    in_kubeconfig: &'a str,
    has_own_authority: bool,
    typed: Option<&'a str>,
) -> Vec<&'a str> {
    let candidates = [
        Some(in_kubeconfig),
        typed,
        has_own_authority.then_some(SERVICE_NAME),
    ];
    let mut names = Vec::new();
    for name in candidates
        .into_iter()
        .flatten()
        .map(|it| it.trim_matches(['[', ']']))
    {
        if !names.contains(&name) {
            names.push(name);
        }
    }
    names
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    #[test]
    fn each_endpoint_counts_once_and_what_is_no_address_is_skipped() {
        let slice = |port: i32, addresses: &[&[&str]]| {
            let endpoints: Vec<_> = addresses
                .iter()
                .map(|it| json!({"addresses": it}))
                .collect();
            let ports = json!([{"name": "other", "port": 1}, {"name": "https", "port": port}]);
            from_value(json!({"addressType": "IPv4", "endpoints": endpoints, "ports": ports}))
                .unwrap()
        };
        let slices = [
            slice(
                6443,
                &[
                    &["192.0.2.2", "192.0.2.9"],
                    &["192.0.2.1"],
                    &[],
                    &["example.org"],
                ],
            ),
            slice(6443, &[&["192.0.2.1"], &["2001:db8::1"]]),
            slice(70_000, &[&["192.0.2.3"]]),
        ];
        let found: Vec<_> = addresses(&slices).iter().map(ToString::to_string).collect();
        assert_eq!(
            found,
            ["192.0.2.1:6443", "192.0.2.2:6443", "[2001:db8::1]:6443"]
        );
    }

    #[test]
    fn the_lease_of_a_dead_server_is_not_counted() {
        let lease =
            |time| from_value(json!({"spec": {"renewTime": format!("2001-01-01T{time}.000000Z")}}));
        let leases = ["10:00:00", "10:30:00", "10:30:09"].map(|time| lease(time).unwrap());
        assert_eq!([running(&leases), running(&[Lease::default()])], [2, 0]);
    }

    #[test]
    fn a_server_must_bear_a_name_that_the_user_or_the_clusters_own_authority_chose() {
        for (has_own_authority, typed, expected) in [
            (false, None, &["::1"][..]),
            (true, None, &["::1", SERVICE_NAME]),
            (false, Some("[::1]"), &["::1"]),
            (true, Some("b"), &["::1", "b", SERVICE_NAME]),
        ] {
            assert_eq!(
                acceptable_names("[::1]", has_own_authority, typed),
                expected
            );
        }
    }
}
