//! Certificates and JWTs that have expired, or soon will.

use std::collections::HashMap;

use jiff::{SignedDuration, Timestamp};

use super::finding::{Finding, Place};
use super::values::{AuditedValue, Origin, how_to_replace, places_of};
use crate::adopt::counted;
use crate::model::{Certificate, FindingKind, Jwt, SecretBytes};
use crate::threads::map_all;

/// The findings for what expires before `now` plus `notice`. Copies of one thing are one finding.
pub fn expiring(values: &[AuditedValue], now: Timestamp, notice: SignedDuration) -> Vec<Finding> {
    let found = map_all(values, |value| (value, Expiring::all_in(&value.bytes)));
    let mut copies: HashMap<_, Vec<_>> = HashMap::new();
    for (value, things) in &found {
        for thing in things.iter().filter(|thing| thing.is_due(&value.origin, now, notice)) {
            copies
                .entry((thing.noun, thing.identity.expose(), thing.end))
                .or_default()
                .push(*value);
        }
    }
    let findings = copies.into_iter().map(|((noun, _, end), values)| {
        let date = end.strftime("%Y-%m-%d");
        // To the nearest day, so that a certificate just issued for 9 days has 9 left.
        let days = usize::try_from((end.duration_since(now).as_hours() + 12) / 24).unwrap_or(0);
        let (kind, message) = match days {
            _ if end <= now => (FindingKind::Expired, format!("a {noun} expired on {date}")),
            0 => (FindingKind::Expiring, format!("a {noun} expires within hours, on {date}")),
            _ => (
                FindingKind::Expiring,
                format!("a {noun} expires in {}, on {date}", counted(days, "day")),
            ),
        };
        let fix = how_to_replace(&values, " --from-file FILE");
        Finding { expires: Some(end), ..Finding::new(kind, places_of(&values), message, fix) }
    });
    findings.collect()
}

/// The Java and PKCS #12 keystores, whose certificates are not read.
pub fn keystores(values: &[AuditedValue]) -> Vec<Place> {
    let is_keystore = |value: &&AuditedValue| {
        let extension = value.place.key.as_ref().and_then(|key| key.as_str().rsplit('.').next());
        matches!(extension, Some("jks" | "p12" | "pfx"))
    };
    places_of(&Vec::from_iter(values.iter().filter(is_keystore))).into_iter().collect()
}

struct Expiring {
    noun: &'static str,
    /// Equal in its copies.
    identity: SecretBytes,
    start: Option<Timestamp>,
    end: Timestamp,
}

impl Expiring {
    fn all_in(value: &SecretBytes) -> Vec<Self> {
        let mut certificates = Certificate::all_in(value.expose());
        // A bundle of authorities often keeps old ones, and serves for as long as any is valid.
        if certificates.iter().all(|certificate| certificate.is_authority) {
            certificates = Vec::from_iter(
                certificates.into_iter().max_by_key(|certificate| certificate.not_after),
            );
        }
        let certificates = certificates.into_iter().map(|certificate| Self {
            noun: "certificate",
            identity: certificate.public_key.into(),
            start: Some(certificate.not_before),
            end: certificate.not_after,
        });
        let tokens = Jwt::all_in(value).into_iter().map(|Jwt { token, issued, expires }| Self {
            noun: "JWT",
            identity: token,
            start: issued,
            end: expires,
        });
        certificates.chain(tokens).collect()
    }

    fn is_due(&self, origin: &Origin, now: Timestamp, notice: SignedDuration) -> bool {
        let left = self.end.duration_since(now);
        // cert-manager and its like renew with a third of the lifetime left, which may be hours.
        let awaits_renewal = matches!(origin, Origin::Owned(_))
            && self.start.is_some_and(|start| left > self.end.duration_since(start) / 4);
        left <= notice && !awaits_renewal
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::examples::*;
    use crate::model::{AdoptPolicy, Owner};

    fn messages(text: &str, origin: Origin, day: &str) -> Vec<String> {
        let place = Place::new(&"app/db".parse().unwrap(), None);
        let value =
            AuditedValue { place, origin, bytes: text.to_owned().into(), credentials: Vec::new() };
        let now = format!("{day}T00:00:00Z").parse().unwrap();
        let findings = expiring(&[value], now, SignedDuration::from_hours(30 * 24));
        findings.into_iter().map(|finding| finding.message).collect()
    }

    #[test]
    fn what_ends_within_the_notice_is_found() {
        let token = jwt(r#"{"exp":1893456000}"#);
        for (text, day, expected) in [
            (SERVER, "2030-03-01", None),
            (SERVER, "2030-03-02", Some("a certificate expires in 30 days, on 2030-04-01")),
            (SERVER, "2030-04-01", Some("a certificate expired on 2030-04-01")),
            (
                &[SERVER, OLD_AUTHORITY].concat(),
                "2030-02-02",
                Some("a certificate expired on 2030-02-01"),
            ),
            (&[OLD_AUTHORITY, AUTHORITY].concat(), "2030-02-02", None),
            (
                &format!("token: {token}"),
                "2029-12-31",
                Some("a JWT expires in 1 day, on 2030-01-01"),
            ),
        ] {
            assert_eq!(messages(text, Origin::Stored, day), Vec::from_iter(expected), "{day}");
        }
    }

    #[test]
    fn a_controller_is_given_time_to_renew() {
        let owner = Owner {
            name: "cert-manager".into(),
            policy: AdoptPolicy::Skip,
            evidence: String::new(),
        };
        assert!(messages(SERVER, Origin::Owned(owner.clone()), "2030-03-05").is_empty());
        assert_eq!(messages(SERVER, Origin::Owned(owner), "2030-03-15").len(), 1);
    }
}
