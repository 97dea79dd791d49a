//! Text that is safe to show on a terminal, whatever users have put in names and messages.

use std::borrow::Cow;
use std::fmt::Write as _;

use serde_json::Value;

/// One long cell does not push every other row's next column off the screen.
const WIDEST_COLUMN: usize = 100;

/// Escapes whatever a terminal would obey. The escapes are JSON's, so JSON stays JSON.
pub fn printable(text: &str) -> Cow<'_, str> {
    if !text.contains(is_command) {
        return text.into();
    }
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        match character {
            '\n' => escaped.push_str("\\n"),
            // Writing to a String cannot fail.
            _ if is_command(character) => drop(write!(escaped, "\\u{:04x}", u32::from(character))),
            _ => escaped.push(character),
        }
    }
    escaped.into()
}

/// Control characters, and those that break a line or change its direction.
pub fn is_command(character: char) -> bool {
    character.is_control()
        || matches!(character, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Indented JSON that ends in a newline. serde_json alone would let DEL and C1 controls through.
pub fn json(value: &Value) -> String {
    let text = format!("{value:#}");
    text.split('\n')
        .flat_map(|it| [printable(it), "\n".into()])
        .collect()
}

/// What a piece of text means, which decides its colour.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tone {
    /// The terminal's own colour.
    Plain,
    /// Green.
    Good,
    /// Yellow.
    Warning,
    /// Red.
    Bad,
    /// Bold.
    Heading,
    /// Dim.
    Faint,
}

/// Whether text is coloured.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Palette {
    /// For a file or a pipe.
    Plain,
    /// For a terminal.
    Coloured,
}

impl Palette {
    /// Makes one line [`printable`], and colours it.
    pub fn paint(self, tone: Tone, text: &str) -> String {
        let text = printable(text);
        let code = match (self, tone) {
            (Self::Plain, _) | (_, Tone::Plain) => return text.into_owned(),
            (_, Tone::Good) => 32,
            (_, Tone::Warning) => 33,
            (_, Tone::Bad) => 31,
            (_, Tone::Heading) => 1,
            (_, Tone::Faint) => 2,
        };
        format!("\u{1b}[{code}m{text}\u{1b}[0m")
    }

    /// A heading and rows in aligned columns. Every cell is [painted](Self::paint).
    pub fn table<const COLUMNS: usize>(
        self,
        heading: [&str; COLUMNS],
        rows: impl IntoIterator<Item = [(Tone, String); COLUMNS]>,
    ) -> String {
        let heading = heading.map(|it| (Tone::Heading, it.to_owned()));
        let rows: Vec<_> = [heading].into_iter().chain(rows).collect();
        let length = |cell: &str| printable(cell).chars().count();
        let widths: [usize; COLUMNS] = std::array::from_fn(|column| {
            let longest = rows.iter().map(|row| length(&row[column].1)).max();
            longest.unwrap_or_default().min(WIDEST_COLUMN)
        });
        let mut table = String::new();
        for row in &rows {
            let mut line = String::new();
            for ((tone, cell), width) in row.iter().zip(widths) {
                if !cell.is_empty() {
                    line += &self.paint(*tone, cell);
                }
                line += &" ".repeat(width.saturating_sub(length(cell)) + 2);
            }
            table += line.trim_end();
            table.push('\n');
        }
        table
    }
}

/// A text that is cut after `longest` bytes, with an ellipsis if it was.
pub fn shortened(text: &str, longest: usize) -> String {
    if text.len() <= longest {
        return text.to_owned();
    }
    format!("{}…", &text[..text.floor_char_boundary(longest)])
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const HOSTILE: &str = "a\nb\u{1b}[2J\u{9b}\u{7f}\u{200f}\u{202e}é";

    #[test]
    fn json_is_harmless_and_keeps_its_values() {
        let value = json!({HOSTILE: [HOSTILE]});
        let text = super::json(&value);
        assert!(!text.replace('\n', "").contains(is_command), "{text}");
        assert_eq!(serde_json::from_str::<Value>(&text).unwrap(), value);
    }

    #[test]
    fn columns_line_up_with_colour_and_without() {
        let rows = || {
            [["é\u{7}", "x", ""], ["b", "", "y"]]
                .map(|row| row.map(|it| (Tone::Bad, it.to_owned())))
        };
        let plain = Palette::Plain.table(["A", "B", "C"], rows());
        assert_eq!(plain, "A        B  C\né\\u0007  x\nb           y\n");
        let coloured = Palette::Coloured.table(["A", "B", "C"], rows());
        assert!(coloured.contains("\u{1b}[31mx\u{1b}[0m"), "{coloured}");
        let codes = ["\u{1b}[31m", "\u{1b}[1m", "\u{1b}[0m"];
        assert_eq!(
            codes
                .iter()
                .fold(coloured, |text, code| text.replace(code, "")),
            plain
        );
    }
}
