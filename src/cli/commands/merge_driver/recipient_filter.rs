//! Which of the recipients that only one side has may read a merged file.

use std::path::Path;

use crate::cli::{Invocation, describe};
use crate::repo::{Branches, Git};
use crate::sops::Recipient;
use crate::yaml::Side;

/// Keeps out a recipient who was removed, or may have been. That must not fail the merge: when git
/// merges two common ancestors, it would go on with one of them unmerged.
pub fn recipient_filter<'a>(
    cx: &'a Invocation<'_>,
    git: Git<'a>,
    branches: Branches,
    path: &'a Path,
) -> impl FnMut(Side, &Recipient) -> bool + 'a {
    move |side, recipient| {
        let file = path.display();
        let reason = match branches.has_removed(&git, path, side, recipient) {
            Ok(false) => {
                if side == Side::Ours {
                    cx.ui.note(format!("This merge lets `{recipient}` read {file}."));
                }
                return true;
            }
            Ok(true) => "one side has removed it".to_owned(),
            Err(error) => describe(error),
        };
        cx.ui.warn(format!(
            "`{recipient}` cannot read the merged {file}, because {reason}; afterwards, `sadopt \
             keys remove` takes it out of .sops.yaml too, and `sadopt keys add` lets it in"
        ));
        false
    }
}
