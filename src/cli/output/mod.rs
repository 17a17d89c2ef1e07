//! Everything that is printed or asked.

pub(super) mod hidden_input;
pub(super) mod markdown;
pub(super) mod prompt;
pub(super) mod suggestion;
pub(super) mod table;
pub(super) mod target;
pub(super) mod text;
pub(super) mod ui;
