//! Decisions about clusters that are written down in `testdata`. The `.out` files beside those hold
//! what is shown of them, and `REWRITE_GOLDEN=1` writes these anew.

mod connection;
mod history;
mod lag;
mod lifecycle;
mod overview;
mod plane;
mod situations;
mod store;
mod trees;

use std::collections::HashSet;
use std::path::Path;

use crossplane_api::apiextensions::composition::Composition;
use crossplane_api::names::labels::{COMPOSITION_HASH, COMPOSITION_NAME};
use crossplane_composition::hash::Hashes;
use crossplane_object::text::Palette;
use crossplane_object::{Unstructured, group_of};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::explain::facts::{Answer, Facts, KnownKind, Question};
use crate::explain::show::Style;
use crate::explain::tree::{Cause, Explanation};
use crate::explain::{show, tree};

const PLAIN: Style = Style {
    palette: Palette::Plain,
    all: false,
};

const CONDITIONS: &[&str] = &["status", "conditions"];

/// The objects on the way from the shop's claim down to its managed resource.
const SHOP: [(&str, &str); 4] = [
    ("App", "shop"),
    ("XApp", "shop-x"),
    ("XDatabase", "shop-db"),
    ("Instance", "shop-instance"),
];

type Change = fn(&mut World);

/// Objects, and the kinds that their reader may not see.
#[derive(Clone)]
struct World {
    objects: Vec<Value>,
    hidden: Vec<&'static str>,
}

impl World {
    fn read(yaml: &str) -> Self {
        let mut objects: Vec<Value> = serde_saphyr::from_multiple(yaml).unwrap();
        // Every revision passes for one of its Composition's present content.
        for composition in objects
            .clone()
            .iter()
            .filter(|it| it.kind() == "Composition")
        {
            let hashes = Hashes::of(&Composition::deserialize(composition).unwrap());
            let is_own = |it: &&mut Value| it.label(COMPOSITION_NAME) == Some(composition.name());
            for revision in objects.iter_mut().filter(is_own) {
                revision.put(&["metadata", "labels", COMPOSITION_HASH], hashes.label());
            }
        }
        Self {
            objects,
            hidden: Vec::new(),
        }
    }

    /// A claim whose XR has a nested one, under which a database fails.
    fn shop() -> Self {
        Self::read(include_str!("../../testdata/shop.yaml"))
    }

    fn find(&self, kind: &str, name: &str) -> &Value {
        self.objects
            .iter()
            .find(|it| it.kind() == kind && it.name() == name)
            .unwrap()
    }

    fn edit(&mut self, kind: &str, name: &str) -> &mut Value {
        self.objects
            .iter_mut()
            .find(|it| it.kind() == kind && it.name() == name)
            .unwrap()
    }

    fn remove(&mut self, kind: &str, name: &str) {
        self.objects
            .retain(|it| it.kind() != kind || it.name() != name);
    }

    fn kinds(&self) -> Vec<KnownKind> {
        let known = |api_version: &str, kind: &str, category: &str| KnownKind {
            api_version: api_version.to_owned(),
            kind: kind.to_owned(),
            full_name: format!("{}s.{}", kind.to_lowercase(), group_of(api_version)),
            categories: vec![category.to_owned()],
            is_namespaced: kind == "ConfigMap"
                || self
                    .objects
                    .iter()
                    .any(|it| it.kind() == kind && it.namespace().is_some()),
        };
        let always = [
            ("v1", "ConfigMap"),
            ("pkg.crossplane.io/v1", "Provider"),
            ("cloud.io/v1", "Instance"),
        ];
        let present = self.objects.iter().map(|it| (it.api_version(), it.kind()));
        let mut listed = HashSet::new();
        let category = |kind: &str| match kind {
            "App" => "claim",
            "Queue" => "managed",
            _ if kind.starts_with('X') => "composite",
            _ => "",
        };
        present
            .chain(always)
            .filter(|it| listed.insert(*it))
            .map(|(api_version, kind)| known(api_version, kind, category(kind)))
            .collect()
    }

    fn answer(
        &self,
        Question {
            about,
            labels,
            selection,
        }: &Question,
    ) -> Answer {
        let selection = selection.clone().unwrap_or_default();
        let has_label = |it: &Value, term: &str| match term.split_once('=') {
            Some((key, value)) => it.label(key) == Some(value),
            None => it.label(term).is_some(),
        };
        let has_field = |it: &Value, term: &str| {
            let (path, value) = term.split_once('=').unwrap();
            it.text(&path.split('.').collect::<Vec<_>>()) == Some(value)
        };
        if self.hidden.contains(&&*about.kind) {
            return Answer::Forbidden;
        }
        let matching = self.objects.iter().filter(|it| {
            (group_of(it.api_version()), it.kind()) == (group_of(&about.api_version), &*about.kind)
                && (about.name.is_empty() || it.name() == about.name)
                && (about.namespace.is_empty()
                    || it.namespace().is_none_or(|it| it == about.namespace))
                && selection
                    .labels
                    .split_terminator(',')
                    .all(|term| has_label(it, term))
                && selection
                    .fields
                    .split_terminator(',')
                    .all(|term| has_field(it, term))
                && labels
                    .iter()
                    .all(|(key, value)| it.label(key) == Some(value))
        });
        Answer::Objects(matching.cloned().collect())
    }

    fn decide<T>(&self, decide: impl Fn(&Facts) -> T) -> T {
        self.decide_counting(decide).0
    }

    /// The decision, and how many reads it has taken.
    fn decide_counting<T>(&self, decide: impl Fn(&Facts) -> T) -> (T, usize) {
        let (mut facts, mut reads) = (Facts::new(self.kinds()), 0);
        loop {
            let (decision, questions) = (decide(&facts), facts.take_questions());
            if questions.is_empty() {
                return (decision, reads);
            }
            reads += questions.len();
            for question in questions {
                let answer = self.answer(&question);
                facts.learn(question, answer);
            }
        }
    }

    fn explain(&self, kind: &str, name: &str) -> Explanation {
        self.decide(|facts| tree::explain(facts, self.find(kind, name)))
    }

    fn text(&self, kind: &str, name: &str) -> String {
        show::explanation(&self.explain(kind, name), PLAIN)
    }
}

fn root_cause(world: &World, kind: &str, name: &str) -> (Cause, String) {
    let problem = world.explain(kind, name).root_cause.unwrap();
    (
        problem.finding.cause,
        format!("{}: {}", problem.object.name, problem.finding.message),
    )
}

fn conditions(entries: &[(&str, &str, &str)]) -> Value {
    let entry = |&(r#type, status, message): &(&str, &str, &str)| {
        let reason = match (r#type, status) {
            ("Ready", "False") => "Creating",
            ("Synced", "False") => "ReconcileError",
            _ => "",
        };
        json!({"type": r#type, "status": status, "reason": reason, "message": message})
    };
    entries.iter().map(entry).collect()
}

fn delete(object: &mut Value, finalizers: &[&str]) {
    object.put(&["metadata", "deletionTimestamp"], "2026-01-01T00:00:00Z");
    object.put(&["metadata", "finalizers"], finalizers.to_vec());
}

#[track_caller]
fn golden(name: &str, actual: &str) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("testdata/{name}.out"));
    if std::env::var_os("REWRITE_GOLDEN").is_some() {
        std::fs::write(&path, actual).unwrap();
    }
    let expected = std::fs::read_to_string(&path).unwrap();
    assert!(
        actual == expected,
        "{} differs from:\n{actual}",
        path.display()
    );
}
