//! Help for a newcomer: the everyday commands, an example of each command, and where to go for a
//! command of upstream's CLI.

use clap::Command;

/// The first screen of `crossplane --help`. Each line begins with a command.
const EVERYDAY: &str = "\
On call:
  crossplane core status --all          List all that needs a person, by root cause
  crossplane core explain KIND/NAME     Say why a claim or a composite resource is not ready
  crossplane core history KIND/NAME     Say what has changed and what was deleted, and why
  crossplane core rollout history NAME  List a Composition's revisions, and who is on each
  crossplane core wait KIND/NAME        Wait until something is ready or gone

Changing a platform:
  crossplane core render DIR            Show what files compose, with no cluster
  crossplane core test DIR              Play the scenarios in a folder
  crossplane core diff DIR              Show what applying files would create, change and delete
  crossplane core rollout status        Show where each staged rollout stands

Trying it:
  crossplane core start                 Run a control plane on this machine";

/// For each command, what follows its name in its examples.
#[rustfmt::skip]
const EXAMPLES: &[(&str, &[&str])] = &[
    ("core start", &["--replicas 3 --state-dir .state"]),
    ("core init", &["--kubeconfig ~/kind.yaml"]),
    ("core diff", &["composition.yaml", "--fail-on delete -o markdown apis/"]),
    ("core render", &["definition.yaml composition.yaml xr.yaml", "--trace apis/ examples/shop.yaml"]),
    ("core test", &["tests/", "--update tests/upgrade.test.yaml"]),
    ("core convert", &["composition.yaml", "--verify composition.yaml function.yaml"]),
    ("core explain", &["database/orders -n shop", "composition/postgres"]),
    ("core status", &["", "--all -n shop"]),
    ("core history", &["database/orders -n shop"]),
    ("core wait", &["database/orders -n shop --timeout 20m", "databases -l tier=dev --for gone"]),
    ("core rollout status", &["postgres --watch"]),
    ("core rollout history", &["postgres", "postgres --diff 3 4"]),
    ("core rollout approve", &["postgres --revision postgres-662fa48"]),
    ("core rollout undo", &["postgres"]),
    ("core rollout retry", &["postgres"]),
    ("core apis", &["provider-aws-ec2", "--file provider.yaml"]),
    ("core admission-manifests", &["--url https://10.96.0.20:9443 --ca-file ca.crt --out admission/"]),
    ("core preflight", &["--to ours", "--to v2.5 -o json"]),
    ("rbac start", &["--kubeconfig ~/kind.yaml"]),
    ("rbac init", &["--kubeconfig ~/kind.yaml"]),
    ("local install", &[""]),
    ("completion", &["bash > ~/.local/share/bash-completion/completions/crossplane"]),
    ("internal render", &["< request.pb > response.pb"]),
];

const ONLY_UPSTREAMS: &str = "This program has no such command. Upstream's CLI does, and works with this core: see https://docs.crossplane.io/latest/cli/. It is called crossplane too, so save it under another name on your PATH, such as crank.";

/// The commands of upstream's CLI, each with its counterpart here if there is one.
const UPSTREAMS: &[(&str, Option<&str>)] = &[
    ("beta render", Some("core render")),
    ("beta validate", Some("core render")),
    ("beta trace", Some("core explain")),
    ("beta convert", Some("core convert")),
    ("composition render", Some("core render")),
    ("resource validate", Some("core render")),
    ("resource trace", Some("core explain")),
    ("trace", Some("core explain")),
    ("version", Some("--version")),
    ("xpkg", None),
    ("alpha", None),
    ("beta", None),
    ("project", None),
];

/// Adds the everyday commands to the root's help, and its examples to each command's.
pub fn extend(root: Command) -> Command {
    let template =
        format!("{{about}}\n\n{EVERYDAY}\n\n{{usage-heading}} {{usage}}\n\n{{all-args}}");
    let root = root.help_template(template);
    root.mut_subcommands(|it| with_examples(it, "crossplane"))
}

fn with_examples(command: Command, parent: &str) -> Command {
    let path = format!("{parent} {}", command.get_name());
    let mut all = EXAMPLES.iter();
    match all.find(|(name, _)| path.strip_prefix("crossplane ") == Some(name)) {
        None => command.mut_subcommands(|it| with_examples(it, &path)),
        Some((_, examples)) => {
            let line = |rest: &&str| format!("\n  {path} {rest}").trim_end().to_owned();
            let lines: String = examples.iter().map(line).collect();
            command.after_help(format!("Examples:{lines}"))
        }
    }
}

/// Where to go, for `words` that begin with no command of the `root`.
pub fn directions(root: &Command, words: &[&str]) -> Option<String> {
    let first = *words.first()?;
    let mut known = UPSTREAMS.iter();
    let upstreams = known.find(|(name, _)| words.starts_with(&name.split(' ').collect::<Vec<_>>()));
    let ours = match upstreams {
        Some((_, Some(ours))) => (*ours).to_owned(),
        Some((_, None)) => return Some(ONLY_UPSTREAMS.to_owned()),
        None => {
            root.find_subcommand("core")?.find_subcommand(first)?;
            format!("core {first}")
        }
    };
    Some(format!("In this program, use `crossplane {ours}`."))
}

#[cfg(test)]
mod tests {
    use crossplane_runtime::kubeconfig::Environment;

    use super::super::commands::command;
    use super::super::parse;
    use super::super::reference::leaves;
    use super::*;

    #[test]
    fn each_command_has_an_example_and_each_example_is_a_command() {
        let root = command();
        let leaves = leaves(&root, "crossplane");
        assert_eq!(leaves.len(), EXAMPLES.len());
        let mut lines = EVERYDAY.to_owned();
        for (path, leaf) in leaves {
            lines.extend(["\n", &leaf.get_after_help().expect(&path).to_string()]);
        }
        for line in lines.lines().filter_map(|it| it.strip_prefix("  ")) {
            let words = line.split(' ');
            let words = words.take_while(|it| !["", "<", ">"].contains(it));
            if let Err(error) = command().try_get_matches_from(words) {
                panic!("{line}: {error}");
            }
        }
    }

    #[test]
    fn a_command_that_is_elsewhere_says_where() {
        let environment = Environment {
            in_pod: false,
            ambient_kubeconfig: false,
        };
        for (line, expected) in [
            (
                "render xr.yaml composition.yaml",
                "`crossplane core render`",
            ),
            ("beta trace database orders", "`crossplane core explain`"),
            ("-d status --all", "`crossplane core status`"),
            ("version", "`crossplane --version`"),
            ("xpkg build", "Upstream's CLI does"),
            ("beta top", "Upstream's CLI does"),
            ("cor start", "similar subcommand"),
            ("rbac status", "similar subcommand"),
        ] {
            let words = ["crossplane"].into_iter().chain(line.split(' '));
            let error = parse(words, environment).err().unwrap();
            assert!(error.to_string().contains(expected), "{line}: {error}");
            assert_eq!(error.exit_code(), 2);
        }
    }
}
