//! The brake, and the annotations of a composed resource's life.

use crossplane_api::names::annotations::{
    ALLOW_REMOVAL, DEPENDS_ON, ON_REMOVAL, PREVENT_DESTROY, RENAMED_FROM,
};
use crossplane_composition::lifecycle::annotation_path;
use jiff::{SignedDuration, Timestamp};

use super::*;

/// A ConfigMap that is ready at once.
fn map(name: &str) -> Value {
    let mut map = template(name, "ConfigMap", &[]);
    map["readinessChecks"] = json!([{"type": "None"}]);
    map
}

fn nested(name: &str) -> Value {
    template(name, "Store", &[patch("spec.value", "spec.value", "%s")])
}

/// Annotates an object, or the base of a template.
fn with(mut object: Value, key: &str, value: &str) -> Value {
    let target = match object.get_mut("base") {
        Some(base) => base,
        None => &mut object,
    };
    target.put(&annotation_path(key), value);
    object
}

fn app(templates: &[Value]) -> Value {
    composition("App", templates)
}

fn store(templates: &[Value]) -> Value {
    composition("Store", templates)
}

/// A cluster in which `count` Apps have been composed from the `compositions`.
async fn cluster(count: usize, compositions: &[Value]) -> Vec<Value> {
    let shared = [&[xrd("App"), xrd("Store")], compositions].concat();
    let apps = (0..count).map(|it| composite("App", &format!("a{it}"), "x"));
    let mut objects = composed(&shared.iter().cloned().chain(apps).collect::<Vec<_>>()).await;
    for object in &mut objects {
        object.put(&["metadata", "generation"], 1);
        object.put(&["metadata", "resourceVersion"], "1");
    }
    let mut catalogue = crossplane_engine::memory::Catalogue::default();
    for composition in compositions {
        let mut stored = composition.clone();
        crossplane_engine::memory::normalise(&mut stored);
        catalogue.revise(&stored).unwrap();
        let revisions = catalogue.query(crossplane_engine::Query::RevisionsOf(stored.name()));
        objects.extend(revisions.iter().map(|it| Value::clone(&it.object)));
        objects.push(stored);
    }
    objects.extend_from_slice(&shared[..2]);
    objects
}

fn named<'a>(objects: &'a mut [Value], name: &str) -> &'a mut Value {
    objects.iter_mut().find(|it| it.name() == name).unwrap()
}

async fn text_of(objects: &[Value], files: &[Value]) -> String {
    let diff = diff(&Source::files(objects.to_vec()), files).await;
    diff.text(Detail::Grouped, Palette::Plain)
}

/// The heading of each change, each annotation that is offered, and each finding.
async fn outline(objects: &[Value], files: &[Value]) -> String {
    let text = text_of(objects, files).await;
    let starts = ["- ", "+ ", "~ ", "    crossplane.io/", "warning", "error"];
    let is_shown =
        |it: &&str| starts.iter().any(|start| it.starts_with(start)) && !it.contains(" apply ");
    let lines: Vec<_> = text.lines().filter(is_shown).map(str::trim).collect();
    lines.join("; ")
}

#[tokio::test]
async fn a_burst_is_held_whole_and_the_line_that_consents_is_printed() {
    let objects = cluster(4, &[app(&[map("a"), map("db"), map("job")])]).await;
    let edited = with(app(&[map("a")]), ALLOW_REMOVAL, "*-old, job");
    assert_eq!(
        text_of(&objects, std::slice::from_ref(&edited)).await,
        r#"4 of 4 composite resources affected. Resources: 8 to DELETE (4 HELD), 0 to create, 0 to change.
The brake holds deletions until you consent: see the end.

~ apply Composition app

- DELETE job (ConfigMap), 4 times
    n/a0-job, of App n/a0
    n/a1-job, of App n/a1
    n/a2-job, of App n/a2
    n/a3-job, of App n/a3

- DELETE held db (ConfigMap), 4 times, until you consent
    n/a0-db, of App n/a0
    n/a1-db, of App n/a1
    n/a2-db, of App n/a2
    n/a3-db, of App n/a3

The brake holds deletions, since more than 3 composite resources would lose resources within an hour.
To consent, put this line into the annotations of Composition app:
    crossplane.io/allow-removal: "*-old,job,db"
"#
    );
    let diff = diff(&Source::files(objects), &[edited]).await;
    let answer = json!(diff);
    assert_eq!(diff.exit_code(), 1);
    assert_eq!(
        [&answer["summary"]["deleted"], &answer["summary"]["held"]],
        [4, 4]
    );
    assert_eq!(answer["composites"][0]["changes"][1]["heldBy"], "Brake");
    assert_eq!(answer["consentNeeded"][0]["names"], json!(["db"]));
}

#[tokio::test]
async fn each_fate_of_a_resource_is_shown_as_what_it_is() {
    let (a, db, nested) = (map("a"), map("db"), nested("db"));
    let marked = |key, value| with(map("db"), key, value);
    let after = |name: &str, other: &str| with(map(name), DEPENDS_ON, other);
    let slow = template("net", "ConfigMap", &[]);
    let consent = r#"crossplane.io/allow-removal: "db""#;
    #[rustfmt::skip]
    let table = [
        (3, vec![a.clone(), db.clone()], vec![a.clone()], "- DELETE db (ConfigMap), 3 times".to_owned()),
        (1, vec![db.clone()], vec![template("new", "Secret", &[])],
            format!("- DELETE held db (ConfigMap), until you consent; + create new (Secret); {consent}")),
        (1, vec![a.clone(), nested.clone()], vec![a.clone()],
            "- DELETE db (Store); - DELETE db > disk (ConfigMap); ~ release db > data (ConfigMap)".to_owned()),
        (2, vec![a.clone(), nested], vec![a.clone()], format!(
            "- DELETE held db (Store), 2 times, until you consent; - DELETE held db > disk (ConfigMap), 2 times, until you consent; \
             ~ release db > data (ConfigMap), 2 times, once its composite resource is deleted; {consent}")),
        (4, vec![a.clone(), marked(ON_REMOVAL, "Keep")], vec![a.clone()], "~ release db (ConfigMap), 4 times".to_owned()),
        (1, vec![a.clone(), marked(PREVENT_DESTROY, "true")], vec![a.clone()],
            "- DELETE held db (ConfigMap), while it is marked prevent-destroy".to_owned()),
        (1, vec![a.clone(), db.clone()], vec![a.clone(), map("sql")],
            r#"- DELETE db (ConfigMap); + create sql (ConfigMap); crossplane.io/renamed-from: "db""#.to_owned()),
        (4, vec![db.clone()], vec![with(json!({"name": "sql", "base": db["base"]}), RENAMED_FROM, "db")],
            "~ change sql (ConfigMap), 4 times, renamed from db".to_owned()),
        (1, vec![a.clone()], vec![a.clone(), after("db", "a")], "+ create db (ConfigMap)".to_owned()),
        (1, vec![a.clone()], vec![a.clone(), slow, after("db", "net")],
            "+ create net (ConfigMap); + create later db (ConfigMap), once net is ready".to_owned()),
        (1, vec![a.clone(), map("net"), after("db", "net")], vec![a.clone()],
            "- DELETE db (ConfigMap); - DELETE net (ConfigMap)".to_owned()),
        (4, vec![a.clone(), map("net"), after("db", "net")], vec![a.clone()],
            "- DELETE held db (ConfigMap), 4 times, until you consent; - DELETE held net (ConfigMap), 4 times, until you consent; \
             crossplane.io/allow-removal: \"db,net\"".to_owned()),
    ];
    let inner = store(&[map("disk"), with(map("data"), ON_REMOVAL, "Keep")]);
    for (count, before, after, expected) in table {
        let objects = cluster(count, &[app(&before), inner.clone()]).await;
        assert_eq!(outline(&objects, &[app(&before)]).await, "", "{expected}");
        assert_eq!(outline(&objects, &[app(&after)]).await, expected);
    }
}

#[tokio::test]
async fn xrs_that_the_files_do_not_reach_count_while_they_are_held_or_have_just_lost() {
    let lost = |minutes| json!({"lastLoss": {"time": Timestamp::now() - SignedDuration::from_mins(minutes), "affected": 1}});
    let held = json!({"unrequested": ["old"], "affected": 1, "held": "Everything"});
    for (removals, expected) in [(lost(50), [0, 3]), (lost(70), [3, 0]), (held, [0, 3])] {
        let mut objects = cluster(4, &[app(&[map("a"), map("db")])]).await;
        let other = named(&mut objects, "a3");
        other.put(&annotation_path("crossplane.io/paused"), "true");
        other.put(&["status", "crossplane", "removals"], removals.clone());
        let answer = json!(diff(&Source::files(objects), &[app(&[map("a")])]).await);
        let summary = &answer["summary"];
        assert_eq!(
            [&summary["deleted"], &summary["held"]],
            expected,
            "{removals}"
        );
    }
}

#[tokio::test]
async fn a_users_own_edit_is_never_held() {
    let mut small = app(&[template("new", "Secret", &[])]);
    small["metadata"]["name"] = "small".into();
    let mut objects = cluster(4, &[app(&[map("db")])]).await;
    objects.extend(cluster(0, &[small]).await);
    let moved = |it| {
        let mut xr = composite("App", &format!("a{it}"), "x");
        xr.put(&["spec", "crossplane", "compositionRef", "name"], "small");
        xr
    };
    assert_eq!(
        outline(&objects, &[0, 1, 2, 3].map(moved)).await,
        "- DELETE db (ConfigMap), 4 times; + create new (Secret), 4 times; ~ change App, 4 times"
    );
}

#[tokio::test]
async fn consent_alone_shows_the_deletions_that_it_releases() {
    let outer = app(&[nested("inner")]);
    let mut objects = cluster(1, &[outer, store(&[map("a"), map("db")])]).await;
    let edited = store(&[map("a")]);
    objects.retain(|it| !(it.kind().starts_with("Composition") && it.name().starts_with("store")));
    let stored = cluster(0, std::slice::from_ref(&edited)).await;
    let nested = named(&mut objects, "a0-inner");
    let held = json!({"unrequested": ["db"], "affected": 1, "held": "Burst"});
    nested.put(&["status", "crossplane", "removals"], held);
    nested.put(&["spec", "crossplane", "compositionUpdatePolicy"], "Manual");
    nested.put(
        &["spec", "crossplane", "compositionRevisionRef", "name"],
        stored[0].name(),
    );
    objects.extend(stored);

    for (file, expected) in [
        (
            edited.clone(),
            "crossplane.io/allow-removal: \"db\"; warning: ConfigMap n/a0-inner-db: as at present, its deletion is held until you consent",
        ),
        (
            with(edited, ALLOW_REMOVAL, "db"),
            "- DELETE inner > db (ConfigMap)",
        ),
        (
            with(composite("App", "a0", "x"), ALLOW_REMOVAL, "*"),
            "- DELETE inner > db (ConfigMap); ~ change App",
        ),
    ] {
        assert_eq!(outline(&objects, &[file]).await, expected);
    }
}

#[tokio::test]
async fn a_namespace_with_a_marked_resource_is_held() {
    let mut files = example();
    let quota = &mut files[1]["spec"]["resources"][1];
    *quota = with(quota.take(), PREVENT_DESTROY, "true");
    let mut objects = composed(&files).await;
    objects.push(files[0].clone());
    files[1]["spec"]["resources"]
        .as_array_mut()
        .unwrap()
        .remove(0);
    let summary = &json!(diff(&Source::files(objects), &files).await)["summary"];
    assert_eq!([&summary["deleted"], &summary["held"]], [0, 3]);
}

#[tokio::test]
async fn a_long_chain_is_followed_to_its_end() {
    let link = |it: usize| with(map(&format!("m{it}")), DEPENDS_ON, &format!("m{}", it - 1));
    let chain: Vec<_> = [map("m0")].into_iter().chain((1..45).map(link)).collect();
    let objects = cluster(1, &[app(&chain)]).await;
    let answer = json!(diff(&Source::files(objects), &[app(&chain[..1])]).await);
    assert_eq!(
        json!([answer["summary"]["deleted"], answer["findings"]]),
        json!([44, []])
    );
}

#[tokio::test]
async fn render_says_what_waits_and_which_order_makes_no_sense() {
    let network = template("network", "ConfigMap", &[]);
    for (network, depends_on, code, words) in [
        (
            network.clone(),
            "network",
            0,
            "db is not rendered, since it is created once network is ready",
        ),
        (
            network.clone(),
            "netwrok",
            1,
            "\"netwrok\", which is not composed (did you mean",
        ),
        (
            with(network, DEPENDS_ON, "db"),
            "network",
            1,
            "forms a cycle",
        ),
    ] {
        let templates = [network, with(map("db"), DEPENDS_ON, depends_on)];
        let files = [xrd("App"), app(&templates), composite("App", "a", "x")];
        let rendering = render(&documents(&files), &[]).await;
        assert!(
            findings(&rendering).contains(words),
            "{}",
            findings(&rendering)
        );
        assert_eq!(rendering.exit_code(), code);
    }
}

#[tokio::test]
async fn render_tells_deletions_from_holds_and_releases() {
    let templates = [
        map("a"),
        map("b"),
        with(map("c"), PREVENT_DESTROY, "true"),
        with(map("d"), ON_REMOVAL, "Keep"),
    ];
    let mut files = [xrd("App"), app(&templates), composite("App", "x", "x")];
    let observed = composed(&files).await;
    files[1] = app(&templates[..1]);
    let rendering = render(&documents(&files), &observed[1..]).await;
    assert_eq!(
        rendering.yaml().lines().take(3).collect::<Vec<_>>(),
        [
            "# DELETE ConfigMap n/x-b",
            "# DELETE ConfigMap n/x-c, held while it is marked prevent-destroy",
            "# release ConfigMap n/x-d",
        ]
    );
    let references = &json!(rendering)["objects"][0]["spec"]["crossplane"]["resourceRefs"];
    let names: Vec<_> = references.items(&[]).iter().map(|it| &it["name"]).collect();
    assert_eq!(names, ["x-a", "x-c"]);
}
