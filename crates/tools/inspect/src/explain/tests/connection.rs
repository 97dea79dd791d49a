use super::*;
use crate::explain::keys;
use crate::explain::keys::{Key, Reach};

const SECRET: &[&str] = &["spec", "writeConnectionSecretToRef"];

fn password(world: &World, kind: &str, name: &str) -> Key {
    let keys = world.explain(kind, name).tree.connection.unwrap().keys;
    keys.into_iter().find(|it| it.name == "password").unwrap()
}

/// Its missing link begins so. If `start` is empty, it has none.
#[track_caller]
fn assert_link(key: &Key, start: &str) {
    let link = key.missing_link.as_deref().unwrap_or_default();
    assert!(
        link.starts_with(start) && link.is_empty() == start.is_empty(),
        "{start}: {key:?}"
    );
}

#[test]
fn the_first_link_that_does_not_hold_is_named() {
    fn unpublished(world: &mut World) {
        for name in ["shop-db", "shop-x", "shop"] {
            world.remove("Secret", name);
        }
    }
    let cases: [(Change, &str); 8] = [
        (|_| {}, ""),
        (
            |it| it.remove("Secret", "shop"),
            "the claim has not copied it yet",
        ),
        (
            |it| it.edit("App", "shop").unset(SECRET),
            "the claim has no spec.writeConnectionSecretToRef",
        ),
        (
            |it| {
                it.edit("Secret", "shop")
                    .unset(&["metadata", "ownerReferences"]);
            },
            "Secret team/shop exists and is not a connection Secret",
        ),
        (
            |it| it.edit("XApp", "shop-x").unset(SECRET),
            "the composite resource has no Secret",
        ),
        (
            |it| {
                unpublished(it);
                it.edit("Instance", "shop-instance").unset(SECRET);
            },
            "in database: instance has no spec.writeConnectionSecretToRef",
        ),
        (
            |it| {
                unpublished(it);
                it.remove("Secret", "shop-instance");
            },
            "in database: instance has not written its Secret system/shop-instance",
        ),
        (
            |it| it.remove("XDatabase", "shop-db"),
            "database does not exist yet",
        ),
    ];
    for (change, link) in cases {
        let mut world = World::shop();
        change(&mut world);
        let key = password(&world, "App", "shop");
        assert_link(&key, link);
    }
}

/// The shop, with all of it publishing to a store in this cluster and nothing naming a Secret.
fn stored() -> World {
    let mut world = World::shop();
    for (kind, name) in SHOP {
        let object = world.edit(kind, name);
        object.unset(SECRET);
        object.put(&["spec", "publishConnectionDetailsTo", "name"], name);
        let place = json!({"store": "default", "scope": "system", "name": name});
        object.put(&["status", "connectionDetails", "publishedTo"], vec![place]);
    }
    world.objects.push(json!({
        "apiVersion": "secrets.crossplane.io/v1alpha1",
        "kind": "StoreConfig",
        "metadata": {"name": "default"},
        "spec": {"defaultScope": "system"},
    }));
    world
}

#[test]
fn keys_are_followed_through_secret_stores() {
    use Reach::{No, Unknown, Yes};
    fn vault(world: &mut World) {
        world
            .edit("StoreConfig", "default")
            .put(&["spec", "type"], "Vault");
    }
    golden("stored", &stored().text("App", "shop"));
    let cases: [(Change, _, &str); 6] = [
        (|_| {}, (Yes, Yes), ""),
        (vault, (Unknown, Unknown), ""),
        (
            |it| it.remove("Secret", "shop"),
            (Yes, No),
            "the claim has not copied it yet",
        ),
        (
            |it| it.edit("App", "shop").put(SECRET, json!({"name": "other"})),
            (Yes, No),
            "the composite resource has no Secret",
        ),
        (
            |it| {
                for name in ["shop-instance", "shop-db", "shop-x", "shop"] {
                    it.remove("Secret", name);
                }
            },
            (No, No),
            "in database: instance has not written its entry shop-instance of StoreConfig default",
        ),
        (
            |it| {
                vault(it);
                it.edit("XApp", "shop-x")
                    .unset(&["status", "connectionDetails"]);
            },
            (No, No),
            "no secret store is in use",
        ),
    ];
    for (change, (in_composite, in_claim), link) in cases {
        let mut world = stored();
        change(&mut world);
        let key = password(&world, "App", "shop");
        assert_link(&key, link);
        assert_eq!(
            (key.in_composite, key.in_claim),
            (Some(in_composite), Some(in_claim)),
            "{link}"
        );
    }
}

#[test]
fn a_secret_that_cannot_be_read_is_not_called_empty() {
    let mut world = World::shop();
    world.hidden = vec!["Secret"];
    let key = password(&world, "XApp", "shop-x");
    assert_eq!(
        (key.in_composite, key.in_claim, &key.missing_link),
        (Some(Reach::Unknown), Some(Reach::Unknown), &None)
    );
}

#[test]
fn definitions_and_kinds_list_their_keys() {
    let world = World::shop();
    let of_definition = |kind, name| {
        world
            .decide(|facts| keys::of_definition(facts, world.find(kind, name)))
            .unwrap()
    };
    let of_kind = |api_version, kind| {
        world
            .decide(|facts| keys::of_kind(facts, facts.kind(api_version, kind).unwrap()))
            .unwrap()
    };
    let catalogues = [
        of_definition("CompositeResourceDefinition", "xapps.example.org"),
        of_definition("Composition", "database"),
        of_kind("cloud.io/v1", "Instance"),
    ];
    golden(
        "catalogue",
        &catalogues
            .each_ref()
            .map(|it| show::catalogue(it, PLAIN))
            .join("\n"),
    );
    golden(
        "catalogue.json",
        &crossplane_object::text::json(&json!(catalogues[1..])),
    );
    assert_eq!(
        json!(of_kind("example.org/v1", "App")),
        json!(catalogues[0])
    );
    assert_eq!(
        json!(of_definition(
            "ManagedResourceDefinition",
            "instances.cloud.io"
        )),
        json!(catalogues[2])
    );
    golden("resource", &world.text("Instance", "shop-instance"));
}
