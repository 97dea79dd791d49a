//! Runs the real `cosign`, with no way to reach anything but loopback.

use std::fs;
use std::sync::Arc;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use serde_json::json;
use tempfile::TempDir;
use tokio::process::Command;

use super::{ISSUER, SUBJECT, Sigstore};

/// Where signatures are stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layout {
    /// Under tags that are named after the digest.
    Classic,
    /// As Sigstore bundles that refer to the image.
    Bundle,
}

/// Who signs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum By {
    /// The holder of a key.
    Key,
    /// The holder of a short-lived certificate.
    Keyless,
}

/// A way to sign.
#[derive(Clone, Copy, Debug)]
pub struct Method {
    pub layout: Layout,
    pub by: By,
    /// The `--type` of an attestation. None makes a signature.
    pub attests: Option<&'static str>,
    /// Whether the signature goes into the transparency log.
    pub is_logged: bool,
}

impl Method {
    /// A signature that is logged.
    pub fn new(layout: Layout, by: By) -> Self {
        Self {
            layout,
            by,
            attests: None,
            is_logged: true,
        }
    }

    /// An attestation in its place.
    #[must_use]
    pub fn attesting(self, predicate_type: &'static str) -> Self {
        let attests = Some(predicate_type);
        Self { attests, ..self }
    }

    /// Signatures, in both layouts, with a key and without.
    pub fn signatures() -> impl Iterator<Item = Self> {
        let layouts = [Layout::Classic, Layout::Bundle].into_iter();
        layouts.flat_map(|layout| [By::Key, By::Keyless].map(|by| Self::new(layout, by)))
    }

    /// Those, and the same as attestations.
    pub fn all() -> impl Iterator<Item = Self> {
        Self::signatures().flat_map(|method| [method, method.attesting("spdxjson")])
    }
}

/// The program, with a home folder of its own.
pub struct Cosign {
    home: TempDir,
    sigstore: Arc<Sigstore>,
}

impl Cosign {
    /// A cosign that uses these services.
    pub fn new(sigstore: Arc<Sigstore>) -> Self {
        let home = TempDir::new().unwrap();
        // Enough for each type whose predicate cosign looks into.
        let predicate = json!({
            "builder": {"id": "test"},
            "buildType": "test",
            "buildDefinition": {"buildType": "test"},
            "runDetails": {"builder": {"id": "test"}},
        });
        for (name, content) in [
            ("trusted_root.json", sigstore.trusted_root()),
            ("signing_config.json", sigstore.signing_config()),
            ("predicate.json", predicate),
        ] {
            fs::write(home.path().join(name), content.to_string()).unwrap();
        }
        Self { home, sigstore }
    }

    /// Makes the key to sign with.
    pub async fn generate_key(&self) {
        self.run(&["generate-key-pair"]).await;
    }

    /// Takes this as the key to sign with.
    pub async fn import_key(&self, key: &rcgen::KeyPair) {
        fs::write(self.home.path().join("key.pem"), key.serialize_pem()).unwrap();
        let import = [
            "import-key-pair",
            "--yes",
            "--key=key.pem",
            "--output-key-prefix=cosign",
        ];
        self.run(&import).await;
    }

    /// The public half of that key, as PEM.
    pub fn public_key(&self) -> Vec<u8> {
        fs::read(self.home.path().join("cosign.pub")).unwrap()
    }

    /// Signs an image, which is named with its digest.
    pub async fn sign(&self, method: Method, image: &str) {
        let (url, token) = (self.sigstore.url.as_str(), identity_token());
        let mut args = match method.attests {
            Some(kind) => vec!["attest", "--predicate=predicate.json", "--type", kind],
            None => vec!["sign"],
        };
        args.extend(["--yes", "--trusted-root=trusted_root.json"]);
        args.extend(match method.by {
            By::Key => ["--key", "cosign.key"],
            By::Keyless => ["--identity-token", &token],
        });
        if method.layout == Layout::Bundle && method.is_logged {
            args.push("--signing-config=signing_config.json");
        } else {
            args.extend(["--use-signing-config=false", "--insecure-skip-verify"]);
            args.extend([
                "--fulcio-url",
                url,
                "--rekor-url",
                url,
                "--oidc-issuer",
                url,
            ]);
        }
        args.extend((method.layout == Layout::Classic).then_some("--new-bundle-format=false"));
        args.extend((!method.is_logged).then_some("--tlog-upload=false"));
        args.push(image);
        self.run(&args).await;
    }

    async fn run(&self, args: &[&str]) {
        // As a proxy, the stand-in turns down whatever is meant for another host.
        let redirected = ["TUF_MIRROR", "HTTP_PROXY", "HTTPS_PROXY"];
        let output = Command::new("cosign")
            .args(args)
            .current_dir(self.home.path())
            .env_clear()
            .env("PATH", std::env::var_os("PATH").unwrap())
            .env("HOME", self.home.path())
            .env("COSIGN_PASSWORD", "")
            .envs(redirected.map(|name| (name, &self.sigstore.url)))
            .kill_on_drop(true)
            .output()
            .await
            .expect("cosign must be on PATH; scripts/tools.sh installs it");
        let said = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success(), "{said}");
    }
}

/// cosign reads the claims, and leaves the signature to the certificate authority.
fn identity_token() -> String {
    let claims = json!({"iss": ISSUER, "sub": SUBJECT, "email": SUBJECT, "email_verified": true});
    let parts = [json!({"alg": "RS256"}), claims, json!("unsigned")];
    parts
        .map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string()))
        .join(".")
}
