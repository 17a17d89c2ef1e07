//! Runs the commands that the manual shows.

use std::fs;
use std::path::Path;

use super::{Output, Sandbox};

/// The fenced blocks of one language in `text`.
pub fn blocks(text: &str, language: &str) -> Vec<String> {
    let fenced = text.split("```").skip(1).step_by(2);
    fenced
        .filter_map(|block| Some(block.strip_prefix(language)?.strip_prefix('\n')?.to_owned()))
        .collect()
}

/// The text of a page, by its path in the project.
#[track_caller]
pub fn page(path: &str) -> String {
    fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join(path)).unwrap()
}

/// The text under one `## ` heading of a page.
#[track_caller]
pub fn section(path: &str, heading: &str) -> String {
    let text = page(path);
    let (_, rest) = text
        .split_once(&format!("\n## {heading}\n"))
        .unwrap_or_else(|| panic!("no {heading:?} in {path}"));
    rest.split("\n## ").next().unwrap().to_owned()
}

impl Sandbox {
    /// Runs `commands` in `folder`, with sadopt on `PATH`, until one fails.
    pub fn shell(&self, folder: &str, commands: &str) -> Output {
        let script = format!("PATH=${{0%/*}}:$PATH\ncd ./{folder}\n{commands}");
        self.run("bash", &["-exo", "pipefail", "-c", &script, env!("CARGO_BIN_EXE_sadopt")])
    }

    /// Runs the `sh` blocks of one section of the manual.
    #[track_caller]
    pub fn follow(&self, folder: &str, page: &str, heading: &str) -> Output {
        let commands = blocks(&section(page, heading), "sh").concat();
        assert!(!commands.is_empty(), "{heading:?} has no commands");
        self.shell(folder, &commands)
    }
}
