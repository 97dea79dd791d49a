//! What the API server asks of the names of each kind.

use crossplane_api::names::{LONGEST_LABEL, LONGEST_NAME, is_dns_label, is_subdomain};
use serde_json::Value;

use crate::{Unstructured, group_of};

/// The controllers of CronJobs and StatefulSets add 11 characters, and then need a label.
const LONGEST_STEM: usize = LONGEST_LABEL - 11;
/// The end of a generated name tells it from others, and is never cut.
const KEPT_END: usize = 13;

/// The names that a kind takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rule {
    form: Form,
    /// The longest name that is generated for it.
    longest: usize,
    /// Whether a generated name must begin with a letter, as most clusters ask of a Service.
    needs_letter: bool,
}

/// A name that lacks the form which its kind asks for.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum BadName {
    #[error(
        "{0:?} is not a name of up to {LONGEST_NAME} lower-case letters, digits, and inner hyphens and dots"
    )]
    Subdomain(String),
    #[error(
        "{0:?} is not a name of up to {LONGEST_LABEL} lower-case letters, digits and inner hyphens"
    )]
    DnsLabel(String),
    #[error("{0:?} is not a name: none has a / or a %, or is . or ..")]
    PathSegment(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Form {
    Subdomain,
    DnsLabel,
    /// Whatever can be part of a URL's path. The API server judges the rest.
    PathSegment,
}

impl Rule {
    /// That of a resource's kind.
    pub fn of(resource: &Value) -> Self {
        let kind = (group_of(resource.api_version()), resource.kind());
        let form = match kind {
            ("", "Service" | "Namespace") | ("apps", "StatefulSet") => Form::DnsLabel,
            ("rbac.authorization.k8s.io" | "certificates.k8s.io" | "policy", _)
            | ("", "Event")
            | ("coordination.k8s.io", "LeaseCandidate")
            | ("networking.k8s.io", "IPAddress")
            | ("storage.k8s.io", "CSIDriver") => Form::PathSegment,
            // OpenShift serves its users, groups and image tags itself, under names of any form.
            (group, _) if group.ends_with(".openshift.io") => Form::PathSegment,
            _ => Form::Subdomain,
        };
        Self {
            form,
            longest: match kind {
                ("batch", "CronJob") | ("apps", "StatefulSet") => LONGEST_STEM,
                _ => LONGEST_LABEL,
            },
            needs_letter: kind == ("", "Service"),
        }
    }

    /// Fails if the kind cannot have this name.
    pub fn check(self, name: &str) -> Result<(), BadName> {
        if self.allows(name) {
            return Ok(());
        }
        let name = name.to_owned();
        Err(match self.form {
            Form::Subdomain => BadName::Subdomain(name),
            Form::DnsLabel => BadName::DnsLabel(name),
            Form::PathSegment => BadName::PathSegment(name),
        })
    }

    /// A generated name as it is, if the kind takes it, and else the nearest that it takes.
    pub fn mend(self, name: String) -> String {
        if self.suits(&name) && name.len() <= self.longest {
            return name;
        }
        let mut plain = self.plain(&name);
        if plain.len() > self.longest {
            plain.replace_range(self.longest - KEPT_END..plain.len() - KEPT_END, "");
        }
        plain
    }

    /// The same for `metadata.generateName`, which the API server checks even beside a name.
    pub fn mend_prefix(self, prefix: String) -> String {
        // The API server reads a last hyphen, and the character before it, as one letter.
        let masked = prefix.strip_suffix('-').and_then(|rest| {
            let (last, _) = rest.char_indices().next_back()?;
            Some(format!("{}a", &rest[..last]))
        });
        if self.suits(masked.as_ref().unwrap_or(&prefix)) {
            return prefix;
        }
        let mut plain = self.plain(&prefix);
        plain.truncate(LONGEST_LABEL);
        plain
    }

    fn allows(self, name: &str) -> bool {
        match self.form {
            Form::Subdomain => is_subdomain(name),
            Form::DnsLabel => is_dns_label(name),
            Form::PathSegment => !matches!(name, "" | "." | "..") && !name.contains(['/', '%']),
        }
    }

    fn suits(self, name: &str) -> bool {
        self.allows(name) && (!self.needs_letter || name.starts_with(char::is_alphabetic))
    }

    /// Text in lower-case letters, digits and hyphens, with a start that the kind takes.
    fn plain(self, text: &str) -> String {
        let words = text.split(|it: char| !it.is_ascii_alphanumeric());
        let plain = words.collect::<Vec<_>>().join("-").to_ascii_lowercase();
        let starts_well = |it: char| it.is_alphabetic() || (it.is_numeric() && !self.needs_letter);
        if plain.starts_with(starts_well) {
            plain
        } else {
            format!("x{plain}")
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn rule(api_version: &str, kind: &str) -> Rule {
        Rule::of(&json!({"apiVersion": api_version, "kind": kind}))
    }

    #[test]
    fn a_given_name_is_judged_as_its_kind_judges_it() {
        let rbac = "rbac.authorization.k8s.io/v1";
        for (api_version, kind, name, is_allowed) in [
            (rbac, "ClusterRole", "system:Team_A.viewer", true),
            (rbac, "RoleBinding", "ann@example.org", true),
            (rbac, "Role", "a/b", false),
            (rbac, "Role", "..", false),
            ("storage.k8s.io/v1", "CSIDriver", "Disks.example.org", true),
            ("v1", "ConfigMap", "a.b", true),
            ("v1", "ConfigMap", "A", false),
            ("v1", "Service", "a.b", false),
            ("example.org/v1", "Service", "a.b", true),
        ] {
            let verdict = rule(api_version, kind).check(name);
            assert_eq!(verdict.is_ok(), is_allowed, "{kind} {name}");
        }
    }

    #[test]
    fn a_generated_name_changes_only_where_its_kind_would_refuse_it() {
        let long = |length| format!("{}-0123456789ab", "a".repeat(length));
        for (api_version, kind, name, mended) in [
            ("v1", "ConfigMap", "a.b-bcdfg", "a.b-bcdfg"),
            ("v1", "ConfigMap", "a.-bcdfg", "a--bcdfg"),
            ("v1", "ConfigMap", "My_App-bcdfg", "my-app-bcdfg"),
            ("v1", "Namespace", "1.b-bcdfg", "1-b-bcdfg"),
            ("v1", "Service", "1.b-bcdfg", "x1-b-bcdfg"),
            ("batch/v1", "Job", &long(50), &long(50)),
            ("batch/v1", "CronJob", &long(50), &long(39)),
        ] {
            assert_eq!(rule(api_version, kind).mend(name.to_owned()), mended);
        }
        let longest = format!("{}-", "a".repeat(63));
        for (kind, prefix, mended) in [
            ("ConfigMap", "a.b-", "a.b-"),
            ("ConfigMap", "own.", "own-"),
            ("Service", "a.b-", "a-b-"),
            ("Service", &longest, &longest),
        ] {
            assert_eq!(rule("v1", kind).mend_prefix(prefix.to_owned()), mended);
        }
    }
}
