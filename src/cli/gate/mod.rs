//! Making a plan, judging it, and reporting what was found.

pub(super) mod planner;
pub(super) mod report;
pub(super) mod review;
