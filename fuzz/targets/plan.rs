//! A plan is judged or refused.

#![no_main]

use sadopt::adopt::Verifier;
use sadopt::terraform::Plan;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Ok(plan) = Plan::read(bytes.to_vec()) {
        Verifier::default().judge(&plan);
        plan.instances_in_state();
    }
});
