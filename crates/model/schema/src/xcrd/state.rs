//! Adds `status.crossplane` to a generated CRD, where the user's schema leaves room for it.

use crossplane_composition::state::{DESCRIPTION, FIELD};
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::{
    CustomResourceDefinitionVersion as Version, JSONSchemaProps as Schema,
};

use super::injected::{fields, list, names, object, string, time, typed};

/// A field of that name in any version is the user's, and then no version gets Crossplane's.
pub(super) fn add(versions: &mut [Version]) {
    let roots = versions
        .iter_mut()
        .filter_map(|it| it.schema.as_mut()?.open_api_v3_schema.as_mut());
    let statuses = roots.filter_map(|root| root.properties.as_mut()?.get_mut("status"));
    let statuses: Vec<_> = statuses
        .map(|it| it.properties.get_or_insert_default())
        .collect();
    if statuses.iter().any(|fields| fields.contains_key(FIELD)) {
        return;
    }
    for fields in statuses {
        fields.insert(FIELD.into(), schema());
    }
}

fn schema() -> Schema {
    let failing = about_a_resource(
        "The resource, at any depth, whose failure the `Ready` message names.",
        [("message", string("What the resource reports."))],
    );
    let protected = list(
        "The objects at any depth whose `crossplane.io/prevent-destroy` keeps this one from being deleted, one for each namespace.",
        "atomic",
        about_a_resource("A marked object.", []),
    );
    let own = fields([
        ("pendingResources", pending()),
        (
            "unreadyResources",
            names("The resources that do not count as ready."),
        ),
        (
            "unreadySince",
            time("Since when this resource has not been ready."),
        ),
        ("failing", failing),
        ("protectedResources", protected),
        (
            "keptResources",
            list(
                "The resources that are marked to be kept.",
                "atomic",
                about_a_resource("A marked object.", []),
            ),
        ),
        (
            "releasedResources",
            list(
                "The kept resources that were dropped, and are taken back if they are wanted again.",
                "atomic",
                about_a_resource(
                    "A released object.",
                    [(
                        "resourceName",
                        string("Its former name in the Composition."),
                    )],
                ),
            ),
        ),
        (
            "protectedKeptResources",
            list(
                "The marked resources that would be released, and only keep their namespace from being deleted.",
                "atomic",
                about_a_resource("A marked object.", []),
            ),
        ),
        (
            "deletionPolicy",
            string("The Composition's `deletionPolicy`, which a deletion follows."),
        ),
        (
            "lastComposed",
            fingerprint(
                "What was last composed from. It tells whether a user has asked for a deletion.",
            ),
        ),
        (
            "lastTried",
            fingerprint("What could not be composed from since then."),
        ),
        ("removals", removals()),
        ("rollout", rollout()),
        ("pipeline", pipeline()),
        ("history", history()),
    ]);
    Schema {
        // An apply then replaces all of the field, whichever manager wrote it before.
        x_kubernetes_map_type: Some("atomic".into()),
        ..object(DESCRIPTION, &[], own)
    }
}

fn about_a_resource<const N: usize>(description: &str, own: [(&str, Schema); N]) -> Schema {
    let mut all = fields([
        ("apiVersion", string("The resource's group and version.")),
        ("kind", string("The resource's kind.")),
        ("name", string("The resource's name, once it has one.")),
        (
            "namespace",
            string("The resource's namespace, if its kind has them."),
        ),
    ]);
    all.extend(fields(own));
    object(description, &[], all)
}

fn pending() -> Schema {
    let pending = about_a_resource(
        "One write or deletion.",
        [
            (
                "resourceName",
                string("The resource's name in the Composition."),
            ),
            ("operation", string("`Create`, `Update` or `Delete`.")),
            ("reason", string("Why it has not been made.")),
            (
                "dependsOn",
                names("The resources that must first be ready, or be gone."),
            ),
            (
                "awaitedField",
                string("The field that a required patch waits for."),
            ),
            (
                "deadlocked",
                typed(
                    "boolean",
                    "Whether the wait for other resources cannot end by itself.",
                ),
            ),
            (
                "heldBy",
                string("`Brake` or `PreventDestroy`, if a deletion waits for a person."),
            ),
        ],
    );
    list(
        "The writes and deletions that the last reconcile could not make.",
        "atomic",
        pending,
    )
}

fn pipeline() -> Schema {
    let step = || ("step", string("The step's name."));
    let result = fields([step(), ("message", string("What its function said."))]);
    let name = string("The resource's name in the Composition.");
    let held_back = fields([step(), ("resourceName", name)]);
    let own = fields([
        (
            "results",
            list(
                "The warnings, and all results of a step that holds a resource back.",
                "atomic",
                object("One result.", &[], result),
            ),
        ),
        (
            "heldBack",
            list(
                "The resources that are not created, since a later step takes them out.",
                "atomic",
                object("One resource.", &[], held_back),
            ),
        ),
    ]);
    object(
        "What the functions last said, while this resource is not ready.",
        &[],
        own,
    )
}

fn history() -> Schema {
    let record = fields([
        ("time", time("When it happened.")),
        (
            "change",
            string("`Edited`, `Moved`, `Held`, `Released` or `Deleted`."),
        ),
        (
            "resourceName",
            string("The removed resource's name in the Composition."),
        ),
        ("resource", about_a_resource("The removed resource.", [])),
        ("cause", string("The cause of a deletion, as one word.")),
        ("message", string("What has changed, or why.")),
    ]);
    list(
        "The last edits, moves between revisions, holds and removals, from the oldest.",
        "atomic",
        object("One change.", &[], record),
    )
}

fn rollout() -> Schema {
    let own = fields([
        (
            "revision",
            string("The CompositionRevision that it was last given."),
        ),
        (
            "recovering",
            typed(
                "boolean",
                "Whether it has come back from a candidate, and has not been healthy since.",
            ),
        ),
        (
            "wasHealthy",
            typed(
                "boolean",
                "Whether it was healthy when it last left a stable revision.",
            ),
        ),
    ]);
    object(
        "How a CompositionRollout has moved this resource.",
        &[],
        own,
    )
}

fn fingerprint(description: &str) -> Schema {
    let own = fields([
        ("generation", typed("integer", "The `metadata.generation`.")),
        ("revision", string("The CompositionRevision.")),
        ("spec", string("A digest of the user's fields in the spec.")),
        (
            "selection",
            string("A digest of how the Composition and the revision are chosen."),
        ),
        (
            "platform",
            string("A digest of what changes those two without the user."),
        ),
    ]);
    object(description, &[], own)
}

fn removals() -> Schema {
    let affected = || {
        typed(
            "integer",
            "How many composite resources lose resources: this one, and the nested ones.",
        )
    };
    let last_loss = object(
        "The last deletion that the brake let go, for an hour.",
        &[],
        fields([("time", time("When it did.")), ("affected", affected())]),
    );
    let own = fields([
        (
            "approved",
            names(
                "The dropped resources whose deletion a user asked for, or the brake has let go.",
            ),
        ),
        ("unrequested", names("The other dropped resources.")),
        ("affected", affected()),
        (
            "held",
            string("`Burst` or `Everything`, once those need consent."),
        ),
        ("lastLoss", last_loss),
    ]);
    object("How the brake on deletions stands.", &[], own)
}
