//! What a piece of YAML should look like. The validator and the JSON Schema both come from this.

/// The rules of Kubernetes, and of sadopt, for kinds of name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Naming {
    Free,
    Environment,
    Namespace,
    SecretName,
    SecretKeyName,
    ResourceKey,
    MetadataKey,
    LabelValue,
}

/// Inclusive limits on a number or a length.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Bounds {
    pub min: Option<i64>,
    pub max: Option<i64>,
}

impl Bounds {
    pub const NONE: Self = Self { min: None, max: None };

    pub fn at_least(min: i64) -> Self {
        Self { min: Some(min), max: None }
    }
}

#[derive(Clone, Debug)]
pub(crate) enum Shape {
    /// Not known, and so the user's.
    Any,
    Bool,
    /// One of an entry's flags, which sadopt's module takes in quotes too.
    Flag,
    /// `lifecycle.ignore_changes`: a flag, `all`, or a list.
    IgnoreChanges,
    Integer(Bounds),
    /// A `Bool` or an `Integer`, or a string that Terraform converts to one, such as `"9091"`.
    OrQuoted(Box<Shape>),
    /// A string, with limits on its length.
    Text(Naming, Bounds),
    /// A scalar that Terraform turns into a string, which must come out as it was written.
    Literal(Naming),
    OneOf(Vec<&'static str>),
    /// A string of which only some values are known. A near miss of one is a mistake.
    Like(&'static [&'static str]),
    List(Box<Shape>, Bounds),
    Map(Naming, Box<Shape>),
    /// Other fields are the user's, unless they are a near miss of one of these.
    Object(Vec<Field>),
    /// No other fields are allowed.
    Closed(Vec<Field>),
    /// The first for a scalar, the second for a list or a map.
    Either(Box<Shape>, Box<Shape>),
}

#[derive(Clone, Debug)]
pub(crate) struct Field {
    pub name: String,
    pub shape: Shape,
    pub required: bool,
    /// What an editor shows.
    pub about: &'static str,
}

impl Field {
    pub fn about(self, about: &'static str) -> Self {
        Self { about, ..self }
    }
}

pub(crate) const TEXT: Shape = named(Naming::Free);

pub(crate) const fn named(naming: Naming) -> Shape {
    Shape::Text(naming, Bounds::NONE)
}

pub(crate) fn list(item: Shape) -> Shape {
    Shape::List(item.into(), Bounds::NONE)
}

pub(crate) fn map(keys: Naming, value: Shape) -> Shape {
    Shape::Map(keys, value.into())
}

pub(crate) fn object(fields: impl Into<Vec<Field>>) -> Shape {
    Shape::Object(fields.into())
}

pub(crate) fn optional(name: &str, shape: Shape) -> Field {
    Field { name: name.to_owned(), shape, required: false, about: "" }
}

pub(crate) fn required(name: &str, shape: Shape) -> Field {
    Field { required: true, ..optional(name, shape) }
}
