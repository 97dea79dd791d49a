//! Where a service of AWS is called.

use crate::registry::clouds::environment::Environment;

/// The URL in the service's own `variable`, else the one for all services, else `default`.
pub(super) fn endpoint<'a>(
    environment: &'a Environment<'_>,
    variable: &str,
    default: &'a str,
) -> &'a str {
    environment
        .variable(variable)
        .or(environment.variable("AWS_ENDPOINT_URL"))
        .unwrap_or(default)
}
