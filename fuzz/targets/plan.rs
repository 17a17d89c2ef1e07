//! A plan is judged or refused.

#![no_main]

use sadopt::adopt::{Gate, Scope};
use sadopt::terraform::Plan;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Ok(plan) = Plan::read(bytes.to_vec()) {
        let (stored, histories) = (&Default::default(), &Default::default());
        let scope = &Scope::WholeUnit;
        Gate { stored, resources: &[], mocks: &[], missing_namespaces: &[], scope, live: None, histories }.judge(&plan);
        plan.instances_in_state();
    }
});
