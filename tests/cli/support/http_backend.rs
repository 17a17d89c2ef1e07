//! A locking Terraform state backend on loopback.

use std::collections::BTreeMap;
use std::io::{self, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

use serde_json::{Value, json};

use super::Request;
use super::fault_proxy::{read_request, response};

type States = Mutex<BTreeMap<String, State>>;

/// Serves any number of states, each under its own name, to Terraform's `http` backend.
pub struct HttpBackend {
    url: String,
    states: Arc<States>,
}

#[derive(Default)]
struct State {
    current: Option<Value>,
    versions: Vec<Value>,
    /// The lock info that the holder sent.
    lock: Option<Value>,
    writes_to_fail: usize,
}

impl HttpBackend {
    /// The ID of the lock that [`Self::lock`] takes.
    pub const OTHER_LOCK_ID: &str = "11111111-2222-3333-4444-555555555555";
    /// Who holds that lock.
    pub const OTHER_HOLDER: &str = "colleague@laptop";

    /// A backend with no states.
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let backend = Self { url, states: Arc::default() };
        let states = backend.states.clone();
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let states = states.clone();
                thread::spawn(move || serve(&stream, &states));
            }
        });
        backend
    }

    /// A `terraform` block that keeps a root module's state here.
    pub fn hcl(&self, name: &str) -> String {
        format!("terraform {{\n  backend \"http\" {{\n    {}\n  }}\n}}\n", self.settings(name))
    }

    /// The backend's arguments alone, as Terragrunt's `remote_state` takes them. Terraform is told
    /// not to retry, so that one refused request is one failure.
    pub fn settings(&self, name: &str) -> String {
        let addresses = ["address", "lock_address", "unlock_address"]
            .map(|argument| format!("{argument} = \"{}/{name}\"\n    ", self.url));
        addresses.concat() + "retry_max = 0"
    }

    /// The state as Terraform would read it now.
    pub fn state(&self, name: &str) -> Option<Value> {
        self.with_state(name, |state| state.current.clone())
    }

    /// Every state that was stored under this name, oldest first.
    pub fn versions(&self, name: &str) -> Vec<Value> {
        self.with_state(name, |state| state.versions.clone())
    }

    /// Whether anyone holds the lock.
    pub fn is_locked(&self, name: &str) -> bool {
        self.with_state(name, |state| state.lock.is_some())
    }

    /// Takes the lock, as a colleague's apply does. It must be free.
    #[track_caller]
    pub fn lock(&self, name: &str) {
        let info = json!({
            "ID": Self::OTHER_LOCK_ID,
            "Who": Self::OTHER_HOLDER,
            "Operation": "OperationTypeApply",
            "Version": "1.5.7",
            "Created": "2025-01-01T12:00:00Z",
        });
        let former = self.with_state(name, |state| state.lock.replace(info));
        assert_eq!(former, None, "{name} was already locked");
    }

    /// Frees the lock, whoever holds it.
    pub fn unlock(&self, name: &str) {
        self.with_state(name, |state| state.lock = None);
    }

    /// Deletes the state. [`Self::versions`] still has what was written.
    pub fn delete(&self, name: &str) {
        self.with_state(name, |state| state.current = None);
    }

    /// Answers the next `count` writes with status 500, and stores none of them.
    pub fn fail_writes(&self, name: &str, count: usize) {
        self.with_state(name, |state| state.writes_to_fail = count);
    }

    fn with_state<T>(&self, name: &str, action: impl FnOnce(&mut State) -> T) -> T {
        action(self.states.lock().unwrap().entry(name.to_owned()).or_default())
    }
}

fn serve(mut stream: &TcpStream, states: &States) -> io::Result<()> {
    let mut reader = BufReader::new(stream);
    loop {
        let (Request { method, target, .. }, body) = read_request(&mut reader)?;
        // A write names the lock that it holds, as in `/stage?ID=...`.
        let (path, lock_id) = target.split_once("?ID=").unwrap_or((&target, ""));
        let name = path.trim_start_matches('/').to_owned();
        let body = serde_json::from_slice(&body).unwrap_or_default();
        let (status, reply) =
            states.lock().unwrap().entry(name).or_default().answer(&method, lock_id, body);
        let reply = reply.map(|json| json.to_string()).unwrap_or_default();
        stream.write_all(&response(status, "", reply.as_bytes()))?;
    }
}

impl State {
    /// The status and the body of the reply to one request.
    fn answer(&mut self, method: &str, lock_id: &str, body: Value) -> (u16, Option<Value>) {
        let is_locked_out = match (method, &self.lock) {
            ("LOCK", Some(_)) => true,
            ("POST", Some(holder)) => holder["ID"] != lock_id,
            // `terraform force-unlock` sends no lock info.
            ("UNLOCK", Some(holder)) => !body.is_null() && holder["ID"] != body["ID"],
            _ => false,
        };
        if is_locked_out {
            return (423, self.lock.clone());
        }
        match method {
            "GET" if self.current.is_none() => return (404, None),
            "GET" => return (200, self.current.clone()),
            "POST" if self.writes_to_fail > 0 => {
                self.writes_to_fail -= 1;
                return (500, None);
            }
            "POST" => {
                self.versions.push(body.clone());
                self.current = Some(body);
            }
            "LOCK" => self.lock = Some(body),
            "UNLOCK" => self.lock = None,
            _ => return (405, None),
        }
        (200, None)
    }
}
