//! The server, over real TLS sockets.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use bytes::Bytes;
use crossplane_admission::configuration::{DELETION_PATH, USAGE_PATH};
use crossplane_runtime::{Caches, Reader, off_thread};
use futures::future::select;
use futures::{FutureExt, StreamExt, stream};
use http::{Method, StatusCode, header};
use http_body_util::{BodyExt, StreamBody};
use hyper::body::Frame;
use kube_core::Status;
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::sync::Notify;
use tokio::time::timeout;

use super::*;
use crate::testing::{Body, Connection, PATIENCE, Pair, Protocol, TestServer, post, until};
use crate::{Handler, Request, Verdict};

const PATH: &str = "/review";
const BOTH: [Protocol; 2] = [Protocol::Http1, Protocol::Http2];
const IN_FLIGHT: &str = r#"controller_runtime_webhook_requests_in_flight{webhook="/review"}"#;
const CERTIFICATE_ERRORS: &str = "certwatcher_read_certificate_errors_total";

/// Does what the reviewed object says.
#[derive(Clone, Default)]
struct Scripted {
    waiting: Arc<Notify>,
    release: CancellationToken,
}

impl Handler for Scripted {
    type Object = serde_json::Value;

    async fn review(&self, request: Request) -> Verdict {
        match request.object.as_str() {
            Some("refuse") => {
                let refusal = Some(Status::failure("no", "Invalid").with_code(422));
                return Verdict {
                    refusal,
                    warnings: vec!["two\nlines".into()],
                    ..Verdict::allow()
                };
            }
            Some("panic") => panic!("as scripted"),
            Some("panic elsewhere") => off_thread(|| panic!("as scripted")).await,
            Some("wait") => {
                self.waiting.notify_one();
                self.release.cancelled().await;
            }
            _ => {}
        }
        Verdict::allow()
    }
}

fn routes(handler: Scripted) -> Routes {
    Routes::default().with(PATH, handler)
}

async fn start(settings: Settings) -> TestServer {
    TestServer::start(routes(Scripted::default()), settings).await
}

fn review(object: &str) -> String {
    let request = format!(r#"{{"uid":"u1","operation":"CREATE","object":{object}}}"#);
    format!(
        r#"{{"apiVersion":"admission.k8s.io/v1","kind":"AdmissionReview","request":{request}}}"#
    )
}

fn script(action: &str) -> http::Request<Body> {
    post(PATH, review(&json!(action).to_string()))
}

/// A request with no declared length, whose body stalls for ever after `chunks`.
fn unfinished(chunks: Vec<Bytes>) -> http::Request<Body> {
    let frames = stream::iter(chunks)
        .map(|chunk| Ok(Frame::data(chunk)))
        .chain(stream::pending());
    post(PATH, "").map(|_| BodyExt::boxed(StreamBody::new(frames)))
}

async fn assert_serves(connection: &mut Connection) {
    assert_eq!(
        connection.send(script("allow")).await.response()["allowed"],
        true
    );
}

fn write_pair(folder: &Path, certificate: &str, key: &str) {
    fs::create_dir_all(folder).unwrap();
    fs::write(folder.join("tls.crt"), certificate).unwrap();
    fs::write(folder.join("tls.key"), key).unwrap();
}

async fn serves_with(server: &TestServer, pair: &Pair) -> bool {
    server.handshake(pair, Protocol::Http1).await.is_ok()
}

#[tokio::test]
async fn one_connection_of_either_protocol_carries_many_verdicts() {
    let server = start(Settings::default()).await;
    for protocol in BOTH {
        let mut connection = server.connect(protocol).await;
        assert_serves(&mut connection).await;
        let reply = connection.send(script("refuse")).await;
        let status =
            json!({"status": "Failure", "code": 422, "reason": "Invalid", "message": "no"});
        assert_eq!(
            serde_json::from_str::<Value>(&reply.body).unwrap(),
            json!({
                "apiVersion": "admission.k8s.io/v1",
                "kind": "AdmissionReview",
                "response": {"uid": "u1", "allowed": false, "status": status, "warnings": ["two lines"]},
            })
        );
    }
    assert_eq!(
        server.metric(r#"controller_runtime_webhook_requests_total{code="200",webhook="/review"}"#),
        4
    );
    assert_eq!(
        server.metric(r#"controller_runtime_webhook_latency_seconds_count{webhook="/review"}"#),
        4
    );
    assert_eq!(server.metric(IN_FLIGHT), 0);
}

#[tokio::test]
async fn a_malformed_call_gets_a_4xx_that_names_the_cause() {
    let server = start(Settings::default()).await;
    for protocol in BOTH {
        let mut get = script("allow");
        *get.method_mut() = Method::GET;
        let mut untyped = script("allow");
        untyped.headers_mut().remove(header::CONTENT_TYPE);
        let edited = |from, to| post(PATH, review("{}").replace(from, to));
        let cases = [
            (post("/elsewhere", review("{}")), 404, "no webhook"),
            (get, 405, "POST"),
            (untyped, 415, "application/json"),
            (post(PATH, ""), 400, "EOF"),
            (post(PATH, &b"\xff\xfe"[..]), 400, "cannot parse"),
            (post(PATH, review("{")), 400, "EOF"),
            (
                edited("request", "response"),
                400,
                "missing field `request`",
            ),
            (edited("uid", "id"), 400, "missing field `uid`"),
            (edited("CREATE", "MAKE"), 400, "unknown variant `MAKE`"),
            (edited("/v1", "/v1beta1"), 400, "admission.k8s.io/v1"),
        ];
        for (request, status, cause) in cases {
            let reply = server.connect(protocol).await.send(request).await;
            assert!(
                reply.status == status && reply.body.contains(cause),
                "{cause}: {reply:?}"
            );
        }
    }
}

#[tokio::test]
async fn damaged_reviews_leave_their_connection_usable() {
    let server = start(Settings::default()).await;
    let mut rng = fastrand::Rng::with_seed(2);
    for protocol in BOTH {
        let mut connection = server.connect(protocol).await;
        for _ in 0..100 {
            let mut body = review(r#"{"a":[1,"\u00e9",{"b":null}]}"#).into_bytes();
            let at = rng.usize(..body.len());
            body[at] = rng.u8(..);
            let status = connection.send(post(PATH, body)).await.status;
            assert!(status == 200 || status == 400, "{status}");
        }
        assert_serves(&mut connection).await;
    }
}

#[tokio::test]
async fn the_size_limit_is_exact_and_names_both_figures() {
    let fits = review(r#""allow""#);
    let limit = fits.len();
    let limits = Limits {
        review_bytes: limit,
        ..Limits::default()
    };
    let server = start(Settings {
        limits,
        ..Settings::default()
    })
    .await;
    for protocol in BOTH {
        let mut connection = server.connect(protocol).await;
        assert_eq!(
            connection.send(post(PATH, fits.clone())).await.status,
            StatusCode::OK
        );
        for size in [limit + 1, 4 << 20] {
            let reply = server
                .connect(protocol)
                .await
                .send(post(PATH, vec![b' '; size]))
                .await;
            assert_eq!(reply.status, StatusCode::PAYLOAD_TOO_LARGE);
            assert_eq!(
                reply.body,
                format!("the review has at least {size} bytes, and the limit is {limit}")
            );
        }
        let endless = unfinished(vec![Bytes::from(vec![b' '; limit]); 2]);
        let reply = server.connect(protocol).await.send(endless).await;
        assert_eq!(reply.status, StatusCode::PAYLOAD_TOO_LARGE);
        assert_serves(&mut connection).await;
    }
}

#[tokio::test]
async fn a_declared_length_past_the_limit_is_refused_before_the_body_is_sent() {
    let server = start(Settings::default()).await;
    let mut stream = server
        .handshake(&server.pair, Protocol::Http1)
        .await
        .unwrap();
    let head = "POST /review HTTP/1.1\r\ncontent-type: application/json\r\ncontent-length: 33554433\r\n\r\n";
    stream.write_all(head.as_bytes()).await.unwrap();
    let mut status_line = [0; 12];
    stream.read_exact(&mut status_line).await.unwrap();
    assert_eq!(&status_line, b"HTTP/1.1 413");
}

#[tokio::test]
async fn a_review_of_the_default_limit_is_answered() {
    let server = start(Settings {
        read_timeout: PATIENCE,
        ..Settings::default()
    })
    .await;
    let padding = "x".repeat(Limits::DEFAULT_REVIEW_BYTES - review("\"\"").len());
    let request = post(PATH, review(&format!("\"{padding}\"")));
    assert_eq!(
        server
            .connect(Protocol::Http1)
            .await
            .send(request)
            .await
            .response()["allowed"],
        true
    );
}

#[tokio::test]
async fn large_reviews_take_turns_and_crowd_out_neither_small_ones_nor_other_kinds() {
    const SIZE: usize = 64 << 10;
    let conversion = json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "ConversionReview",
        "request": {"uid": "u1", "desiredAPIVersion": "g.org/v1", "objects": []},
    });
    // The path and the body of a review that is answered at once, and of one that never is.
    let [writes, guarded, in_use] = [PATH, DELETION_PATH, USAGE_PATH]
        .map(|path| [(path, review("1")), (path, review(r#""wait""#))]);
    let conversions = ["/convert", "/convert/xs.g.org/1"].map(|it| (it, conversion.to_string()));

    for ([quick, stuck], others) in [
        (&writes, vec![&guarded, &in_use, &conversions]),
        (&guarded, vec![&writes, &in_use, &conversions]),
        (&in_use, vec![&writes, &guarded, &conversions]),
        (&conversions, vec![&writes, &guarded, &in_use]),
    ] {
        let silent = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", silent.local_addr().unwrap());
        let client = kube::Config::new(url.parse().unwrap()).try_into().unwrap();
        let (caches, handler) = (
            Caches::new(Reader::new(client), PATIENCE),
            Scripted::default(),
        );
        let settings = Settings {
            limits: Limits {
                review_bytes: SIZE,
                ..Limits::default()
            },
            review_memory: SIZE,
            handler_timeout: PATIENCE,
            ..Settings::default()
        };
        let routes = routes(handler.clone())
            .with(DELETION_PATH, handler.clone())
            .with(USAGE_PATH, handler.clone());
        let routes = crate::conversion::serve(routes, &caches);
        let server = TestServer::start(routes, settings).await;
        let send = async |(path, body): &(&str, String), size: usize| {
            let padded = body.clone() + &" ".repeat(size - body.len());
            let mut connection = server.connect(Protocol::Http1).await;
            connection.send(post(path, padded)).await
        };

        let mut first = Box::pin(send(stuck, SIZE));
        let _asked_for_the_crd = tokio::select! {
            reply = &mut first => panic!("{reply:?}"),
            () = handler.waiting.notified() => None,
            asked = silent.accept() => Some(asked),
        };
        // There is room for one of these to wait.
        let both = select(Box::pin(send(quick, SIZE)), Box::pin(send(quick, SIZE)));
        let (refused, mut waiting) = both.await.factor_first();
        assert_eq!(refused.status, StatusCode::TOO_MANY_REQUESTS, "{refused:?}");
        assert_eq!(refused.headers[header::RETRY_AFTER], "1");
        assert_eq!(send(quick, 1 << 10).await.response()["uid"], "u1");
        for [other, _] in others {
            assert_eq!(send(other, SIZE).await.response()["uid"], "u1");
        }

        assert!((&mut waiting).now_or_never().is_none());

        drop(first);
        assert_eq!(waiting.await.response()["uid"], "u1");
        assert_eq!(send(quick, SIZE).await.response()["uid"], "u1");
    }
}

#[tokio::test]
async fn the_nesting_limit_is_exact_and_names_both_figures() {
    // The envelope accounts for two levels.
    let nested = |depth: usize| {
        post(
            PATH,
            review(&("[".repeat(depth - 2) + &"]".repeat(depth - 2))),
        )
    };
    for limit in [8, Limits::MAX_NESTING] {
        let limits = Limits {
            nesting: limit,
            ..Limits::default()
        };
        let server = start(Settings {
            limits,
            ..Settings::default()
        })
        .await;
        let mut connection = server.connect(Protocol::Http1).await;
        for depth in [limit + 1, 100_000] {
            let reply = connection.send(nested(depth)).await;
            assert_eq!(reply.status, StatusCode::BAD_REQUEST);
            assert_eq!(
                reply.body,
                format!("the review is nested {depth} levels deep, and the limit is {limit}")
            );
        }
        assert_eq!(connection.send(nested(limit)).await.status, StatusCode::OK);
    }
}

#[tokio::test]
async fn a_panic_refuses_only_its_own_call() {
    let server = start(Settings::default()).await;
    for protocol in BOTH {
        let mut connection = server.connect(protocol).await;
        for action in ["panic", "panic elsewhere"] {
            let response = connection.send(script(action)).await.response();
            assert_eq!(
                (&response["allowed"], &response["status"]["code"]),
                (&json!(false), &json!(500))
            );
            assert_serves(&mut connection).await;
        }
    }
    assert_eq!(server.metric("controller_runtime_webhook_panics_total"), 4);
}

#[tokio::test]
async fn a_handler_that_hangs_is_timed_out() {
    let server = start(Settings {
        handler_timeout: Duration::from_millis(50),
        ..Settings::default()
    })
    .await;
    let response = server
        .connect(Protocol::Http1)
        .await
        .send(script("wait"))
        .await
        .response();
    assert_eq!(
        (&response["allowed"], &response["status"]["code"]),
        (&json!(false), &json!(504))
    );
}

#[tokio::test]
async fn a_call_that_its_caller_abandons_is_cancelled() {
    let server = start(Settings {
        handler_timeout: PATIENCE * 2,
        ..Settings::default()
    })
    .await;
    for protocol in BOTH {
        let mut connection = server.connect(protocol).await;
        tokio::select! {
            reply = connection.send(script("wait")) => panic!("{reply:?}"),
            () = until("the call starts", async || server.metric(IN_FLIGHT) == 1) => {}
        }
        until("the call ends", async || server.metric(IN_FLIGHT) == 0).await;
    }
}

#[tokio::test]
async fn clients_that_stall_are_cut_off() {
    let limit = Duration::from_secs(2);
    let server = start(Settings {
        read_timeout: limit,
        idle_timeout: limit * 2,
        ..Settings::default()
    })
    .await;
    let mut before_handshake = TcpStream::connect(server.address).await.unwrap();
    let mut before_request = server
        .handshake(&server.pair, Protocol::Http1)
        .await
        .unwrap();
    let mut idle = Vec::new();
    for protocol in BOTH {
        let mut connection = server.connect(protocol).await;
        assert_serves(&mut connection).await;
        idle.push(connection);
    }

    let reply = server
        .connect(Protocol::Http1)
        .await
        .send(unfinished(vec!["{".into()]))
        .await;
    assert_eq!(reply.status, StatusCode::REQUEST_TIMEOUT);
    let all_closed = async {
        _ = before_handshake.read_u8().await;
        _ = before_request.read_u8().await;
        for connection in &mut idle {
            _ = (&mut connection.closed).await;
        }
    };
    timeout(PATIENCE, all_closed).await.unwrap();
}

#[tokio::test]
async fn a_folder_that_fills_late_makes_the_server_ready() {
    let server =
        TestServer::without_certificate(routes(Scripted::default()), Settings::default()).await;
    let root = tempfile::tempdir().unwrap();
    let folder = root.path().join("not-there-yet");
    tokio::spawn(server.certificates.clone().follow(folder.clone()));
    until("the folder is missed", async || {
        server.metric(CERTIFICATE_ERRORS) > 0
    })
    .await;
    assert_eq!(server.readiness.check(), Err(NotReady::NoCertificate));
    assert!(!serves_with(&server, &server.pair).await);

    write_pair(&folder, &server.pair.certificate, &server.pair.key);
    until("the server is ready", async || {
        server.readiness.check().is_ok()
    })
    .await;
    assert_serves(&mut server.connect(Protocol::Http1).await).await;
}

#[tokio::test]
async fn a_half_written_pair_leaves_the_last_good_one_in_service() {
    let server = start(Settings::default()).await;
    let (old, new) = (&server.pair, Pair::generate());
    let folder = tempfile::tempdir().unwrap();
    let broken = [
        ("", ""),
        (&new.certificate[..100], new.key.as_str()),
        (&new.certificate, &new.key[..100]),
        (&new.certificate, &old.key),
    ];
    write_pair(folder.path(), "", "");
    tokio::spawn(server.certificates.clone().follow(folder.path().into()));
    for (certificate, key) in broken {
        write_pair(folder.path(), certificate, key);
        // The first failure may come from a read that began before the write.
        let errors = server.metric(CERTIFICATE_ERRORS) + 2;
        until("the pair is tried", async || {
            server.metric(CERTIFICATE_ERRORS) >= errors
        })
        .await;
        assert!(serves_with(&server, old).await);
        assert_eq!(server.readiness.check(), Ok(()));
    }
    write_pair(folder.path(), &new.certificate, &new.key);
    until("the new pair is served", async || {
        serves_with(&server, &new).await
    })
    .await;
}

#[tokio::test]
async fn a_secret_that_the_kubelet_swaps_is_served_without_closing_connections() {
    let server =
        TestServer::without_certificate(routes(Scripted::default()), Settings::default()).await;
    let mount = tempfile::tempdir().unwrap();
    let at = |name: &str| mount.path().join(name);
    let publish = |version: &str, pair: &Pair| {
        write_pair(&at(version), &pair.certificate, &pair.key);
        symlink(version, at("..next")).unwrap();
        fs::rename(at("..next"), at("..data")).unwrap();
    };
    publish("..1", &server.pair);
    for file in ["tls.crt", "tls.key"] {
        symlink(format!("..data/{file}"), at(file)).unwrap();
    }
    tokio::spawn(server.certificates.clone().follow(mount.path().into()));
    until("the server is ready", async || {
        server.readiness.check().is_ok()
    })
    .await;
    let mut connection = server.connect(Protocol::Http1).await;

    let new = Pair::generate();
    publish("..2", &new);
    until("the new pair is served", async || {
        serves_with(&server, &new).await
    })
    .await;
    assert!(!serves_with(&server, &server.pair).await);
    assert_serves(&mut connection).await;
}

#[tokio::test]
async fn a_draining_server_is_unready_and_retires_connections_without_failing_a_call() {
    let server = start(Settings {
        drain: PATIENCE * 2,
        ..Settings::default()
    })
    .await;
    let mut http1 = server.connect(Protocol::Http1).await;
    let mut http2 = server.connect(Protocol::Http2).await;
    assert!(
        !http1
            .send(script("allow"))
            .await
            .headers
            .contains_key(header::CONNECTION)
    );
    assert_serves(&mut http2).await;

    server.shutdown.cancel();
    until("it is unready", async || {
        server.readiness.check() == Err(NotReady::ShuttingDown)
    })
    .await;
    timeout(PATIENCE, &mut http2.closed)
        .await
        .unwrap()
        .unwrap()
        .unwrap();
    for mut connection in [http1, server.connect(Protocol::Http1).await] {
        let reply = connection.send(script("allow")).await;
        assert_eq!(reply.response()["allowed"], true);
        assert_eq!(reply.headers[header::CONNECTION], "close");
        timeout(PATIENCE, &mut connection.closed)
            .await
            .unwrap()
            .unwrap()
            .unwrap();
    }
    assert_serves(&mut server.connect(Protocol::Http2).await).await;
}

#[tokio::test]
async fn stopping_waits_for_open_calls_but_not_for_idle_connections() {
    for protocol in BOTH {
        let handler = Scripted::default();
        let settings = Settings {
            drain: Duration::ZERO,
            ..Settings::default()
        };
        let mut server = TestServer::start(routes(handler.clone()), settings).await;
        let mut idle = server.connect(protocol).await;
        assert_serves(&mut idle).await;
        let mut busy = server.connect(protocol).await;
        let stop = async {
            until("the call starts", async || server.metric(IN_FLIGHT) == 1).await;
            server.shutdown.cancel();
            timeout(PATIENCE, &mut idle.closed)
                .await
                .unwrap()
                .unwrap()
                .unwrap();
            assert!(!server.running.is_finished());
            handler.release.cancel();
        };
        let (reply, ()) = tokio::join!(busy.send(script("wait")), stop);
        assert_eq!(reply.response()["allowed"], true);
        timeout(PATIENCE, &mut server.running)
            .await
            .unwrap()
            .unwrap();
    }
}

#[tokio::test(start_paused = true)]
async fn draining_lasts_until_calls_stop_and_at_most_twice_the_period() {
    for (calls_for, expected) in [(0, 7), (9, 10), (60, 14)] {
        let metrics = Metrics::default();
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let certificates = Certificates::new(&metrics);
        let shared = Server::new(
            listener,
            certificates,
            Routes::default(),
            Settings::default(),
            metrics,
        )
        .shared;
        let calls = async {
            for _ in 0..calls_for * 10 {
                sleep(Duration::from_millis(100)).await;
                *shared.last_call.lock() = Instant::now();
            }
        };
        let started = Instant::now();
        let drained = async {
            shared.drain().await;
            started.elapsed().as_secs()
        };
        assert_eq!(tokio::join!(calls, drained).1, expected);
    }
}
