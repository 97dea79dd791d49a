//! Named checks, and the answers of `/healthz` and `/readyz` in the shape that Kubernetes' own
//! components give them.

use std::convert::Infallible;
use std::fmt::Write;

use http::{StatusCode, Uri};
use tokio::net::TcpListener;
use tower::BoxError;

use crate::probes::server;
use crate::probes::server::Reply;

type Check = Box<dyn Fn() -> Result<(), BoxError> + Send + Sync>;

/// The checks behind one probe. The probe passes when all of them do.
pub struct Checks(Vec<(&'static str, Check)>);

impl Default for Checks {
    /// Only `ping`, which passes whenever the server answers at all.
    fn default() -> Self {
        Self(Vec::new()).with("ping", || Ok::<_, Infallible>(()))
    }
}

impl Checks {
    /// Adds a check, which runs on every probe and so must not block. The message of its error is
    /// served without authentication.
    #[must_use]
    pub fn with<E: Into<BoxError>>(
        mut self,
        name: &'static str,
        check: impl Fn() -> Result<(), E> + Send + Sync + 'static,
    ) -> Self {
        self.0
            .push((name, Box::new(move || check().map_err(Into::into))));
        self
    }

    fn answer_all(&self, probe: &str, query: &str) -> Reply {
        let parameters = || form_urlencoded::parse(query.as_bytes());
        let mut report = String::new();
        let mut passed = true;
        for (name, check) in &self.0 {
            // Writing to a String cannot fail.
            let _ = if parameters().any(|(key, value)| key == "exclude" && value == *name) {
                writeln!(report, "[+]{name} excluded: ok")
            } else if let Err(reason) = check() {
                passed = false;
                writeln!(report, "[-]{name} failed: {reason}")
            } else {
                writeln!(report, "[+]{name} ok")
            };
        }
        if !passed {
            Reply::text(FAILED, format!("{report}{probe} check failed\n"))
        } else if parameters().any(|(key, _)| key == "verbose") {
            Reply::text(StatusCode::OK, format!("{report}{probe} check passed\n"))
        } else {
            Reply::text(StatusCode::OK, "ok")
        }
    }

    fn answer_one(&self, wanted: &str) -> Reply {
        let Some((name, check)) = self.0.iter().find(|(name, _)| *name == wanted) else {
            let names: Vec<_> = self.0.iter().map(|(name, _)| *name).collect();
            return Reply::not_found(&format!("the checks {}", names.join(", ")));
        };
        match check() {
            Ok(()) => Reply::text(StatusCode::OK, "ok"),
            Err(reason) => Reply::text(FAILED, format!("{name} failed: {reason}\n")),
        }
    }
}

/// The status that upstream gives a failed probe.
const FAILED: StatusCode = StatusCode::INTERNAL_SERVER_ERROR;

/// Both probes of a process.
#[derive(Default)]
pub struct Health {
    /// `/healthz`. A failure asks for a restart, so nothing outside the process may cause one.
    pub liveness: Checks,
    /// `/readyz`. A failure asks for traffic to go elsewhere.
    pub readiness: Checks,
}

impl Health {
    /// Answers probes on `listener` until dropped.
    pub async fn serve(self, listener: TcpListener) -> Infallible {
        server::serve(listener, move |uri| self.answer(uri)).await
    }

    fn answer(&self, uri: &Uri) -> Reply {
        let path = uri.path().trim_matches('/');
        let (probe, check) = path.split_once('/').unwrap_or((path, ""));
        let checks = match probe {
            "healthz" => &self.liveness,
            "readyz" => &self.readiness,
            _ => return Reply::not_found("/healthz and /readyz"),
        };
        if check.is_empty() {
            checks.answer_all(probe, uri.query().unwrap_or_default())
        } else {
            checks.answer_one(check)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn probes_answer_by_their_own_checks() {
        let health = Health {
            liveness: Checks::default().with("tasks", || Ok::<_, Infallible>(())),
            readiness: Checks::default().with("webhook", || Err("no certificate")),
        };
        let unready = "[+]ping ok\n[-]webhook failed: no certificate\nreadyz check failed\n";
        let cases = [
            ("/healthz", 200, "ok"),
            ("/healthz/", 200, "ok"),
            (
                "/healthz?verbose",
                200,
                "[+]ping ok\n[+]tasks ok\nhealthz check passed\n",
            ),
            ("/healthz/tasks", 200, "ok"),
            (
                "/healthz/webhook",
                404,
                "not found: there are the checks ping, tasks\n",
            ),
            ("/readyz", 500, unready),
            ("/readyz?exclude=ping2", 500, unready),
            ("/readyz?exclude=webhook", 200, "ok"),
            (
                "/readyz?exclude=webhook&verbose=1",
                200,
                "[+]ping ok\n[+]webhook excluded: ok\nreadyz check passed\n",
            ),
            ("/readyz/ping", 200, "ok"),
            ("/readyz/webhook", 500, "webhook failed: no certificate\n"),
            (
                "/readyzz",
                404,
                "not found: there are /healthz and /readyz\n",
            ),
            ("/", 404, "not found: there are /healthz and /readyz\n"),
        ];
        for (uri, status, body) in cases {
            let reply = health.answer(&Uri::from_static(uri));
            assert_eq!(
                (reply.status.as_u16(), reply.body.as_str()),
                (status, body),
                "{uri}"
            );
        }
    }
}
