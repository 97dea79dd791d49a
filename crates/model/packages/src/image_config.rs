//! What the ImageConfigs say about one image.

use crossplane_api::pkg::image_config::{
    AppliedImageConfig, ImageConfig, ImageConfigSpec, Verification,
};

use crate::reference::Reference;

/// For each setting, the word of the ImageConfig with the longest matching prefix that has one.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ImageSettings {
    /// The image to pull, which is the one that was asked for unless it is rewritten.
    pub image: String,
    /// One more pull Secret.
    pub pull_secret: Option<String>,
    /// The signatures that the image must have.
    pub verification: Option<Verification>,
    /// The DeploymentRuntimeConfig that takes the place of the package's.
    pub runtime_config: Option<String>,
    /// Which ImageConfig gave each setting.
    pub applied: Vec<AppliedImageConfig>,
}

/// The reason with which a rule of verification is listed as applied.
pub const VERIFY: &str = "VerifyImage";
/// The reason with which a runtime config is.
pub const CONFIGURE_RUNTIME: &str = "ConfigureRuntime";

impl ImageSettings {
    /// Rewrites `image`, and then matches the other settings against the result.
    pub fn of(image: &str, default_registry: &str, configs: &[ImageConfig]) -> Self {
        let mut chooser = Chooser {
            configs,
            applied: Vec::new(),
        };
        let rewrite = chooser.choose(image, "RewriteImage", |it| it.rewrite_image.as_ref());
        let image = match rewrite {
            Some((rewrite, rest)) => format!("{}{rest}", rewrite.prefix),
            None => image.to_owned(),
        };
        let login = chooser.choose(&image, "SetImagePullSecret", |it| {
            it.registry.as_ref()?.authentication.as_ref()
        });
        // Another way to write the same image must not escape its rule.
        let canonical =
            Reference::parse(&image, default_registry).map(|it| it.to_string().to_lowercase());
        let spellings = [image.clone(), canonical.unwrap_or_default()];
        let verification = spellings
            .iter()
            .find_map(|it| chooser.choose(it, VERIFY, |it| it.verification.as_ref()));
        let runtime = chooser.choose(&image, CONFIGURE_RUNTIME, |it| {
            it.runtime.as_ref()?.config_ref.as_ref()
        });
        Self {
            pull_secret: login.map(|(login, _)| login.pull_secret_ref.name.clone()),
            verification: verification.map(|(verification, _)| verification.clone()),
            runtime_config: runtime.map(|(config, _)| config.name.clone()),
            applied: chooser.applied,
            image,
        }
    }

    /// Stops listing a setting that had no effect after all.
    pub fn disregard(&mut self, reason: &str) {
        self.applied.retain(|applied| applied.reason != reason);
    }
}

struct Chooser<'a> {
    configs: &'a [ImageConfig],
    applied: Vec<AppliedImageConfig>,
}

impl<'a> Chooser<'a> {
    /// The setting, and what follows the prefix in `image`. Of equal prefixes the first name wins.
    fn choose<'i, T>(
        &mut self,
        image: &'i str,
        reason: &str,
        setting: impl Fn(&'a ImageConfigSpec) -> Option<&'a T>,
    ) -> Option<(&'a T, &'i str)> {
        let candidates = self.configs.iter().filter_map(|config| {
            let prefixes = config
                .spec
                .match_images
                .iter()
                .filter(|it| !it.prefix.is_empty());
            let rests = prefixes.filter_map(|it| image.strip_prefix(&it.prefix));
            let rest = rests.min_by_key(|rest| rest.len())?;
            Some((
                rest,
                config.metadata.name.as_deref()?,
                setting(&config.spec)?,
            ))
        });
        let (rest, name, chosen) = candidates.min_by_key(|(rest, name, _)| (rest.len(), *name))?;
        self.applied.push(AppliedImageConfig {
            name: name.to_owned(),
            reason: reason.to_owned(),
        });
        Some((chosen, rest))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn config(name: &str, prefix: &str, mut spec: Value) -> ImageConfig {
        spec["matchImages"] = json!([{"prefix": "elsewhere"}, {"prefix": prefix}]);
        serde_json::from_value(json!({"metadata": {"name": name}, "spec": spec})).unwrap()
    }

    #[test]
    fn each_setting_has_its_own_winner_and_follows_the_rewrite() {
        let login =
            |name| json!({"registry": {"authentication": {"pullSecretRef": {"name": name}}}});
        let configs = [
            config(
                "wide",
                "a.org/",
                json!({"rewriteImage": {"prefix": "wrong.org/"}}),
            ),
            config(
                "narrow",
                "a.org/team/",
                json!({"rewriteImage": {"prefix": "mirror.org/a/"}}),
            ),
            config(
                "again",
                "mirror.org/",
                json!({"rewriteImage": {"prefix": "twice.org/"}}),
            ),
            config("original", "a.org/team/app", login("original")),
            config("mirror", "mirror.org/", login("mirror")),
            config(
                "runtime",
                "mirror.org/a/app",
                json!({"runtime": {"configRef": {"name": "big"}}}),
            ),
        ];
        let image_settings = ImageSettings::of("a.org/team/app:v1", "", &configs);
        assert_eq!(image_settings.image, "mirror.org/a/app:v1");
        assert_eq!(image_settings.pull_secret.as_deref(), Some("mirror"));
        assert_eq!(image_settings.runtime_config.as_deref(), Some("big"));
        let applied: Vec<_> = image_settings
            .applied
            .iter()
            .map(|it| format!("{} {}", it.name, it.reason))
            .collect();
        assert_eq!(
            applied,
            [
                "narrow RewriteImage",
                "mirror SetImagePullSecret",
                "runtime ConfigureRuntime"
            ]
        );

        let untouched = ImageSettings {
            image: "b.org/app:v1".to_owned(),
            ..ImageSettings::default()
        };
        assert_eq!(ImageSettings::of("b.org/app:v1", "", &configs), untouched);
    }

    #[test]
    fn a_rule_of_verification_holds_however_the_image_is_written() {
        let configs = [config(
            "signed",
            "a.org/team/",
            json!({"verification": {"provider": "Cosign"}}),
        )];
        for (image, expected) in [
            ("team/app:v1", true),
            ("A.org/team/app:v1", true),
            ("b.org/team/app:v1", false),
        ] {
            assert_eq!(
                ImageSettings::of(image, "a.org", &configs)
                    .verification
                    .is_some(),
                expected,
                "{image}"
            );
        }
    }
}
