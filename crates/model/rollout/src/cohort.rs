//! The order in which a rollout of any kind reaches objects.
//!
//! It follows from the rollout and the object alone, so every replica and every retry has the same.

use std::collections::BTreeMap;

use crossplane_api::apiextensions::selector::{Operator, Requirement, Selector};
use sha2::{Digest, Sha256};

/// Where an object's labels put it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Tier {
    First,
    Other,
    Last,
}

/// Who goes first, and who last.
#[derive(Clone, Debug, Default)]
pub struct Tiers {
    pub first: Option<Selector>,
    pub last: Option<Selector>,
}

impl Tiers {
    /// An object that both selectors match goes last.
    pub fn of(&self, labels: &BTreeMap<String, String>) -> Tier {
        let selects = |it: &Option<Selector>| it.as_ref().is_some_and(|it| matches(it, labels));
        match (selects(&self.first), selects(&self.last)) {
            (_, true) => Tier::Last,
            (true, false) => Tier::First,
            (false, false) => Tier::Other,
        }
    }
}

/// An object's place within its tier, in one `draw`. It goes by name, since a UID does not outlive a restore.
pub fn lot(draw: &str, name: &str) -> [u8; 32] {
    Sha256::digest(format!("{draw}\0{name}")).into()
}

fn matches(selector: &Selector, labels: &BTreeMap<String, String>) -> bool {
    let is_met = |Requirement {
                      key,
                      operator,
                      values,
                  }: &Requirement| {
        let is_listed = labels.get(key).is_some_and(|it| values.contains(it));
        match operator {
            Operator::In => is_listed,
            Operator::NotIn => !is_listed,
            Operator::Exists => labels.contains_key(key),
            Operator::DoesNotExist => !labels.contains_key(key),
        }
    };
    selector
        .match_labels
        .iter()
        .all(|(key, value)| labels.get(key) == Some(value))
        && selector.match_expressions.iter().all(is_met)
}

#[cfg(test)]
mod tests {
    use serde::Deserialize;
    use serde_json::json;

    use super::*;

    #[test]
    fn operators_mean_what_they_do_in_kubernetes() {
        let labels = [json!({"tier": "dev"}), json!({"tier": "prod"}), json!({})]
            .map(|it| BTreeMap::deserialize(it).unwrap());
        for (operator, expected) in [
            ("In", [true, false, false]),
            ("NotIn", [false, true, true]),
            ("Exists", [true, true, false]),
            ("DoesNotExist", [false, false, true]),
        ] {
            let selector = json!({"matchExpressions": [{"key": "tier", "operator": operator, "values": ["dev"]}]});
            let selector = Selector::deserialize(selector).unwrap();
            assert_eq!(
                labels.each_ref().map(|it| matches(&selector, it)),
                expected,
                "{operator}"
            );
        }
    }
}
