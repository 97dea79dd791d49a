//! Telling a cloud's own registries by their names.

/// Whether `host` is a name under `domain`, with no port.
pub(super) fn is_under(host: &str, domain: &str) -> bool {
    let is_label = |label: &str| {
        !label.is_empty()
            && label
                .bytes()
                .all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
    };
    let name = host
        .strip_suffix(domain)
        .and_then(|name| name.strip_suffix('.'));
    name.is_some_and(|name| name.split('.').all(is_label))
}
