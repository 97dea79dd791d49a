//! What the user is told about the files.

use std::path::Path;

use http::Uri;

use crate::admission_files::{KubernetesVersion, Plan};

/// A warning if API servers are unlikely to reach the webhooks at `url`.
pub fn url_warning(url: &Uri) -> Option<String> {
    let third_label = url.host()?.split('.').nth(2)?;
    (third_label == "svc")
        .then(|| format!("{url} names a Service, which most API servers cannot resolve"))
}

/// Lines that name the `written` files, and say how to make API servers load them.
pub fn instructions(plan: &Plan, written: &[&Path], version: KubernetesVersion) -> Vec<String> {
    let wrote = |path: &&Path| format!("Wrote {}", path.display());
    let mut lines: Vec<_> = written.iter().map(wrote).collect();
    if written.is_empty() {
        lines.push("The files are up to date".to_owned());
    }
    lines.push(format!(
        "\nStart each API server, of Kubernetes {version} or later, with:\n  --admission-control-config-file={}",
        plan.configuration.display()
    ));
    lines.extend(version.feature_gate().map(|gate| format!("  {gate}")));
    lines.push(format!("It will then report {}", plan.hash));
    if plan.is_from_scratch {
        lines.push(
            "\nAn API server takes only one such file. If yours has that flag already, first run this again \
             with --merge and the file that it names, or it loses those settings."
                .to_owned(),
        );
    }
    lines
}
