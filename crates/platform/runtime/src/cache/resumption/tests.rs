use std::io;

use serde_json::json;

use self::Step::{Broken, Changed, List, Open, Remade, Unanswered, Wait};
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
    /// The CRD is deleted, and made again.
    Remade,
}

fn server(uid: &'static str, generation: i64, answers_watches: bool) -> kube::Client {
    let service = tower::service_fn(move |request: Request<Body>| async move {
        if is_watch(&request) && !answers_watches {
            return Err(io::Error::from(io::ErrorKind::ConnectionRefused));
        }
        let crd = json!({"metadata": {"uid": uid, "generation": generation}});
        Ok(Response::new(Body::from(crd.to_string().into_bytes())))
    });
    kube::Client::new(service, "")
}

#[tokio::test(start_paused = true)]
async fn a_watch_is_resumed_only_while_its_schema_is_known_and_the_server_has_stayed() {
    let begin = [List, Open(true), Wait(9)];
    let (full, anew) = (Wait(FULL_LENGTH), [Open(false), List, Open(true), Wait(9)]);
    // Whether the schema is read ahead, the CRD's generation at the start, and what follows the first watch.
    for (looks_ahead, mut generation, steps) in [
        (true, 1, vec![Open(true), Open(true), Wait(9), Open(true)]),
        (false, 1, [&anew[..], &[Open(true), Open(true)]].concat()),
        (true, 1, vec![Changed, Open(false)]),
        (true, 1, vec![Remade, Open(false)]),
        (true, 1, vec![Open(true), Changed, Open(false)]),
        // The watch just after a change may have gone to an API server that was behind.
        (true, 2, [&anew[..], &[Open(true), Open(true)]].concat()),
        (false, 2, [&anew[..], &anew, &[Open(true)]].concat()),
        (
            true,
            2,
            vec![full, Open(true), Open(true), Changed, Open(false)],
        ),
        (true, 1, [&[Broken], &anew[..], &[Open(true)]].concat()),
        (true, 1, vec![Broken, full, Open(false)]),
        (true, 1, vec![Unanswered, Open(false)]),
        (true, 1, vec![full, Unanswered, Open(false)]),
    ] {
        let kind = Kind::new("example.org", "v1", "Thing", "things", Scope::Cluster);
        let resumption = Resumption::new(&kind, Duration::from_secs(FULL_LENGTH), looks_ahead);
        let mut uid = "first";
        for (position, step) in begin.iter().chain(&steps).enumerate() {
            let client = resumption.guard(server(uid, generation, !matches!(step, Unanswered)));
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
                Remade => uid = "second",
                Changed => generation += 1,
            }
        }
    }
}
