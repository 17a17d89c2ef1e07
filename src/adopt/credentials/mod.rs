//! Which values are credentials, and where other text holds one.

pub(super) mod recognise;
pub(super) mod within_text;
