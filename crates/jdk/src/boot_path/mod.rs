//! Where the boot loader finds classes: `--patch-module`, the run-time image, and `-Xbootclasspath/a`.

mod image;
mod jar;

use std::borrow::Cow;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use parking_lot::{Mutex, RwLock};
use rustc_hash::FxHashMap;
use tenure_classfile::Name;
use tenure_options::Options;
use tenure_runtime::{Found, Handle, Result, Thread};

use self::image::Image;
use self::jar::Jar;
use crate::jni;

pub(crate) struct BootPath {
    image: Image,
    patches: Vec<(String, Vec<Entry>)>,
    appended: RwLock<Vec<Entry>>,
    /// Where each package outside the modules was first found.
    package_sources: Mutex<FxHashMap<Vec<u8>, PathBuf>>,
}

/// A folder or a jar. One that is missing or unreadable holds no classes, as on the class path.
struct Entry {
    path: PathBuf,
    jar: OnceLock<Option<Jar>>,
}

impl Entry {
    fn all(paths: &[PathBuf]) -> Vec<Entry> {
        paths.iter().map(|path| Entry { path: path.clone(), jar: OnceLock::new() }).collect()
    }

    fn read(&self, file: &[u8]) -> Option<Vec<u8>> {
        if self.path.is_dir() {
            std::fs::read(self.path.join(OsStr::from_bytes(file))).ok()
        } else {
            self.jar.get_or_init(|| Jar::open(&self.path)).as_ref()?.read(file)
        }
    }
}

fn search<'a>(entries: &'a [Entry], name: Name<'_>) -> Option<(Vec<u8>, &'a Path)> {
    // A name that is no class's could lead out of the folder.
    let file = tenure_classfile::descriptor::is_binary_name(name.0).then(|| format!("{name}.class"))?;
    entries.iter().find_map(|entry| Some((entry.read(file.as_bytes())?, entry.path.as_path())))
}

static BOOT_PATH: OnceLock<BootPath> = OnceLock::new();

pub(crate) fn open(options: &Options) -> std::result::Result<(), String> {
    let path = options.jdk.home.join("lib/modules");
    let image = Image::open(&path).map_err(|error| format!("{}: {error}", path.display()))?;
    BOOT_PATH.get_or_init(|| BootPath {
        image,
        patches: options.patches.iter().map(|(module, paths)| (module.clone(), Entry::all(paths))).collect(),
        appended: RwLock::new(Entry::all(&options.boot_append)),
        package_sources: Mutex::default(),
    });
    Ok(())
}

pub(crate) fn get() -> &'static BootPath {
    BOOT_PATH.get().expect("the VM is created")
}

pub(crate) fn image_source(module: Name<'_>) -> String {
    format!("jrt:/{module}")
}

/// `NativeImageBuffer.getNativeMap`. If this gave null, the library would boot its file channels to map the image itself.
pub(crate) fn map_image(thread: &mut Thread, path: Handle) -> Result<Option<Handle>> {
    let bytes = get().image.mapping(&thread.text(path));
    let share =
        |bytes: &[u8]| jni::new_direct_buffer(thread, bytes.as_ptr().expose_provenance() as i64, bytes.len() as i64);
    bytes.map(AsRef::as_ref).map(share).transpose()
}

/// Tells the library that `libjimage` is linked in, since [`map_image`] is all that it wants of it.
#[unsafe(no_mangle)]
extern "C" fn JNI_OnLoad_jimage() -> i32 {
    crate::release::release().jni_version
}

impl BootPath {
    pub fn find(&self, name: Name<'_>, module: Option<Name<'_>>) -> Option<Found> {
        let found = |(bytes, path): (Vec<u8>, &Path)| (Cow::Owned(bytes), path.display().to_string());
        let Some(module) = module else {
            let appended = self.appended.read();
            let (bytes, path) = search(&appended, name)?;
            self.package_sources.lock().entry(name.package().to_vec()).or_insert_with(|| path.to_owned());
            return Some(found((bytes, path)));
        };
        let patch = self.patches.iter().find(|(patched, _)| module == patched.as_str());
        let patched = patch.and_then(|(_, entries)| search(entries, name)).map(found);
        patched.or_else(|| Some((self.image.class(module.0, name.0)?, image_source(module))))
    }

    pub fn append(&self, path: PathBuf) {
        self.appended.write().extend(Entry::all(&[path]));
    }

    /// The folder or jar that a package outside the modules came from.
    pub fn source_of(&self, package: Name<'_>) -> Option<PathBuf> {
        self.package_sources.lock().get(package.0).cloned()
    }
}
