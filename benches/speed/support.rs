//! The tests' own API server and tools.

#[path = "../../tests/cli/support/api_server.rs"]
mod api_server;
#[path = "../../tests/cli/support/daemon.rs"]
mod daemon;
#[path = "../../tests/cli/support/marker.rs"]
mod marker;
#[path = "../../tests/cli/support/output.rs"]
mod output;
#[path = "../../tests/cli/support/tools.rs"]
pub mod tools;

pub use api_server::ApiServer;
use daemon::{free_ports, wait_until};
use marker::holds_marker;
pub use output::Output;
