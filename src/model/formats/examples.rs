//! Certificates and tokens for unit tests, here and in the layers above. They protect nothing.

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;

/// Valid from 2030-01-01 to 2030-04-01, and signed by [`AUTHORITY`].
pub const SERVER: &str = "\
-----BEGIN CERTIFICATE-----
MIHtMIGgoAMCAQICAQEwBQYDK2VwMBQxEjAQBgNVBAMMCWF1dGhvcml0eTAeFw0z
MDAxMDEwMDAwMDBaFw0zMDA0MDEwMDAwMDBaMBsxGTAXBgNVBAMMEHdlYi5leGFt
cGxlLnRlc3QwKjAFBgMrZXADIQBoP6Jqu2/WbFr7KRHXzgrf+37TCauESaHslKma
bUfEQaMQMA4wDAYDVR0TAQH/BAIwADAFBgMrZXADQQC+B22mDmhdEFVUBH8T/gNI
+Nsg7ynuBZHaVlAeJnGCf4h8VkIJS38Yhlz3fqaAbjVNsnFYBBDmbJrRsBNbxNUP
-----END CERTIFICATE-----
";

pub const SERVER_KEY: &str = "\
-----BEGIN PRIVATE KEY-----
MC4CAQAwBQYDK2VwBCIEIM6oRoNb0F+YD6umPhfDLdYMyyf4mMZn2FMZinso6vHP
-----END PRIVATE KEY-----
";

/// Valid until 2040-01-01.
pub const AUTHORITY: &str = "\
-----BEGIN CERTIFICATE-----
MIHpMIGcoAMCAQICAQEwBQYDK2VwMBQxEjAQBgNVBAMMCWF1dGhvcml0eTAeFw0z
MDAxMDEwMDAwMDBaFw00MDAxMDEwMDAwMDBaMBQxEjAQBgNVBAMMCWF1dGhvcml0
eTAqMAUGAytlcAMhAOzRLw+1oRtZW3rkYv4Id02NChDGz71VNh/7ZJH3QrqPoxMw
ETAPBgNVHRMBAf8EBTADAQH/MAUGAytlcANBACDTAT2nBWlwa1B71EXKAI7jvsjR
clD3WtEAYryphlREbanSmgiNeKjW0AXo9BVPXnbTqixOjQN4HhkPli6hUQA=
-----END CERTIFICATE-----
";

/// Valid until 2030-02-01.
pub const OLD_AUTHORITY: &str = "\
-----BEGIN CERTIFICATE-----
MIHxMIGkoAMCAQICAQEwBQYDK2VwMBgxFjAUBgNVBAMMDW9sZCBhdXRob3JpdHkw
HhcNMzAwMTAxMDAwMDAwWhcNMzAwMjAxMDAwMDAwWjAYMRYwFAYDVQQDDA1vbGQg
YXV0aG9yaXR5MCowBQYDK2VwAyEAY5lwl4vbw/5h10ukPMUf57kIbFl7fA2vDudt
nUHMpnCjEzARMA8GA1UdEwEB/wQFMAMBAf8wBQYDK2VwA0EAAin4SnEyYHIKl9/H
lG2kXl4r6wGb0ZnAUBuPU+bHOy7okqmvWlldX74vl698y+ItL5EvDF6hLqRMhXTx
CaZgBQ==
-----END CERTIFICATE-----
";

pub fn jwt(claims: &str) -> String {
    [r#"{"alg":"HS256"}"#, claims, "signature"]
        .map(|part| BASE64_URL_SAFE_NO_PAD.encode(part))
        .join(".")
}
