//! Runs a credential plugin. Its standard output holds credentials and is never shown.

use std::io::{self, IsTerminal};
use std::process::Stdio;
use std::time::Duration;

use kube::config::{Cluster, ExecAuthCluster, ExecConfig, ExecInteractiveMode};
use serde_json::{Value, json};
use tokio::process::Command;
use zeroize::Zeroizing;

use super::credentials::Credentials;
use super::{ConnectError, kubeconfig};

/// A person may have to log in through a browser.
const INTERACTIVE_TIMEOUT: Duration = Duration::from_secs(300);

pub(super) async fn run(
    exec: &ExecConfig,
    cluster: &Cluster,
    timeout: Duration,
) -> Result<Credentials, ConnectError> {
    let command =
        exec.command.as_ref().ok_or(ConnectError::Setting("its user's exec has no command"))?;
    let credentials = match output(command, exec, cluster, timeout).await {
        Ok(output) => read_credentials(&output).ok_or_else(|| {
            "printed no ExecCredential with a token, or with a certificate and key".to_owned()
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
) -> Result<Zeroizing<Vec<u8>>, String> {
    let has_terminal = io::stdin().is_terminal();
    if exec.interactive_mode == Some(ExecInteractiveMode::Always) && !has_terminal {
        return Err("needs a terminal (interactiveMode: Always)".to_owned());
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
            .map_err(|_| "cannot be given the certificate-authority")?;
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
        .map_err(|error| match (error.kind(), &exec.install_hint) {
            (io::ErrorKind::NotFound, Some(hint)) => format!("is not installed\n{}", hint.trim()),
            (io::ErrorKind::NotFound, None) => "is not installed, or not on PATH".to_owned(),
            _ => format!("cannot be started: {error}"),
        })?;

    let output = tokio::time::timeout(timeout, child.wait_with_output())
        .await
        .map_err(|_| {
            format!("did not finish in {timeout:?}; log in first, or raise --request-timeout")
        })?
        .map_err(|error| format!("cannot be read: {error}"))?;
    let stdout = Zeroizing::new(output.stdout);
    if !output.status.success() {
        return Err(format!("failed ({})", output.status));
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
        identity: take("clientCertificateData")
            .map(Into::into)
            .zip(take("clientKeyData").map(Into::into)),
        expiry: take("expirationTimestamp").and_then(|text| text.parse().ok()),
    };
    (credentials.token.is_some() || credentials.identity.is_some()).then_some(credentials)
}
