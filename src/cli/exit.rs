//! The exit codes.

/// How a command ended, when it did not fail.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Exit(pub u8);

impl Exit {
    pub const DONE: Self = Self(0);
    pub const FINDINGS: Self = Self(1);
    pub const FAILED: Self = Self(2);

    pub fn findings_if(found: bool) -> Self {
        if found { Self::FINDINGS } else { Self::DONE }
    }
}
