//! The Kubernetes version that the files are for.

use std::fmt;
use std::str::FromStr;

/// The first version that reads the files. It needs a feature gate, which later ones have on.
const OLDEST: (u32, u32) = (1, 36);

/// A version of Kubernetes that can register webhooks from files.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct KubernetesVersion((u32, u32));

/// Why some text names no [`KubernetesVersion`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum UnsupportedVersion {
    #[error("write a Kubernetes version such as 1.36 or v1.37.2")]
    Malformed,
    #[error(
        "Kubernetes {0}.{1} cannot register webhooks from files, which takes 1.36 or later; for an \
         older cluster, the chart has webhooks.guardPolicy"
    )]
    TooOld(u32, u32),
}

impl KubernetesVersion {
    /// The flag that an API server of this version needs besides the configuration's, if any.
    pub fn feature_gate(self) -> Option<&'static str> {
        (self.0 == OLDEST).then_some("--feature-gates=ManifestBasedAdmissionControlConfig=true")
    }
}

impl FromStr for KubernetesVersion {
    type Err = UnsupportedVersion;

    /// Takes versions as vendors report them too: `v1.36.3-eks-4f2a`, `1.36+`.
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let text = text.trim();
        let mut parts = text
            .strip_prefix('v')
            .unwrap_or(text)
            .split(['.', '-', '+']);
        let mut number = || parts.next()?.parse().ok();
        match number()
            .zip(number())
            .ok_or(UnsupportedVersion::Malformed)?
        {
            version if version >= OLDEST => Ok(Self(version)),
            (major, minor) => Err(UnsupportedVersion::TooOld(major, minor)),
        }
    }
}

impl fmt::Display for KubernetesVersion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (major, minor) = self.0;
        write!(f, "{major}.{minor}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_compare_as_numbers_and_only_the_first_needs_the_gate() {
        for (text, expected) in [
            ("1.36", Ok(true)),
            ("v1.36.3-eks-4f2a", Ok(true)),
            ("1.36+", Ok(true)),
            ("v1.37.0-beta.0", Ok(false)),
            ("1.100", Ok(false)),
            ("1.35.7", Err(UnsupportedVersion::TooOld(1, 35))),
            ("1.4", Err(UnsupportedVersion::TooOld(1, 4))),
            ("36", Err(UnsupportedVersion::Malformed)),
            ("1.x", Err(UnsupportedVersion::Malformed)),
            ("", Err(UnsupportedVersion::Malformed)),
        ] {
            let needs_gate = text
                .parse()
                .map(|it: KubernetesVersion| it.feature_gate().is_some());
            assert_eq!(needs_gate, expected, "{text}");
        }
    }
}
