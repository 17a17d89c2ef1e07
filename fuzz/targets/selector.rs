//! What is typed on the command line is parsed or refused, and a resource key stays text in HCL.

#![no_main]

use sadopt::adopt::Pattern;
use sadopt::model::LabelSelector;
use sadopt::terraform::{Instance, Resource};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let _ = (text.parse::<Pattern>(), text.parse::<LabelSelector>(), Instance::parse(text));
    if let Ok(key) = text.parse() {
        let instance =
            Resource::try_from("kubernetes_secret.this".to_owned()).unwrap().instance(key);
        assert_eq!(Instance::parse(&instance.to_string()), Some(instance));
    }
});
