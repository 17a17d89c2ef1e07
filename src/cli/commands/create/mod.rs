//! `sadopt create`

mod sources;

use std::ffi::OsString;

use miette::Context;

use self::sources::SourceArgs;
use crate::adopt::{Creation, InCluster, Operation, Template, counted, listed, require_decoding};
use crate::cli::{
    ChangeSet, Exit, Hint, Impact, Invocation, Result, SummaryLine, WriteArgs, choose_environment,
    connect, get_secrets, has_context, open_repository, require_other_environment,
    value_in_argument, warn_of_key_pair,
};
use crate::cluster::Purpose;
use crate::model::{
    DOCKER_CONFIG_TYPE, EnvName, NameError, ResourceKey, SecretRef, SecretType, TLS_TYPE,
};
use crate::repo::{Access, Editor, Repository};

/// Declare a new Secret and store its values
///
/// Values come from files, a hidden prompt or --generate, and never from an argument. Files give the
/// same bytes as in `kubectl create secret`. The cluster is only read, to refuse a Secret that
/// exists; the next `sadopt apply` creates it.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  sadopt create proc/app --from-env-file .env --generate session_key:64
  sadopt create proc/web-tls --cert web.crt --key web.key
  sadopt create proc/regcred --docker-server cr.example.com --docker-username ci < token
  sadopt create -e prod proc/app --like stage")]
pub struct CreateArgs {
    /// The Secret
    #[arg(value_name = "NAMESPACE/NAME")]
    secret: String,
    /// Takes what would be an unexpected argument, which the parser's error would print.
    #[arg(hide = true)]
    stray: Vec<OsString>,
    /// kubectl's flags that take a value.
    #[arg(long, alias = "docker-password", hide = true, allow_hyphen_values = true)]
    from_literal: Vec<OsString>,
    #[command(flatten)]
    sources: SourceArgs,
    /// The Kubernetes type, such as kubernetes.io/basic-auth
    #[arg(long = "type", value_name = "TYPE", value_parser = secret_type)]
    secret_type: Option<SecretType>,
    /// Take the entry and the key names, but no value, from this environment
    #[arg(long, value_name = "ENV")]
    like: Option<EnvName>,
    /// The resource key, instead of the Secret's name
    #[arg(long, value_name = "KEY")]
    resource_key: Option<ResourceKey>,
    /// Do not ask the cluster whether the Secret exists
    #[arg(long)]
    offline: bool,
    #[command(flatten)]
    write: WriteArgs,
}

/// The names of kubectl's subcommands stand for their types.
fn secret_type(text: &str) -> Result<SecretType, NameError> {
    match text {
        "generic" | "opaque" => Ok(SecretType::default()),
        "tls" => TLS_TYPE.parse(),
        "docker-registry" => DOCKER_CONFIG_TYPE.parse(),
        _ => text.parse(),
    }
}

pub fn run(cx: &Invocation<'_>, args: &CreateArgs) -> Result<Exit> {
    let secret: SecretRef = args.secret.parse()?;
    if !args.stray.is_empty() || !args.from_literal.is_empty() {
        return Err(value_in_argument().hint(
            "pass --ask KEY, --generate KEY or --from-file KEY=FILE; a \
             registry's password is asked for, or read from a pipe",
        ));
    }
    let mut values = args.sources.read(cx)?;

    let repository = open_repository(cx, Access::Write)?;
    let env = choose_environment(cx, &repository)?;
    let template = args.like.as_ref().map(|other| {
        require_other_environment(&repository, &env, other)?;
        Result::<_>::Ok(Template::of(other, &repository.stored_key_names(other)?, &secret)?)
    });
    let template = template.transpose()?;
    let in_cluster =
        if args.offline { InCluster::NotChecked } else { look_up(cx, &repository, &env, &secret)? };
    let editor = Editor::open(&repository, &env, &cx.keyring)?;
    let unit_blocks = editor.unit_blocks()?;
    unit_blocks.unit.require_inventory()?;
    require_decoding(&editor.stored, unit_blocks.unit.decoding())?;
    let creation = Creation {
        secret: &secret,
        resource_key: args.resource_key.as_ref(),
        secret_type: args.secret_type.clone().or(args.sources.implied_type()),
        template: template.as_ref(),
        in_cluster,
        stored: &editor.stored,
        blocks: unit_blocks.blocks(),
    };
    let entry = creation.entry()?;
    values.ask_for_missing(cx, template.iter().flat_map(|template| &template.keys))?;

    let data = match values.all().len() {
        0 => "computed data".to_owned(),
        count => counted(count, "key"),
    };
    let detail = format!("{data} under `{}`, of type `{}`", entry.key(), entry.secret_type());
    let edit = creation.edit(entry, values.all())?;
    warn_of_key_pair(cx, &edit);
    if let Some((other, template)) = args.like.as_ref().zip(template.as_ref())
        && let fields @ [_, ..] = &template.fields_to_review()[..]
    {
        cx.ui.warn(format!(
            "the entry's {} are copied from {other}; see that they suit {env}",
            listed(fields)
        ));
    }
    let line = SummaryLine::new(Impact::Adds, "create", &secret, detail);
    if ChangeSet::new(&editor, Operation::Create, &[edit], [line]).finish(cx, &args.write)? {
        cx.ui.next("`sadopt apply` creates it in the cluster");
    }
    Ok(Exit::DONE)
}

fn look_up(
    cx: &Invocation<'_>,
    repository: &Repository,
    env: &EnvName,
    secret: &SecretRef,
) -> Result<InCluster> {
    if !has_context(cx, repository, env) {
        cx.ui.warn(format!(
            "there is no context for {env}, so the cluster was not asked; if {secret} exists, `sadopt apply` stops"
        ));
        return Ok(InCluster::NotChecked);
    }
    let found = connect(cx, repository, env, Purpose::Use)
        .and_then(|cluster| get_secrets(cx.ui, &cluster, std::slice::from_ref(secret)))
        .context(format!("cannot tell whether {secret} exists"))
        .map_err(|error| error.hint("--offline goes ahead without the cluster"))?;
    Ok(if found.is_empty() { InCluster::Absent } else { InCluster::Exists })
}
