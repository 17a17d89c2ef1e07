//! The edits that sadopt makes to `sadopt.yaml`.

use crate::model::{Binding, EnvName, ModuleForm};
use crate::repo::config::FORMAT_VERSION;
use crate::yaml::{Document, Edit, Path, Value};

/// The edit that records the module of `env`.
pub fn module_edit(env: &EnvName, form: ModuleForm) -> Edit {
    Edit::Set(
        Path::keys(["environments", env.as_str(), "module"]),
        Value::Str(form.name().to_owned()),
    )
}

/// The edit that records `path` as the values file of `env`.
pub fn own_values_edit(env: &EnvName, path: &std::path::Path) -> Edit {
    Edit::Set(
        Path::keys(["environments", env.as_str(), "values"]),
        Value::Str(path.to_string_lossy().into_owned()),
    )
}

/// The edits that turn the `old` binding into the `new` one.
pub fn binding_edits(
    document: &Document,
    env: &EnvName,
    old: &Binding,
    new: &Binding,
) -> Vec<Edit> {
    let at = Path::keys(["environments", env.as_str()]);
    let set = |path, text: &str| Edit::Set(path, Value::Str(text.to_owned()));
    let fields = |binding: &'_ Binding| {
        let cluster = binding.cluster.as_ref().map(ToString::to_string);
        [
            ("context", binding.context.clone()),
            ("server", binding.server.clone()),
            ("cluster", cluster),
        ]
    };
    let mut edits: Vec<_> = (fields(new).into_iter().zip(fields(old)))
        .filter(|(new, old)| new != old)
        .filter_map(|((name, text), _)| Some(set(at.key(name), &text?)))
        .collect();
    for (secret, uid) in &new.witnesses {
        if old.witnesses.get(secret) != Some(uid) {
            edits.push(set(at.key("witnesses").key(secret.to_string()), uid));
        }
    }
    edits.extend(rebinding_edits(env, old, new));
    if !edits.is_empty() && document.root().and_then(|root| root.get("version")).is_none() {
        edits.insert(0, Edit::Set(Path::keys(["version"]), Value::Int(FORMAT_VERSION.into())));
    }
    edits
}

/// The edits that take out what `new` lacks of the `old` cluster, and remember its UID.
fn rebinding_edits(env: &EnvName, old: &Binding, new: &Binding) -> Vec<Edit> {
    let at = Path::keys(["environments", env.as_str()]);
    let gone = old.witnesses.keys().filter(|secret| !new.witnesses.contains_key(*secret));
    let mut edits = Vec::from_iter(
        gone.map(|secret| Edit::Remove(at.key("witnesses").key(secret.to_string()))),
    );
    if new.witnesses.is_empty() && !edits.is_empty() {
        edits = vec![Edit::Remove(at.key("witnesses"))];
    }
    if old.cluster.is_some() && new.cluster.is_none() {
        edits.push(Edit::Remove(at.key("cluster")));
    }
    if old.former_clusters != new.former_clusters {
        let ids = new.former_clusters.iter().map(|id| Value::Str(id.to_string()));
        edits.push(Edit::Set(at.key("former_clusters"), Value::List(ids.collect())));
    }
    edits
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::repo::Config;

    #[test]
    fn a_binding_reads_back() {
        let env: EnvName = "no".parse().unwrap();
        let binding = Binding {
            former_clusters: Vec::new(),
            module: None,
            context: Some("007".into()),
            server: Some("https://127.0.0.1:6443".into()),
            cluster: "1234".parse().ok(),
            witnesses: [("a/b".parse().unwrap(), "1e3".into())].into(),
            values: None,
        };
        let empty = Document::parse("# ours\n".to_owned()).unwrap();
        let text =
            empty.apply(&binding_edits(&empty, &env, &Binding::default(), &binding)).unwrap();
        assert!(text.starts_with("# ours\nversion: 1\n"), "{text}");
        let config = Config::parse(&Document::parse(text).unwrap()).unwrap();
        assert_eq!(config.bindings[&env], binding);
    }
}
