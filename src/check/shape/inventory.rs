//! The sections and fields of the inventory.

use crate::check::Shape::{Any, Bool, Either, Integer, Like, Literal, OneOf, OrQuoted};
use crate::check::{
    Bounds, Field, Naming, Shape, TEXT, list, map, named, object, optional, required,
};
use crate::model::SOURCE_TYPES;

pub(crate) fn inventory() -> Shape {
    object([optional("environments", map(Naming::Environment, environment())), constants()])
}

fn environment() -> Shape {
    let [labels, annotations] = metadata();
    object([
        optional(
            "namespaces",
            list(object([required("name", named(Naming::Namespace)), labels, annotations])),
        ),
        optional("buckets", list(bucket())),
        optional("yc_service_accounts", list(service_account())),
        optional("databases", list(database())),
        optional("kafka_cluster_refs", map(Naming::Free, kafka_cluster())),
        optional(
            "kafka",
            object([optional("topics", list(topic())), optional("users", list(kafka_user()))]),
        ),
        optional("rabbitmq", rabbitmq()),
        constants(),
        optional("secrets", list(secret())),
    ])
}

fn constants() -> Field {
    optional("constants", map(Naming::Free, Either(Literal(Naming::Free).into(), Any.into())))
        .about("Shared values, which `constant_keys` refers to by name")
}

fn metadata() -> [Field; 2] {
    [
        optional("labels", map(Naming::MetadataKey, Literal(Naming::LabelValue))),
        optional("annotations", map(Naming::MetadataKey, Literal(Naming::Free))),
    ]
}

fn boolean() -> Shape {
    OrQuoted(Bool.into())
}

fn integer(bounds: Bounds) -> Shape {
    OrQuoted(Integer(bounds).into())
}

fn positive() -> Shape {
    integer(Bounds::at_least(1))
}

fn bucket() -> Shape {
    object([
        required("name", TEXT),
        optional("acl", TEXT),
        optional("role", OneOf(vec!["storage.uploader", "storage.viewer", "storage.editor"])),
        optional("versioning", object([optional("enabled", boolean())])),
        optional(
            "cors",
            object([optional("enabled", boolean()), optional("allowed_methods", list(TEXT))]),
        ),
    ])
}

fn service_account() -> Shape {
    object([
        required("name", TEXT),
        optional("description", TEXT),
        optional("folder_roles", list(TEXT)),
        optional("create_static_access_key", boolean()),
    ])
}

fn database() -> Shape {
    let user = [
        required("name", TEXT),
        optional("password_length", positive()),
        optional("conn_limit", integer(Bounds::at_least(-1))),
        optional("permissions", Any),
    ];
    object([
        required("cluster_id", TEXT),
        required("database", object([required("name", TEXT), optional("extensions", list(Any))])),
        optional("user", object(user)),
    ])
}

fn kafka_cluster() -> Shape {
    object([
        optional("cluster_id", TEXT),
        optional("host", TEXT),
        optional("port", integer(Bounds { min: Some(1), max: Some(65_535) })),
        optional("sasl_mechanism", TEXT),
        optional("security_protocol", TEXT),
        optional("default_partitions", positive()),
        optional("default_replication_factor", positive()),
    ])
}

fn topic() -> Shape {
    object([
        required("name", TEXT),
        optional("owner", TEXT).about("A Kafka user"),
        optional("clusterRef", TEXT).about("A key of `kafka_cluster_refs`"),
        optional("partitions", positive()),
        optional("replicationFactor", positive()),
        optional("config", map(Naming::Free, Any)),
        optional("deletionPolicy", Like(&["orphan"]))
            .about("`orphan` keeps the topic when its entry goes"),
    ])
}

fn kafka_user() -> Shape {
    let roles = OneOf(vec!["ACCESS_ROLE_PRODUCER", "ACCESS_ROLE_CONSUMER", "ACCESS_ROLE_ADMIN"]);
    let source = [
        required("namespace", named(Naming::Namespace)),
        required("secret", named(Naming::SecretName)),
        required("key", named(Naming::SecretKeyName)),
    ];
    object([
        required("name", TEXT),
        optional("clusterRef", TEXT).about("A key of `kafka_cluster_refs`"),
        optional(
            "permissions",
            list(object([required("topic", TEXT), required("roles", list(roles))])),
        ),
        optional("passwordSource", object(source)).about("The live Secret that holds the password"),
    ])
}

fn rabbitmq() -> Shape {
    let section = |name, fields: &[Field]| optional(name, list(object(fields)));
    let (name, vhost, user) =
        (|| required("name", TEXT), || optional("vhost", TEXT), || required("user", TEXT));
    let names = |section| optional(section, list(Either(TEXT.into(), object([name()]).into())));
    let binding = [
        vhost(),
        required("source", TEXT),
        required("destination", TEXT),
        optional("destination_type", OneOf(vec!["queue", "exchange"])),
        optional("routing_key", Literal(Naming::Free)),
    ];
    object([
        optional("policy", object([optional("allow_delete", boolean())])),
        names("vhosts"),
        names("users"),
        section("permissions", &[vhost(), user()]),
        section("topic_permissions", &[vhost(), user(), optional("exchange", TEXT)]),
        section("exchanges", &[vhost(), name()]),
        section("queues", &[vhost(), name()]),
        section("bindings", &binding),
        section("policies", &[vhost(), name()]),
    ])
}

fn secret() -> Shape {
    let [labels, annotations] = metadata();
    let keys = |value| map(Naming::SecretKeyName, value);
    let random = object([optional("length", positive()), optional("special", boolean())]);

    object([
        required("name", named(Naming::SecretName)),
        required("namespace", named(Naming::Namespace)),
        optional("resource_key", named(Naming::ResourceKey))
            .about("Its key in Terraform and in the values file; by default its name"),
        optional("type", OneOf(SOURCE_TYPES.iter().map(|source| source.name).collect()))
            .about("Where computed data comes from; not the Kubernetes type"),
        optional(
            "dependencies",
            object([optional("kafka_ref", TEXT), optional("kafka_user", TEXT)]),
        )
        .about("Which outputs to use"),
        optional("credential_keys", keys(TEXT))
            .about("Secret key to field of the type; by default every field"),
        optional("random_keys", keys(random)).about("Generated values, kept in the state"),
        optional("custom_keys", keys(Literal(Naming::Free))).about("Values that are not secret"),
        optional("constant_keys", keys(TEXT)).about("Secret key to name in `constants`"),
        optional(
            "lifecycle",
            object([optional("ignore_changes", Shape::IgnoreChanges)
                .about("Something else fills the data")]),
        ),
        optional("adopt", Shape::Flag)
            .about("An existing Secret, taken over with its data from the values file"),
        optional("merge", Shape::Flag)
            .about("Lay stored values over computed ones instead of replacing them"),
        optional("k8s_type", TEXT).about("The Kubernetes type, such as kubernetes.io/tls"),
        optional("immutable", Shape::Flag),
        optional("frozen", Shape::Flag)
            .about("Immutable and not all text, so Terraform never compares its data"),
        optional("generate_name", TEXT),
        labels,
        annotations,
    ])
}
