//! Where `set` and `create` get a value from, and what they say of it.

use std::io::{self, IsTerminal};
use std::path::Path;

use miette::miette;
use zeroize::Zeroizing;

use super::error::{Error, Result};
use super::invocation::{Invocation, read_input};
use crate::adopt::check_key_pair;
use crate::model::{
    KeyMatch, MAX_DATA_BYTES, RandomOptions, SecretBytes, SecretEdit, TLS_CERT, TLS_KEY,
};

pub const GENERATED_LENGTH: usize = 32;

pub fn value_in_argument() -> Error {
    miette!(
        "a value is never taken from an argument, where other users and the shell's history see it"
    )
}

/// A value from a hidden prompt, or from standard input if that is no terminal.
pub fn ask_or_read(cx: &Invocation<'_>, question: &str) -> Result<SecretBytes> {
    if io::stdin().is_terminal() {
        cx.ui.secret(question)
    } else {
        Ok(read_input(Path::new("-"))?.into())
    }
}

pub fn generate(length: usize) -> Result<SecretBytes> {
    draw_password(RandomOptions { length, special: false })
}

/// Random bytes that are not among the characters are dropped, so each of those is equally likely.
pub fn draw_password(RandomOptions { length, special }: RandomOptions) -> Result<SecretBytes> {
    /// Those of Terraform's `random_password`.
    const SPECIAL: &[u8] = b"!@#$%&*()-_=+[]{}<>:?";
    if length > MAX_DATA_BYTES {
        return Err(miette!("a random value of {length} characters does not fit into a Secret"));
    }
    let is_allowed =
        |byte: &&u8| byte.is_ascii_alphanumeric() || (special && SPECIAL.contains(byte));
    let mut value = Vec::with_capacity(length);
    let mut random = Zeroizing::new([0; 256]);
    while value.len() < length {
        getrandom::fill(&mut *random)
            .map_err(|error| miette!("{error}").context("the system gave no random bytes"))?;
        let missing = length - value.len();
        value.extend(random.iter().filter(is_allowed).take(missing));
    }
    Ok(value.into())
}

/// `what` names the value in the warning.
pub fn warn_of_newline(cx: &Invocation<'_>, what: &str, value: &SecretBytes) {
    if value.expose().strip_suffix(b"\n").is_some_and(|line| !line.contains(&b'\n')) {
        cx.ui.warn(format!(
            "{what} ends in a newline, which is stored too; `printf %s` adds none, unlike `echo`"
        ));
    }
}

pub fn warn_of_key_pair(cx: &Invocation<'_>, edit: &SecretEdit) {
    let (secret, [before, after]) =
        (&edit.secret, [&edit.before, &edit.after].map(|side| side.values.as_ref()));
    let is_same =
        |key| before.and_then(|data| data.get(key)) == after.and_then(|data| data.get(key));
    match after.filter(|_| !(is_same(TLS_CERT) && is_same(TLS_KEY))).and_then(check_key_pair) {
        Some(KeyMatch::Differs) => cx.ui.warn(format!(
            "`tls.key` of {secret} is not the private key of its `tls.crt`; `sadopt apply` stops until both are set"
        )),
        Some(KeyMatch::Unknown) => cx.ui.warn(format!(
            "`tls.key` of {secret} is a kind of key that sadopt cannot hold against the certificate"
        )),
        Some(KeyMatch::Matches) | None => {}
    }
}
