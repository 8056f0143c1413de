//! The file `hsperfdata_<user>/<pid>`, which `jps` and `jstat` map.
//!
//! A thread that runs no Java rewrites it a few times a second. So no pause waits for the disk, and a program that
//! ends within the first period never pays for it.

use std::ffi::CStr;
use std::fs::{self, DirBuilder, File};
use std::io;
use std::os::unix::fs::{DirBuilderExt, FileExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use tenure_heap::Usage;
use tenure_heap::event::{Collection, Layout};
use tenure_runtime::loader::metaspace_used;
use tenure_runtime::vm;

use super::{SHARED_FOLDER, own_user, publish};

pub(crate) const PERIOD: Duration = Duration::from_millis(100);

const FOLDER_PREFIX: &str = "hsperfdata_";
const PROLOGUE_BYTES: usize = 32;
const ENTRY_HEADER_BYTES: usize = 20;
const CAUSE_BYTES: usize = 80;

/// The numbers that the format gives to units.
#[derive(Clone, Copy)]
enum Unit {
    None = 1,
    Bytes,
    Ticks,
    Events,
    Text,
    Hertz,
}

/// The file's contents. Every rendering has the same entries at the same places.
#[derive(Default)]
struct Image {
    entries: Vec<u8>,
    count: u32,
}

impl Image {
    fn entry(&mut self, name: &str, unit: Unit, data: &[u8]) {
        const VARIABLE: u8 = 3;
        let (letter, elements) = if matches!(unit, Unit::Text) { (b'B', data.len()) } else { (b'J', 0) };
        let start = self.entries.len();
        let data_offset = (ENTRY_HEADER_BYTES + name.len() + 1).next_multiple_of(8);
        let length = (data_offset + data.len()).next_multiple_of(8);
        self.entries.extend([length, ENTRY_HEADER_BYTES, elements].iter().flat_map(|&it| (it as u32).to_ne_bytes()));
        self.entries.extend([letter, name.starts_with("java.").into(), unit as u8, VARIABLE]);
        self.entries.extend((data_offset as u32).to_ne_bytes().into_iter().chain(name.bytes()));
        self.entries.resize(start + data_offset, 0);
        self.entries.extend(data);
        self.entries.resize(start + length, 0);
        self.count += 1;
    }

    fn number(&mut self, name: &str, unit: Unit, value: impl TryInto<i64>) {
        self.entry(name, unit, &value.try_into().unwrap_or(i64::MAX).to_ne_bytes());
    }

    fn text(&mut self, name: &str, text: &[u8], room: usize) {
        let mut data = text.to_vec();
        data.resize(room.max(text.len()) + 1, 0);
        self.entry(name, Unit::Text, &data);
    }

    fn space(&mut self, name: &str, usage: Usage, initial: usize) {
        let most = usage.max.unwrap_or(vm().heap.max_capacity());
        for (figure, bytes) in
            [("used", usage.used), ("capacity", usage.committed), ("maxCapacity", most), ("minCapacity", initial)]
        {
            self.number(&format!("sun.gc.{name}.{figure}"), Unit::Bytes, bytes);
        }
    }

    fn into_bytes(self) -> Vec<u8> {
        let mut bytes = vec![0xca, 0xfe, 0xc0, 0xc0, cfg!(target_endian = "little").into(), 2, 0, true.into()];
        // The bytes in use, the bytes that did not fit, two words of a time of change, the first entry, and how many.
        let words = [(PROLOGUE_BYTES + self.entries.len()) as u32, 0, 0, 0, PROLOGUE_BYTES as u32, self.count];
        bytes.extend(words.iter().flat_map(|word| word.to_ne_bytes()).chain(self.entries));
        // Readers insist on whole pages.
        bytes.resize(bytes.len().next_multiple_of(4096), 0);
        bytes
    }
}

fn describe_vm(image: &mut Image) {
    let (vm, options) = (vm(), &vm().options);
    let command = options.property("sun.java.command").unwrap_or_default();
    let arguments = options.vm_arguments.join(" ".as_ref());
    let can_attach = if options.flags.disable_attach_mechanism { "0" } else { "1" };
    for (name, text) in [
        ("sun.rt.javaCommand", command.as_encoded_bytes()),
        ("java.rt.vmArgs", arguments.as_encoded_bytes()),
        ("java.rt.vmFlags", b""),
        ("sun.rt.jvmCapabilities", format!("{can_attach:0<64}").as_bytes()),
        ("java.property.java.vm.name", b"Tenure 64-Bit Server VM"),
        ("java.property.java.vm.version", options.jdk.version.as_bytes()),
    ] {
        image.text(name, text, 0);
    }
    image.number("sun.os.hrt.frequency", Unit::Hertz, 1_000_000_000);
    image.number("sun.os.hrt.ticks", Unit::Ticks, vm.heap.uptime().as_nanos());
    let (classes, threads) = (vm.classes.counts(), vm.threads.counts());
    for (name, count) in [
        ("java.cls.loadedClasses", classes.loaded),
        ("java.cls.unloadedClasses", classes.unloaded),
        ("java.cls.sharedLoadedClasses", 0),
        ("java.cls.sharedUnloadedClasses", 0),
        ("java.threads.started", threads.started),
        ("java.threads.live", threads.live as u64),
        ("java.threads.livePeak", threads.peak as u64),
        ("java.threads.daemon", threads.daemons as u64),
    ] {
        image.number(name, Unit::Events, count);
    }
    image.number("java.ci.totalTime", Unit::Ticks, vm.engine.compilation_millis().unwrap_or(0) * 1_000_000);
}

fn describe_heap(image: &mut Image) {
    let ([eden, survivor, old], collectors) = (vm().heap.pools(), vm().heap.collectors());
    // Tools draw the two survivor spaces in address order.
    let (spare, is_lower_in_use) = match vm().heap.snapshot().layout {
        Layout::Spaces { from, to, .. } => {
            (Usage { used: 0, committed: to.bytes(), ..survivor.usage }, from.start < to.start)
        }
        Layout::Regions { .. } => (Usage { max: Some(0), ..Usage::default() }, false),
    };
    let [lower, upper] = if is_lower_in_use { [survivor.usage, spare] } else { [spare, survivor.usage] };
    let spaces = [eden.usage, lower, upper];
    let young = Usage {
        used: spaces.iter().map(|space| space.used).sum(),
        committed: spaces.iter().map(|space| space.committed).sum(),
        max: spaces.iter().map(|space| space.max).sum(),
    };
    image.space("generation.0", young, eden.initial + 2 * survivor.initial);
    for (index, usage) in spaces.into_iter().enumerate() {
        image.space(
            &format!("generation.0.space.{index}"),
            usage,
            if index == 0 { eden.initial } else { survivor.initial },
        );
    }
    image.space("generation.1", old.usage, old.initial);
    image.space("generation.1.space.0", old.usage, old.initial);
    let metaspace = metaspace_used();
    image.space(
        "metaspace",
        Usage { used: metaspace, committed: metaspace, max: Some(vm().metaspace.limit.unwrap_or(0)) },
        0,
    );

    for (index, collector) in collectors.iter().enumerate() {
        image.number(&format!("sun.gc.collector.{index}.invocations"), Unit::Events, collector.count);
        image.number(&format!("sun.gc.collector.{index}.time"), Unit::Ticks, collector.time.as_nanos());
    }
    let latest = collectors.iter().filter_map(|collector| collector.last.as_ref()).max_by_key(|it| it.start);
    image.text("sun.gc.lastCause", latest.map_or("No GC", |it| it.cause.name()).as_bytes(), CAUSE_BYTES);
    image.text("sun.gc.cause", b"No GC", CAUSE_BYTES);
    let (tenuring, most) = (
        collectors[0].last.as_deref().and_then(|it: &Collection| it.tenuring),
        vm().options.flags.max_tenuring_threshold,
    );
    image.number("sun.gc.policy.maxTenuringThreshold", Unit::None, most);
    image.number("sun.gc.policy.tenuringThreshold", Unit::None, tenuring.map_or(most, |it| it.threshold.into()));
    image.number("sun.gc.policy.desiredSurvivorSize", Unit::Bytes, tenuring.map_or(0, |it| it.desired_bytes));
}

fn user_name() -> Option<String> {
    let (mut entry, mut buffer, mut found) = (std::mem::MaybeUninit::uninit(), [0; 4096], std::ptr::null_mut());
    // SAFETY: the entry is read only if it was found, and its strings lie in the buffer.
    unsafe {
        libc::getpwuid_r(own_user(), entry.as_mut_ptr(), buffer.as_mut_ptr(), buffer.len(), &mut found);
        found.as_ref().map(|entry| CStr::from_ptr(entry.pw_name).to_string_lossy().into_owned())
    }
}

/// The shared folder is sticky, so once this one is known to be ours, no other user can swap it or plant a link in it.
fn own_folder() -> io::Result<PathBuf> {
    let folder =
        Path::new(SHARED_FOLDER).join(format!("{FOLDER_PREFIX}{}", user_name().ok_or(io::ErrorKind::NotFound)?));
    let _may_exist = DirBuilder::new().mode(0o755).create(&folder);
    let found = folder.symlink_metadata()?;
    let is_private = found.is_dir() && found.uid() == own_user() && found.mode() & 0o022 == 0;
    if is_private { Ok(folder) } else { Err(io::ErrorKind::PermissionDenied.into()) }
}

/// Removes what killed VMs have left. A VM in another container has no process here, but holds its file's lock.
fn remove_stale(folder: &Path) -> io::Result<()> {
    for entry in fs::read_dir(folder)?.flatten().filter(|entry| entry.file_type().is_ok_and(|it| it.is_file())) {
        let Some(pid) = entry.file_name().to_str().and_then(|name| name.parse::<u32>().ok()) else { continue };
        let has_ended = pid == std::process::id() || !Path::new(&format!("/proc/{pid}")).exists();
        if has_ended && File::open(entry.path()).is_ok_and(|file| file.try_lock().is_ok()) {
            let _another_vm_was_first = fs::remove_file(entry.path());
        }
    }
    Ok(())
}

/// This VM's file.
pub(crate) struct Counters(File);

impl Counters {
    /// `None` if the flags say not to, or there is no safe place for it.
    pub fn create() -> Option<Counters> {
        let flags = &vm().options.flags;
        let folder = (flags.use_perf_data && !flags.perf_disable_shared_mem).then(own_folder)?.ok()?;
        remove_stale(&folder).ok()?;
        let path = folder.join(std::process::id().to_string());
        let file = publish(&path, || File::options().write(true).create_new(true).mode(0o600).open(&path)).ok()?;
        let _only_for_the_sake_of_other_containers = file.try_lock();
        Some(Counters(file))
    }

    pub fn refresh(&self) {
        let mut image = Image::default();
        describe_vm(&mut image);
        describe_heap(&mut image);
        let _a_full_disk_only_blinds_the_tools = self.0.write_all_at(&image.into_bytes(), 0);
    }
}

/// Opens the file of the VM with this process id, whichever user's it is.
pub(crate) fn open_other(pid: i32) -> io::Result<File> {
    let is_folder = |entry: &fs::DirEntry| {
        entry.file_name().to_string_lossy().starts_with(FOLDER_PREFIX) && entry.file_type().is_ok_and(|it| it.is_dir())
    };
    let open = |folder: fs::DirEntry| {
        File::options()
            .read(true)
            .custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK)
            .open(folder.path().join(pid.to_string()))
            .ok()
    };
    let mut folders = fs::read_dir(format!("/proc/{pid}/root{SHARED_FOLDER}"))?.flatten().filter(is_folder);
    folders.find_map(open).ok_or_else(|| io::ErrorKind::NotFound.into())
}
