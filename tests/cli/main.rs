//! Tests of the whole program and its layers, in one binary so that they link once and share an
//! API server. Those on the real tools are ignored by `cargo test` and run by `scripts/test`.

#![cfg(test)]

pub mod support;

mod commands;
mod interop;
mod project;
mod promises;
