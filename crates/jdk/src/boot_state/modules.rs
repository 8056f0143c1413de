//! The VM's own side of the module graph: packages, exports and readability.

use serde::{Deserialize, Serialize};
use tenure_classfile::Name;
use tenure_runtime::loader::{Loader, Module, Package};
use tenure_runtime::{Handle, Thread, known, vm};

/// Modules by their place in the list, where `None` stands for every unnamed module.
type Audience = Vec<Option<u32>>;

#[derive(Serialize, Deserialize)]
pub(super) struct SavedModule<'a> {
    /// The number of its `java.lang.Module`.
    object: u32,
    name: &'a [u8],
    is_open: bool,
    version: Option<&'a [u8]>,
    location: Option<&'a [u8]>,
    reads: Audience,
    #[serde(borrow)]
    packages: Vec<SavedPackage<'a>>,
}

#[derive(Serialize, Deserialize)]
struct SavedPackage<'a> {
    name: &'a [u8],
    /// `None` if it is exported to all.
    exports: Option<Audience>,
}

/// The named modules of the built-in loaders. `number` is asked for each one's object.
pub(super) fn describe(thread: &Thread, mut number: impl FnMut(Handle) -> u32) -> Vec<SavedModule<'static>> {
    let mut packages: Vec<&'static Package> = vm().permanent_loaders().into_iter().flat_map(Loader::packages).collect();
    packages.sort_by_key(|package| package.name.0);
    let mut modules: Vec<&'static Module> = vm().permanent_loaders().into_iter().flat_map(Loader::modules).collect();
    modules.sort_by_key(|module| module.name().map(|name| name.0));
    let audience = |includes: &dyn Fn(&Module) -> bool| {
        let named = (0..).zip(&modules).filter(|(_, module)| includes(module)).map(|(place, _)| Some(place));
        named.chain(includes(vm().boot_loader.unnamed_module()).then_some(None)).collect()
    };
    let describe_package = |package: &&'static Package| SavedPackage {
        name: package.name.0,
        exports: (!package.is_exported_to_all()).then(|| audience(&|other| package.is_exported_to(other))),
    };
    let described = modules.iter().filter_map(|&module| {
        Some(SavedModule {
            object: number(module.object(thread)?),
            name: module.name()?.0,
            is_open: module.is_open,
            version: module.version.get().map(|text| text.0),
            location: module.location.get().map(|text| text.0),
            reads: audience(&|other| module.reads(other)),
            packages: packages.iter().filter(|it| std::ptr::eq(it.module(), module)).map(describe_package).collect(),
        })
    });
    described.collect()
}

pub(super) fn define(thread: &Thread, saved: &[SavedModule<'_>], objects: &[Handle]) {
    let define = |saved: &SavedModule<'_>| {
        let object = objects[saved.object as usize];
        let loader = Loader::of(thread, thread.load(object, known().module.loader));
        let module = crate::modules::create(loader, Name(saved.name), saved.is_open).expect("no module is defined yet");
        let details = [saved.version.map(Name), saved.location.map(Name)];
        crate::modules::complete(thread, (loader, module), object, details, []);
        (loader, module)
    };
    let modules: Vec<_> = saved.iter().map(define).collect();
    let member = |place: &Option<u32>| place.map(|place| modules[place as usize].1);
    for (saved, &(loader, module)) in saved.iter().zip(&modules) {
        saved.reads.iter().for_each(|other| module.add_reads(member(other)));
        for SavedPackage { name, exports } in &saved.packages {
            let package = loader.define_package(Name(name), module);
            match exports {
                Some(audience) => audience.iter().for_each(|other| package.export_to(member(other))),
                None => package.export_to_all(),
            }
        }
    }
}
