//! The program of the tests' provider. It admits and converts pots, on the port that it is told.

use std::path::PathBuf;
use std::sync::Arc;
use std::{env, process};

use anyhow::Result;
use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Request, Response};
use hyper_util::rt::TokioIo;
use rustls::ServerConfig;
use rustls::crypto::aws_lc_rs::default_provider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};
use tokio_rustls::TlsAcceptor;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let mut terminate = signal(SignalKind::terminate())?;
    tokio::spawn(async move { terminate.recv().await.map(|()| process::exit(0)) });

    let folder = PathBuf::from(env::var("WEBHOOK_TLS_CERT_DIR")?);
    let certificate = CertificateDer::from_pem_file(folder.join("tls.crt"))?;
    let key = PrivateKeyDer::from_pem_file(folder.join("tls.key"))?;
    let config = ServerConfig::builder_with_provider(Arc::new(default_provider()))
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_single_cert(vec![certificate], key)?;
    let acceptor = TlsAcceptor::from(Arc::new(config));
    let port = env::var("WEBHOOK_PORT").map_or(Ok(9443), |port| port.parse())?;
    let listener = TcpListener::bind(("0.0.0.0", port)).await?;
    loop {
        let handshake = acceptor.accept(listener.accept().await?.0);
        tokio::spawn(async {
            let stream = TokioIo::new(handshake.await?);
            anyhow::Ok(
                http1::Builder::new()
                    .serve_connection(stream, service_fn(answer))
                    .await?,
            )
        });
    }
}

async fn answer(request: Request<Incoming>) -> Result<Response<String>> {
    let converts = request.uri().path() == "/convert";
    let mut review: Value = serde_json::from_slice(&request.collect().await?.to_bytes())?;
    let mut asked = review["request"].take();
    review["response"] = if converts {
        let version = asked["desiredAPIVersion"].take();
        for object in asked["objects"].as_array_mut().into_iter().flatten() {
            object["apiVersion"] = version.clone();
            object["convertedBy"] = "provider".into();
        }
        json!({"uid": asked["uid"], "convertedObjects": asked["objects"], "result": {"status": "Success"}})
    } else {
        json!({"uid": asked["uid"], "allowed": asked["name"] != "cracked", "status": {"message": "cracked pots are refused"}})
    };
    Ok(Response::builder()
        .header("content-type", "application/json")
        .body(review.to_string())?)
}
