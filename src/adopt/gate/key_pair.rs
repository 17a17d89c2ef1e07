//! Keeps a private key that is not its certificate's out of the cluster.
//!
//! `set` changes one key at a time, so the repository may hold such a pair for a while. The gate is
//! where it stops.

use super::hazard::Hazard;
use crate::model::{Certificate, KeyMatch, SecretBytes, SecretData, TLS_CERT, TLS_KEY};
use crate::terraform::PlannedSecret;

/// `None` unless the data has a certificate in `tls.crt`, and a `tls.key`.
pub fn check_key_pair(data: &SecretData) -> Option<KeyMatch> {
    check([TLS_CERT, TLS_KEY].map(|key| data.get(key)?.decode().ok()))
}

/// A pair that the Secret has already is not the apply's doing, and so is no hazard.
pub fn mismatched_key(
    present: Option<&PlannedSecret>,
    after: &PlannedSecret,
    stored: Option<&SecretData>,
) -> Option<Hazard> {
    let bytes = |secret: &PlannedSecret, key: &str| secret.values.get(key)?.bytes().cloned();
    // A plan does not show write-only data.
    let hidden = |key: &str| stored.filter(|_| after.is_write_only())?.get(key)?.decode().ok();
    let old = [TLS_CERT, TLS_KEY].map(|key| bytes(present?, key));
    let new = [TLS_CERT, TLS_KEY].map(|key| bytes(after, key).or_else(|| hidden(key)));
    (new != old && check(new) == Some(KeyMatch::Differs)).then_some(Hazard::MismatchedKey)
}

fn check([certificate, key]: [Option<SecretBytes>; 2]) -> Option<KeyMatch> {
    Some(Certificate::of_server(certificate?.expose()).ok()?.check_key(key?.expose()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Base64Value;
    use crate::model::examples::{AUTHORITY, SERVER, SERVER_KEY};
    use crate::repo::examples::live;

    fn pair(certificate: &str) -> SecretData {
        let values = [(TLS_CERT, certificate), (TLS_KEY, SERVER_KEY)];
        values
            .map(|(key, text)| (key.parse().unwrap(), Base64Value::encode(text.as_bytes())))
            .into()
    }

    #[test]
    fn only_a_mismatch_that_the_apply_makes_is_a_hazard() {
        let [right, wrong] = [SERVER, AUTHORITY].map(|certificate| {
            let mut secret = live("");
            secret.data = pair(certificate);
            PlannedSecret::of_live(&secret)
        });
        let stops = |present, after| mismatched_key(present, after, None).is_some();
        assert!(stops(Some(&right), &wrong) && stops(None, &wrong));
        assert!(!stops(Some(&wrong), &wrong) && !stops(Some(&wrong), &right));

        let write_only = PlannedSecret { revision: Some(1), ..PlannedSecret::default() };
        assert!(mismatched_key(Some(&right), &write_only, Some(&pair(AUTHORITY))).is_some());
    }
}
