//! What the tests share: the real tools, an API server, a sandbox, and hard inputs.

mod api_server;
mod certificate;
mod daemon;
mod fault_proxy;
mod history;
mod http_backend;
pub mod manual;
mod marker;
mod output;
mod rbac;
pub mod replica;
mod sandbox;
pub mod secrets;
mod seeded;
pub mod stage;
pub mod team;
mod terminal;
pub mod tools;

pub use api_server::{ApiServer, kubeconfig};
pub use certificate::KeyPair;
pub use daemon::{Daemon, free_ports, wait_until};
pub use fault_proxy::{Fault, FaultProxy, Request};
pub use history::Person;
pub use http_backend::HttpBackend;
pub use marker::{MARKER, holds_marker};
pub use output::{Output, full_message};
pub use rbac::Grant;
pub use sandbox::{Sandbox, Snapshot};
pub use seeded::Seeded;
pub use terminal::Terminal;
pub use tools::Stack;
