//! The flags of `core preflight`, and what our parser makes of another core's command line.

use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use crossplane_migration::Release;
use crossplane_migration::preflight::Command;

use super::values::{dns_label, dns_name};
use super::{ClusterFlags, Output, Surroundings};

#[derive(Args)]
#[command(
    after_help = "Exits with 0 if the move is safe, 1 if it is not or something could not be read, and 2 on an error."
)]
pub struct PreflightFlags {
    /// The core to move to
    #[arg(long, value_name = "RELEASE", value_parser = release())]
    pub to: Release,

    /// The namespace in which Crossplane is installed
    #[arg(long, short, default_value = "crossplane-system", value_name = "NAME", value_parser = dns_label)]
    pub namespace: String,

    /// The Secret of its certificate authority
    #[arg(long, default_value = "crossplane-root-ca", value_name = "NAME", value_parser = dns_name)]
    pub tls_ca_secret_name: String,

    /// How to print the findings
    #[arg(long, short, default_value = "table", value_name = "FORMAT")]
    pub output: Output,

    /// Name every object of a finding, and not only the first ten. JSON always does
    #[arg(long)]
    pub all: bool,

    #[command(flatten)]
    pub cluster: ClusterFlags,
}

fn release() -> impl TypedValueParser<Value = Release> {
    PossibleValuesParser::new(Release::ALL.map(Release::name)).try_map(|name| {
        let named = Release::ALL.into_iter().find(|it| it.name() == name);
        named.ok_or("there is no such release")
    })
}

/// Parses a container's command as a pod of ours would. Returns what would have no effect.
pub fn rehearse(command: &Command) -> Result<Vec<String>, String> {
    let arguments: Vec<_> = command.arguments().map(str::to_owned).collect();
    let (words, given) = arguments.split_at_checked(2).unwrap_or_default();
    let root = super::command();
    let subcommand = words
        .iter()
        .try_fold(&root, |it, word| it.find_subcommand(word));
    // Its variables are not this process's, so they become flags, which its own then override.
    let flags = subcommand
        .into_iter()
        .flat_map(clap::Command::get_arguments);
    let variables = flags.filter_map(|flag| {
        let value = command.variable(flag.get_env()?.to_str()?)?;
        Some(format!("--{}={value}", flag.get_long()?))
    });
    // Only the kubelet knows what `$(NAME)` stands for, so a flag with such a value is left out.
    let (mut line, mut unchecked) = (words.to_vec(), Vec::new());
    for argument in variables.chain(given.iter().cloned()) {
        if !argument.contains("$(") {
            line.push(argument);
            continue;
        }
        let flag = match argument.split_once('=') {
            Some((flag, _)) if flag.starts_with('-') => Some(flag.to_owned()),
            _ => line.pop_if(|it| it.starts_with('-') && !it.contains('=')),
        };
        let flag = flag.as_deref().unwrap_or("an argument");
        unchecked.push(format!("{flag} was not checked: it refers to a variable"));
    }
    let in_pod = Surroundings {
        in_pod: true,
        ambient_kubeconfig: false,
    };
    match super::parse(["crossplane".to_owned()].into_iter().chain(line), in_pod) {
        Ok(invocation) => Ok([invocation.notices, unchecked].concat()),
        Err(error) => {
            let message = error.to_string();
            let first = message.lines().next().unwrap_or_default();
            Err(first.trim_start_matches("error: ").to_owned())
        }
    }
}
