//! Every type of key, and every place where one may be.

use std::fs;

use sadopt::sops::{SopsConfig, WrappedDataKey};

use super::*;
use crate::support::{Daemon, Stack, free_ports, wait_until};

/// Makes a key outside the places that are searched. Gives its public and its private text.
fn age_key(sandbox: &Sandbox, options: &[&str]) -> (String, String) {
    let private = sandbox.run(tools::current("age-keygen"), options).success().stdout;
    let public = private.lines().find_map(|line| line.strip_prefix("# public key: ")).unwrap();
    (public.to_owned(), private)
}

/// With this rule, sops reads a file that is made here, and the other way round.
#[track_caller]
fn both_ways(sandbox: &Sandbox, rule: Value) {
    sandbox.write(".sops.yaml", json!({"creation_rules": [rule]}).to_string());
    let theirs = open(sandbox, &encrypt(sandbox, VALUES)).unwrap_or_else(|error| panic!("{error}"));
    assert_eq!(clear(&theirs), data(VALUES));

    let config =
        SopsConfig::parse(sandbox.read(".sops.yaml"), &sandbox.path(".sops.yaml")).unwrap();
    let rule = config.rule_for(&sandbox.path("file.yaml")).unwrap();
    assert!(rule.key_groups.is_like(&theirs.encrypted().key_groups()));
    let ours = DecryptedFile::create(&rule, &keyring(sandbox)).unwrap();
    let text = ours
        .apply(&[set(&["app"], map(&[("password", "b2xk"), ("user", "YWRtaW4=")]))])
        .unwrap()
        .unwrap();
    assert_eq!(data(&decrypt(sandbox, &text)), data(VALUES));
}

#[test]
#[ignore = "needs the real tools"]
fn post_quantum_and_ssh_keys() {
    let sandbox = Sandbox::new();
    let ours = sandbox.recipient();
    let (post_quantum, private) = age_key(&sandbox, &["-pq"]);
    both_ways(&sandbox, json!({"age": format!("{post_quantum},{ours}")}));
    sandbox.write(sandbox.key_file(), private);
    both_ways(&sandbox, json!({"age": post_quantum}));

    fs::create_dir(sandbox.home(".ssh")).unwrap();
    for kind in ["ed25519", "rsa"] {
        let file = sandbox.home(format!(".ssh/id_{kind}"));
        let arguments = ["-q", "-t", kind, "-N", "", "-C", "laptop", "-f", file.to_str().unwrap()];
        sandbox.run(tools::everyday("ssh-keygen"), &arguments).success();
        both_ways(
            &sandbox,
            json!({"age": [ours, sandbox.read(file.with_extension("pub")).trim()]}),
        );
    }
}

#[test]
#[ignore = "needs the real tools"]
fn key_groups_take_their_threshold() {
    let sandbox = Sandbox::new();
    let [a, b, c] = [(); 3].map(|()| age_key(&sandbox, &[]));
    sandbox.write(sandbox.key_file(), format!("{}{}", a.1, c.1));
    both_ways(&sandbox, json!({"key_groups": [{"age": [b.0, c.0]}]}));
    both_ways(
        &sandbox,
        json!({"shamir_threshold": 2, "key_groups": [{"age": [a.0]}, {"age": [b.0]}, {"age": [c.0]}]}),
    );

    sandbox.write(sandbox.key_file(), a.1);
    let message = open(&sandbox, &sandbox.read("file.yaml")).unwrap_err().to_string();
    assert!(
        message.starts_with("it takes keys from 2 groups, and yours open 1")
            && message.contains(&b.0),
        "{message}"
    );
}

#[test]
#[ignore = "needs the real tools"]
fn keys_are_pooled_and_a_command_runs_only_when_needed() {
    let mut sandbox = Sandbox::new();
    configure(&sandbox, json!({}));
    let file = encrypt(&sandbox, VALUES);
    let key = sandbox.read(sandbox.key_file());
    let script = sandbox
        .write_script("print key", &format!("echo \"$SOPS_AGE_RECIPIENT\" >\"$1\"; echo {key}"));
    sandbox.set_env(
        "SOPS_AGE_KEY_CMD",
        format!("'{}' '{}'", script.display(), sandbox.path("asked").display()),
    );
    sandbox.set_env("SOPS_AGE_KEY_FILE", sandbox.path("missing"));
    open(&sandbox, &file).unwrap();
    assert!(!sandbox.path("asked").exists());

    fs::remove_file(sandbox.key_file()).unwrap();
    open(&sandbox, &file).unwrap();
    assert_eq!(sandbox.read("asked").trim(), sandbox.recipient());

    let other = age_key(&sandbox, &[]).1;
    let from = |name, value: String| {
        EncryptedFile::parse(file.clone()).unwrap().decrypt(&Keyring::from_vars([(name, value)]))
    };
    from("SOPS_AGE_KEY", format!("{} {key}", other.trim())).unwrap();
    let saved_on_windows: Vec<u8> = format!("\u{feff}# key\r\n{}\r\n", key.trim())
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    from("SOPS_AGE_KEY_FILE", sandbox.write("key.txt", saved_on_windows).display().to_string())
        .unwrap();
}

#[test]
#[ignore = "needs the real tools"]
fn without_a_key_the_error_lists_recipients_and_places() {
    let mut sandbox = Sandbox::new();
    let (stranger, _) = age_key(&sandbox, &[]);
    configure(&sandbox, json!({"age": stranger}));
    let file = encrypt(&sandbox, VALUES);
    sandbox.set_env("SOPS_AGE_KEY", "AGE-SECRET-KEY-1HUNTER2");
    let message = open(&sandbox, &file).unwrap_err().to_string();
    insta::assert_snapshot!(message.replace(&stranger, "age1…").replace(sandbox.home("").to_str().unwrap(), "~/"), @r"
    you hold no key that opens it
    It is encrypted for:
      age age1…
    An age key was sought in:
      SOPS_AGE_KEY: line 1 is not an age private key
      SOPS_AGE_KEY_FILE: not set
      SOPS_AGE_KEY_CMD: not set
      ~/.config/sops/age/keys.txt: 1 key, which does not fit
    ");
}

/// A GnuPG home whose agent is stopped at the end.
struct Gpg(Sandbox);

impl Drop for Gpg {
    fn drop(&mut self) {
        self.0.run(tools::everyday("gpgconf"), &["--kill", "all"]);
    }
}

#[test]
#[ignore = "needs the real tools"]
fn pgp_goes_through_the_key_service() {
    let mut gpg = Gpg(Sandbox::with_stack(Stack::Current));
    let sandbox = &mut gpg.0;
    let run = |arguments: &[&str]| sandbox.run(tools::everyday("gpg"), arguments).success().stdout;
    run(&[
        "--batch",
        "--passphrase",
        "",
        "--quick-gen-key",
        "test@example.test",
        "rsa2048",
        "encr",
        "never",
    ]);
    let listing = run(&["-K", "--with-colons"]);
    let fingerprint =
        listing.lines().find_map(|line| line.strip_prefix("fpr:")).unwrap().trim_matches(':');
    both_ways(
        sandbox,
        json!({"key_groups": [{"pgp": [fingerprint]}, {"age": [sandbox.recipient()]}]}),
    );
    both_ways(sandbox, json!({"pgp": fingerprint}));
    assert_eq!(
        fs::read_dir(sandbox.path("../tmp")).unwrap().count(),
        0,
        "the socket is left behind"
    );

    let without_sops = Keyring::from_vars([("PATH", sandbox.path(""))]);
    let message = EncryptedFile::parse(sandbox.read("file.yaml"))
        .unwrap()
        .decrypt(&without_sops)
        .unwrap_err()
        .to_string();
    assert!(
        message.contains(&format!("pgp {fingerprint}: this type of key needs the sops program")),
        "{message}"
    );
}

#[test]
#[ignore = "needs the real tools"]
fn vault_transit_goes_through_the_key_service() {
    let mut sandbox = Sandbox::with_stack(Stack::Current);
    let [port] = free_ports();
    let folder = tempfile::tempdir().unwrap();
    let options = format!(
        "server -dev -dev-no-store-token -dev-root-token-id=test -dev-listen-address=127.0.0.1:{port}"
    );
    let _vault = Daemon::start("vault", &options, folder.path());
    sandbox.set_env("VAULT_ADDR", format!("http://127.0.0.1:{port}"));
    sandbox.set_env("VAULT_TOKEN", "test");
    let vault = |arguments: &[&str]| sandbox.run(tools::current("vault"), arguments);
    wait_until("vault", || {
        vault(&["secrets", "enable", "-path=team/sops", "transit"]).status == Some(0)
    });
    vault(&["write", "-f", "team/sops/keys/main"]).success();
    let uri = format!("http://127.0.0.1:{port}/v1/team/sops/keys/main");
    both_ways(&sandbox, json!({"hc_vault_transit_uri": uri}));

    let file = open(&sandbox, &sandbox.read("file.yaml")).unwrap();
    let wrapped_key =
        WrappedDataKey::new(&file.encrypted().key_groups(), &keyring(&sandbox)).unwrap();
    assert_eq!(data(&decrypt(&sandbox, &file.rekey(&wrapped_key).unwrap())), data(VALUES));

    sandbox.set_env("VAULT_TOKEN", "wrong");
    let message = open(&sandbox, &sandbox.read("file.yaml")).unwrap_err().to_string();
    assert!(message.contains(&uri) && message.contains("permission denied"), "{message}");
}

#[test]
#[ignore = "needs the real tools"]
fn a_key_service_that_sops_would_ask_is_asked() {
    let (holder, mut sandbox) = (Sandbox::new(), Sandbox::new());
    configure(&holder, json!({}));
    let file = encrypt(&holder, VALUES);
    let ([port], socket) = (free_ports(), holder.home("socket").display().to_string());
    for (network, address) in [("unix", socket), ("tcp", format!("127.0.0.1:{port}"))] {
        let mut command = holder.command(tools::current("sops"));
        command.args(["keyservice", "--network", network, "--address", &address]);
        let mut service = command.stderr(std::process::Stdio::null()).spawn().unwrap();
        let absent = sandbox.home("absent").display().to_string();
        sandbox.set_env("SOPS_KEYSERVICE", format!("unix://{absent},{network}://{address}"));
        wait_until("the key service opens the file", || open(&sandbox, &file).is_ok());
        let theirs = decrypt(&sandbox, &file);
        service.kill().unwrap();
        service.wait().unwrap();
        assert_eq!(data(&theirs), data(VALUES));
        assert!(open(&sandbox, &file).unwrap_err().to_string().contains(&address));
    }
}
