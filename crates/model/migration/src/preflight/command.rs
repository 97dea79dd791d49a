//! The command line and the variables of a container in a Deployment.

use crossplane_object::Unstructured;
use serde_json::Value;

use super::report::Subject;

/// How a Deployment starts one of its containers.
#[derive(Clone, Copy, Debug)]
pub struct Command<'a> {
    pub(super) deployment: &'a Value,
    container: &'a Value,
}

impl<'a> Command<'a> {
    /// The container that runs the subcommand of these `words`.
    pub fn of(deployment: &'a Value, words: [&str; 2]) -> Option<Self> {
        let pod = &deployment["spec"]["template"]["spec"];
        let containers = pod.items(&["containers"]).iter();
        let containers = containers.chain(pod.items(&["initContainers"]));
        let mut commands = containers.map(|container| Self {
            deployment,
            container,
        });
        commands.find(|it| it.arguments().take(2).eq(words))
    }

    /// The container's arguments, from the subcommand on.
    pub fn arguments(self) -> impl Iterator<Item = &'a str> {
        let command = self.container.items(&["command"]);
        let words = command.iter().chain(self.container.items(&["args"]));
        let words = words.filter_map(Value::as_str);
        words.skip_while(|it| !matches!(*it, "core" | "rbac"))
    }

    pub(super) fn image(self) -> Option<&'a str> {
        self.container.text(&["image"])
    }

    /// The value of a variable, if the Deployment spells it out.
    pub fn variable(self, name: &str) -> Option<&'a str> {
        let mut variables = self.container.items(&["env"]).iter();
        variables.rfind(|it| it["name"] == name)?.text(&["value"])
    }

    /// Each flag's name and value. The command takes nothing but flags, so a bare word is a value.
    pub(super) fn flags(self) -> Vec<(&'a str, Option<&'a str>)> {
        let mut flags: Vec<(&str, Option<&str>)> = Vec::new();
        for argument in self.arguments().skip(2) {
            if let Some(long) = argument.strip_prefix("--") {
                let parts = long.split_once('=');
                flags.push(parts.map_or((long, None), |(name, value)| (name, Some(value))));
            } else if let Some(short) = argument.strip_prefix('-') {
                let parts = short.split_at_checked(1);
                let parts = parts.filter(|it| it.0.starts_with(char::is_alphabetic));
                flags.extend(parts.map(|(name, rest)| (name, rest.strip_prefix('='))));
            } else if let Some((_, value)) = flags.last_mut() {
                value.get_or_insert(argument);
            }
        }
        flags
    }

    /// What is set by the last flag with one of these names, or else by the variable.
    pub(super) fn setting(self, names: &[&str], variable: &str) -> Option<&'a str> {
        let given = self.flags().into_iter().rfind(|it| names.contains(&it.0));
        let value = given.map(|it| it.1.unwrap_or("true"));
        value.or_else(|| self.variable(variable))
    }

    /// The value of the last flag of this name.
    pub fn flag(self, name: &str) -> Option<&'a str> {
        self.setting(&[name], "")
    }

    /// Whether a flag that takes no value is set.
    pub fn enables(self, name: &str) -> bool {
        self.flag(name).is_some_and(is_true)
    }

    pub fn serves_only_webhooks(self) -> bool {
        self.setting(&["webhooks-only"], "WEBHOOKS_ONLY")
            .is_some_and(is_true)
    }

    /// Our chart alone tells a replica its Deployment.
    pub(super) fn is_of_our_chart(self) -> bool {
        self.variable("POD_DEPLOYMENT").is_some()
    }

    pub(super) fn subject(self) -> Subject {
        Subject::of(self.deployment)
    }
}

pub(super) fn is_true(value: &str) -> bool {
    matches!(
        &*value.to_lowercase(),
        "true" | "1" | "yes" | "t" | "y" | "on"
    )
}
