//! Whether this process is in a pod, and which cluster it may then take for granted.

use std::env;
use std::path::Path;

use anyhow::{Result, bail};

/// What the environment says about where this process runs.
#[derive(Clone, Copy)]
pub struct Surroundings {
    pub in_pod: bool,
    pub ambient_kubeconfig: bool,
}

impl Surroundings {
    pub fn detect() -> Self {
        let is_set = |name| env::var_os(name).is_some_and(|value| !value.is_empty());
        Self {
            in_pod: is_set("KUBERNETES_SERVICE_HOST"),
            ambient_kubeconfig: is_set("KUBECONFIG"),
        }
    }

    /// Checks that a command without `--kubeconfig` can only mean the pod's own cluster.
    pub(super) fn check_cluster(self, kubeconfig: Option<&Path>) -> Result<()> {
        match (self.in_pod, self.ambient_kubeconfig) {
            _ if kubeconfig.is_some() => Ok(()),
            (true, false) => Ok(()),
            (true, true) => bail!(
                "KUBECONFIG is set, but is never used: name the cluster with \
                 --kubeconfig FILE, or unset it to use this pod's cluster"
            ),
            (false, _) => bail!(
                "name the cluster with --kubeconfig FILE: the ambient kubeconfig \
                 is never used, since it may be production"
            ),
        }
    }
}
