//! The promises of docs/safety.md, each across all commands.

mod all_or_nothing;
mod annotations;
mod environments_apart;
mod no_change_is_lost;
mod no_leaks;
mod no_lock_in;
mod one_rule;
mod right_cluster;
mod safe_apply;
mod stored_formats;
mod untidy_input;
mod values_out_of_state;
