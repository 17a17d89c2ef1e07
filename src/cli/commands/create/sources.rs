//! Where a new Secret's values come from.

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use miette::{Context, IntoDiagnostic, miette};
use zeroize::Zeroizing;

use crate::adopt::listed;
use crate::cli::{
    GENERATED_LENGTH, Hint, Invocation, Result, ask_or_read, generate, input_name, read_input,
    value_in_argument, warn_of_newline,
};
use crate::model::{
    DOCKER_CONFIG, DOCKER_CONFIG_TYPE, MAX_DATA_BYTES, Registry, SecretBytes, SecretKeyName,
    SecretType, TLS_CERT, TLS_KEY, TLS_TYPE, read_env_file,
};
use crate::text;

#[derive(clap::Args)]
pub struct SourceArgs {
    /// Take each KEY=VALUE line of this file; - is standard input
    #[arg(long, value_name = "FILE", value_delimiter = ',')]
    from_env_file: Vec<PathBuf>,
    /// Take a file under its name or under KEY, or each file of a folder; KEY=- is standard input
    #[arg(long, value_name = "[KEY=]PATH", value_delimiter = ',')]
    from_file: Vec<String>,
    /// Make up a value of LENGTH letters and digits, or of 32
    #[arg(long, value_name = "KEY[:LENGTH]", value_delimiter = ',')]
    generate: Vec<String>,
    /// Ask for this key's value, without showing it
    #[arg(long, value_name = "KEY", value_delimiter = ',')]
    ask: Vec<String>,
    /// The PEM certificate of a TLS Secret
    #[arg(long, value_name = "FILE", requires = "key")]
    cert: Option<PathBuf>,
    /// Its private key
    #[arg(long, value_name = "FILE", requires = "cert")]
    key: Option<PathBuf>,
    /// The user of a registry Secret, whose password is asked for or read from standard input
    #[arg(long, value_name = "NAME", conflicts_with = "cert")]
    docker_username: Option<String>,
    /// The registry
    #[arg(
        long,
        value_name = "SERVER",
        requires = "docker_username",
        default_value = "https://index.docker.io/v1/"
    )]
    docker_server: String,
    /// The user's address, for a registry that wants one
    #[arg(long, value_name = "ADDRESS", requires = "docker_username")]
    docker_email: Option<String>,
}

/// The values so far.
#[derive(Default)]
pub struct NewValues {
    values: BTreeMap<SecretKeyName, SecretBytes>,
    to_ask: BTreeSet<SecretKeyName>,
    size: usize,
}

impl SourceArgs {
    pub fn implied_type(&self) -> Option<SecretType> {
        let implied = self.cert.as_ref().map(|_| TLS_TYPE);
        implied.or(self.docker_username.as_ref().map(|_| DOCKER_CONFIG_TYPE))?.parse().ok()
    }

    /// Call it before locking the repository, as [`read_input`] explains.
    pub fn read(&self, cx: &Invocation<'_>) -> Result<NewValues> {
        if self.generate.iter().chain(&self.ask).any(|key| key.contains('=')) {
            return Err(
                value_in_argument().hint("give --ask only KEY, and --generate KEY or KEY:LENGTH")
            );
        }
        let files = self.from_file.iter().map(|source| match source.split_once('=') {
            Some((key, path)) => (Some(key), Path::new(path)),
            None => (None, Path::new(source)),
        });
        let pair = [(TLS_CERT, &self.cert), (TLS_KEY, &self.key)].into_iter();
        let files = Vec::from_iter(
            files.chain(pair.filter_map(|(key, path)| Some((Some(key), path.as_deref()?)))),
        );
        let paths = files
            .iter()
            .map(|(_, path)| *path)
            .chain(self.from_env_file.iter().map(PathBuf::as_path));
        if paths.filter(|path| *path == "-").count() + self.docker_username.iter().len() > 1 {
            return Err(miette!("standard input can give only one of the values"));
        }

        let mut values = NewValues::default();
        for path in &self.from_env_file {
            values.add_env_file(cx, path)?;
        }
        for (key, path) in files {
            values.add_path(cx, key, path)?;
        }
        for request in &self.generate {
            let (key, length) = key_and_length(request)?;
            values.add(key, generate(length)?)?;
        }
        if let Some(username) = &self.docker_username {
            values.add(DOCKER_CONFIG.parse()?, self.docker_config(cx, username)?)?;
        }
        for key in &self.ask {
            values.to_ask.insert(key.parse()?);
        }
        Ok(values)
    }

    fn docker_config(&self, cx: &Invocation<'_>, username: &str) -> Result<SecretBytes> {
        let password = ask_or_read(cx, "The registry's password")?;
        let password = text::decode(password.expose()).map(Zeroizing::new);
        let password = password.context("cannot use the registry's password")?;
        // As in `docker login --password-stdin`, the last line's ending is not part of it.
        let password = password.strip_suffix('\n').unwrap_or(&password);
        let password = password.strip_suffix('\r').unwrap_or(password);
        if [username, password, &self.docker_server].contains(&"") {
            return Err(miette!("the registry, its user and the password must not be empty"));
        }
        Ok(Registry { server: &self.docker_server, username, email: self.docker_email.as_deref() }
            .config(password))
    }
}

fn key_and_length(request: &str) -> Result<(SecretKeyName, usize)> {
    // `set --generate 64` gives a length, and that habit must not make a key called `64`.
    if request.parse::<usize>().is_ok() {
        return Err(
            miette!("--generate needs a key").hint(format!("write --generate KEY:{request}"))
        );
    }
    let Some((key, length)) = request.split_once(':') else {
        return Ok((request.parse()?, GENERATED_LENGTH));
    };
    let length = length.parse().ok().filter(|length| (1..=MAX_DATA_BYTES).contains(length));
    Ok((
        key.parse()?,
        length.ok_or_else(|| miette!("a length for --generate is from 1 to {MAX_DATA_BYTES}"))?,
    ))
}

impl NewValues {
    pub fn all(&self) -> &BTreeMap<SecretKeyName, SecretBytes> {
        &self.values
    }

    /// Asks for the keys of `--ask`, and for those of `needed`, that have no value yet.
    pub fn ask_for_missing<'a>(
        &mut self,
        cx: &Invocation<'_>,
        needed: impl Iterator<Item = &'a SecretKeyName>,
    ) -> Result<()> {
        let mut missing = BTreeSet::from_iter(needed.cloned());
        missing.append(&mut self.to_ask);
        missing.retain(|key| !self.values.contains_key(key));
        if !missing.is_empty() && !cx.ui.is_interactive() {
            return Err(miette!(
                "there is no value for {}, and no terminal to ask on",
                listed(missing)
            )
            .hint("pass --generate KEY, --from-file KEY=FILE or --from-env-file FILE"));
        }
        for key in missing {
            let value =
                match cx.ui.secret_or_none(&format!("Value of {key} (Enter generates one)"))? {
                    Some(typed) => typed,
                    None => generate(GENERATED_LENGTH)?,
                };
            self.add(key, value)?;
        }
        Ok(())
    }

    fn add(&mut self, key: SecretKeyName, value: SecretBytes) -> Result<()> {
        self.size += value.len();
        if self.size > MAX_DATA_BYTES {
            return Err(miette!(
                "the values come to over {MAX_DATA_BYTES} bytes, which Kubernetes refuses"
            ));
        } else if self.values.contains_key(&key) {
            return Err(miette!("the key `{key}` is given twice"));
        }
        self.values.insert(key, value);
        Ok(())
    }

    fn add_env_file(&mut self, cx: &Invocation<'_>, path: &Path) -> Result<()> {
        let (name, bytes) = (input_name(path), SecretBytes::from(read_input(path)?));
        let lines = read_env_file(bytes.expose(), |key| Some(env::var_os(key)?.into_vec().into()));
        let lines = lines.context(format!("cannot use {name}"))?;
        if lines.is_empty() {
            cx.ui.warn(format!("{name} has no keys"));
        }
        for line in lines {
            let place = format!("{name}, line {}", line.number);
            if let Some(surprise) = line.surprise {
                cx.ui.warn(format!("{place}: {surprise}, as in kubectl"));
            }
            self.add(line.key, line.value).context(place)?;
        }
        Ok(())
    }

    fn add_path(&mut self, cx: &Invocation<'_>, key: Option<&str>, path: &Path) -> Result<()> {
        if path == "-" && key.is_none() {
            return Err(miette!("standard input needs a key").hint("write --from-file KEY=-"));
        } else if !path.is_dir() {
            return self.add_file(cx, key, path);
        } else if key.is_some() {
            return Err(miette!("{} is a folder, whose files each give a key", path.display())
                .hint("leave out `KEY=`"));
        }
        let items = fs::read_dir(path).and_then(Iterator::collect::<io::Result<Vec<_>>>);
        let items = items.into_diagnostic().context(format!("cannot read {}", path.display()))?;
        let (files, others): (Vec<_>, Vec<_>) =
            items.into_iter().partition(|item| item.file_type().is_ok_and(|kind| kind.is_file()));
        if !others.is_empty() {
            let others =
                BTreeSet::from_iter(others.iter().map(|item| item.path().display().to_string()));
            cx.ui
                .warn(format!("links and folders are left out, as in kubectl: {}", listed(others)));
        }
        files.iter().try_for_each(|file| self.add_file(cx, None, &file.path()))
    }

    fn add_file(&mut self, cx: &Invocation<'_>, key: Option<&str>, path: &Path) -> Result<()> {
        let key: SecretKeyName = match key {
            Some(key) => key.parse()?,
            None => {
                (path.file_name().unwrap_or_default().to_string_lossy().parse::<SecretKeyName>())
                    .context(format!("the name of {} cannot be a key", path.display()))?
            }
        };
        // What follows `KEY=` may be a value given by mistake, so the error must not repeat it.
        if path != "-" && !path.exists() {
            return Err(miette!("the file for the key `{key}` does not exist"));
        }
        let value = SecretBytes::from(read_input(path)?);
        if path == "-" && value.is_empty() {
            return Err(miette!("standard input gave no value for `{key}`"));
        }
        warn_of_newline(cx, &format!("the value of `{key}`"), &value);
        self.add(key, value)
    }
}
