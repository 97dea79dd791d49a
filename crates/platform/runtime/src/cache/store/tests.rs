use k8s_openapi::api::core::v1::ConfigMap;
use serde_json::json;

use super::*;

const LABEL: &str = "team";

/// The version of a change that was announced, and whether it had an origin.
type Heard = (Option<u64>, bool);

struct Fixture {
    store: Store,
    key: Key,
    heard: Arc<Mutex<Vec<Heard>>>,
    _subscription: Subscription,
}

fn object(version: u64) -> Object {
    with_labels(version, &json!({LABEL: "a"}))
}

fn with_labels(version: u64, labels: &serde_json::Value) -> Object {
    let body = json!({"metadata": {"name": "x", "resourceVersion": version.to_string(), "labels": labels}});
    Object::parse(
        &Kind::namespaced::<ConfigMap>(),
        View::Labelled(LABEL),
        body.to_string().into(),
    )
    .unwrap()
}

impl Fixture {
    fn new() -> Self {
        let store = Store::new(Kind::namespaced::<ConfigMap>(), View::Labelled(LABEL));
        store.replace_all(Vec::new());
        let heard = Arc::new(Mutex::new(Vec::new()));
        let sink = Arc::clone(&heard);
        let subscription = store.subscribe(Arc::new(move |notice| {
            if let Notice::Changed(change) = notice {
                sink.lock().push((
                    change.after.as_ref().and_then(|after| after.version()),
                    change.origin.is_some(),
                ));
            }
        }));
        Self {
            store,
            key: Key::cluster("x"),
            heard,
            _subscription: subscription,
        }
    }

    fn begin(&self) -> Exchange<'_> {
        self.store.begin(&self.key)
    }

    fn answer(&self, exchange: Exchange<'_>, written: Object) {
        exchange.found(
            &Arc::new(written),
            Some(&Origin {
                controller: 1,
                key: self.key.clone(),
            }),
        );
    }

    fn version(&self) -> Option<u64> {
        self.store.get(&self.key)?.version()
    }
}

#[test]
fn a_write_is_read_back_and_announced_once_as_ours_whichever_source_is_first() {
    for watch_first in [false, true] {
        let f = Fixture::new();
        let exchange = f.begin();
        if watch_first {
            f.store.watched(object(5), true);
        }
        f.answer(exchange, object(5));
        assert_eq!(f.version(), Some(5));
        if !watch_first {
            f.store.watched(object(5), true);
        }
        assert_eq!(*f.heard.lock(), [(Some(5), true)]);
    }
}

#[test]
fn a_change_by_another_during_our_write_is_not_taken_for_ours() {
    let f = Fixture::new();
    let exchange = f.begin();
    f.store.watched(object(5), true);
    f.store.watched(object(6), true);
    f.answer(exchange, object(5));
    assert_eq!(f.version(), Some(6));
    assert_eq!(*f.heard.lock(), [(Some(5), true), (Some(6), false)]);
}

#[test]
fn a_request_that_fails_still_announces_what_it_held_back() {
    let f = Fixture::new();
    let exchange = f.begin();
    f.store.watched(object(5), true);
    assert_eq!(*f.heard.lock(), []);
    drop(exchange);
    assert_eq!(*f.heard.lock(), [(Some(5), false)]);
}

#[test]
fn an_object_outside_the_view_is_not_kept() {
    let f = Fixture::new();
    f.store.watched(object(5), true);
    f.answer(f.begin(), with_labels(6, &json!({})));
    assert_eq!(f.store.size(), 0);
}

#[test]
fn an_answer_from_before_a_list_does_not_bring_back_what_the_list_lacks() {
    let f = Fixture::new();
    let exchange = f.begin();
    f.store.replace_all(Vec::new());
    f.answer(exchange, object(5));
    assert_eq!(f.version(), None);
}

#[test]
fn a_list_wins_even_with_older_versions() {
    let f = Fixture::new();
    f.store.watched(object(50), true);
    f.store.replace_all(vec![object(5).into()]);
    f.answer(f.begin(), object(6));
    assert_eq!(f.version(), Some(6));
}

#[test]
fn a_slow_list_does_not_undo_an_answer_that_is_newer_than_it() {
    for (snapshot, listed, expected) in [
        (Some(6), None, Some(7)),
        (Some(6), Some(5), Some(7)),
        // It was deleted again before the list was made, which no watch will report.
        (Some(8), None, None),
        (Some(8), Some(8), Some(8)),
        (None, Some(5), Some(5)),
    ] {
        let f = Fixture::new();
        f.store.begin_listing();
        f.answer(f.begin(), object(7));
        f.store.listing_shows(snapshot);
        f.store
            .replace_all(listed.map(object).map(Arc::new).into_iter().collect());
        assert_eq!(f.version(), expected, "{snapshot:?} {listed:?}");
    }
}

/// One object is written and deleted at random. Answers and watch events arrive late and interleaved.
#[test]
fn the_store_ends_as_the_server_did_however_late_the_news_comes() {
    for seed in 0..3_000 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let f = Fixture::new();
        let (mut server, mut clock) = (None, 0);
        let mut events = std::collections::VecDeque::new();
        let mut answers = Vec::new();

        let mut steps = 30_u32;
        while steps > 0 || !events.is_empty() || !answers.is_empty() {
            steps = steps.saturating_sub(1);
            match rng.u8(if steps > 0 { 0..6 } else { 4..6 }) {
                action @ 0..=2 if action < 2 || server.is_some() => {
                    clock += 1;
                    server = (action < 2).then_some(clock);
                    events.push_back((clock, server.is_some()));
                    if action == 0 {
                        answers.push((f.begin(), server));
                    }
                }
                3 => answers.push((f.begin(), server)),
                4 if !answers.is_empty() => match answers.swap_remove(rng.usize(..answers.len())) {
                    (exchange, Some(version)) => f.answer(exchange, object(version)),
                    (exchange, None) => exchange.absent(),
                },
                _ => {
                    if let Some((version, present)) = events.pop_front() {
                        f.store.watched(object(version), present);
                    }
                }
            }
        }
        assert_eq!(f.version(), server, "seed {seed}");
        assert_eq!(
            f.store.size(),
            if server.is_some() { 2 } else { 0 },
            "seed {seed}"
        );
    }
}
