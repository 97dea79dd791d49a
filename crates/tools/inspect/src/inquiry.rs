//! Reads from a cluster the facts that a decision asks for.

use crossplane_object::{Reference, Unstructured};
use crossplane_runtime::{Key, Scope};
use crossplane_view::{Seen, Served, View};
use futures::{StreamExt, stream};
use serde_json::Value;

use crate::explain::facts::{Answer, Facts, KnownKind, Question};
use crate::explain::show;
use crate::explain::show::Style;

const READS_AT_ONCE: usize = 32;
const LONGEST_LABEL: usize = 63;

/// What has been read for one answer. Nothing is read twice.
pub struct Inquiry<'a> {
    view: &'a View,
    facts: Facts,
}

pub fn known_kind(served: &Served) -> KnownKind {
    KnownKind {
        api_version: served.kind.api_version().to_owned(),
        kind: served.kind.name().to_owned(),
        full_name: served.full_name(),
        categories: served.categories.clone(),
        is_namespaced: served.kind.scope() == Scope::Namespaced,
    }
}

impl<'a> Inquiry<'a> {
    pub fn new(view: &'a View) -> Self {
        let facts = Facts::new(view.discovery().all().into_iter().map(known_kind));
        Self { view, facts }
    }

    /// Runs `decide`, reads the facts that it lacked, and repeats until it lacks none.
    pub async fn decide<T>(&mut self, decide: impl Fn(&Facts) -> T) -> T {
        let view = self.view;
        loop {
            let (decision, questions) = (decide(&self.facts), self.facts.take_questions());
            if questions.is_empty() {
                return decision;
            }
            let answered = stream::iter(questions).map(async |it| (answer(view, &it).await, it));
            let mut answers = answered.buffer_unordered(READS_AT_ONCE);
            while let Some((answer, question)) = answers.next().await {
                self.facts.learn(question, answer);
            }
        }
    }

    /// One line for each read that was forbidden or has failed.
    pub fn unseen(&self) -> Vec<String> {
        let forbidden = self
            .view
            .unseen()
            .into_iter()
            .map(|it| format!("you may not {it}"));
        forbidden.chain(self.facts.failures()).collect()
    }

    /// Whether a read has failed for another reason than rights.
    pub fn has_failures(&self) -> bool {
        !self.facts.failures().is_empty()
    }

    /// Appends to `text` the list of what could not be read.
    pub fn text_with_unseen(&self, text: &str, style: Style) -> String {
        [text, &show::unseen(&self.unseen(), style)].concat()
    }

    /// Serializes `answer`, with what could not be read as its field `unseen`.
    pub fn json_with_unseen(&self, mut answer: Value) -> String {
        answer.put(&["unseen"], self.unseen());
        crossplane_object::text::json(&answer)
    }
}

async fn answer(
    view: &View,
    Question {
        about,
        labels,
        selection,
    }: &Question,
) -> Answer {
    let Reference {
        api_version,
        kind,
        namespace,
        name,
    } = about;
    let Some(Served { kind, .. }) = view.discovery().surviving(api_version, kind) else {
        return Answer::Objects(Vec::new());
    };
    let namespace =
        Some(namespace.as_str()).filter(|it| !it.is_empty() && kind.scope() == Scope::Namespaced);
    let read = async {
        if !name.is_empty() {
            return Ok(match view.get(kind, &Key::new(namespace, name)).await? {
                Seen::Found(object) => Seen::Found(vec![object]),
                Seen::Absent => Seen::Absent,
                Seen::Forbidden => Seen::Forbidden,
            });
        }
        if let Some(selection) = selection {
            return view.select(kind, namespace, selection).await;
        }
        match (selector(labels), namespace) {
            (None, _) => Ok(Seen::Absent),
            (Some(selector), None) => view.list_visible(kind, &selector).await,
            (Some(selector), namespace) => view.list(kind, namespace, &selector).await,
        }
    };
    match read.await {
        Ok(Seen::Forbidden) => Answer::Forbidden,
        Ok(seen) => Answer::Objects(seen.found().unwrap_or_default()),
        Err(error) => Answer::Failed(crossplane_runtime::describe(&error)),
    }
}

/// Returns `None` for a value that no label can have, such as a long name: nothing would match.
fn selector(labels: &[(String, String)]) -> Option<String> {
    let labels = labels
        .iter()
        .map(|(key, value)| (key.as_str(), value.as_str()));
    let fit = labels
        .clone()
        .all(|(_, value)| value.len() <= LONGEST_LABEL);
    crossplane_runtime::selector(labels).filter(|_| fit)
}
