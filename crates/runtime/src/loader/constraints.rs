//! Loader constraints (JVMS 5.3.4): loaders that pass objects to each other must agree on what a name means.

use rustc_hash::FxHashMap;
use tenure_classfile::{Name, descriptor};

use super::Loader;
use crate::{Class, vm};

/// Loaders that must agree on one name. If any has loaded it, that is what it means to all.
type Group = Vec<&'static Loader>;

#[derive(Default)]
pub(crate) struct Constraints(FxHashMap<Box<[u8]>, Vec<Group>>);

fn meaning(group: &[&'static Loader], name: Name<'_>) -> Option<&'static Class> {
    group.iter().find_map(|loader| loader.find(name))
}

impl Constraints {
    /// Whether `loader` may take `class` for its name; if not, the class that it would have to take.
    pub(super) fn admit(&mut self, loader: &'static Loader, class: &'static Class) -> Result<(), &'static Class> {
        let group = self.0.get(class.name.0).and_then(|groups| groups.iter().find(|group| group.contains(&loader)));
        match group.and_then(|group| meaning(group, class.name)) {
            Some(other) if other != class => Err(other),
            _ => Ok(()),
        }
    }

    /// False if the loaders already disagree.
    fn impose(&mut self, name: Name<'_>, one: &'static Loader, other: &'static Loader) -> bool {
        // What a loader has loaded is final, and needs no watching.
        if let (Some(ours), Some(theirs)) = (one.find(name), other.find(name)) {
            return ours == theirs;
        }
        let groups = self.0.entry(name.0.into()).or_default();
        let [ours, theirs] = [one, other].map(|loader| {
            groups.iter().position(|group| group.contains(&loader)).unwrap_or_else(|| {
                groups.push(vec![loader]);
                groups.len() - 1
            })
        });
        if meaning(&groups[ours], name).zip(meaning(&groups[theirs], name)).is_some_and(|(a, b)| a != b) {
            return false;
        }
        if ours != theirs {
            let merged = groups.swap_remove(ours.max(theirs));
            groups[ours.min(theirs)].extend(merged);
        }
        true
    }

    /// Forgets loaders that are about to be freed.
    pub(crate) fn remove_dead(&mut self) {
        self.0.retain(|_, groups| {
            groups.iter_mut().for_each(|group| group.retain(|loader| loader.is_permanent || !loader.is_dead()));
            groups.retain(|group| group.len() > 1);
            !groups.is_empty()
        });
    }
}

impl Loader {
    /// Makes two loaders agree on every class in a field or method descriptor. Returns a name on which they do not.
    pub(crate) fn disagreement<'a>(&'static self, other: &'static Loader, descriptor: Name<'a>) -> Option<Name<'a>> {
        if self == other {
            return None;
        }
        disputable_classes(descriptor).find(|&name| !vm().constraints.lock().impose(name, self, other))
    }
}

/// The classes in a field's or a method's descriptor on which two loaders could disagree.
pub(crate) fn disputable_classes(descriptor: Name<'_>) -> impl Iterator<Item = Name<'_>> {
    let is_method = descriptor.starts_with(b"(");
    let parameters = is_method.then(|| descriptor::parameters(descriptor)).into_iter().flatten();
    let types = parameters.chain([if is_method { descriptor::result(descriptor) } else { descriptor }]);
    let elements = types.map(|it| Name(&it.0[descriptor::dimensions(it)..])).filter(|it| it.starts_with(b"L"));
    // Only the JDK's own loaders can define a class in a `java` package, and they agree.
    elements.map(descriptor::class_name).filter(|name| !name.starts_with(b"java/"))
}
