//! Which cluster a person means, by the rules of kubectl.

use std::env;
use std::ffi::OsString;
use std::path::PathBuf;

use crossplane_runtime::kubeconfig;
use crossplane_runtime::kubeconfig::{Environment, Error};
use kube::Config;
use kube::config::KubeConfigOptions;

/// The cluster that kubectl would use. That may be production, so this is only for commands that read.
#[derive(Clone, Debug)]
pub struct UserKubeconfig {
    /// Takes the place of the files in `KUBECONFIG` and of `~/.kube/config`.
    pub file: Option<PathBuf>,
    /// Takes the place of the current context.
    pub context: Option<String>,
}

impl UserKubeconfig {
    pub async fn load(&self) -> Result<Config, Error> {
        let options = KubeConfigOptions {
            context: self.context.clone(),
            ..KubeConfigOptions::default()
        };
        match &self.file {
            Some(file) => kubeconfig::read(file, &options).await,
            None if self.is_in_cluster() => kubeconfig::load(None).await,
            None => Config::from_kubeconfig(&options)
                .await
                .map_err(Error::Ambient),
        }
    }

    /// Whether this process runs in a pod, and nothing names another cluster than the pod's own.
    ///
    /// A kubeconfig that exists but is broken must be an error, and not lead to the pod's cluster.
    pub fn is_in_cluster(&self) -> bool {
        let environment = Environment::detect();
        let has_kubeconfig = environment.ambient_kubeconfig
            || env::home_dir().is_some_and(|home| home.join(".kube/config").exists());
        self.file.is_none() && self.context.is_none() && environment.in_pod && !has_kubeconfig
    }

    /// The flags that make kubectl use the same cluster.
    pub fn kubectl_flags(&self) -> Vec<OsString> {
        let flag = |name: &str, value: OsString| OsString::from_iter([name.into(), value]);
        let file = self.file.iter().map(|it| flag("--kubeconfig=", it.into()));
        let context = self.context.iter().map(|it| flag("--context=", it.into()));
        file.chain(context).collect()
    }
}
