//! Which saved work a run may use.

use std::path::Path;

use tenure_cache::{Digest, Store};
use tenure_options::{Host, Options, Sharing, Target};
use tenure_runtime::Caches;

/// `None` under `-Xshare:off`, or if there is no place for a cache.
pub fn open_caches(options: &Options, host: &Host, target: Option<&Target>) -> Option<Caches> {
    (options.sharing != Sharing::Off).then_some(())?;
    // SAFETY: always sound. It gives zero if the dynamic loader was run as the program, and is then `/proc/self/exe`.
    (unsafe { libc::getauxval(libc::AT_BASE) } != 0).then_some(())?;
    let stamp = |path: &Path| path.metadata().ok().map(|file| Digest::of_file(&file));
    let jdk = &options.jdk.home;
    let edition = Digest::of(&(stamp("/proc/self/exe".as_ref())?, jdk, stamp(&jdk.join("lib/modules"))?));
    let variable = |name| host.variables.get(name).map(|value| value.as_os_str());
    let store = Store::locate(variable("XDG_CACHE_HOME"), variable("HOME"), edition)?;

    // The key only keeps apart what would not be shared anyway: each note is checked before it is used.
    let flags = &options.flags;
    let settings = (options.collector as u8, flags.tiered_stop_at_level, flags.tiered_compilation);
    let is_traced = !flags.trace_method.is_empty() || !flags.trace_objects.is_empty();
    let program = target.filter(|_| options.sharing == Sharing::Auto && !is_traced).map(|target| {
        let name = target.name_in(options.jdk.release);
        store.key("program", &(Path::new(&name).file_name(), settings))
    });
    Some(Caches { store, program })
}
