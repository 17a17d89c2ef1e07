//! Any three texts merge or are refused. The input is the three, separated by NUL.

#![no_main]

use sadopt::yaml::{Policy, Side, Versions, merge};

libfuzzer_sys::fuzz_target!(|text: &str| {
    // sadopt strips a byte-order mark before it parses.
    let mut texts = text.split('\0').map(|text| text.trim_start_matches('\u{feff}').to_owned());
    let mut next = || texts.next().unwrap_or_default();
    let versions = Versions { base: next(), ours: next(), theirs: next() };
    let _ = merge(versions, Policy::PLAIN, &mut |_| Side::Theirs);
});
