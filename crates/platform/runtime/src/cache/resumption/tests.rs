use std::io;

use serde_json::json;

use self::Step::{Broken, Changed, List, Open, Unanswered, Wait};
use super::*;
use crate::Scope;

const FULL_LENGTH: u64 = 290;

#[derive(Clone, Copy, Debug)]
enum Step {
    List,
    /// Asks for a watch, which is expected to be let through or not.
    Open(bool),
    /// Asks for a watch, which the API server does not answer.
    Unanswered,
    /// The open watch ends with an error.
    Broken,
    Wait(u64),
    /// The CRD gets a new generation.
    Changed,
}

fn server(generation: i64, answers_watches: bool) -> kube::Client {
    let service = tower::service_fn(move |request: Request<Body>| async move {
        if is_watch(&request) && !answers_watches {
            return Err(io::Error::from(io::ErrorKind::ConnectionRefused));
        }
        let crd = json!({"metadata": {"uid": "u", "generation": generation}});
        Ok(Response::new(Body::from(crd.to_string().into_bytes())))
    });
    kube::Client::new(service, "")
}

#[tokio::test(start_paused = true)]
async fn a_watch_is_resumed_only_while_its_schema_is_known_and_the_server_has_stayed() {
    let begin = [List, Open(true), Wait(9)];
    let (full, anew) = (Wait(FULL_LENGTH), [Open(false), List, Open(true), Wait(9)]);
    // The CRD's generation at the start, and what follows the first watch.
    for (mut generation, steps) in [
        (1, vec![Open(true), Open(true), Wait(9), Open(true)]),
        (1, vec![Changed, Open(false)]),
        (1, vec![Open(true), Changed, Open(false)]),
        // The watch after the first cut may have gone to an API server that was behind.
        (2, [&anew[..], &anew, &[Open(true), Open(true)]].concat()),
        (2, [&anew[..], &[full, Open(true), Open(true)]].concat()),
        (
            2,
            [&anew[..], &[full, Open(true), Changed, Open(false)]].concat(),
        ),
        (1, [&[Broken], &anew[..], &[Open(true)]].concat()),
        (1, vec![Unanswered, Open(false)]),
        (1, vec![full, Unanswered, Open(false)]),
    ] {
        let kind = Kind::new("example.org", "v1", "Thing", "things", Scope::Cluster);
        let resumption = Resumption::new(&kind, Duration::from_secs(FULL_LENGTH));
        for (position, step) in begin.iter().chain(&steps).enumerate() {
            let client = resumption.guard(server(generation, !matches!(step, Unanswered)));
            let send = |uri| client.send(Request::get(uri).body(Body::empty()).unwrap());
            match *step {
                List => drop(send("/things").await.unwrap()),
                Open(expected) => {
                    let outcome = send("/things?watch=true").await;
                    assert_eq!(outcome.is_ok(), expected, "step {position} of {steps:?}");
                }
                Unanswered => drop(send("/things?watch=true").await.unwrap_err()),
                Wait(seconds) => tokio::time::advance(Duration::from_secs(seconds)).await,
                Broken => resumption.failed(),
                Changed => generation += 1,
            }
        }
    }
}
