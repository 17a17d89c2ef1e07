//! The manual, the examples, and the code's own rules.

mod ci_examples;
mod docs;
mod harness;
mod layers;
mod recipes;
mod tour;
