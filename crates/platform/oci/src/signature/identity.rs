//! Compares the names in a certificate with those that a user trusts.

use crossplane_gocompat::regexp;
use crossplane_gocompat::regexp::Regex;

use crate::signature::Identity;
use crate::signature::error::Misconfigured;

/// Never empty, and no entry matches everyone by leaving both names open.
pub(crate) struct Identities(Vec<Names>);

struct Names {
    issuer: Name,
    subject: Name,
}

enum Name {
    Any,
    Exact(String),
    Pattern(Regex),
}

impl Identities {
    pub(crate) fn new(identities: &[Identity]) -> Result<Self, Misconfigured> {
        if identities.is_empty() {
            return Err(Misconfigured::NoIdentities);
        }
        let names = identities.iter().map(Names::new);
        names.collect::<Result<_, _>>().map(Self)
    }

    pub(crate) fn include(&self, issuer: Option<&str>, subject: Option<&str>) -> bool {
        let matches =
            |names: &Names| names.issuer.matches(issuer) && names.subject.matches(subject);
        self.0.iter().any(matches)
    }
}

impl Names {
    fn new(given: &Identity) -> Result<Self, Misconfigured> {
        let issuer = Name::new(given.issuer.as_deref(), given.issuer_pattern.as_deref())?;
        let subject = Name::new(given.subject.as_deref(), given.subject_pattern.as_deref())?;
        match (issuer, subject) {
            (Name::Any, Name::Any) => Err(Misconfigured::OpenIdentity),
            (issuer, subject) => Ok(Self { issuer, subject }),
        }
    }
}

impl Name {
    fn new(exact: Option<&str>, pattern: Option<&str>) -> Result<Self, Misconfigured> {
        match (exact.unwrap_or_default(), pattern.unwrap_or_default()) {
            ("", "") => Ok(Self::Any),
            (exact, "") => Ok(Self::Exact(exact.to_owned())),
            (_, pattern) => regexp::compile(pattern)
                .map(Self::Pattern)
                .map_err(|error| Misconfigured::Pattern(pattern.to_owned(), error)),
        }
    }

    fn matches(&self, name: Option<&str>) -> bool {
        match self {
            Self::Any => true,
            Self::Exact(exact) => name == Some(exact),
            Self::Pattern(pattern) => name.is_some_and(|name| pattern.is_match(name)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn identity(fields: [&str; 4]) -> Identity {
        let [issuer, issuer_pattern, subject, subject_pattern] = fields.map(|f| Some(f.into()));
        Identity {
            issuer,
            issuer_pattern,
            subject,
            subject_pattern,
        }
    }

    #[test]
    fn both_names_must_match() {
        for (fields, expected) in [
            (["idp", "", "ci@example.org", ""], true),
            (["idp", "", "", ""], true),
            (["", "", "ci@example.org", ""], true),
            (["", "^id", "", r"@example\.org$"], true),
            (["", "d", "", "example"], true),
            (["other", "idp", "other", "ci"], true),
            (["idp", "other", "", ""], false),
            (["id", "", "ci@example.org", ""], false),
            (["idp", "", "ci@example", ""], false),
            (["idp", "", "CI@example.org", ""], false),
            (["idp", "", "", "^example"], false),
        ] {
            let identities = Identities::new(&[identity(fields)]).unwrap();
            let found = identities.include(Some("idp"), Some("ci@example.org"));
            assert_eq!(found, expected, "{fields:?}");
        }
    }

    #[test]
    fn names_from_two_identities_do_not_combine() {
        let given = [identity(["a", "", "x", ""]), identity(["b", "", "y", ""])];
        let identities = Identities::new(&given).unwrap();
        assert!(identities.include(Some("b"), Some("y")));
        assert!(!identities.include(Some("a"), Some("y")));
    }

    #[test]
    fn a_missing_name_matches_no_pattern() {
        let identities = Identities::new(&[identity(["", ".*", "", ".*"])]).unwrap();
        assert!(!identities.include(None, Some("x")));
        assert!(!identities.include(Some("a"), None));
    }
}
