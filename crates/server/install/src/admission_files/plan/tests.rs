use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering};

use crossplane_pki::{Authority, Profile};
use tempfile::TempDir;

use super::*;
use crate::admission_files::written_hash;

static AUTHORITY: LazyLock<Authority> = LazyLock::new(|| Authority::generate("test").unwrap());

const OURS: &str = "out/validating-webhooks/crossplane.yaml";
const IN_PLACE: &str = "out/admission-configuration.yaml";
const THEIRS: &str = "# Ask before editing.
apiVersion: apiserver.config.k8s.io/v1
kind: AdmissionConfiguration
plugins: [{name: EventRateLimit, path: limits.yaml}]
";

const URL: &str = "https://a.example.org";

fn with_plugins(plugins: &str) -> String {
    format!(
        "{{apiVersion: apiserver.config.k8s.io/v1, kind: AdmissionConfiguration, plugins: [{plugins}]}}"
    )
}

fn with_settings(settings: &str) -> String {
    with_plugins(&format!(
        "{{name: {}, configuration: {{{settings}}}}}",
        crate::admission_files::names::PLUGIN
    ))
}

struct Scratch(TempDir);

impl Scratch {
    fn with(files: &[(&str, &str)]) -> Self {
        let scratch = Self(tempfile::tempdir().unwrap());
        for (name, text) in [("ca.pem", AUTHORITY.cert_pem())].iter().chain(files) {
            fs::create_dir_all(scratch.path(name).parent().unwrap()).unwrap();
            fs::write(scratch.path(name), text).unwrap();
        }
        scratch
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    fn mode(&self, name: &str) -> u32 {
        self.path(name).metadata().unwrap().permissions().mode() & 0o777
    }

    fn plan(&self, url: &str, merge: Option<&str>) -> Result<Plan, Error> {
        self.plan_at(Some("/etc/admission"), url, merge)
    }

    fn plan_at(
        &self,
        server_dir: Option<&str>,
        url: &str,
        merge: Option<&str>,
    ) -> Result<Plan, Error> {
        Plan::new(&Request {
            url,
            ca_file: &self.path("ca.pem"),
            hooks: Hooks::All,
            out: &self.path("out"),
            server_dir: server_dir.map(Path::new),
            merge: merge.map(|name| self.path(name)).as_deref(),
        })
    }

    /// Writes, and returns how many files changed.
    fn write(&self, merge: Option<&str>) -> Result<usize, Error> {
        Ok(self.plan("https://a.example.org", merge)?.write()?.len())
    }

    /// Every file and folder, with its contents.
    fn tree(&self) -> BTreeMap<PathBuf, Option<Vec<u8>>> {
        let (mut tree, mut folders) = (BTreeMap::new(), vec![self.path("")]);
        while let Some(folder) = folders.pop() {
            for path in fs::read_dir(folder).unwrap().map(|it| it.unwrap().path()) {
                folders.extend(path.is_dir().then(|| path.clone()));
                tree.insert(path.clone(), fs::read(path).ok());
            }
        }
        tree
    }
}

#[test]
fn three_files_are_written_once_and_hold_no_key_or_leaf() {
    let clean = Scratch::with(&[]);
    assert_eq!(
        [clean.write(None).unwrap(), clean.write(None).unwrap()],
        [3, 0]
    );
    assert_eq!(clean.tree().into_values().flatten().count(), 1 + 3);

    let leaf = AUTHORITY.issue(&Profile::server(["a"])).unwrap();
    let saved = [
        "\u{feff}",
        AUTHORITY.cert_pem(),
        AUTHORITY.key_pem(),
        &leaf.cert_pem,
    ]
    .concat();
    let untidy = Scratch::with(&[("ca.pem", saved.replace('\n', "\r\n").trim_end())]);
    let plan = untidy.plan("https://a.example.org/", None).unwrap();
    assert!(plan.notices[0].contains("private key"));
    plan.write().unwrap();
    assert_eq!(untidy.read(OURS), clean.read(OURS));
    assert_eq!(written_hash(&clean.path("out")).unwrap(), plan.hash);
}

#[test]
fn the_hash_covers_the_manifests_of_others_and_nothing_else() {
    let theirs = "kind: ValidatingWebhookConfiguration";
    let scratch = Scratch::with(&[
        ("out/validating-webhooks/z.yml", theirs),
        ("out/validating-webhooks/notes.txt", "["),
        ("out/validating-webhooks/old.yaml/a.yaml", "["),
    ]);
    scratch.write(None).unwrap();
    let folder = [(MANIFEST, scratch.read(OURS)), ("z.yml", theirs.into())];
    let folder = folder.map(|(name, text)| (name.into(), text.into())).into();
    assert_eq!(scratch.read("out/hash").trim(), folder::hash(&folder));
}

#[test]
fn a_configuration_in_the_folder_is_merged_and_kept_as_a_copy_with_its_permissions() {
    for merge in [None, Some(IN_PLACE)] {
        let scratch = Scratch::with(&[(IN_PLACE, THEIRS)]);
        fs::set_permissions(scratch.path(IN_PLACE), PermissionsExt::from_mode(0o640)).unwrap();
        scratch.write(merge).unwrap();
        let (merged, copy) = (scratch.read(IN_PLACE), format!("{IN_PLACE}.previous"));
        assert!(merged.contains("limits.yaml") && merged.contains("staticManifestsDir"));
        assert_eq!(scratch.read(&copy), THEIRS);
        for name in [IN_PLACE, &copy] {
            assert_eq!(scratch.mode(name), 0o640, "{name}");
        }

        fs::write(scratch.path(IN_PLACE), format!("# Mine.\n{merged}")).unwrap();
        assert_eq!(scratch.write(merge).unwrap(), 0);
    }
}

#[test]
fn a_merge_drops_nothing_of_the_configuration_that_it_replaces() {
    for (present, words) in [
        (with_plugins("{name: A}, {name: B}"), "the plugin B"),
        (with_settings("kubeConfigFile: /a"), "kubeConfigFile"),
        (
            with_settings("staticManifestsDir: /a"),
            "staticManifestsDir",
        ),
    ] {
        let scratch = Scratch::with(&[(IN_PLACE, &present), ("a", &with_plugins("{name: A}"))]);
        let before = scratch.tree();
        let error = scratch.write(Some("a")).unwrap_err().to_string();
        assert!(error.contains(words), "{error}");
        assert_eq!(scratch.tree(), before);
    }
}

#[test]
fn every_replaced_configuration_stays_as_a_copy() {
    let [first, second, third] =
        [1, 2, 3].map(|n| with_plugins(&format!("{{name: A, path: /{n}}}")));
    let scratch = Scratch::with(&[(IN_PLACE, &first), ("second", &second), ("third", &third)]);
    scratch.write(Some("second")).unwrap();
    let merged = scratch.read(IN_PLACE);
    scratch.write(Some("third")).unwrap();
    let copies = ["previous", "previous.2"].map(|end| scratch.read(&format!("{IN_PLACE}.{end}")));
    assert_eq!(copies, [first, merged]);
}

#[test]
fn a_merged_file_becomes_no_easier_to_read_and_the_rest_follows_the_umask() {
    for was_written in [false, true] {
        let scratch = Scratch::with(&[("dir/a", &with_plugins("{name: A}"))]);
        if was_written {
            scratch.write(None).unwrap();
        }
        fs::set_permissions(scratch.path("dir/a"), PermissionsExt::from_mode(0o600)).unwrap();
        scratch.write(Some("dir/a")).unwrap();
        assert_eq!(
            [IN_PLACE, OURS, "out/validating-webhooks"].map(|name| scratch.mode(name)),
            [0o600, scratch.mode("ca.pem"), scratch.mode("dir")]
        );
    }
}

#[test]
fn a_configuration_is_from_scratch_until_something_is_merged() {
    let scratch = Scratch::with(&[("a", &with_plugins("{name: A}"))]);
    for (merge, expected) in [
        (None, true),
        (None, true),
        (Some("a"), false),
        (None, false),
    ] {
        let plan = scratch.plan(URL, merge).unwrap();
        assert_eq!(plan.is_from_scratch, expected);
        plan.write().unwrap();
    }
}

#[test]
fn our_own_folder_follows_the_server_dir_which_stays_when_none_is_given() {
    let scratch = Scratch::with(&[]);
    for (given, expected) in [
        (Some("/etc/admission"), "/etc/admission"),
        (Some("/etc"), "/etc"),
        (Some("/srv/a"), "/srv/a"),
        (None, "/srv/a"),
    ] {
        let plan = scratch.plan_at(given, URL, None).unwrap();
        plan.write().unwrap();
        let stored = Configuration::parse(scratch.read(IN_PLACE).as_bytes()).unwrap();
        assert_eq!(
            stored.folder().unwrap(),
            Path::new(expected).join(MANIFESTS)
        );
        assert_eq!(plan.configuration, Path::new(expected).join(CONFIGURATION));
        let manifests = scratch
            .tree()
            .into_keys()
            .filter(|it| it.ends_with(MANIFEST));
        assert_eq!(manifests.collect::<Vec<_>>(), [scratch.path(OURS)]);
    }
}

#[test]
fn a_shared_folder_is_hashed_as_it_is_now_and_never_gets_a_twin() {
    let theirs = with_settings("staticManifestsDir: /etc/admission/a/b");
    let scratch = Scratch::with(&[(IN_PLACE, &theirs)]);
    let hash = || written_hash(&scratch.path("out"));
    assert!(matches!(hash(), Err(Error::NotWritten(_))));
    scratch.write(None).unwrap();
    assert_eq!(hash().unwrap(), scratch.read("out/hash").trim());

    fs::write(
        scratch.path("out/a/b/z.yaml"),
        "kind: ValidatingWebhookConfiguration",
    )
    .unwrap();
    assert_ne!(hash().unwrap(), scratch.read("out/hash").trim());
    assert_eq!(hash().unwrap(), scratch.plan(URL, None).unwrap().hash);

    let error = scratch.plan_at(Some("/etc"), URL, None).unwrap_err();
    assert!(error.to_string().contains("another folder"), "{error}");
}

#[test]
fn a_refusal_names_its_cause_and_changes_nothing() {
    let copy = "{kind: ValidatingWebhookConfiguration, metadata: {name: crossplane.static.k8s.io}}";
    for (file, merge, words) in [
        (("ca.pem", AUTHORITY.key_pem()), None, "ca.pem as the CA"),
        (("other.yaml", THEIRS), Some("absent.yaml"), "absent.yaml"),
        (("other.yaml", THEIRS), Some("other.yaml"), "RelativePath"),
        ((IN_PLACE, "precious"), None, "OtherKind"),
        ((OURS, "precious"), None, "did not write it"),
        (("out/hash", "precious"), None, "did not write it"),
        (
            ("out/validating-webhooks/copy.yaml", copy),
            None,
            "repeated name",
        ),
        (("out", "a file"), None, "NotADirectory"),
    ] {
        let scratch = Scratch::with(&[file]);
        let before = scratch.tree();
        let error = scratch.write(merge).unwrap_err();
        assert!(format!("{error} {error:?}").contains(words), "{error:?}");
        assert_eq!(scratch.tree(), before, "{words}");
    }
}

#[test]
fn a_draft_that_is_not_published_leaves_nothing() {
    let scratch = Scratch::with(&[]);
    let before = scratch.tree();
    for path in ["ca.pem", "new/file"].map(|name| scratch.path(name)) {
        drop(Draft::new(&path, b"draft", &[]).unwrap());
    }
    assert_eq!(scratch.tree(), before);
}

#[test]
fn a_reader_never_finds_the_folder_empty_or_half_written() {
    let (scratch, done) = (Scratch::with(&[]), AtomicBool::new(false));
    let urls = ["https://a.example.org", "https://b.example.org"];
    let hashes = urls.map(|url| scratch.plan(url, None).unwrap().hash);
    let dir = scratch.path("out/validating-webhooks");
    std::thread::scope(|scope| {
        scope.spawn(|| {
            let write = |url: &&str| scratch.plan(url, None)?.write().map(drop);
            let outcome = urls.iter().cycle().take(20).try_for_each(write);
            done.store(true, Ordering::Relaxed);
            outcome.unwrap();
        });
        while !done.load(Ordering::Relaxed) {
            if dir.exists() {
                let seen = disk::read_folder(&dir).unwrap();
                assert!(hashes.contains(&folder::hash(&seen)), "{:?}", seen.keys());
            }
        }
    });
}
