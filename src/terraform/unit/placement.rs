//! Decides at which resource a module keeps a Secret. A guard or a move for the wrong resource
//! would let the Secret be destroyed, so what is not certain is refused.

use crate::model::{Entry, Module};
use crate::terraform::Resource;

/// What decides the resource. Lifecycle settings cannot vary within one, so modules have several.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Placement {
    /// The Secret was made elsewhere and imported.
    pub adopted: bool,
    /// It is immutable and holds a value that is not text.
    pub frozen: bool,
    /// Something else fills its data.
    pub ignores_data: bool,
    /// It could go through write-only arguments.
    pub is_self_contained: bool,
}

impl Placement {
    pub fn of(entry: &Entry) -> Self {
        Self {
            adopted: entry.adopt,
            frozen: entry.frozen,
            ignores_data: entry.ignores_data(),
            is_self_contained: entry.is_self_contained(),
        }
    }
}

/// The resources that the configuration names. They override what is discovered.
#[derive(Clone, Debug, Default)]
pub struct Addresses {
    pub module: Module,
    /// For adopted entries, and for all in a module with one resource.
    pub adopted: Option<Resource>,
    /// For the entries that are not adopted.
    pub computed: Option<Resource>,
    /// For those whose data is ignored.
    pub ignoring: Option<Resource>,
}

/// A Secret resource with `for_each`.
#[derive(Debug)]
pub(crate) struct SecretResource {
    pub resource: Resource,
    pub ignores_data: bool,
    /// Its name or its `for_each` speaks of adoption, so it may hold adopted entries only, or none.
    pub mentions_adoption: bool,
}

/// All that is known of a unit's resources.
#[derive(Debug, Default)]
pub(crate) struct Resources {
    pub configured: Addresses,
    /// Those in the unit and its local modules.
    pub found: Vec<SecretResource>,
    /// Those that existing import blocks aim at.
    pub import_targets: Vec<Resource>,
}

/// The name of the setting in `sadopt.yaml` that would say which resource it is.
type Uncertain = &'static str;

impl Resources {
    pub fn of(&self, placement: Placement) -> Result<Resource, Uncertain> {
        if self.configured.module.is_sadopt() {
            return self.own(placement);
        }
        match placement {
            Placement { ignores_data: true, adopted, .. } => self.ignoring(adopted),
            Placement { adopted: true, .. } => self.adopted(),
            Placement { .. } => self.computed(),
        }
        .cloned()
    }

    pub fn are_own(&self) -> bool {
        self.found.iter().any(|found| self.is_in_own_module(&found.resource))
    }

    /// Whether `resource` stands beside all those of sadopt's module. A root may have others of the
    /// same names.
    pub fn is_in_own_module(&self, resource: &Resource) -> bool {
        let is_found = |sibling: Resource| self.found.iter().any(|found| found.resource == sibling);
        Module::SADOPT_RESOURCES.iter().all(|name| is_found(resource.sibling(name)))
    }

    fn own(&self, placement: Placement) -> Result<Resource, Uncertain> {
        let [this, ignored, adopted, frozen] = Module::SADOPT_RESOURCES;
        let [write_only, write_only_adopted] = Module::WRITE_ONLY_RESOURCES;
        let is_write_only =
            self.configured.module == Module::WriteOnly && placement.is_self_contained;
        let name = match (placement.adopted, placement.frozen || placement.ignores_data) {
            (false, _) if is_write_only => write_only,
            (true, _) if is_write_only => write_only_adopted,
            (false, false) => this,
            (false, true) => ignored,
            (true, false) => adopted,
            (true, true) => frozen,
        };
        // `address` may be left from the module that the unit ran before.
        let found = self.only(|found| {
            found.resource.name() == adopted && self.is_in_own_module(&found.resource)
        });
        Ok(found.or(self.configured.adopted.as_ref()).ok_or("address")?.sibling(name))
    }

    fn adopted(&self) -> Result<&Resource, Uncertain> {
        let ignores_data = |target: &Resource| {
            self.found.iter().any(|found| found.resource == *target && found.ignores_data)
        };
        let targets = || self.import_targets.iter();
        (self.configured.adopted.as_ref())
            .or_else(|| only(targets().filter(|target| !ignores_data(target))))
            .or_else(|| if self.splits_by_adoption() { only(targets()) } else { None })
            .or_else(|| self.only(|_| true))
            .or_else(|| self.only(|found| !found.ignores_data && !self.splits_by_adoption()))
            .ok_or("address")
    }

    fn computed(&self) -> Result<&Resource, Uncertain> {
        match &self.configured.computed {
            Some(resource) => Ok(resource),
            None if self.found.len() <= 1 => self.adopted(),
            None => self
                .only(|found| !found.ignores_data && self.may_hold_computed(found))
                .ok_or("computed_address"),
        }
    }

    fn ignoring(&self, is_adopted: bool) -> Result<&Resource, Uncertain> {
        let is_ignoring =
            |found: &SecretResource| found.ignores_data && self.may_hold_computed(found);
        match &self.configured.ignoring {
            _ if is_adopted && self.splits_by_adoption() => self.adopted(),
            Some(resource) => Ok(resource),
            // A module that cannot be read must have a second resource for these.
            None if self.found.is_empty() || self.found.iter().any(is_ignoring) => {
                self.only(is_ignoring).ok_or("ignore_changes_address")
            }
            None if is_adopted => self.adopted(),
            None => self.computed(),
        }
    }

    fn splits_by_adoption(&self) -> bool {
        self.found.len() > 1 && self.found.iter().any(|found| found.mentions_adoption)
    }

    fn may_hold_computed(&self, found: &SecretResource) -> bool {
        !self.splits_by_adoption() || self.adopted() != Ok(&found.resource)
    }

    fn only(&self, fits: impl Fn(&SecretResource) -> bool) -> Option<&Resource> {
        only(self.found.iter().filter(|found| fits(found)).map(|found| &found.resource))
    }
}

/// The one resource that all of `resources` are.
fn only<'a>(mut resources: impl Iterator<Item = &'a Resource>) -> Option<&'a Resource> {
    resources.next().filter(|first| resources.all(|other| other == *first))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The resources for an adopted, a computed and an ignored entry, or the settings that lack.
    /// A found name that ends in `*` ignores its data.
    fn placed(found: &[&str], targets: &[&str], address: Option<&str>) -> [String; 3] {
        let resource = |name: &str| {
            Resource::new("", "kubernetes_secret", name.trim_end_matches('*')).unwrap()
        };
        let resources = Resources {
            configured: Addresses { adopted: address.map(resource), ..Addresses::default() },
            found: Vec::from_iter(found.iter().map(|name| SecretResource {
                resource: resource(name),
                ignores_data: name.ends_with('*'),
                mentions_adoption: name.contains("adopt"),
            })),
            import_targets: targets.iter().copied().map(resource).collect(),
        };
        [(true, false), (false, false), (false, true)].map(|(adopted, ignores_data)| {
            let found = resources.of(Placement { adopted, ignores_data, ..Placement::default() });
            found
                .map_or_else(|setting| format!("{setting}?"), |resource| resource.name().to_owned())
        })
    }

    #[test]
    fn one_resource_holds_all_but_those_that_a_second_ignores() {
        assert_eq!(placed(&["this"], &[], None), ["this"; 3]);
        assert_eq!(placed(&["this", "helm*"], &[], None), ["this", "this", "helm"]);
        assert_eq!(placed(&["this", "helm*"], &["this", "helm"], None), ["this", "this", "helm"]);
        assert_eq!(placed(&["this", "helm*"], &["helm"], None), ["this", "this", "helm"]);
    }

    #[test]
    fn a_resource_for_adopted_secrets_holds_no_others() {
        assert_eq!(
            placed(&["this", "adopted"], &[], None),
            ["address?", "computed_address?", "computed_address?"]
        );
        assert_eq!(placed(&["this", "adopted"], &[], Some("adopted")), ["adopted", "this", "this"]);
        assert_eq!(
            placed(&["this", "adopted*", "helm*"], &["adopted"], None),
            ["adopted", "this", "helm"]
        );
    }

    #[test]
    fn what_cannot_be_told_is_asked_for() {
        assert_eq!(
            placed(&["this", "docker"], &[], Some("this")),
            ["this", "computed_address?", "computed_address?"]
        );
        assert_eq!(placed(&[], &[], Some("this")), ["this", "this", "ignore_changes_address?"]);
    }
}
