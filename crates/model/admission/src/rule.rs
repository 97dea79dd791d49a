//! What is fixed about each rule.

use crate::{Mode, Rule};

/// The rules about deletions.
pub const DELETIONS: [Rule; 9] = [
    Rule::XrdDeletion,
    Rule::CompositionDeletion,
    Rule::ConfigurationDeletion,
    Rule::ProviderDeletion,
    Rule::ProviderKindDeletion,
    Rule::CompositionRevisionDeletion,
    Rule::CoreKindDeletion,
    Rule::NamespaceDeletion,
    Rule::CompositionRolloutDeletion,
];

/// A rule's name in the API. Cohorts are hashed from the name, so it must never change.
pub fn name(rule: Rule) -> &'static str {
    match rule {
        Rule::XrdValidation => "XRDValidation",
        Rule::CompositionStructure => "CompositionStructure",
        Rule::CompositionSchemas => "CompositionSchemas",
        Rule::AmbiguousSelector => "AmbiguousSelector",
        Rule::XrdDeletion => "XRDDeletion",
        Rule::CompositionDeletion => "CompositionDeletion",
        Rule::CompositionRolloutDeletion => "CompositionRolloutDeletion",
        Rule::ConfigurationDeletion => "ConfigurationDeletion",
        Rule::ProviderDeletion => "ProviderDeletion",
        Rule::ProviderKindDeletion => "ProviderKindDeletion",
        Rule::CompositionRevisionDeletion => "CompositionRevisionDeletion",
        Rule::CoreKindDeletion => "CoreKindDeletion",
        Rule::NamespaceDeletion => "NamespaceDeletion",
    }
}

/// What cannot work or would lose something is refused. What is merely unwise starts as a warning.
pub fn default_mode(rule: Rule) -> Mode {
    match rule {
        Rule::AmbiguousSelector => Mode::Warn,
        _ => Mode::Enforce,
    }
}

/// Whether a rule guards deletions, which cannot be undone.
pub fn guards_deletion(rule: Rule) -> bool {
    DELETIONS.contains(&rule)
}
