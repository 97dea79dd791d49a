//! The outcome of a preflight.

use std::fmt;

use crossplane_object::{Reference, Unstructured};
use serde::Serialize;
use serde_json::Value;

use crate::Release;

/// The findings of every check, and the verdict that follows from them.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Report {
    /// The known release whose CRDs are most like the cluster's, if those could be read.
    pub from: Option<Release>,
    /// The version of upstream's that runs, if its image says so. It may be of another release than `from`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
    /// The core that the cluster is to run.
    pub to: Release,
    /// Whether nothing would stop working, and everything could be read.
    pub safe: bool,
    /// The unsafe ones come first.
    pub findings: Vec<Finding>,
    pub unseen: Vec<Unseen>,
}

/// How much a finding matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    /// Something would be lost, or stop working.
    Unsafe,
    /// Something would change, and go on working.
    Change,
}

/// What one check has found.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Finding {
    /// The check's name, which scripts may rely on.
    pub check: &'static str,
    pub severity: Severity,
    /// What would happen.
    pub effect: String,
    /// What to do before the move, if anything.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub remedy: Option<String>,
    /// The objects that would be affected. There is at least one.
    pub objects: Vec<Subject>,
}

/// An object that a finding is about.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Subject {
    pub kind: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    pub name: String,
    /// The part of the object that is meant.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub detail: Option<String>,
}

impl Subject {
    pub(super) fn of(object: &Value) -> Self {
        Self {
            kind: object.kind().to_owned(),
            namespace: object.namespace().map(str::to_owned),
            name: object.name().to_owned(),
            detail: None,
        }
    }

    pub(super) fn at(reference: &Reference) -> Self {
        Self {
            kind: reference.kind.clone(),
            namespace: Some(reference.namespace.clone()).filter(|it| !it.is_empty()),
            name: reference.name.clone(),
            detail: None,
        }
    }

    pub(super) fn with(self, detail: impl Into<String>) -> Self {
        Self {
            detail: Some(detail.into()),
            ..self
        }
    }
}

impl fmt::Display for Subject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ", self.kind)?;
        if let Some(namespace) = &self.namespace {
            write!(f, "{namespace}/")?;
        }
        f.write_str(&self.name)?;
        self.detail.iter().try_for_each(|it| write!(f, ": {it}"))
    }
}

/// Something that could not be read.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Unseen {
    /// Such as `Secret of v1`.
    pub what: String,
    /// The error of the read.
    pub cause: String,
}

/// Those of `objects` for which `holds`.
pub(super) fn those<'a>(
    objects: impl IntoIterator<Item = &'a Value>,
    holds: impl Fn(&Value) -> bool,
) -> Vec<Subject> {
    let objects = objects.into_iter();
    objects.filter(|it| holds(it)).map(Subject::of).collect()
}

/// Those of `objects` of which `detail` has something to say.
pub(super) fn detailed<'a>(
    objects: impl IntoIterator<Item = &'a Value>,
    detail: impl Fn(&Value) -> Option<String>,
) -> Vec<Subject> {
    let subject = |it| Some(Subject::of(it).with(detail(it)?));
    objects.into_iter().filter_map(subject).collect()
}

/// A list as a detail, unless it is empty.
pub(super) fn listed<T: AsRef<str>>(items: impl IntoIterator<Item = T>) -> Option<String> {
    let items: Vec<_> = items.into_iter().map(|it| it.as_ref().to_owned()).collect();
    (!items.is_empty()).then(|| items.join(", "))
}

/// Collects findings. One that is about no object is left out.
#[derive(Default)]
pub(super) struct Findings(Vec<Finding>);

impl Findings {
    pub fn breaks(
        &mut self,
        check: &'static str,
        objects: Vec<Subject>,
        effect: &str,
        remedy: &str,
    ) {
        self.0.push(Finding {
            check,
            severity: Severity::Unsafe,
            effect: effect.to_owned(),
            remedy: Some(remedy.to_owned()),
            objects,
        });
    }

    pub fn changes(
        &mut self,
        check: &'static str,
        objects: Vec<Subject>,
        effect: &str,
        remedy: Option<&str>,
    ) {
        self.0.push(Finding {
            check,
            severity: Severity::Change,
            effect: effect.to_owned(),
            remedy: remedy.map(str::to_owned),
            objects,
        });
    }

    pub fn report(
        self,
        from: Option<Release>,
        version: Option<String>,
        to: Release,
        mut unseen: Vec<Unseen>,
    ) -> Report {
        let mut findings = self.0;
        findings.retain(|it| !it.objects.is_empty());
        findings.sort_by_key(|it| it.severity);
        unseen.sort();
        Report {
            from,
            version,
            to,
            safe: unseen.is_empty() && findings.iter().all(|it| it.severity == Severity::Change),
            findings,
            unseen,
        }
    }
}
