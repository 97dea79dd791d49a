//! How a person names an object.

/// `KIND/NAME`, `KIND NAME`, or a kind alone.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ObjectArgument {
    /// A word for [`Discovery::called`](crate::Discovery::called).
    pub kind: String,
    /// `None` if only a kind is named.
    pub name: Option<String>,
}

/// Why arguments name no object.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum InvalidArgument {
    #[error("{first:?} names an object already, so {extra:?} is one argument too many")]
    Extra { first: String, extra: String },
    #[error("name an object as KIND/NAME, and its namespace with -n")]
    Malformed,
}

impl ObjectArgument {
    /// Reads one argument, or two.
    pub fn parse(first: &str, second: Option<&str>) -> Result<Self, InvalidArgument> {
        let (kind, name) = match (first.split_once('/'), second) {
            (Some(_), Some(extra)) => {
                return Err(InvalidArgument::Extra {
                    first: first.to_owned(),
                    extra: extra.to_owned(),
                });
            }
            (Some((kind, name)), None) => (kind, Some(name)),
            (None, name) => (first, name),
        };
        if kind.is_empty() || name.is_some_and(|it| it.is_empty() || it.contains('/')) {
            return Err(InvalidArgument::Malformed);
        }
        Ok(Self {
            kind: kind.to_owned(),
            name: name.map(String::from),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_object_is_named_in_one_argument_or_two() {
        let both = ObjectArgument::parse("db", Some("a")).unwrap();
        assert_eq!((&*both.kind, both.name.as_deref()), ("db", Some("a")));
        assert_eq!(ObjectArgument::parse("db/a", None).unwrap(), both);
        assert_eq!(ObjectArgument::parse("db", None).unwrap().name, None);
        for (first, second) in [
            ("db/", None),
            ("/a", None),
            ("db/n/a", None),
            ("db/a", Some("b")),
            ("", None),
        ] {
            assert!(
                ObjectArgument::parse(first, second).is_err(),
                "{first} {second:?}"
            );
        }
    }
}
