//! What is read from `sadopt.tf` is written so that it reads back the same.

#![no_main]

use sadopt::terraform::{BlocksFile, GuardForm};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let Ok(file) = BlocksFile::parse(text) else {
        return;
    };
    let written = file.render(&file.blocks, GuardForm::Removed).unwrap_or_default();
    let again = BlocksFile::parse(&written).ok().map(|file| file.blocks);
    assert_eq!(again, Some(file.blocks), "{text:?} became {written:?}");
});
