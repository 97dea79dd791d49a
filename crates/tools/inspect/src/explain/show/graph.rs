//! A tree as a graph. Nodes are numbered, so that a name is only ever a quoted label.

use crossplane_object::text::{Tone, printable};

use crate::explain::tree::{Explanation, Node};

/// A box, and the number of the one that it hangs from.
struct Vertex {
    parent: Option<usize>,
    lines: Vec<String>,
    tone: Tone,
}

fn vertices(explanation: &Explanation, all: bool) -> Vec<Vertex> {
    fn add(
        node: &Node,
        parent: Option<usize>,
        whole: &Explanation,
        all: bool,
        found: &mut Vec<Vertex>,
    ) {
        let own = Some(found.len());
        let state = format!("{:?}{}", node.state, node.marks());
        let caption = node.caption().map(String::from);
        let lines = caption.into_iter().chain([node.title(), state]);
        found.push(Vertex {
            parent,
            lines: lines.collect(),
            tone: node.state.tone(),
        });
        let (children, rest) = node.folded(whole.root_cause.as_ref(), all);
        for child in children {
            add(child, own, whole, all, found);
        }
        found.extend(rest.map(|it| Vertex {
            parent: own,
            lines: vec![it],
            tone: Tone::Faint,
        }));
    }
    let mut found = Vec::new();
    add(&explanation.tree, None, explanation, all, &mut found);
    found
}

impl Vertex {
    fn label(&self, line_break: &str, escape: fn(char) -> String) -> String {
        let line = |line: &String| printable(line).chars().map(escape).collect::<String>();
        self.lines
            .iter()
            .map(line)
            .collect::<Vec<_>>()
            .join(line_break)
    }

    fn colour(&self) -> &'static str {
        match self.tone {
            Tone::Good => "#2da44e",
            Tone::Warning => "#bf8700",
            Tone::Bad => "#cf222e",
            _ => "#8c959f",
        }
    }
}

/// A Mermaid flowchart.
pub fn mermaid(explanation: &Explanation, all: bool) -> String {
    // A label may hold HTML, Markdown, icons and formulas, so all but the plainest signs are entities.
    let escape = |it: char| {
        if it.is_alphanumeric() || " -./,".contains(it) {
            it.to_string()
        } else {
            format!("#{};", u32::from(it))
        }
    };
    let mut lines = vec!["flowchart LR".to_owned()];
    for (number, vertex) in vertices(explanation, all).iter().enumerate() {
        let edge = vertex
            .parent
            .map(|it| format!("n{it} --> "))
            .unwrap_or_default();
        lines.push(format!(
            "  {edge}n{number}[\"{}\"]",
            vertex.label("<br/>", escape)
        ));
        lines.push(format!("  style n{number} stroke:{}", vertex.colour()));
    }
    lines.join("\n") + "\n"
}

/// A Graphviz digraph.
pub fn dot(explanation: &Explanation, all: bool) -> String {
    let escape = |it: char| match it {
        '"' | '\\' => format!("\\{it}"),
        '&' => "&amp;".to_owned(),
        _ => it.to_string(),
    };
    let mut lines = vec!["digraph {\n  rankdir=LR\n  node [shape=box]".to_owned()];
    for (number, vertex) in vertices(explanation, all).iter().enumerate() {
        lines.push(format!(
            "  n{number} [label=\"{}\", color=\"{}\"]",
            vertex.label("\\n", escape),
            vertex.colour()
        ));
        lines.extend(vertex.parent.map(|it| format!("  n{it} -> n{number}")));
    }
    lines.join("\n") + "\n}\n"
}
