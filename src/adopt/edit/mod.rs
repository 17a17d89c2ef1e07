//! Edits of a Secret that the inventory already declares.

pub(super) mod release;
pub(super) mod rename;
pub(super) mod set;
