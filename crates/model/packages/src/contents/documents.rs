//! Cuts a YAML stream into documents, so that only one is in memory at a time.

use std::cell::RefCell;
use std::io::{BufRead, Read, Take};
use std::rc::Rc;

use serde_json::Value;
use serde_saphyr::DuplicateKeyPolicy;
use serde_saphyr::budget::BudgetReport;

use super::error::{DocumentError, Error};

/// Ten times what the API server accepts, to leave room for indentation and comments.
const LARGEST_DOCUMENT: usize = 32 << 20;
/// Twice the densest schema that etcd stores. A node can take 700 bytes of memory.
const MOST_NODES: usize = 500_000;
/// Empty ones count, since each takes time. The largest providers have a few thousand.
const MOST_DOCUMENTS: usize = 100_000;
const DEEPEST_NESTING: usize = 128;

pub(super) struct Documents<R> {
    yaml: Take<R>,
    size_limit: u64,
    number: usize,
    first_line: usize,
    lines_read: usize,
    parsed: usize,
    /// The nodes and the bytes of scalars so far, with those that aliases repeat.
    expanded: u64,
}

impl<R: BufRead> Documents<R> {
    pub(super) fn new(yaml: R, size_limit: u64) -> Self {
        Self {
            yaml: yaml.take(size_limit.saturating_add(1)),
            size_limit,
            number: 0,
            first_line: 1,
            lines_read: 0,
            parsed: 0,
            expanded: 0,
        }
    }

    /// The place of the last object, among the documents that are not empty.
    pub(super) fn number(&self) -> usize {
        self.number
    }

    /// An error about the document that was read last.
    pub(super) fn error(&self, problem: DocumentError) -> Error {
        Error::Document {
            number: self.number,
            line: self.first_line,
            problem: Box::new(problem),
        }
    }

    /// The next document that is not empty.
    pub(super) fn next_object(&mut self) -> Result<Option<Value>, Error> {
        self.number += 1;
        while !self.yaml.fill_buf()?.is_empty() {
            let text = self.next_text()?;
            match self.parse(&text).map_err(|problem| self.error(problem))? {
                Value::Null => {}
                object @ Value::Object(_) => return Ok(Some(object)),
                _ => return Err(self.error(DocumentError::NotAnObject)),
            }
        }
        Ok(None)
    }

    fn parse(&mut self, text: &[u8]) -> Result<Value, DocumentError> {
        self.parsed += 1;
        if self.parsed > MOST_DOCUMENTS {
            return Err(DocumentError::TooManyDocuments(MOST_DOCUMENTS));
        }
        let report = Rc::new(RefCell::new(BudgetReport::default()));
        let options = as_go_reads().with_budget_report({
            let report = Rc::clone(&report);
            move |it| *report.borrow_mut() = it
        });
        let value = serde_saphyr::from_slice_with_options(text, options);
        let report = report.take();
        // The parser's budget starts anew with each document, and a few lines can use it all.
        self.expanded += (report.nodes + report.total_scalar_bytes) as u64;
        let limit = self.size_limit;
        match value {
            Ok(value) if self.expanded <= limit => Ok(value),
            Ok(_) => Err(DocumentError::AliasesTooLarge(limit)),
            Err(_) if report.nodes > MOST_NODES => Err(DocumentError::TooManyNodes(MOST_NODES)),
            Err(_) if report.max_depth > DEEPEST_NESTING => {
                Err(DocumentError::TooDeep(DEEPEST_NESTING))
            }
            Err(error) => Err(DocumentError::Yaml(Box::new(error))),
        }
    }

    fn next_text(&mut self) -> Result<Vec<u8>, Error> {
        self.first_line = self.lines_read + 1;
        let mut text = Vec::new();
        loop {
            let start = text.len();
            let room = (LARGEST_DOCUMENT + 1 - start) as u64;
            let length = self.yaml.by_ref().take(room).read_until(b'\n', &mut text)?;
            self.lines_read += 1;
            if self.yaml.limit() == 0 {
                return Err(Error::TooLarge(self.size_limit));
            }
            if text.len() > LARGEST_DOCUMENT {
                return Err(self.error(DocumentError::TooLarge(LARGEST_DOCUMENT)));
            }
            if length == 0 || is_separator(&text[start..]) {
                text.truncate(start);
                return Ok(text);
            }
        }
    }
}

fn is_separator(line: &[u8]) -> bool {
    line.strip_prefix(b"---")
        .is_some_and(|rest| matches!(rest.trim_ascii(), [] | [b'#', ..]))
}

fn as_go_reads() -> serde_saphyr::Options {
    serde_saphyr::options! {
        budget: serde_saphyr::budget! {
            max_depth: DEEPEST_NESTING,
            max_nodes: MOST_NODES,
            max_events: 3 * MOST_NODES,
            max_total_scalar_bytes: LARGEST_DOCUMENT,
            // What aliases repeat is counted, so one anchor may be used often.
            enforce_alias_anchor_ratio: false,
        },
        // Else a long comment in some places is an error.
        emit_comments: false,
        duplicate_keys: DuplicateKeyPolicy::LastWins,
        legacy_octal_numbers: true,
        with_snippet: false,
    }
}
