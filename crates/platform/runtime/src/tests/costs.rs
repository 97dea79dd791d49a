//! What lookups and lists cost, whatever users ask for.

use std::collections::BTreeMap;

use super::*;
use crate::{Error, Selection};

#[tokio::test]
#[ignore = "needs an API server"]
async fn hundreds_of_unknown_kinds_share_their_lookups() -> Result<()> {
    let bench = Bench::new().await?;
    let caches = Caches::new(Reader::new(bench.client.clone()), Duration::from_secs(1));
    for number in 0..300 {
        let (group, kind) = (format!("g{number}.example.org/v1"), format!("K{number}"));
        for api_version in [&group, "apps/v1"] {
            let found = caches.discover(api_version, &kind, View::OnDemand).await;
            assert!(matches!(found, Err(Error::NotServed { .. })));
        }
    }
    let requests = bench.proxy.requests().len();
    assert!(requests < 100, "{requests}");
    for (api_version, kind) in [("v1", "Secret"), ("apps/v1", "Deployment")] {
        caches.discover(api_version, kind, View::OnDemand).await?;
    }
    Ok(())
}

#[tokio::test]
#[ignore = "needs an API server"]
async fn a_scan_goes_page_by_page_and_stops_at_a_match_or_its_limit() -> Result<()> {
    let bench = Bench::new().await?;
    for number in 10..40 {
        bench.put(&format!("m{number}"), "1").await?;
    }
    let kind = Kind::namespaced::<ConfigMap>().within(&bench.namespace);
    let reader = Reader::new(bench.client.clone());
    let is_late = |it: &Value| Key::of(it).name() > "m30";
    let found = reader.find_metadata(&kind, [], is_late).await?;
    let found = found.unwrap_or_default();
    assert_eq!(Key::of(&found), bench.key("m31"));
    assert_eq!(found["data"], Value::Null);

    let cache = bench.cache(&Kind::namespaced::<ConfigMap>(), View::OnDemand);
    let labels = BTreeMap::from([(bench.namespace.clone(), "1".to_owned())]);
    let all = Selection::new(&kind, Some(&bench.namespace), labels);
    let refused = cache.list_selected_live(&all.clone().up_to(1000)).await;
    assert!(matches!(refused, Err(Error::TooLarge { limit: 1000, .. })));
    let listed = cache.list_selected_live(&all.up_to(1 << 20)).await?;
    assert_eq!(listed.len(), 30);
    Ok(())
}
