//! One function that serves every test, in whichever role the `kind` of a step's input names.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};

use anyhow::{Result, anyhow};
use crossplane_api::protocol::function::RunFunctionRequest;
use crossplane_testkit::function::{Answer, Function, RequestExt, Status};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::runtime::Runtime;

use crate::{ObjectExt, patch_and_transform};

const NAME: &str = "stand-in";

type Logic = Arc<dyn Fn(&RunFunctionRequest) -> Answer + Send + Sync>;

static ROLES: LazyLock<Mutex<HashMap<String, Logic>>> = LazyLock::new(Mutex::default);

/// The server outlives each test's runtime, so it has one of its own.
static SERVER: LazyLock<Result<(Function, Runtime)>> = LazyLock::new(|| {
    let start = || {
        let runtime = Runtime::new()?;
        let function = runtime.block_on(Function::start())?;
        function.answer(dispatch);
        Ok((function, runtime))
    };
    (std::thread::spawn(start).join()).unwrap_or_else(|_| Err(anyhow!("the function panicked")))
});

fn dispatch(request: &RunFunctionRequest) -> Answer {
    match request.settings().text("/kind") {
        "Resources" => {
            patch_and_transform::run(request).map_err(|it| Status::internal(format!("{it:#}")))
        }
        role => {
            let logic = ROLES.lock().get(role).cloned();
            logic.ok_or_else(|| Status::not_found(role))?(request)
        }
    }
}

/// What a step does. Give each a name that no other test uses.
pub struct Role(String);

impl Role {
    pub fn new(
        name: &str,
        logic: impl Fn(&RunFunctionRequest) -> Answer + Send + Sync + 'static,
    ) -> Self {
        let role = Self(name.to_owned());
        role.change(logic);
        role
    }

    /// The flags with which a replica finds all roles, and a stand-in for function-patch-and-transform.
    pub fn flags() -> Result<[String; 2]> {
        let (function, _) = SERVER.as_ref().map_err(|error| anyhow!("{error:#}"))?;
        Ok([NAME, "function-patch-and-transform"].map(|name| function.flag(name)))
    }

    /// Replaces the role's logic.
    pub fn change(&self, logic: impl Fn(&RunFunctionRequest) -> Answer + Send + Sync + 'static) {
        ROLES.lock().insert(self.0.clone(), Arc::new(logic));
    }

    /// The step that calls it, which has its name.
    pub fn step(&self) -> Value {
        let input = json!({"apiVersion": "roles.example.org/v1", "kind": self.0});
        json!({"step": self.0, "functionRef": {"name": NAME}, "input": input})
    }

    /// The requests that the role has received.
    pub fn requests(&self) -> Vec<RunFunctionRequest> {
        let mut all = (SERVER.as_ref()).map_or_else(|_| Vec::new(), |(it, _)| it.requests());
        all.retain(|request| request.settings()["kind"] == self.0);
        all
    }
}
