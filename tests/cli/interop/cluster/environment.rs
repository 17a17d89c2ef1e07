//! What depends on variables and the terminal, and so needs a process of its own.

use std::process::Command;

use serde_json::json;

use super::kubeconfigs::{IDENTITY_PATH, Trial, credential};
use super::proxies::{http_greeting, tunnel};
use super::*;
use crate::support::{Output, Terminal, tools};

impl Trial {
    /// A command that does little but identify the cluster.
    fn identify(&self, options: &[&str]) -> Command {
        self.sandbox.sadopt(&["init", "--env", "stage"]).success();
        self.sandbox
            .sadopt_command(&[&["--context", CONTEXT], options, &["exec", "--", "true"]].concat())
    }

    /// Asserts that sadopt and kubectl both reach the server under these variables.
    #[track_caller]
    fn both_work(&self, variables: &[(&str, &str)]) {
        let mut kubectl = self.sandbox.command(tools::current("kubectl"));
        kubectl.args(["--context", CONTEXT, "get", "--raw", IDENTITY_PATH]);
        for mut command in [self.identify(&[]), kubectl] {
            Output::of(command.envs(variables.iter().copied())).success();
        }
    }

    fn use_by_default(&self, config: String) {
        self.sandbox.write(self.sandbox.home(".kube/config"), config);
    }
}

#[test]
#[ignore = "needs the real tools"]
fn several_files_are_merged_and_the_systems_roots_are_trusted() {
    let trial = Trial::new();
    trial.use_by_default("not: [valid".to_owned());
    let whole = trial.server.kubeconfig(CONTEXT);
    let cluster = json!({"name": CONTEXT, "cluster": {"server": trial.server.url()}});
    trial.sandbox.write("first", json!({"clusters": [cluster], "current-context": ""}).to_string());
    let shadowed = json!({"name": CONTEXT, "cluster": {"server": "https://127.0.0.1:1"}});
    trial
        .sandbox
        .write("second", secrets::with(whole, json!({"clusters": [shadowed]})).to_string());
    trial.sandbox.write("empty", "");
    let roots = trial.server.file("apiserver.crt");
    let files = ("KUBECONFIG", ":absent:empty:first::second");
    trial.both_work(&[files, ("SSL_CERT_FILE", roots.to_str().unwrap())]);
    Output::of(trial.identify(&[]).envs([files])).code(2);
}

#[test]
#[ignore = "needs the real tools"]
fn the_proxy_variables_are_obeyed() {
    let trial = Trial::new();
    let (proxy, greetings) = tunnel(http_greeting);
    let proxied_under = |no_proxy: &str| {
        trial.both_work(&[("HTTPS_PROXY", &proxy), ("NO_PROXY", no_proxy)]);
        greetings.lock().unwrap().drain(..).count()
    };
    trial.use_by_default(trial.with_cluster(json!({})));
    assert_eq!(proxied_under(""), 0);

    // This address leads to the same server, and does not count as loopback.
    let server = trial.server.url().replace("127.0.0.1", "0.0.0.0");
    trial.use_by_default(
        trial.with_cluster(json!({"server": server, "tls-server-name": "kubernetes"})),
    );
    assert_eq!(proxied_under("example.test,"), 2);
    for no_proxy in
        ["0.0.0.0,", "example.test,*", "0.0.0.0/8", server.trim_start_matches("https://")]
    {
        assert_eq!(proxied_under(no_proxy), 0, "{no_proxy}");
    }
}

#[test]
#[ignore = "needs the real tools"]
fn a_plugin_may_ask_only_on_a_terminal_and_has_a_deadline() {
    let trial = Trial::new();
    let script = format!(
        "case $KUBERNETES_EXEC_INFO in\n*'\"interactive\":true'*) echo PIN? >&2; read pin; [ $pin = 42 ] || exit 1 ;;\n\
         *) echo not asking >&2 ;;\nesac\n{}",
        credential(json!({"token": trial.server.token()}))
    );
    let options = ["--kubeconfig", "kube/config"];
    trial.sandbox.write("kube/config", trial.with_plugin(&script, json!({})));
    Output::of(&mut trial.identify(&options)).success().stderr_has("not asking");
    Terminal::start(&trial.identify(&options), 80).expect("PIN?").send("42\n").finish().success();

    trial.sandbox.write("kube/config", trial.with_plugin("exec sleep 600", json!({})));
    let mut impatient = trial.identify(&[&options[..], &["--request-timeout", "200ms"]].concat());
    Output::of(&mut impatient).code(2).stderr_has("did not finish in 200ms");
}

#[test]
fn outside_a_pod_there_is_no_service_account() {
    let sandbox = Sandbox::new();
    sandbox.sadopt(&["init", "--env", "stage"]).success();
    sandbox.sadopt(&["scan", "--in-cluster"]).code(2).stderr_has("not a Pod");
}
