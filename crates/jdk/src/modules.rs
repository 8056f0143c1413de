//! The module system tells the VM what it needs for access checks. `Module` has validated what it passes.

use tenure_classfile::Name;
use tenure_runtime::loader::{Loader, Module, Package};
use tenure_runtime::{Handle, ModifiedName, Result, Thread, known, throw, vm};

use crate::{boot_path, platform_string};

fn module_of(thread: &mut Thread, object: Handle) -> Result<&'static Module> {
    Module::of(thread, object).map_or_else(|| throw!(thread, IllegalArgument, "the module is not defined"), Ok)
}

fn loader_of(thread: &Thread, module: Handle) -> &'static Loader {
    Loader::of(thread, thread.load(module, known().module.loader))
}

/// `None` if the module is unnamed, and so exports everything already.
fn package_of(thread: &mut Thread, object: Handle, name: Handle) -> Result<Option<&'static Package>> {
    let (module, name) = (module_of(thread, object)?, thread.name_in(name).slashed());
    match loader_of(thread, object).package(name.name()) {
        _ if module.name().is_none() => Ok(None),
        Some(package) if std::ptr::eq(package.module(), module) => Ok(Some(package)),
        _ => throw!(thread, IllegalArgument, "Package {name} not found in {module}"),
    }
}

fn check_packages(thread: &mut Thread, loader: &Loader, module: Name<'_>, packages: &[ModifiedName]) -> Result<()> {
    for package in packages.iter().map(ModifiedName::name) {
        let dotted = || package.dotted();
        if !loader.is_privileged && (package == "java" || package.starts_with(b"java/")) {
            let who = loader.object(thread).map(|object| thread.class_of(object).to_string()).unwrap_or_default();
            return throw!(
                thread,
                IllegalArgument,
                "Class loader (instance of): {who} tried to define prohibited package name: {}",
                dotted()
            );
        }
        let place = match loader.package(package).map(|other| other.module().name()) {
            None => continue,
            Some(Some(other)) if other == module => {
                return throw!(thread, IllegalState, "Module {module} is already defined");
            }
            Some(Some(other)) => format!("another module, {other},"),
            Some(None) => "the unnamed module".to_owned(),
        };
        return throw!(
            thread,
            IllegalState,
            "Package {} for module {module} is already in {place} defined to the class loader",
            dotted()
        );
    }
    Ok(())
}

fn is_java_base(loader: &Loader, name: Name<'_>) -> bool {
    loader.is_boot() && name == "java.base"
}

/// `None` if the loader has a module of this name. The VM has had `java.base` from the start.
pub(crate) fn create(loader: &Loader, name: Name<'_>, is_open: bool) -> Option<&'static Module> {
    if is_java_base(loader, name) { Some(vm().java_base) } else { loader.define_module(name, is_open) }
}

/// Gives a new module its object, its version and location, and its packages.
pub(crate) fn complete<'a>(
    thread: &Thread,
    (loader, module): (&Loader, &'static Module),
    object: Handle,
    details: [Option<Name<'_>>; 2],
    packages: impl IntoIterator<Item = Name<'a>>,
) {
    for (place, text) in [&module.version, &module.location].into_iter().zip(details) {
        text.map(|text| place.get_or_init(|| loader.keep(text)));
    }
    packages.into_iter().for_each(|package| _ = loader.define_package(package, module));
    if std::ptr::eq(module, vm().java_base) {
        vm().define_java_base(thread, object)
    } else {
        module.bind(thread, object)
    }
}

jvm! {
    fn JVM_DefineModule(thread, object: Handle, is_open: bool, version: Option<Handle>, location: Option<Handle>, packages: Option<Handle>) {
        let Some(name) = thread.load(object, known().module.name).map(|name| thread.name_in(name)) else {
            return throw!(thread, IllegalArgument, "Module name cannot be null");
        };
        let packages = packages.map(|array| thread.elements::<Option<Handle>>(array)).unwrap_or_default();
        let packages: Vec<_> = packages.into_iter().flatten().map(|package| thread.name_in(package).slashed()).collect();
        let loader = loader_of(thread, object);
        if !is_java_base(loader, name.name()) {
            check_packages(thread, loader, name.name(), &packages)?;
        }
        let Some(module) = create(loader, name.name(), is_open) else {
            return throw!(thread, IllegalState, "Module {name} is already defined");
        };
        let details = [version, location].map(|text| text.map(|text| thread.name_in(text)));
        let details = details.each_ref().map(|text| text.as_ref().map(ModifiedName::name));
        complete(thread, (loader, module), object, details, packages.iter().map(ModifiedName::name));
        Ok(())
    }

    fn JVM_SetBootLoaderUnnamedModule(thread, object: Handle) {
        vm().boot_loader.unnamed_module().bind(thread, object);
        Ok(())
    }

    fn JVM_AddModuleExports(thread, from: Handle, package: Handle, to: Handle) {
        let to = module_of(thread, to)?;
        package_of(thread, from, package)?.inspect(|package| package.export_to(Some(to)));
        Ok(())
    }

    fn JVM_AddModuleExportsToAllUnnamed(thread, from: Handle, package: Handle) {
        package_of(thread, from, package)?.inspect(|package| package.export_to(None));
        Ok(())
    }

    fn JVM_AddModuleExportsToAll(thread, from: Handle, package: Handle) {
        package_of(thread, from, package)?.inspect(|package| package.export_to_all());
        Ok(())
    }

    fn JVM_AddReadsModule(thread, from: Handle, to: Option<Handle>) {
        let to = to.map(|to| module_of(thread, to)).transpose()?;
        module_of(thread, from).map(|from| from.add_reads(to))
    }

    /// Where the boot loader found a package from which it has loaded a class.
    fn JVM_GetSystemPackage(thread, name: Handle) -> Option<Handle> {
        let name = thread.name_in(name);
        let Some(package) = vm().boot_loader.package(name.name()).filter(|package| package.has_classes()) else { return Ok(None) };
        match package.module().location.get() {
            Some(&location) => thread.new_name(location).map(Some),
            None => boot_path::get().source_of(package.name).map(|path| platform_string(thread, path.as_os_str())).transpose(),
        }
    }

    fn JVM_GetSystemPackages(thread) -> Handle {
        let mut packages = vm().boot_loader.packages();
        // A package of proxies or other generated classes comes from nowhere, and is not a system package.
        packages.retain(|it| it.has_classes() && (it.module().location.get().is_some() || boot_path::get().source_of(it.name).is_some()));
        thread.new_object_array(known().string.class, packages, |thread, package| thread.new_name(package.name))
    }
}
