//! Package images, built in memory and pushed over plain HTTP.

use std::io::Write;

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use flate2::Compression;
use flate2::write::GzEncoder;
use http::{Method, Request, Response, header};
use http_body_util::{BodyExt, Full};
use hyper_util::client::legacy::Client;
use hyper_util::rt::TokioExecutor;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

const MANIFEST: &str = "application/vnd.oci.image.manifest.v1+json";
const CONFIG: &str = "application/vnd.oci.image.config.v1+json";
const LAYER: &str = "application/vnd.oci.image.layer.v1.tar+gzip";

/// An image for linux/amd64. The same content always gives the same digest.
#[derive(Clone)]
pub struct Image {
    layers: Vec<Layer>,
    runs_program: bool,
}

#[derive(Clone)]
struct Layer {
    compressed: Bytes,
    digest: String,
    diff_id: String,
}

impl Image {
    /// An image whose one layer holds `package.yaml` and is marked as the base.
    pub fn package(package_yaml: &str) -> Self {
        Self {
            layers: vec![Layer::of("package.yaml", 0o644, package_yaml.as_bytes())],
            runs_program: false,
        }
    }

    /// Adds a layer with the executable `/program`, and makes that the entrypoint.
    #[must_use]
    pub fn with_program(mut self, bytes: &[u8]) -> Self {
        self.runs_program = true;
        self.with_file("program", bytes)
    }

    /// Adds a tar archive as a layer, and makes its `/program` the entrypoint.
    pub fn with_root(mut self, archive: &[u8]) -> Result<Self> {
        self.runs_program = true;
        self.layers.push(Layer::of_archive(archive)?);
        Ok(self)
    }

    /// Adds a layer with one executable file, such as a library that the program needs.
    #[must_use]
    pub fn with_file(mut self, path: &str, bytes: &[u8]) -> Self {
        self.layers.push(Layer::of(path, 0o755, bytes));
        self
    }

    /// The manifest's digest, as `sha256:<hex>`.
    pub fn digest(&self) -> String {
        digest_of(&self.manifest())
    }

    /// The digest of the layer that holds `package.yaml`.
    pub fn base_layer_digest(&self) -> &str {
        &self.layers[0].digest
    }

    /// Pushes the image as `host:port/path:tag`, without credentials.
    pub async fn push(&self, reference: &str) -> Result<()> {
        let (host, name) = reference
            .split_once('/')
            .context("the reference has no path")?;
        let (path, tag) = name.rsplit_once(':').context("the reference has no tag")?;
        let repository = format!("http://{host}/v2/{path}");
        let config = self.config();
        upload(host, &repository, &digest_of(&config), config).await?;
        for layer in &self.layers {
            upload(host, &repository, &layer.digest, layer.compressed.clone()).await?;
        }
        let url = format!("{repository}/manifests/{tag}");
        send(Method::PUT, &url, MANIFEST, self.manifest()).await?;
        Ok(())
    }

    fn config(&self) -> Bytes {
        let diff_ids: Vec<_> = self.layers.iter().map(|layer| &layer.diff_id).collect();
        let process = if self.runs_program {
            json!({"Entrypoint": ["/program"]})
        } else {
            json!({})
        };
        let config = json!({
            "architecture": "amd64",
            "os": "linux",
            "config": process,
            "rootfs": {"type": "layers", "diff_ids": diff_ids},
        });
        config.to_string().into()
    }

    fn manifest(&self) -> Bytes {
        let config = self.config();
        let mut layers: Vec<Value> = (self.layers.iter())
            .map(|layer| json!({"mediaType": LAYER, "digest": layer.digest, "size": layer.compressed.len()}))
            .collect();
        layers[0]["annotations"] = json!({"io.crossplane.xpkg": "base"});
        let manifest = json!({
            "schemaVersion": 2,
            "mediaType": MANIFEST,
            "config": {"mediaType": CONFIG, "digest": digest_of(&config), "size": config.len()},
            "layers": layers,
        });
        manifest.to_string().into()
    }
}

impl Layer {
    #[expect(
        clippy::expect_used,
        reason = "a short name and a buffer in memory cannot fail"
    )]
    fn of(name: &str, mode: u32, content: &[u8]) -> Self {
        let pack = || -> std::io::Result<Self> {
            let mut header = tar::Header::new_ustar();
            header.set_size(content.len() as u64);
            header.set_mode(mode);
            header.set_uid(0);
            header.set_gid(0);
            let mut archive = tar::Builder::new(Vec::new());
            archive.append_data(&mut header, name, content)?;
            Self::of_archive(&archive.into_inner()?)
        };
        pack().expect("packing a layer")
    }

    fn of_archive(archive: &[u8]) -> std::io::Result<Self> {
        let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
        encoder.write_all(archive)?;
        let compressed = Bytes::from(encoder.finish()?);
        Ok(Self {
            digest: digest_of(&compressed),
            diff_id: digest_of(archive),
            compressed,
        })
    }
}

pub(crate) fn digest_of(content: &[u8]) -> String {
    format!("sha256:{}", hex::encode(Sha256::digest(content)))
}

async fn upload(host: &str, repository: &str, digest: &str, content: Bytes) -> Result<()> {
    const BINARY: &str = "application/octet-stream";
    let opened = send(
        Method::POST,
        &format!("{repository}/blobs/uploads/"),
        BINARY,
        Bytes::new(),
    )
    .await?;
    let location = opened
        .headers()
        .get(header::LOCATION)
        .context("the upload has no location")?
        .to_str()?;
    let origin = if location.starts_with('/') {
        format!("http://{host}")
    } else {
        String::new()
    };
    let separator = if location.contains('?') { '&' } else { '?' };
    send(
        Method::PUT,
        &format!("{origin}{location}{separator}digest={digest}"),
        BINARY,
        content,
    )
    .await?;
    Ok(())
}

async fn send(method: Method, url: &str, content_type: &str, body: Bytes) -> Result<Response<()>> {
    let request = Request::builder()
        .method(&method)
        .uri(url)
        .header(header::CONTENT_TYPE, content_type)
        .header(header::CONTENT_LENGTH, body.len())
        .body(Full::new(body))?;
    let client = Client::builder(TokioExecutor::new()).build_http();
    let response = client
        .request(request)
        .await
        .with_context(|| format!("{method} {url}"))?;
    let (head, body) = response.into_parts();
    let body = body.collect().await?.to_bytes();
    ensure!(
        head.status.is_success(),
        "{method} {url}: {} {}",
        head.status,
        String::from_utf8_lossy(&body)
    );
    Ok(Response::from_parts(head, ()))
}
