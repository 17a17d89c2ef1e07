//! Runs a credential plugin. Its standard output holds credentials and is never shown.

use std::io::{self, IsTerminal};
use std::process::Stdio;
use std::time::Duration;

use kube::config::{Cluster, ExecAuthCluster, ExecConfig, ExecInteractiveMode};
use miette::Diagnostic;
use serde_json::{Value, json};
use tokio::process::Command;
use zeroize::Zeroizing;

use super::credentials::{ClientIdentity, Credentials};
use super::{ConnectError, kubeconfig};
use crate::cluster::connect::plugin::PluginProblem::{NotInstalled, Other, TimedOut};

/// A person may have to log in through a browser.
const INTERACTIVE_TIMEOUT: Duration = Duration::from_secs(300);

/// Why a plugin gave no credentials, as the end of a sentence that names it.
#[derive(Clone, Debug, thiserror::Error, Diagnostic)]
pub enum PluginProblem {
    #[error("is not installed, or not on PATH")]
    NotInstalled {
        #[help]
        install_hint: Option<String>,
    },
    #[error("did not finish in {0:?}")]
    #[diagnostic(help("log in first, or raise --request-timeout"))]
    TimedOut(Duration),
    #[error("{0}")]
    Other(String),
}

pub(super) async fn run(
    exec: &ExecConfig,
    cluster: &Cluster,
    timeout: Duration,
) -> Result<Credentials, ConnectError> {
    let command =
        exec.command.as_ref().ok_or(ConnectError::Setting("its user's exec has no command"))?;
    let credentials = match output(command, exec, cluster, timeout).await {
        Ok(output) => read_credentials(&output).ok_or_else(|| {
            Other(
                "printed no ExecCredential with a token, or with a certificate and key".to_owned(),
            )
        }),
        Err(problem) => Err(problem),
    };
    credentials.map_err(|problem| ConnectError::Plugin { command: command.clone(), problem })
}

async fn output(
    command: &str,
    exec: &ExecConfig,
    cluster: &Cluster,
    timeout: Duration,
) -> Result<Zeroizing<Vec<u8>>, PluginProblem> {
    let has_terminal = io::stdin().is_terminal();
    if exec.interactive_mode == Some(ExecInteractiveMode::Always) && !has_terminal {
        return Err(Other("needs a terminal (interactiveMode: Always)".to_owned()));
    }
    let interactive = has_terminal && exec.interactive_mode != Some(ExecInteractiveMode::Never);
    let timeout = if has_terminal { timeout.max(INTERACTIVE_TIMEOUT) } else { timeout };

    let mut request = json!({
        "apiVersion": exec.api_version,
        "kind": "ExecCredential",
        "spec": {"interactive": interactive},
    });
    if exec.provide_cluster_info {
        let cluster = ExecAuthCluster::try_from(cluster)
            .map_err(|_| Other("cannot be given the certificate-authority".to_owned()))?;
        request["spec"]["cluster"] = json!(cluster);
    }
    let variables = exec.env.iter().flatten().filter_map(|variable| {
        Some((variable.get("name")?, variable.get("value").map_or("", String::as_str)))
    });
    let child = Command::new(command)
        .args(exec.args.iter().flatten())
        .envs(variables)
        .env("KUBERNETES_EXEC_INFO", request.to_string())
        .stdin(if interactive { Stdio::inherit() } else { Stdio::null() })
        .stdout(Stdio::piped())
        .kill_on_drop(true)
        .spawn()
        .map_err(|error| match error.kind() {
            io::ErrorKind::NotFound => NotInstalled {
                install_hint: exec.install_hint.as_ref().map(|hint| hint.trim().to_owned()),
            },
            _ => Other(format!("cannot be started: {error}")),
        })?;

    let output = tokio::time::timeout(timeout, child.wait_with_output())
        .await
        .map_err(|_| TimedOut(timeout))?
        .map_err(|error| Other(format!("cannot be read: {error}")))?;
    let stdout = Zeroizing::new(output.stdout);
    if !output.status.success() {
        return Err(Other(format!("failed ({})", output.status)));
    }
    Ok(stdout)
}

fn read_credentials(output: &[u8]) -> Option<Credentials> {
    let mut reply = kubeconfig::parse(output).ok()?;
    kubeconfig::drop_unset(&mut reply);
    let status = reply.get_mut("status")?;
    let mut take = |name| match status.get_mut(name)?.take() {
        Value::String(text) => Some(text),
        _ => None,
    };
    let credentials = Credentials {
        token: take("token").map(Into::into),
        identity: take("clientCertificateData").zip(take("clientKeyData")).map(
            |(certificates, key)| ClientIdentity {
                certificates: certificates.into(),
                key: key.into(),
            },
        ),
        expiry: take("expirationTimestamp").and_then(|text| text.parse().ok()),
    };
    (!credentials.is_empty()).then_some(credentials)
}
