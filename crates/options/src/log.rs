//! `-Xlog`, parsed to data: `-Xlog[:[selections][:[output][:[decorators][:options]]]]`.

use std::path::PathBuf;

use crate::flags::{Flags, parse_size};
use crate::{Result, nearest, os, refuse, text};

/// The tags of HotSpot 9 to 25. Tenure writes to few of them, and accepts them all.
const TAGS: &str = "add age alloc annotation aot arguments array attach barrier biasedlocking blocks bot breakpoint \
    bytecode cause cds census class classhisto cleanup codecache compaction compilation constantpool constraints \
    container continuations coops cpu cset data datacreation dcmd decoder defaultmethods deoptimization dependencies \
    director dump dynamic ergo event exceptions exit fastfreeze finalizer fingerprint foreign free freelist gc \
    handshake hashtables heap heapdump humongous ihop iklass indy init inlinecache inlining install instrument \
    interpreter itables jfr jit jmx jni jvmci jvmti lambda library link liveness load loader logging malloc map mark \
    marking membername memops metadata metaspace methodcomparator methodhandles mirror mmu module monitorinflation \
    monitormismatch native nestmates nmethod nmt normalize numa objecttagging obsolete oldobject oom oop oopmap oops \
    oopstorage os owner page pagesize parser patch path perf periodic phases plab placeholders preempt preorder \
    preview promotion protectiondomain ptrqueue purge record redefine ref refine region reloc remset resolve \
    safepoint sampling scavenge sealed setting smr stackbarrier stackmap stacktrace stackwalk start startup \
    startuptime state stats streaming stringdedup stringtable subclass survivor suspend sweep symboltable system \
    table task thread throttle time timer tlab tracking trim unload unshareable update valuebasedclasses \
    verification verify vmmutex vmoperation vmthread vtables vtablestubs why workgang";

/// In rising order of importance. Selecting a level selects those above it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    Trace,
    Debug,
    Info,
    Warning,
    Error,
    Off,
}

const LEVELS: [(&str, Level); 6] = [
    ("trace", Level::Trace),
    ("debug", Level::Debug),
    ("info", Level::Info),
    ("warning", Level::Warning),
    ("error", Level::Error),
    ("off", Level::Off),
];

impl Level {
    pub fn name(self) -> &'static str {
        LEVELS[self as usize].0
    }
}

/// In the order in which they are printed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Decorator {
    Time,
    UtcTime,
    Uptime,
    TimeMillis,
    UptimeMillis,
    TimeNanos,
    UptimeNanos,
    Hostname,
    Pid,
    Tid,
    Level,
    Tags,
}

const DECORATORS: [(&str, &str, Decorator); 12] = [
    ("time", "t", Decorator::Time),
    ("utctime", "utc", Decorator::UtcTime),
    ("uptime", "u", Decorator::Uptime),
    ("timemillis", "tm", Decorator::TimeMillis),
    ("uptimemillis", "um", Decorator::UptimeMillis),
    ("timenanos", "tn", Decorator::TimeNanos),
    ("uptimenanos", "un", Decorator::UptimeNanos),
    ("hostname", "hn", Decorator::Hostname),
    ("pid", "p", Decorator::Pid),
    ("tid", "ti", Decorator::Tid),
    ("level", "l", Decorator::Level),
    ("tags", "tg", Decorator::Tags),
];

/// `gc+heap*=debug`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Selection {
    pub tags: Vec<&'static str>,
    /// Whether messages with further tags match too.
    pub wildcard: bool,
    pub level: Level,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Destination {
    Stdout,
    Stderr,
    /// `%p` and `%t` in the name stand for the process id and the time of start-up.
    File(PathBuf),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Output {
    pub destination: Destination,
    /// A later one overrides an earlier one.
    pub selections: Vec<Selection>,
    /// Sorted.
    pub decorators: Vec<Decorator>,
    /// How many full files to keep; zero for no rotation.
    pub file_count: u32,
    /// The size at which a file is full; zero for no limit.
    pub file_size: u64,
}

impl Output {
    /// The least level at which messages with exactly these tags are written here.
    pub fn level(&self, tags: &[&str]) -> Level {
        let matches = |selection: &&Selection| {
            selection.tags.iter().all(|tag| tags.contains(tag))
                && (selection.wildcard || selection.tags.len() == tags.len())
        };
        self.selections.iter().rfind(matches).map_or(Level::Off, |selection| selection.level)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Logs {
    /// The unified logs, one for each destination.
    pub outputs: Vec<Output>,
    /// `-Xloggc`: where the log in JDK 8's format goes, if not to standard output. `PrintGC` turns that log on.
    pub legacy_file: Option<PathBuf>,
}

impl crate::Options {
    /// Whether standard output gets a log of collections, and whether one of classes.
    pub fn verbosity(&self) -> [bool; 2] {
        let is_legacy = self.flags.print_gc && self.logs.legacy_file.is_none();
        [self.logs.prints(&["gc"]) || is_legacy, self.logs.prints(&["class", "load"])]
    }
}

impl Logs {
    /// What `-verbose:gc` and `-verbose:class` ask for.
    pub fn verbose(collections: bool, classes: bool) -> Logs {
        let (mut logs, wanted) = (Logs::default(), [(collections, "gc"), (classes, "class+load,class+unload")]);
        for (_, selectors) in wanted.into_iter().filter(|&(is_on, _)| is_on) {
            logs.configure(selectors.as_bytes()).expect("the selectors are well formed");
        }
        logs
    }

    /// Whether standard output gets the messages with these tags.
    pub fn prints(&self, tags: &[&str]) -> bool {
        self.outputs.iter().any(|output| output.destination == Destination::Stdout && output.level(tags) <= Level::Info)
    }

    /// Applies what follows `-Xlog:`.
    pub(crate) fn configure(&mut self, specification: &[u8]) -> Result<()> {
        match specification {
            b"disable" => self.outputs.clear(),
            b"async" => {}
            _ => {
                let why =
                    |error: crate::Error| format!("Invalid -Xlog option '-Xlog:{}': {error}", text(specification));
                self.add(specification).map_err(|error| crate::Error(why(error)))?;
            }
        }
        Ok(())
    }

    fn add(&mut self, specification: &[u8]) -> Result<()> {
        let mut quoted = false;
        let mut parts = specification.splitn(4, |&byte| {
            quoted ^= byte == b'"';
            byte == b':' && !quoted
        });
        let [selections, destination, decorators, settings] = std::array::from_fn(|_| parts.next().unwrap_or_default());
        let destination = parse_destination(destination)?;
        let known = self.outputs.iter().position(|output| output.destination == destination);
        let position = known.unwrap_or_else(|| {
            let (selections, decorators) = (Vec::new(), Vec::new());
            self.outputs.push(Output { destination, selections, decorators, file_count: 5, file_size: 20 << 20 });
            self.outputs.len() - 1
        });
        let output = &mut self.outputs[position];
        for selection in text(if selections.is_empty() { b"all" } else { selections }).split(',') {
            output.selections.push(parse_selection(selection)?);
        }
        output.decorators = parse_decorators(&text(decorators))?;
        for setting in text(settings).split(',').filter(|setting| !setting.is_empty()) {
            match setting.split_once('=').map(|(name, value)| (name, parse_size(value))) {
                Some(("filecount", Some(count @ ..=1000))) => output.file_count = count as u32,
                Some(("filesize", Some(size))) => output.file_size = size,
                Some(("foldmultilines", _)) => {}
                _ => refuse!("Invalid output option '{setting}'. Give filecount (at most 1000) or filesize"),
            }
        }
        Ok(())
    }

    /// Decides the format that `-verbose:gc` asks for: JDK 8's beside one of its logging flags, else the unified one.
    pub(crate) fn settle(&mut self, flags: &mut Flags, verbose_gc: bool) -> Result<()> {
        flags.print_gc_time_stamps |= self.legacy_file.is_some() && !flags.is_given("PrintGCTimeStamps");
        flags.print_gc |= flags.print_gc_details || self.legacy_file.is_some();
        let is_legacy = flags.print_gc
            || flags.print_gc_time_stamps
            || flags.print_gc_date_stamps
            || flags.print_tenuring_distribution
            || flags.print_heap_at_gc
            || flags.print_gc_application_stopped_time;
        flags.print_gc |= verbose_gc && is_legacy;
        if verbose_gc && !is_legacy { self.configure(b"gc") } else { Ok(()) }
    }
}

fn parse_destination(destination: &[u8]) -> Result<Destination> {
    let name = destination.strip_prefix(b"file=").unwrap_or(destination);
    let unquoted = name.strip_prefix(b"\"").and_then(|name| name.strip_suffix(b"\"")).unwrap_or(name);
    Ok(match destination {
        b"" | b"stdout" | b"#0" => Destination::Stdout,
        b"stderr" | b"#1" => Destination::Stderr,
        _ if unquoted.is_empty() => refuse!("The file has no name"),
        _ => Destination::File(os(unquoted).into()),
    })
}

fn parse_selection(selection: &str) -> Result<Selection> {
    let (tags, level) = selection.split_once('=').unwrap_or((selection, "info"));
    let Some(&(_, level)) = LEVELS.iter().find(|(name, _)| name.eq_ignore_ascii_case(level)) else {
        refuse!("Invalid level '{level}'. The levels are off, trace, debug, info, warning and error")
    };
    if tags == "all" {
        return Ok(Selection { tags: Vec::new(), wildcard: true, level });
    }
    let tag = |word: &str| match TAGS.split(' ').find(|tag| tag.eq_ignore_ascii_case(word)) {
        Some(tag) => Ok(tag),
        None => {
            let hint = nearest(word, TAGS.split(' ')).map(|tag| format!(" Did you mean '{tag}'?"));
            refuse!("Invalid tag '{word}' in log selection.{}", hint.unwrap_or_default())
        }
    };
    let (tags, wildcard) = tags.strip_suffix('*').map_or((tags, false), |tags| (tags, true));
    Ok(Selection { tags: tags.split('+').map(tag).collect::<Result<_>>()?, wildcard, level })
}

fn parse_decorators(list: &str) -> Result<Vec<Decorator>> {
    let list = match list {
        "" => "uptime,level,tags",
        "none" => return Ok(Vec::new()),
        list => list,
    };
    let decorator = |word: &str| match DECORATORS
        .iter()
        .find(|(long, short, _)| [*long, *short].contains(&&*word.to_lowercase()))
    {
        Some(&(.., decorator)) => Ok(decorator),
        None => refuse!("Invalid decorator '{word}'. The decorators are {}", DECORATORS.map(|row| row.0).join(", ")),
    };
    let mut decorators = list.split(',').map(decorator).collect::<Result<Vec<_>>>()?;
    decorators.sort();
    decorators.dedup();
    Ok(decorators)
}
