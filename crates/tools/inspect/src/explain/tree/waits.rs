//! Which deletions wait for which, to find those that wait in a circle.
//!
//! Core refuses a cycle of `depends-on`, but cannot know of one that goes through a Usage.

use std::collections::BTreeMap;

use crossplane_composition::order::{Order, Problem};
use crossplane_object::Reference;

use super::node::{Cause, Node, State};

/// For each object, those that have to go before it.
#[derive(Default)]
pub(super) struct Waits(Order);

impl Waits {
    pub fn add(&mut self, waiting: &Reference, awaited: &Reference) {
        self.0.add(&waiting.to_string(), [&*awaited.to_string()]);
    }

    /// Blames one object of each circle.
    pub fn blame_circles(mut self, tree: &mut Node) {
        blame(tree, &self.0.break_cycles());
    }
}

fn blame(node: &mut Node, circles: &BTreeMap<String, Problem>) {
    if let Some(Problem::Cycle(objects)) = circles.get(&node.object.to_string())
        && node.state != State::Repeated
    {
        let message = format!("these wait for each other to go: {}", objects.join(" -> "));
        let remedy = "Correct the Usage that has its `of` and its `by` the wrong way round";
        node.findings
            .insert(0, Cause::Deadlocked.because(message).remedied(remedy));
    }
    for child in &mut node.children {
        blame(child, circles);
    }
}
