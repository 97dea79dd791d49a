//! What a package says that it can do.

/// A function can be a step of a Composition.
pub const COMPOSITION: &str = "composition";
/// A function can be a step of an Operation.
pub const OPERATION: &str = "operation";
/// A provider can start before its CRDs exist.
pub const SAFE_START: &str = "safe-start";
/// A provider reads the file of its enabled APIs when it starts.
pub const ENABLED_APIS: &str = "enabled-apis";

/// Whether a capability is declared. Case and punctuation do not matter.
pub fn is_among<'a>(wanted: &str, declared: impl IntoIterator<Item = &'a str>) -> bool {
    fn letters(text: &str) -> impl Iterator<Item = char> {
        let letters = text.chars().filter(char::is_ascii_alphanumeric);
        letters.map(|it| it.to_ascii_lowercase())
    }
    (declared.into_iter()).any(|it| letters(it).eq(letters(wanted)))
}
