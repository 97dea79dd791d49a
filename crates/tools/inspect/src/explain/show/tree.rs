//! An explanation as text, with the root cause first.

use crossplane_object::status::enumerate;
use crossplane_object::text::Tone;

use super::page::{Page, Style};
use crate::explain::tree::{
    Cause, Choice, CompositionRule, Explanation, Node, Problem, RevisionRule, Standing, State,
};

/// The verdict, the root cause, the tree and the connection details.
pub fn explanation(explanation: &Explanation, style: Style) -> String {
    let Explanation {
        root_cause,
        other_problems,
        owner,
        tree,
        is_settled,
    } = explanation;
    let mut page = Page::new(style);
    page.line(&[(
        Tone::Heading,
        &format!("{} {}.", tree.title(), verdict(explanation)),
    )]);
    if let Some(problem) = root_cause {
        page.line(&[
            (
                Tone::Bad,
                if *is_settled { "But: " } else { "Root cause: " },
            ),
            (Tone::Plain, &place(problem)),
        ]);
        page.remark(&problem.finding.message);
        if let Some(remedy) = &problem.finding.remedy {
            page.remark(&format!("To do: {remedy}"));
        }
    }
    let is_fault = |it: &&Problem| it.finding.cause != Cause::Waiting;
    match other_problems.iter().filter(is_fault).count() {
        0 => {}
        1 => page.line(&[(Tone::Plain, "1 more problem is in the tree.")]),
        count => page.line(&[(
            Tone::Plain,
            &format!("{count} more problems are in the tree."),
        )]),
    }
    if let Some(owner) = owner {
        page.line(&[(Tone::Plain, &format!("It belongs to {owner}."))]);
    }
    page.line(&[]);
    page.node(tree, root_cause.as_ref(), "", "");
    if let Some(connection) = &tree.connection {
        page.connection(connection);
    }
    page.text
}

/// One line for someone who waits. It is not yet printable.
pub fn progress(explanation: &Explanation) -> String {
    let tree = &explanation.tree;
    let all = tree.all();
    let parts: Vec<_> = all
        .iter()
        .skip(1)
        .filter(|it| it.children.iter().all(|it| it.standing == Standing::User))
        .filter(|it| match it.standing {
            Standing::Wanted => true,
            Standing::Leaving => tree.state == State::Deleting,
            Standing::Staying | Standing::User => false,
        })
        .filter(|it| it.state != State::Hidden)
        .collect();
    let count = match (parts.len(), tree.state) {
        (0, _) => String::new(),
        (_, State::Deleting) => format!(
            " ({} left)",
            parts.iter().filter(|it| it.state != State::Gone).count()
        ),
        (total, _) => format!(
            " ({} of {total} ready)",
            parts.iter().filter(|it| it.ready == Some(true)).count()
        ),
    };
    let cause = explanation.root_cause.as_ref().map(|it| {
        let remedy = it.finding.remedy.as_ref().map(|it| format!(". {it}"));
        let (message, remedy) = (&it.finding.message, remedy.unwrap_or_default());
        if it.object == tree.object {
            format!(": {message}{remedy}")
        } else {
            format!(". {}: {message}{remedy}", place(it))
        }
    });
    format!(
        "{} {}{count}{}",
        tree.title(),
        verdict(explanation),
        cause.unwrap_or_default()
    )
}

fn verdict(explanation: &Explanation) -> &'static str {
    let tree = &explanation.tree;
    let cause = explanation.root_cause.as_ref().map(|it| it.finding.cause);
    let is_held = matches!(
        cause,
        Some(Cause::Protected | Cause::Braked | Cause::Deadlocked)
    );
    match (tree.state, tree.ready) {
        (State::Deleting, _) => "is being deleted",
        _ if tree.standing == Standing::Leaving => "is to be deleted",
        (_, Some(true)) if explanation.is_settled => "is ready",
        (_, Some(true)) if is_held => "is ready, but a deletion is held",
        (_, Some(true)) => "was ready, but a change has yet to take effect",
        (_, Some(false)) => "is not ready",
        (_, None) => "exists, and has no condition that says whether it is ready",
    }
}

fn place(problem: &Problem) -> String {
    let object = problem.object.to_string();
    match problem.path.join(" > ") {
        path if path.is_empty() => object,
        path => format!("{path} ({})", object.trim_end()),
    }
}

impl Page {
    /// `lead` goes before the node's own line, and `indent` before all that is below it.
    fn node(&mut self, node: &Node, culprit: Option<&Problem>, lead: &str, indent: &str) {
        let label = node
            .caption()
            .map(|it| format!("{it}: "))
            .unwrap_or_default();
        self.line(&[
            (Tone::Faint, lead),
            (Tone::Heading, &label),
            (Tone::Plain, &node.title()),
            (Tone::Plain, "  "),
            (node.state.tone(), &format!("{:?}", node.state)),
            (Tone::Faint, &node.marks()),
        ]);
        let (children, rest) = node.folded(culprit, self.style.all);
        let margin = format!(
            "{indent}{}",
            if children.is_empty() { "   " } else { "│  " }
        );
        for line in node
            .choice
            .iter()
            .flat_map(|it| [composition(it), revision(it)])
            .flatten()
        {
            self.line(&[(Tone::Faint, &margin), (Tone::Faint, &line)]);
        }
        for finding in &node.findings {
            let (tone, mark) = match finding.cause {
                Cause::Note => (Tone::Faint, ""),
                Cause::Waiting => (Tone::Warning, "! "),
                _ => (Tone::Bad, "! "),
            };
            self.line(&[
                (Tone::Faint, &margin),
                (tone, mark),
                (Tone::Plain, &finding.message),
            ]);
            // The root cause's remedy stands at the top, and often serves for its neighbours too.
            let is_told = culprit.is_some_and(|it| it.finding.remedy == finding.remedy);
            if let Some(remedy) = finding.remedy.as_ref().filter(|_| !is_told) {
                self.line(&[
                    (Tone::Faint, &margin),
                    (Tone::Plain, &format!("  To do: {remedy}")),
                ]);
            }
        }
        for (position, child) in children.iter().enumerate() {
            let is_last = position + 1 == children.len() && rest.is_none();
            let (branch, trunk) = if is_last {
                ("└─ ", "   ")
            } else {
                ("├─ ", "│  ")
            };
            self.node(
                child,
                culprit,
                &format!("{indent}{branch}"),
                &format!("{indent}{trunk}"),
            );
        }
        if let Some(rest) = rest {
            self.line(&[(Tone::Faint, &format!("{indent}└─ {rest}; --all shows them"))]);
        }
    }
}

fn composition(choice: &Choice) -> Option<String> {
    let is_alone = choice.also_matched.is_empty();
    let rule = choice.composition_rule.map(|rule| match rule {
        CompositionRule::Enforced => "enforced by the XRD",
        CompositionRule::Reference => "named in compositionRef",
        CompositionRule::Default => "the XRD's default",
        CompositionRule::Selector if is_alone => "the only one that compositionSelector matches",
        CompositionRule::Selector => "the first by name that compositionSelector matches",
        CompositionRule::Kind if is_alone => "the only one for this kind",
        CompositionRule::Kind => "the first by name for this kind",
        CompositionRule::Earlier => "chosen earlier, and kept in compositionRef",
    });
    let others = choice.also_matched.iter().map(String::as_str).collect();
    let clauses = [
        rule.map(String::from),
        (choice.otherwise.as_ref()).map(|it| format!("without that it would be {it}")),
        (!is_alone).then(|| format!("also matching: {}", enumerate(others))),
    ];
    Some(sentence(
        &format!("Composition {}", choice.composition.as_ref()?),
        clauses,
    ))
}

fn revision(choice: &Choice) -> Option<String> {
    let rule = choice.revision_rule.map(|rule| match rule {
        RevisionRule::Pinned => "pinned by the update policy Manual",
        RevisionRule::Latest => "the latest",
        RevisionRule::Selector => "the latest that compositionRevisionSelector matches",
        RevisionRule::SelectorIgnored => "the latest, since compositionRevisionSelector counts only if the update policy is set to Automatic",
        RevisionRule::Behind => "not yet moved to the one that it follows",
        RevisionRule::Staged => "kept there",
    });
    let latest = choice
        .latest_revision
        .as_ref()
        .map(|it| format!("the latest is {it}"));
    Some(sentence(
        &format!("Revision {}", choice.revision.as_ref()?),
        [
            rule.map(|it| {
                choice.rollout.as_ref().map_or_else(
                    || it.to_owned(),
                    |name| format!("{it} by CompositionRollout {name}"),
                )
            }),
            latest,
        ],
    ))
}

fn sentence(subject: &str, clauses: impl IntoIterator<Item = Option<String>>) -> String {
    let clauses: Vec<_> = clauses.into_iter().flatten().collect();
    let colon = if clauses.is_empty() { "" } else { ": " };
    format!("{subject}{colon}{}", clauses.join("; "))
}
