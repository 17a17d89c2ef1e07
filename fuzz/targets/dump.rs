//! A dump is read or refused, and each Secret in it survives a backup's form.

#![no_main]

use sadopt::cluster::read_dump;
use sadopt::model::Secret;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    for secret in read_dump(bytes.to_vec()).unwrap_or_default() {
        let again = Secret::from_json(secret.manifest()).unwrap();
        assert!(again.reference == secret.reference && again.data == secret.data);
    }
});
