//! Names in one section of the inventory that must be declared in another.

use std::collections::{BTreeSet, HashMap};

use crate::adopt::nearest;
use crate::check::FileDiagnostics;
use crate::model::SourceType;
use crate::yaml::Node;

type Names<'a> = BTreeSet<&'a str>;

/// Checks the references within `environment`, a child of `root`.
pub(crate) fn check_references(
    diagnostics: &FileDiagnostics,
    root: Node<'_>,
    environment: Node<'_>,
) {
    let clusters: Names<'_> = keys(environment.get("kafka_cluster_refs")).collect();
    let (users, topics) =
        (names(environment, &["kafka", "users"]), names(environment, &["kafka", "topics"]));
    let cluster = |node| refers(diagnostics, node, "a key of `kafka_cluster_refs`", &clusters);
    let user = |node| refers(diagnostics, node, "a Kafka user", &users);

    for topic in items(environment, &["kafka", "topics"]) {
        cluster(topic.get("clusterRef"));
        user(topic.get("owner"));
    }
    for user in items(environment, &["kafka", "users"]) {
        cluster(user.get("clusterRef"));
        let granted =
            items(user, &["permissions"]).filter_map(|permission| permission.get("topic"));
        for topic in granted.filter(|topic| topic.as_str().is_some_and(|name| !name.contains('*')))
        {
            refers(diagnostics, Some(topic), "a Kafka topic", &topics);
        }
    }
    if let Some(rabbitmq) = environment.get("rabbitmq") {
        check_rabbitmq(diagnostics, rabbitmq);
    }

    let constants: Names<'_> =
        keys(root.get("constants")).chain(keys(environment.get("constants"))).collect();
    let namespaces = names(environment, &["namespaces"]);
    for secret in items(environment, &["secrets"]) {
        // A namespace need not be declared here, so only a near miss is worth a word.
        if let Some((node, name)) =
            secret.get("namespace").and_then(|node| Some((node, node.as_str()?)))
            && !namespaces.contains(name)
            && let Some(meant) = nearest(name, &namespaces)
        {
            diagnostics.warn(
                node,
                "reference",
                format!("`{name}` is not under `namespaces`"),
                format!("did you mean `{meant}`?"),
            );
        }
        cluster(secret.at(&["dependencies", "kafka_ref"]));
        user(secret.at(&["dependencies", "kafka_user"]));
        for constant in values(secret.get("constant_keys")) {
            refers(diagnostics, Some(constant), "in `constants`", &constants);
        }
        let source = secret.get("type").and_then(Node::as_str).unwrap_or("opaque");
        for (field, source) in values(secret.get("credential_keys"))
            .filter_map(|field| Some((field, SourceType::named(source)?)))
        {
            match source.fields {
                [] => diagnostics.report(
                    field,
                    "reference",
                    "the type `opaque` has no fields to pick from",
                    "set `type`, or use `custom_keys`",
                ),
                fields => diagnostics.require_among(
                    field,
                    "reference",
                    &format!("a field of the type `{}`", source.name),
                    fields.iter().copied(),
                ),
            }
        }
    }
}

fn check_rabbitmq(diagnostics: &FileDiagnostics, rabbitmq: Node<'_>) {
    const DEFAULT_VHOST: &str = "/";
    fn vhost_of(item: Node<'_>) -> &str {
        item.get("vhost").and_then(Node::as_str).unwrap_or(DEFAULT_VHOST)
    }
    let (mut vhosts, users) = (names(rabbitmq, &["vhosts"]), names(rabbitmq, &["users"]));
    vhosts.insert(DEFAULT_VHOST);
    let mut declared: HashMap<_, Names<'_>> = HashMap::new();
    for (kind, section) in [("exchange", "exchanges"), ("queue", "queues")] {
        for item in items(rabbitmq, &[section]) {
            declared.entry((kind, vhost_of(item))).or_default().extend(name_of(item));
        }
    }
    // A misspelt vhost is reported once, and not again for each name in it.
    let in_vhost = |item: Node<'_>, field, kind| {
        let vhost = vhost_of(item);
        let is_built_in = |node: &Node<'_>| {
            kind == "exchange" && node.as_str().is_some_and(|name| name.starts_with("amq."))
        };
        let node = item.get(field).filter(|node| vhosts.contains(vhost) && !is_built_in(node));
        let known = declared.get(&(kind, vhost));
        refers(
            diagnostics,
            node,
            &format!("among the {kind}s of the vhost `{vhost}`"),
            known.unwrap_or(&Names::new()),
        );
    };

    for section in
        ["permissions", "topic_permissions", "exchanges", "queues", "bindings", "policies"]
    {
        for item in items(rabbitmq, &[section]) {
            refers(diagnostics, item.get("vhost"), "a RabbitMQ vhost", &vhosts);
            refers(diagnostics, item.get("user"), "a RabbitMQ user", &users);
        }
    }
    items(rabbitmq, &["topic_permissions"])
        .for_each(|permission| in_vhost(permission, "exchange", "exchange"));
    for binding in items(rabbitmq, &["bindings"]) {
        in_vhost(binding, "source", "exchange");
        if let kind @ ("queue" | "exchange") =
            binding.get("destination_type").and_then(Node::as_str).unwrap_or("queue")
        {
            in_vhost(binding, "destination", kind);
        }
    }
}

fn refers(diagnostics: &FileDiagnostics, node: Option<Node<'_>>, what: &str, known: &Names<'_>) {
    if let Some(node) = node.filter(|node| node.as_str().is_some_and(|name| !known.contains(name)))
    {
        diagnostics.require_among(node, "reference", what, known.iter().copied());
    }
}

pub(crate) fn items<'a>(node: Node<'a>, path: &[&str]) -> impl Iterator<Item = Node<'a>> + use<'a> {
    node.at(path).into_iter().flat_map(Node::items)
}

fn keys(map: Option<Node<'_>>) -> impl Iterator<Item = &str> {
    map.into_iter().flat_map(Node::entries).filter_map(|(key, _)| key.text())
}

fn values(map: Option<Node<'_>>) -> impl Iterator<Item = Node<'_>> {
    map.into_iter().flat_map(Node::entries).map(|(_, value)| value)
}

fn name_of(item: Node<'_>) -> Option<&str> {
    item.get("name").unwrap_or(item).as_str()
}

fn names<'a>(node: Node<'a>, path: &[&str]) -> Names<'a> {
    items(node, path).filter_map(name_of).collect()
}
