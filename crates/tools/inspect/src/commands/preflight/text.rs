//! A report as a person reads it.

use crossplane_migration::preflight::{Finding, Report, Severity};
use crossplane_object::text::{Palette, Tone};

const NAMED: usize = 10;
const WIDTH: usize = 100;

type Line = (Tone, String);

pub fn render(report: &Report, names_all: bool, palette: Palette) -> String {
    let limit = if names_all { usize::MAX } else { NAMED };
    let title = format!("From {} to {}", origin(report), report.to);
    let mut lines = vec![(Tone::Heading, title)];
    for finding in &report.findings {
        lines.extend(paragraph(finding, limit));
    }
    if !report.unseen.is_empty() {
        lines.extend(heading(Tone::Warning, "NOT SEEN".to_owned()));
        let unseen = report.unseen.iter();
        lines.extend(items(
            unseen.map(|it| format!("{}: {}", it.what, it.cause)),
            limit,
        ));
    }
    let count = |severity| {
        report
            .findings
            .iter()
            .filter(|it| it.severity == severity)
            .count()
    };
    let (broken, changed) = (count(Severity::Unsafe), count(Severity::Change));
    let (tone, verdict) = match (report.safe, broken) {
        (true, _) => (Tone::Good, "Safe"),
        (false, 0) => (Tone::Warning, "Not known to be safe"),
        (false, _) => (Tone::Bad, "Not safe"),
    };
    let unseen = report.unseen.len();
    let summary = format!("{verdict}. Unsafe: {broken}, changes: {changed}, not seen: {unseen}.");
    lines.extend(heading(tone, summary));
    let painted = lines.iter().map(|(tone, line)| palette.paint(*tone, line));
    painted.map(|it| it + "\n").collect()
}

fn origin(report: &Report) -> String {
    match (report.from, &report.version) {
        (None, _) => "an unknown core".to_owned(),
        (Some(from), None) => from.to_string(),
        (Some(from), Some(version)) if version.starts_with(&format!("{}.", from.name())) => {
            format!("upstream {version}")
        }
        (Some(from), Some(version)) => format!("upstream {version}, judged as {},", from.name()),
    }
}

fn heading(tone: Tone, text: String) -> [Line; 2] {
    [plain(String::new()), (tone, text)]
}

fn plain(text: String) -> Line {
    (Tone::Plain, text)
}

fn paragraph(finding: &Finding, limit: usize) -> Vec<Line> {
    let (tone, label) = match finding.severity {
        Severity::Unsafe => (Tone::Bad, "UNSAFE"),
        Severity::Change => (Tone::Warning, "CHANGE"),
    };
    let mut lines = Vec::from(heading(tone, format!("{label} {}", finding.check)));
    lines.extend(wrapped(&finding.effect));
    lines.extend(items(
        finding.objects.iter().map(ToString::to_string),
        limit,
    ));
    if let Some(remedy) = &finding.remedy {
        // A command stays on one line, to be copied.
        let (words, command) = remedy.split_at(remedy.find("kubectl ").unwrap_or(remedy.len()));
        lines.extend(wrapped(&format!("To do: {words}")));
        lines.extend((!command.is_empty()).then(|| plain(format!("    {command}"))));
    }
    lines
}

fn items(all: impl ExactSizeIterator<Item = String>, limit: usize) -> impl Iterator<Item = Line> {
    let rest = all.len().saturating_sub(limit);
    let rest = (rest > 0).then(|| format!("    and {rest} more, which --all names"));
    all.take(limit)
        .map(|it| format!("  - {it}"))
        .chain(rest)
        .map(plain)
}

fn wrapped(text: &str) -> Vec<Line> {
    let mut lines: Vec<String> = Vec::new();
    for word in text.split_whitespace() {
        match lines.last_mut() {
            Some(line) if line.len() + word.len() < WIDTH => line.extend([" ", word]),
            _ => lines.push(format!("  {word}")),
        }
    }
    lines.into_iter().map(plain).collect()
}

#[cfg(test)]
mod tests {
    use crossplane_migration::Release;
    use crossplane_migration::preflight::Subject;

    use super::*;

    #[test]
    fn five_hundred_objects_fit_one_screen_unless_all_are_asked_for() {
        let subject = |number| Subject {
            kind: "XApp".into(),
            namespace: None,
            name: format!("app-{number}"),
            detail: None,
        };
        let report = Report {
            from: None,
            version: None,
            to: Release::V2_3,
            safe: false,
            findings: vec![Finding {
                check: "check",
                severity: Severity::Unsafe,
                effect: "word ".repeat(50),
                remedy: Some(format!("Run: kubectl {}", "long ".repeat(30))),
                objects: (0..500).map(subject).collect(),
            }],
            unseen: Vec::new(),
        };
        let text = render(&report, false, Palette::Plain);
        let short: Vec<_> = text.lines().collect();
        assert!(short.len() < 24, "{short:#?}");
        assert!(short.iter().any(|it| it.contains("and 490 more")));
        let long: Vec<_> = short.iter().filter(|it| it.len() > WIDTH).collect();
        assert!(matches!(&long[..], [it] if it.starts_with("    kubectl")));
        assert!(render(&report, true, Palette::Plain).contains("  - XApp app-499\n"));
    }
}
