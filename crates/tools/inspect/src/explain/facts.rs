//! What is known of a cluster, and what a decision would still like to know.
//!
//! A decision cannot read a cluster. It runs on the facts so far, which note each question that they
//! cannot answer. The caller finds the answers and runs it again, until no question is left.

use std::collections::{HashMap, HashSet};

use crossplane_api::apiextensions::xrd::CompositeResourceDefinitionSpec as Definition;
use crossplane_api::names::categories;
use crossplane_composition::secret::Address;
use crossplane_object::{Reference, Unstructured, group_of};
use crossplane_view::Selection;
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::Value;

pub(crate) const EXTENSIONS: &str = "apiextensions.crossplane.io/v1";
pub(crate) const PACKAGES: &str = "pkg.crossplane.io/v1";
pub(crate) const XRD: &str = "CompositeResourceDefinition";

/// A read. A version that is not served stands for the one that is.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Question {
    /// One object or, without a name, all of its kind: in its namespace, or wherever they can be seen.
    pub about: Reference,
    /// Labels that they must all have.
    pub labels: Vec<(String, String)>,
    /// Takes the place of the labels. Such a list is of the namespace or of all, and never of fewer.
    pub selection: Option<Selection>,
}

impl Question {
    fn selecting(kind: &KnownKind, namespace: &str, selection: &Selection) -> Self {
        Self {
            about: reference(&kind.api_version, &kind.kind, namespace, ""),
            labels: Vec::new(),
            selection: Some(selection.clone()),
        }
    }
}

/// What came of a read.
#[derive(Clone, Debug)]
pub enum Answer {
    /// What exists, which may be nothing.
    Objects(Vec<Value>),
    /// The person may not know.
    Forbidden,
    /// The API server cannot say, for this reason.
    Failed(String),
}

/// What is known of one object.
#[derive(Clone, Copy)]
pub(crate) enum Lookup<'a> {
    Found(&'a Value),
    Absent,
    Hidden,
    Failed(&'a str),
}

impl<'a> Lookup<'a> {
    pub fn found(self) -> Option<&'a Value> {
        match self {
            Self::Found(object) => Some(object),
            _ => None,
        }
    }
}

/// A kind that the cluster serves.
#[derive(Clone, Debug)]
pub struct KnownKind {
    /// The preferred version, with the group.
    pub api_version: String,
    pub kind: String,
    /// `PLURAL.GROUP`, which is the name of its definition.
    pub full_name: String,
    /// Such as `composite` or `claim`.
    pub categories: Vec<String>,
    pub is_namespaced: bool,
}

/// What a kind is to Crossplane.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    Claim,
    Composite,
    Other,
}

impl KnownKind {
    /// Whether a provider reconciles the kind.
    pub(crate) fn is_managed(&self) -> bool {
        self.categories.iter().any(|it| it == "managed")
    }

    pub(crate) fn role(&self) -> Role {
        let is_in = |category| self.categories.iter().any(|it| it == category);
        if is_in(categories::COMPOSITE) {
            Role::Composite
        } else if is_in(categories::CLAIM) {
            Role::Claim
        } else {
            Role::Other
        }
    }
}

/// The answers so far.
pub struct Facts {
    kinds: HashMap<(String, String), KnownKind>,
    answers: HashMap<Question, Answer>,
    open: Mutex<HashSet<Question>>,
}

impl Facts {
    /// Knows these kinds, and no object.
    pub fn new(kinds: impl IntoIterator<Item = KnownKind>) -> Self {
        let keyed = |it: KnownKind| ((group_of(&it.api_version).into(), it.kind.clone()), it);
        Self {
            kinds: kinds.into_iter().map(keyed).collect(),
            answers: HashMap::new(),
            open: Mutex::default(),
        }
    }

    /// What was asked in vain since the last call. If nothing was, the last decision is final.
    pub fn take_questions(&mut self) -> Vec<Question> {
        self.open.get_mut().drain().collect()
    }

    /// Takes in an answer.
    pub fn learn(&mut self, question: Question, answer: Answer) {
        self.answers.insert(question, answer);
    }

    /// Why reads have failed, in order.
    pub fn failures(&self) -> Vec<String> {
        let failure = |answer: &Answer| match answer {
            Answer::Failed(why) => Some(why.clone()),
            _ => None,
        };
        let mut failures: Vec<_> = self.answers.values().filter_map(failure).collect();
        failures.sort();
        failures.dedup();
        failures
    }

    fn ask(&self, question: Question) -> &Answer {
        self.answers.get(&question).unwrap_or_else(|| {
            self.open.lock().insert(question);
            &Answer::Forbidden
        })
    }

    pub(crate) fn get(&self, reference: &Reference) -> Lookup<'_> {
        if reference.name.is_empty() {
            return Lookup::Absent;
        }
        match self.ask(Question {
            about: reference.clone(),
            labels: Vec::new(),
            selection: None,
        }) {
            Answer::Objects(objects) => objects.first().map_or(Lookup::Absent, Lookup::Found),
            Answer::Forbidden => Lookup::Hidden,
            Answer::Failed(why) => Lookup::Failed(why),
        }
    }

    pub(crate) fn secret(&self, at: Address) -> Lookup<'_> {
        self.get(&at.reference())
    }

    /// The objects of a kind, if they can be seen. `namespace` may be empty.
    pub(crate) fn list(
        &self,
        api_version: &str,
        kind: &str,
        namespace: &str,
        labels: &[(&str, &str)],
    ) -> Option<&[Value]> {
        let about = reference(api_version, kind, namespace, "");
        let labels = labels
            .iter()
            .map(|&(key, value)| (key.into(), value.into()))
            .collect();
        match self.ask(Question {
            about,
            labels,
            selection: None,
        }) {
            Answer::Objects(objects) => Some(objects),
            _ => None,
        }
    }

    /// The selected objects of a kind, if they can be seen. `namespace` may be empty.
    pub(crate) fn select(
        &self,
        kind: &KnownKind,
        namespace: &str,
        selection: &Selection,
    ) -> Option<&[Value]> {
        match self.ask(Question::selecting(kind, namespace, selection)) {
            Answer::Objects(objects) => Some(objects),
            _ => None,
        }
    }

    /// Whether that list has been tried, and was forbidden.
    pub(crate) fn is_refused(
        &self,
        kind: &KnownKind,
        namespace: &str,
        selection: &Selection,
    ) -> bool {
        let answer = self
            .answers
            .get(&Question::selecting(kind, namespace, selection));
        matches!(answer, Some(Answer::Forbidden))
    }

    pub(crate) fn kinds(&self) -> impl Iterator<Item = &KnownKind> {
        self.kinds.values()
    }

    pub(crate) fn kind(&self, api_version: &str, kind: &str) -> Option<&KnownKind> {
        self.kinds.get(&(group_of(api_version).into(), kind.into()))
    }

    pub(crate) fn role(&self, object: &Value) -> Role {
        (self.kind(object.api_version(), object.kind())).map_or(Role::Other, KnownKind::role)
    }

    /// The XRD of a kind of XR.
    pub(crate) fn definition(&self, api_version: &str, kind: &str) -> Option<Definition> {
        let known = (self.kind(api_version, kind)).filter(|it| it.role() == Role::Composite)?;
        let xrd = self
            .get(&reference(EXTENSIONS, XRD, "", &known.full_name))
            .found()?;
        Definition::deserialize(&xrd["spec"]).ok()
    }
}

pub(crate) fn reference(api_version: &str, kind: &str, namespace: &str, name: &str) -> Reference {
    Reference {
        api_version: api_version.to_owned(),
        kind: kind.to_owned(),
        namespace: namespace.to_owned(),
        name: name.to_owned(),
    }
}

/// Those of the objects that exist, unless any cannot be seen.
pub(super) fn existing(lookups: Vec<Lookup<'_>>) -> Option<Vec<&Value>> {
    let are_seen = lookups
        .iter()
        .all(|it| matches!(it, Lookup::Found(_) | Lookup::Absent));
    are_seen.then(|| lookups.into_iter().filter_map(Lookup::found).collect())
}
