//! Tests of the whole program and its layers, in one binary so that they link once and share an
//! API server. Those on the real tools are ignored by `cargo test` and run by `scripts/test`.

#![cfg(test)]

pub mod support;

mod binding;
mod capture;
mod check;
mod cluster;
mod crashes;
mod diff;
mod docs;
mod exec;
mod formats;
mod harness;
mod init;
mod keys;
mod leaks;
mod main_job;
mod merging;
mod module;
mod moves;
mod pipelines;
mod program;
mod review;
mod rollback;
mod round_trip;
mod scan;
mod sops;
mod tour;
mod untidy;
mod values;
mod verify;
