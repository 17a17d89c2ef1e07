//! Arguments that several commands share.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::{Args, ColorChoice, ValueEnum};
use jiff::SignedDuration;

use crate::adopt::{Pattern, Selector};
use crate::cli::Result;
use crate::model::{EnvName, LabelSelector, Namespace};

#[derive(Args, Debug)]
#[command(next_help_heading = "Global options", next_display_order = 100)]
pub struct GlobalArgs {
    /// Run as if started in this folder
    #[arg(short = 'C', global = true, value_name = "DIR")]
    pub directory: Option<PathBuf>,
    /// The environment to work on
    #[arg(
        short,
        long,
        global = true,
        env = "SADOPT_ENV",
        hide_env_values = true,
        value_name = "NAME"
    )]
    env: Option<String>,
    /// Whether the environment was given on the command line, and not just exported.
    #[arg(skip)]
    pub is_env_typed: bool,
    /// The kubeconfig context; the current one is never used
    #[arg(long, global = true, env = "KUBE_CONTEXT", hide_env_values = true, value_name = "NAME")]
    context: Option<String>,
    /// The kubeconfig to read instead of KUBECONFIG or ~/.kube/config
    #[arg(long, global = true, value_name = "FILE")]
    pub kubeconfig: Option<PathBuf>,
    /// Use the service account of the Pod that sadopt runs in
    #[arg(long, global = true, conflicts_with = "kubeconfig")]
    pub in_cluster: bool,
    /// Vouch for a cluster that cannot be identified; a different one is still refused
    #[arg(long, global = true)]
    pub trust_cluster: bool,
    /// The terraform or tofu to run, also beneath Terragrunt
    #[arg(
        long,
        global = true,
        env = "SADOPT_TF_PATH",
        hide_env_values = true,
        value_name = "PROGRAM"
    )]
    tf_path: Option<OsString>,
    /// The deadline of each request, such as 10s or 2m
    #[arg(long, global = true, default_value = "30s", value_parser = timeout, value_name = "TIME")]
    pub request_timeout: Duration,
    /// When to use colour
    #[arg(long, global = true, default_value = "auto", value_name = "WHEN")]
    pub color: ColorChoice,
    /// Print results, warnings and errors only
    #[arg(short, long, global = true, conflicts_with = "verbose")]
    pub quiet: bool,
    /// Also say which files and cluster are used, and list what is unchanged
    #[arg(short, long, global = true)]
    pub verbose: bool,
}

// CI systems set a variable that has no value to the empty string.
impl GlobalArgs {
    pub fn env(&self) -> Result<Option<EnvName>> {
        Ok(self.env.as_deref().filter(|name| !name.is_empty()).map(str::parse).transpose()?)
    }

    pub fn tf_path(&self) -> Option<&Path> {
        self.tf_path.as_deref().filter(|program| !program.is_empty()).map(Path::new)
    }

    pub fn context(&self) -> Option<&str> {
        self.context.as_deref().filter(|name| !name.is_empty())
    }
}

/// As in kubectl, a bare number is seconds.
fn timeout(text: &str) -> Result<Duration, &'static str> {
    let duration = text.parse().map(SignedDuration::from_secs).or_else(|_| text.parse());
    let duration = duration.ok().filter(|time| time.is_positive() && time.as_hours() < 24);
    duration.map(|time| time.unsigned_abs()).ok_or("expected a time such as 10s or 2m, under a day")
}

#[derive(Args, Debug)]
pub struct SelectorArgs {
    /// Secrets as namespace/name; either part may be a glob
    #[arg(value_name = "SELECTOR")]
    patterns: Vec<Pattern>,
    /// Only this namespace; may be repeated
    #[arg(short, long = "namespace", value_name = "NAMESPACE", value_delimiter = ',')]
    namespaces: Vec<Namespace>,
    /// Every namespace
    #[arg(short = 'A', long, conflicts_with = "namespaces")]
    pub all_namespaces: bool,
    /// Only Secrets with these labels, as in kubectl
    #[arg(short, long = "selector", value_name = "LABELS")]
    labels: Option<LabelSelector>,
    /// Leave out Secrets that match this selector, such as 'kube-system/*'; may be repeated
    #[arg(long, value_name = "SELECTOR")]
    exclude: Vec<Pattern>,
}

impl SelectorArgs {
    /// Whether nothing was asked for. Exclusions alone do not count.
    pub fn is_empty(&self) -> bool {
        self.patterns.is_empty()
            && self.namespaces.is_empty()
            && self.labels.is_none()
            && !self.all_namespaces
    }

    /// Whether it may leave out a Secret.
    pub fn narrows(&self) -> bool {
        !(self.patterns.is_empty()
            && self.namespaces.is_empty()
            && self.labels.is_none()
            && self.exclude.is_empty())
    }

    pub fn selector(&self) -> Result<Selector> {
        self.selector_with(None)
    }

    pub fn selector_with(&self, pattern: Option<Pattern>) -> Result<Selector> {
        let Self { patterns, namespaces, labels, exclude, .. } = self;
        let patterns = patterns.iter().cloned().chain(pattern).collect();
        Ok(Selector::new(patterns, namespaces.clone(), labels.clone(), exclude.clone())?)
    }
}

/// For the commands that judge a plan.
#[derive(Args, Debug)]
pub struct AllowArgs {
    /// Accept the findings for these Secrets, such as a deletion or the undoing of a change made in
    /// the cluster; a key, namespace/name, glob or address, and may be repeated
    #[arg(long = "allow", value_name = "SELECTOR")]
    pub names: Vec<String>,
}

/// For every command that writes.
#[derive(Args, Debug)]
pub struct WriteArgs {
    /// Go ahead without asking
    #[arg(short, long)]
    pub yes: bool,
    /// Print the plan and change nothing
    #[arg(long)]
    pub dry_run: bool,
    /// The form of the result
    #[arg(short, long, default_value = "text", value_name = "FORMAT")]
    pub output: Format,
}

/// For commands whose result is a report.
#[derive(Args, Debug)]
pub struct OutputArgs {
    /// The form of the result
    #[arg(short, long, default_value = "text", value_name = "FORMAT")]
    pub output: Format,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Format {
    Text,
    Json,
    Markdown,
}
