//! Labels of metrics whose values may be users' text.

use prometheus_client::encoding::{EncodeLabelValue, LabelValueEncoder};

/// The labels of one series.
pub type Labels = Vec<(&'static str, Escaped)>;

/// A label's value. prometheus-client leaves escaping to its caller.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Escaped(String);

impl EncodeLabelValue for Escaped {
    fn encode(&self, encoder: &mut LabelValueEncoder) -> std::fmt::Result {
        self.0
            .replace('\\', r"\\")
            .replace('"', "\\\"")
            .replace('\n', r"\n")
            .encode(encoder)
    }
}

pub fn labels(pairs: &[(&'static str, &str)]) -> Labels {
    pairs
        .iter()
        .map(|(name, value)| (*name, Escaped((*value).to_owned())))
        .collect()
}
