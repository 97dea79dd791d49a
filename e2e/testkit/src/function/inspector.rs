//! A server that plays a pipeline inspector.

use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use crossplane_api::protocol::inspector::{EmitRequestRequest, EmitResponseRequest};
use hyper::body::Incoming;
use parking_lot::Mutex;
use tokio::net::UnixListener;
use tokio::task::JoinSet;
use tokio_util::task::AbortOnDropHandle;

use crate::grpc::{serve, unary};

/// A pipeline inspector. It ends when this is dropped.
pub struct Inspector {
    reports: Arc<Mutex<(Vec<EmitRequestRequest>, Vec<EmitResponseRequest>)>>,
    _server: AbortOnDropHandle<()>,
}

impl Inspector {
    /// Starts one on a Unix socket.
    pub fn start(socket: &Path) -> Result<Self> {
        let listener = UnixListener::bind(socket)?;
        let reports = Arc::<Mutex<(Vec<_>, Vec<_>)>>::default();
        let all = Arc::clone(&reports);
        let handle = move |request: http::Request<Incoming>| {
            let all = Arc::clone(&all);
            async move {
                if request
                    .uri()
                    .path()
                    .ends_with(".PipelineInspectorService/EmitRequest")
                {
                    unary(request, async move |it| {
                        all.lock().0.push(it);
                        Ok(())
                    })
                    .await
                } else {
                    unary(request, async move |it| {
                        all.lock().1.push(it);
                        Ok(())
                    })
                    .await
                }
            }
        };
        let server = async move {
            let mut connections = JoinSet::new();
            while let Ok((stream, _)) = listener.accept().await {
                connections.spawn(serve(stream, handle.clone()));
            }
        };
        Ok(Self {
            reports,
            _server: AbortOnDropHandle::new(tokio::spawn(server)),
        })
    }

    /// The requests and the responses that it has been told of.
    pub fn reports(&self) -> (Vec<EmitRequestRequest>, Vec<EmitResponseRequest>) {
        self.reports.lock().clone()
    }
}
