//! The control plane's certificates, and the administrator's kubeconfig.

use std::net::SocketAddr;
use std::path::Path;
use std::time::SystemTime;

use base64::prelude::{BASE64_STANDARD, Engine};
use crossplane_pki::{Authority, Leaf, Profile};

use super::Error;
use crate::files::{private_dir, read_if_present, write_private};

/// Makes sure that `dir` holds valid certificates, and returns a kubeconfig for `server`.
///
/// What is valid stays, so that copies of the kubeconfig and tokens work after a restart.
pub(super) fn prepare(dir: &Path, server: SocketAddr) -> Result<String, Error> {
    private_dir(dir)?;
    let authority = authority(dir)?;
    let ensure = |name, profile| leaf(dir, name, &authority, &profile);
    ensure("server", Profile::server(["localhost", "127.0.0.1"]))?;
    // Only the key pair matters: it signs the tokens of service accounts.
    ensure("tokens", Profile::server(["tokens"]))?;
    let admin = Profile::client(["admin"]).in_group("system:masters");
    Ok(kubeconfig(server, &authority, &ensure("admin", admin)?))
}

fn authority(dir: &Path) -> Result<Authority, Error> {
    let failed = |source| Error::Certificates(dir.to_owned(), source);
    if let Some(stored) = read(dir, "ca")? {
        return Authority::from_pem(&stored.cert_pem, &stored.key_pem).map_err(failed);
    }
    let authority = Authority::generate("crossplane-local").map_err(failed)?;
    write(dir, "ca", authority.cert_pem(), authority.key_pem())?;
    Ok(authority)
}

fn leaf(dir: &Path, name: &str, authority: &Authority, profile: &Profile) -> Result<Leaf, Error> {
    let is_valid = |leaf: &Leaf| authority.check(leaf, profile, SystemTime::now()).is_ok();
    if let Some(stored) = read(dir, name)?.filter(is_valid) {
        return Ok(stored);
    }
    let leaf = authority
        .issue(profile)
        .map_err(|source| Error::Certificates(dir.to_owned(), source))?;
    write(dir, name, &leaf.cert_pem, &leaf.key_pem)?;
    Ok(leaf)
}

fn read(dir: &Path, name: &str) -> Result<Option<Leaf>, Error> {
    let cert = read_if_present(&dir.join(format!("{name}.crt")))?;
    let key = read_if_present(&dir.join(format!("{name}.key")))?;
    let pair = cert.zip(key);
    Ok(pair.map(|(cert_pem, key_pem)| Leaf { cert_pem, key_pem }))
}

fn write(dir: &Path, name: &str, cert: &str, key: &str) -> Result<(), Error> {
    write_private(&dir.join(format!("{name}.key")), key)?;
    write_private(&dir.join(format!("{name}.crt")), cert)?;
    Ok(())
}

/// The credentials are inside, so that the file can be copied.
fn kubeconfig(server: SocketAddr, authority: &Authority, admin: &Leaf) -> String {
    let [authority, cert, key] = [authority.cert_pem(), &admin.cert_pem, &admin.key_pem]
        .map(|pem| BASE64_STANDARD.encode(pem));
    format!(
        "\
apiVersion: v1
kind: Config
current-context: crossplane-local
contexts:
- name: crossplane-local
  context:
    cluster: crossplane-local
    user: crossplane-local
clusters:
- name: crossplane-local
  cluster:
    server: https://{server}
    certificate-authority-data: {authority}
users:
- name: crossplane-local
  user:
    client-certificate-data: {cert}
    client-key-data: {key}
"
    )
}
