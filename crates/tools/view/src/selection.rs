//! Lists that the API server narrows by more than labels, or cuts down to metadata.

/// Which objects of a kind to list, and how much of each.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Selection {
    /// A label selector.
    pub labels: String,
    /// A field selector.
    pub fields: String,
    pub is_metadata_only: bool,
}

impl Selection {
    /// Selects the objects whose fields have these values.
    pub fn by_fields(fields: &[(&str, &str)]) -> Self {
        let escaped = |value: &str| {
            let value = value.replace('\\', "\\\\");
            value.replace(',', "\\,").replace('=', "\\=")
        };
        let terms = fields.iter();
        let terms = terms.map(|(field, value)| format!("{field}={}", escaped(value)));
        Self {
            fields: terms.collect::<Vec<_>>().join(","),
            ..Self::default()
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_cannot_add_a_term_to_a_field_selector() {
        let selection = Selection::by_fields(&[("a", r"b,c=d\"), ("e", "f")]);
        assert_eq!(selection.fields, r"a=b\,c\=d\\,e=f");
    }
}
