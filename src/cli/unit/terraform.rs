//! Runs Terraform's commands in a unit, and shows how they are getting on.

use std::env;
use std::ffi::{OsStr, OsString};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use miette::{Context, IntoDiagnostic};

use crate::cli::{ChildEnvironment, Result, Ui};
use crate::model::SecretBytes;
use crate::terraform::{
    ApplyCommand, Finished, Plan, PrivateFile, Progress, RunError, State, run_to_end,
};

/// How often a log without a terminal is told that the work goes on.
const HEARTBEAT: Duration = Duration::from_secs(30);

/// The exit code of `plan -detailed-exitcode` for a plan that is not empty.
const HAS_CHANGES: u8 = 2;

/// Where a command's own output goes. Its errors are shown in any case.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Echo {
    /// It holds values in clear.
    Never,
    IfVerbose,
    /// The user gave the command, and expects its output in the usual place.
    Always,
}

/// Terraform, OpenTofu or Terragrunt, at one unit.
pub struct Terraform<'a> {
    ui: &'a Ui,
    child: &'a ChildEnvironment,
    program: PathBuf,
    folder: PathBuf,
    /// The command of the user's that is being carried out in steps.
    given: Option<&'a ApplyCommand>,
}

impl<'a> Terraform<'a> {
    pub fn in_folder(
        ui: &'a Ui,
        child: &'a ChildEnvironment,
        program: PathBuf,
        folder: PathBuf,
    ) -> Self {
        Self { ui, child, program, folder, given: None }
    }

    pub fn following(self, command: &'a ApplyCommand) -> Self {
        Self { given: Some(command), ..self }
    }

    /// A plan, in a file that has no name in any folder.
    pub fn plan(&self, options: &[OsString]) -> Result<PrivateFile> {
        let file = self.plan_file(&SecretBytes::default())?;
        let mut out = OsString::from("-out=");
        out.push(file.path());
        let echo = if self.given.is_some() { Echo::Always } else { Echo::IfVerbose };
        self.run("Planning", &["plan"], &[options, &["-input=false".into(), out]].concat(), echo)?;
        Ok(file)
    }

    /// An option for a plan that mostly waits for the API server, unless the user has chosen a number.
    pub fn more_parallelism() -> Option<OsString> {
        let is_chosen = |name| env::var(name).is_ok_and(|options| options.contains("-parallelism"));
        (!is_chosen("TF_CLI_ARGS") && !is_chosen("TF_CLI_ARGS_plan"))
            .then(|| "-parallelism=40".into())
    }

    /// A plan that skips the refresh, unless it has any change.
    pub fn plan_if_empty(&self) -> Result<Option<PrivateFile>> {
        match self.plan(&["-refresh=false".into(), "-detailed-exitcode".into()]) {
            Err(error)
                if error.downcast_ref().and_then(RunError::exit_code) == Some(HAS_CHANGES) =>
            {
                Ok(None)
            }
            file => file.map(Some),
        }
    }

    pub fn plan_file(&self, content: &SecretBytes) -> Result<PrivateFile> {
        let file = PrivateFile::new(content, &format!("{}-plan", self.child.env));
        file.into_diagnostic().context("cannot make a file for the plan")
    }

    pub fn show(&self, plan: &Path) -> Result<Plan> {
        let json =
            self.run("Reading the plan", &["show"], &["-json".into(), plan.into()], Echo::Never)?;
        Plan::read(json.expose().to_vec()).context("cannot read the plan")
    }

    pub fn apply(&self, plan: &Path) -> Result<(), RunError> {
        self.run("Applying", &["apply"], &["-input=false".into(), plan.into()], Echo::IfVerbose)
            .map(drop)
    }

    /// Has the state record what is live at `address`.
    pub fn refresh(&self, address: &str) -> Result<(), RunError> {
        let options =
            ["-input=false", "-refresh-only", "-auto-approve", &format!("-target={address}")]
                .map(OsString::from);
        self.run("Refreshing", &["apply"], &options, Echo::IfVerbose).map(drop)
    }

    pub fn state(&self) -> Result<State> {
        Ok(State::read(&self.run("Reading the state", &["state", "pull"], &[], Echo::Never)?)?)
    }

    /// Makes `state` the unit's state. It is never forced, so it fails if anyone has written meanwhile.
    pub fn push_state(&self, state: &SecretBytes) -> Result<()> {
        let file = PrivateFile::new(state, &format!("{}-state", self.child.env)).into_diagnostic();
        let file = file.context("cannot make a file for the state")?;
        self.run("Writing the state", &["state", "push"], &[file.path().into()], Echo::IfVerbose)?;
        Ok(())
    }

    /// The command for one step, with the words that the user gave for every step.
    pub fn command(&self, subcommand: &[&str], options: &[OsString]) -> std::process::Command {
        let mut command = self.child.command(&self.program);
        command.current_dir(&self.folder);
        // Terraform and its providers spend a quarter of their time on garbage at Go's default of 100.
        if env::var_os("GOGC").is_none() {
            command.env("GOGC", "400");
        }
        match self.given {
            Some(given) => {
                command.args(&given.leading).args(subcommand).args(&given.for_all);
                // An ephemeral variable is not in the plan, and Terraform 1.5 refuses -var beside one.
                command
                    .envs(given.variables().map(|(name, value)| (format!("TF_VAR_{name}"), value)));
                command.env_remove("TF_CLI_ARGS_apply").env_remove("TF_CLI_ARGS_plan")
            }
            None => command.args(subcommand).env("TG_NO_COLOR", "true"),
        };
        command.args(options);
        command
    }

    /// Runs a step, after `init` if it turns out to need that. Gives its standard output.
    fn run(
        &self,
        doing: &str,
        subcommand: &[&str],
        options: &[OsString],
        echo: Echo,
    ) -> Result<SecretBytes, RunError> {
        let mut finished = self.attempt(doing, subcommand, options, echo)?;
        if finished.needs_init() && self.given.is_none() {
            let init =
                self.attempt("Initialising", &["init"], &["-input=false".into()], Echo::IfVerbose)?;
            self.require_success(&["init"], &init, Echo::IfVerbose)?;
            finished = self.attempt(doing, subcommand, options, echo)?;
        }
        self.require_success(subcommand, &finished, echo)?;
        Ok(finished.stdout)
    }

    fn attempt(
        &self,
        doing: &str,
        subcommand: &[&str],
        options: &[OsString],
        echo: Echo,
    ) -> Result<Finished, RunError> {
        let no_color = (self.given.is_none() && subcommand.len() == 1).then(|| "-no-color".into());
        let mut command = self.command(subcommand, &[no_color.as_slice(), options].concat());
        if echo != Echo::Always {
            // Otherwise Terragrunt may wrap each line that Terraform prints in a log record.
            command
                .env("TG_TF_FORWARD_STDOUT", "true")
                .env("TG_LOG_FORMAT", "pretty")
                .env_remove("TG_LOG_CUSTOM_FORMAT");
        }
        let is_echoed = self.is_echoed(echo);
        let spinner = self.ui.spinner(doing, !is_echoed);
        let (mut last_note, mut has_said_stopping) = (Instant::now(), false);
        let finished = run_to_end(&mut command, |Progress { stdout, stderr, is_stopping }| {
            spinner.tick();
            if is_echoed {
                let _ = match echo {
                    Echo::Always => io::stdout().write_all(stdout),
                    _ => io::stderr().write_all(stdout),
                };
                let _ = io::stderr().write_all(stderr);
            } else if spinner.is_hidden() && last_note.elapsed() > HEARTBEAT {
                last_note = Instant::now();
                self.ui.note(format!("{doing}: {}s so far", spinner.elapsed().as_secs()));
            }
            if is_stopping && !std::mem::replace(&mut has_said_stopping, true) {
                spinner
                    .suspend(|| self.ui.warn("waiting for Terraform to stop and unlock its state"));
            }
        });
        finished.map_err(|error| RunError::Start(self.program.display().to_string(), error))
    }

    fn is_echoed(&self, echo: Echo) -> bool {
        echo == Echo::Always || (echo == Echo::IfVerbose && self.ui.is_verbose())
    }

    fn require_success(
        &self,
        subcommand: &[&str],
        finished: &Finished,
        echo: Echo,
    ) -> Result<(), RunError> {
        let program = self.program.file_name().map(OsStr::to_string_lossy).unwrap_or_default();
        let name = format!("{program} {}", subcommand.join(" "));
        match finished.error(name.clone()) {
            Some(error) => {
                if !self.is_echoed(echo)
                    && (subcommand != ["plan"] || error.exit_code() != Some(HAS_CHANGES))
                {
                    self.ui.aside(&String::from_utf8_lossy(finished.stderr.expose()));
                }
                Err(error)
            }
            None if finished.was_interrupted => Err(RunError::Interrupted(name)),
            None => Ok(()),
        }
    }
}
