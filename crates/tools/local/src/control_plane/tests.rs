use std::net::TcpStream;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use k8s_openapi::api::core::v1::{ConfigMap, Namespace};
use kube::api::{DeleteParams, ObjectMeta, PostParams};
use kube::{Api, Client};

use super::{ControlPlane, Error, Options, PeerOptions};
use crate::testing::eventually;

fn client(plane: &ControlPlane) -> Client {
    Client::try_from(plane.config().clone()).unwrap()
}

fn named(name: &str) -> ObjectMeta {
    ObjectMeta {
        name: Some(name.to_owned()),
        ..ObjectMeta::default()
    }
}

fn mode(path: &Path) -> u32 {
    path.metadata().unwrap().permissions().mode() & 0o777
}

#[tokio::test]
#[ignore = "needs an API server"]
async fn data_and_credentials_survive_a_restart_and_namespaces_can_be_deleted() {
    let root = tempfile::tempdir().unwrap();
    // Too long a path for a Unix socket, and awkward in a URL or a flag.
    let dir = root.path().join("a b,c%".repeat(20));
    let mut options = Options::disposable(dir);
    options.durable = true;

    let plane = ControlPlane::start(options.clone()).await.unwrap();
    let (first_config, address) = (plane.config().clone(), plane.address());
    let namespace = Namespace {
        metadata: named("team"),
        ..Namespace::default()
    };
    let settings = ConfigMap {
        metadata: named("settings"),
        ..ConfigMap::default()
    };
    let params = PostParams::default();
    let namespaces = Api::all(client(&plane));
    namespaces.create(&params, &namespace).await.unwrap();
    let config_maps = Api::namespaced(client(&plane), "team");
    let created = config_maps.create(&params, &settings).await.unwrap();
    drop(plane);
    assert!(TcpStream::connect(address).is_err());

    let mut plane = ControlPlane::start(options).await.unwrap();
    plane.restart_controller_manager().unwrap();
    let client = Client::try_from(first_config).unwrap();
    let config_maps = Api::<ConfigMap>::namespaced(client.clone(), "team");
    assert_eq!(config_maps.get("settings").await.unwrap(), created);

    let namespaces = Api::<Namespace>::all(client);
    let params = DeleteParams::default();
    namespaces.delete("team", &params).await.unwrap();
    eventually("the namespace is gone", async || {
        namespaces.get_opt("team").await.unwrap().is_none()
    })
    .await;
    plane.stop().await;
}

#[tokio::test]
#[ignore = "needs an API server"]
async fn other_users_get_neither_in_nor_at_the_keys() {
    let dir = tempfile::tempdir().unwrap();
    std::fs::set_permissions(&dir, PermissionsExt::from_mode(0o755)).unwrap();
    let options = Options::disposable(dir.path());
    let plane = ControlPlane::start(options).await.unwrap();

    assert_eq!(mode(dir.path()), 0o700);
    for file in ["kubeconfig", "pki/ca.key", "pki/admin.key"] {
        assert_eq!(mode(&dir.path().join(file)), 0o600, "{file}");
    }
    let mut anonymous = plane.config().clone();
    anonymous.auth_info = kube::config::AuthInfo::default();
    let answer = Client::try_from(anonymous).unwrap();
    let error = answer.apiserver_version().await.unwrap_err();
    assert!(
        matches!(&error, kube::Error::Api(status) if status.code == 401),
        "{error}"
    );
}

#[tokio::test]
#[ignore = "needs an API server"]
async fn a_peer_serves_the_same_data_on_its_own_port_and_ends_alone() {
    let dir = tempfile::tempdir().unwrap();
    let options = Options::disposable(dir.path());
    let plane = ControlPlane::start(options).await.unwrap();
    let peer = plane.peer(PeerOptions::default()).await.unwrap();
    let address = peer.address();
    assert_ne!(address, plane.address());

    let settings = ConfigMap {
        metadata: named("settings"),
        ..ConfigMap::default()
    };
    let through_peer = Api::default_namespaced(Client::try_from(peer.config().clone()).unwrap());
    let params = PostParams::default();
    let created = through_peer.create(&params, &settings).await.unwrap();
    drop(peer);
    assert!(TcpStream::connect(address).is_err());
    let config_maps = Api::<ConfigMap>::default_namespaced(client(&plane));
    assert_eq!(config_maps.get("settings").await.unwrap(), created);
}

#[tokio::test]
#[ignore = "needs an API server"]
async fn a_program_that_ends_at_start_is_quoted() {
    let dir = tempfile::tempdir().unwrap();
    let mut options = Options::disposable(dir.path());
    options.api_server_args = vec!["--no-such-flag".to_owned()];
    let error = ControlPlane::start(options).await.unwrap_err();
    assert!(matches!(error, Error::Exited("kube-apiserver", _)));
    let message = error.to_string();
    assert!(message.contains("unknown flag: --no-such-flag"), "{error}");
}
