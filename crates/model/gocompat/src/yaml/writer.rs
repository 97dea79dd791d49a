//! Lays text out in lines.

use super::style::{Style, is_break, is_printable};

/// A scalar is folded at the first single space beyond this column.
const WIDTH: usize = 80;

pub(super) struct Writer {
    out: String,
    /// In characters, not bytes.
    column: usize,
    /// The line holds only indentation and the marks that open entries, so it can open another.
    opening: bool,
}

impl Writer {
    pub fn new() -> Self {
        Self {
            out: String::new(),
            column: 0,
            opening: true,
        }
    }

    pub fn finish(mut self) -> String {
        self.start_line(0);
        self.out
    }

    /// Opens an entry with `-`, `?` or `:`.
    pub fn entry(&mut self, mark: &str, indent: usize) {
        self.start_line(indent);
        self.write(mark);
        self.opening = true;
    }

    /// Writes a key that fits on one line, and its colon.
    pub fn key(&mut self, text: &str, indent: usize) {
        self.start_line(indent);
        self.inline(text, Style::of(text), None);
        self.write(":");
    }

    /// Writes a value that needs no quotes and cannot be folded.
    pub fn word(&mut self, text: &str) {
        self.separate();
        self.write(text);
    }

    /// Writes a string whose further lines, if it has any, start at `indent`.
    pub fn string(&mut self, text: &str, indent: usize) {
        self.separate();
        match Style::of(text) {
            Style::Literal => self.literal(text, indent),
            style => self.inline(text, style, Some(indent)),
        }
    }

    fn inline(&mut self, text: &str, style: Style, fold_to: Option<usize>) {
        let quote = match style {
            Style::SingleQuoted => "'",
            Style::DoubleQuoted => "\"",
            Style::Plain | Style::Literal => "",
        };
        let escapes = style == Style::DoubleQuoted;
        // A quirk of the Go writer: a leading byte order mark gets every character escaped.
        let escape_all = text.starts_with('\u{feff}');
        self.write(quote);
        let mut previous = None;
        let mut chars = text.chars().peekable();
        while let Some(c) = chars.next() {
            let next = chars.peek().copied();
            let foldable = c == ' '
                && self.column > WIDTH
                && previous.is_some_and(|previous| previous != ' ')
                && next.is_some_and(|next| escapes || next != ' ');
            if escapes && (escape_all || !is_printable(c) || is_break(c) || "\"\\".contains(c)) {
                self.write(&escape(c));
            } else if let Some(indent) = fold_to.filter(|_| foldable) {
                self.start_line(indent);
                self.write(if next == Some(' ') { "\\" } else { "" });
            } else {
                self.text_char(c, fold_to.unwrap_or(0));
                if c == '\'' && style == Style::SingleQuoted {
                    self.write("'");
                }
            }
            previous = Some(c);
        }
        self.write(quote);
    }

    fn literal(&mut self, text: &str, indent: usize) {
        let indentation = if text.starts_with(|c| c == ' ' || is_break(c)) {
            "2"
        } else {
            ""
        };
        let chomping = match text.strip_suffix(is_break) {
            None => "-",
            Some(rest) if rest.is_empty() || rest.ends_with(is_break) => "+",
            Some(_) => "",
        };
        self.write(&format!("|{indentation}{chomping}"));
        self.line_break('\n');
        for c in text.chars() {
            self.text_char(c, indent);
        }
    }

    /// Writes a character of a scalar as it is. Empty lines are not indented.
    fn text_char(&mut self, c: char, indent: usize) {
        if is_break(c) {
            return self.line_break(c);
        }
        if self.column == 0 && !self.out.is_empty() {
            self.start_line(indent);
        }
        self.write(c.encode_utf8(&mut [0; 4]));
    }

    /// Moves to column `indent`, on a new line unless this one is still opening.
    fn start_line(&mut self, indent: usize) {
        if !self.opening || self.column > indent {
            self.line_break('\n');
        }
        self.out
            .extend(std::iter::repeat_n(' ', indent - self.column));
        self.column = indent;
    }

    fn line_break(&mut self, c: char) {
        self.out.push(c);
        self.column = 0;
        self.opening = true;
    }

    fn separate(&mut self) {
        if self.column > 0 {
            self.write(" ");
        }
    }

    fn write(&mut self, text: &str) {
        self.out += text;
        self.column += text.chars().count();
        self.opening &= text.is_empty();
    }
}

fn escape(c: char) -> String {
    let letter = match c {
        '\0' => '0',
        '\u{7}' => 'a',
        '\u{8}' => 'b',
        '\t' => 't',
        '\n' => 'n',
        '\u{b}' => 'v',
        '\u{c}' => 'f',
        '\r' => 'r',
        '\u{1b}' => 'e',
        '"' | '\\' => c,
        '\u{a0}' => '_',
        '\u{2028}' => 'L',
        '\u{2029}' => 'P',
        ..='\u{ff}' => return format!("\\x{:02X}", u32::from(c)),
        ..='\u{ffff}' => return format!("\\u{:04X}", u32::from(c)),
        _ => return format!("\\U{:08X}", u32::from(c)),
    };
    format!("\\{letter}")
}
