//! Stable names for what differs from run to run.

use std::cmp::Reverse;
use std::collections::HashMap;

use anyhow::Result;
use crossplane_e2e::ObjectExt;
use serde_json::Value;
use sha2::{Digest, Sha256};

/// Whether a name ends in 5 characters of Kubernetes' random alphabet, or in 12 hex digits.
pub fn is_generated(name: &str) -> bool {
    name.rsplit_once('-').is_some_and(|(_, suffix)| {
        let is = |length, alphabet: &str| {
            suffix.len() == length && suffix.chars().all(|c| alphabet.contains(c))
        };
        is(5, "bcdfghjklmnpqrstvwxz2456789") || is(12, "0123456789abcdef")
    })
}

/// The alias of each generated name, UID and field manager that has been seen.
#[derive(Default)]
pub struct Aliases(HashMap<String, String>);

impl Aliases {
    /// Gives aliases to an object and to its controllers among `all`. Returns its stable name.
    pub fn learn(&mut self, object: &Value, all: &[Value]) -> String {
        let (kind, name, uid) = (
            object.text("/kind"),
            object.text("/metadata/name"),
            object.uid(),
        );
        let owners = object.items("/metadata/ownerReferences");
        let controller = owners.iter().find(|owner| owner["controller"] == true);
        let controller =
            controller.and_then(|owner| all.iter().find(|other| owner["uid"] == other.uid()));
        let composed = controller.and_then(|controller| {
            let parent = self.learn(controller, all);
            Some(format!("{parent}:{}", template(object, controller)?))
        });
        let claim = object["spec"]["claimRef"]["name"]
            .as_str()
            .map(str::to_owned);
        if let Some(alias) = claim.or(composed).filter(|_| is_generated(name)) {
            self.0.insert(name.to_owned(), format!("<{alias}>"));
        }

        let stable = self.hide_in(name).replace(['<', '>'], "");
        let group = object
            .text("/apiVersion")
            .split('/')
            .next()
            .unwrap_or_default();
        let hash = hex::encode(Sha256::digest(format!("{name}{kind}.{group}")));
        for (what, word) in [("uid", uid), ("short uid", &uid[..8]), ("hash", &hash)] {
            self.0
                .insert(word.to_owned(), format!("<{what} {kind} {stable}>"));
        }
        stable
    }

    /// Puts aliases in place of the real words.
    pub fn hide_in(&self, text: &str) -> String {
        replace(text, self.0.iter())
    }

    /// Puts the real words in place of their aliases.
    pub fn reveal(&self, value: &Value) -> Result<Value> {
        let real = self.0.iter().map(|(word, alias)| (alias, word));
        Ok(serde_json::from_str(&replace(&value.to_string(), real))?)
    }
}

/// The name of the template that an object was made from, or else its position.
fn template(object: &Value, composite: &Value) -> Option<String> {
    let metadata = &object["metadata"];
    let name = metadata["annotations"]["crossplane.io/composition-resource-name"].as_str();
    name.filter(|name| !name.is_empty())
        .map(str::to_owned)
        .or_else(|| {
            let mut slots = composite.items("/spec/resourceRefs").iter();
            Some(
                slots
                    .position(|slot| slot["name"] == metadata["name"])?
                    .to_string(),
            )
        })
}

/// Long words go first, since one name often begins with another.
fn replace<'a>(text: &str, words: impl Iterator<Item = (&'a String, &'a String)>) -> String {
    let mut words: Vec<_> = words.collect();
    words.sort_by_key(|(word, _)| Reverse(word.len()));
    words
        .into_iter()
        .fold(text.to_owned(), |text, (from, to)| text.replace(from, to))
}
