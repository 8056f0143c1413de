//! The VM's own options: what the launcher passes on, or an embedder gives to `JNI_CreateJavaVM`.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use crate::flags::{Flags, Outcome, parse_size};
use crate::log::Logs;
use crate::{Collector, Host, Jdk, Result, argfile, ergonomics, os, refuse, split_once, text};

/// The module system's options, and the properties that carry them to the class library. A property that ends in a
/// dot is numbered, because its option may be repeated.
const MODULE_PROPERTIES: [(&str, &str); 10] = [
    ("--illegal-native-access", "jdk.module.illegal.native.access"),
    ("--add-reads", "jdk.module.addreads."),
    ("--add-exports", "jdk.module.addexports."),
    ("--add-opens", "jdk.module.addopens."),
    ("--add-modules", "jdk.module.addmods."),
    ("--enable-native-access", "jdk.module.enable.native.access."),
    ("--patch-module", "jdk.module.patch."),
    ("--limit-modules", "jdk.module.limitmods"),
    ("--module-path", "jdk.module.path"),
    ("--upgrade-module-path", "jdk.module.upgrade.path"),
];

/// Options that stand for flags.
const SHORTHANDS: [(&str, &[&str]); 8] = [
    ("-Xcheck:jni", &["+CheckJNICalls"]),
    ("-Xbatch", &["-BackgroundCompilation"]),
    ("-Xnoclassgc", &["-ClassUnloading"]),
    ("-Xrs", &["+ReduceSignalUsage"]),
    ("-Xverify", &["+BytecodeVerificationLocal", "+BytecodeVerificationRemote"]),
    ("-Xverify:all", &["+BytecodeVerificationLocal", "+BytecodeVerificationRemote"]),
    ("-Xverify:remote", &["-BytecodeVerificationLocal", "+BytecodeVerificationRemote"]),
    ("-Xverify:none", &["-BytecodeVerificationLocal", "-BytecodeVerificationRemote"]),
];

/// Options that are followed by a size, the flags that they set, and what to call the size.
const SIZES: [(&str, &[&str], &str); 3] = [
    ("-Xms", &["InitialHeapSize"], "initial heap size"),
    ("-Xmx", &["MaxHeapSize"], "maximum heap size"),
    ("-Xmn", &["NewSize", "MaxNewSize"], "young generation size"),
];

/// Prefixes of options that are accepted with a warning.
const WITHOUT_EFFECT: [&str; 9] = [
    "-Xdebug",
    "-Xnoagent",
    "-Xincgc",
    "-Xoss",
    "-Xmaxjitcodesize",
    "-verbose:jni",
    "-verbose:module",
    "-splash:",
    "--illegal-access=",
];

/// Which tiers run Java code.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Mode {
    #[default]
    Mixed,
    /// `-Xint`.
    Interpreted,
    /// `-Xcomp`: compile each method before its first run.
    Compiled,
}

/// `-Xshare`: what a run does with the cache of saved work.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Sharing {
    /// Uses it and adds to it.
    #[default]
    Auto,
    Off,
    /// Saves the boot state, and runs no program.
    Dump,
}

/// The `-ea` family. Names are in internal form (`a/b/C`), in the order given.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Assertions {
    /// The default for classes that a class loader defines.
    pub user: bool,
    /// The default for classes of the boot loader.
    pub system: bool,
    pub classes: Vec<(String, bool)>,
    /// Each covers its subpackages. The empty name is the unnamed package alone.
    pub packages: Vec<(String, bool)>,
}

impl Assertions {
    /// Whether assertions are on in the class of this internal name. The most specific option wins, then the last.
    pub fn enabled(&self, class: &str, is_system: bool) -> bool {
        let last = |rules: &[(String, bool)], name| rules.iter().rfind(|rule| rule.0 == name).map(|rule| rule.1);
        let packages = class.rmatch_indices('/').map(|(at, _)| &class[..at]);
        let mut packages = packages.chain((!class.contains('/')).then_some(""));
        last(&self.classes, class)
            .or_else(|| packages.find_map(|package| last(&self.packages, package)))
            .unwrap_or(if is_system { self.system } else { self.user })
    }

    fn add(&mut self, scope: Option<&[u8]>, enable: bool) {
        let Some(scope) = scope.map(text) else { return self.user = enable };
        match scope.strip_suffix("...") {
            Some(package) => self.packages.push((package.replace('.', "/"), enable)),
            None => self.classes.push((scope.replace('.', "/"), enable)),
        }
    }
}

/// A `-javaagent`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Agent {
    pub jar: PathBuf,
    pub options: Option<OsString>,
}

/// Everything that the VM is told. Ergonomics have been applied to the flags.
#[derive(Clone, Debug)]
pub struct Options {
    pub jdk: Jdk,
    pub flags: Flags,
    pub collector: Collector,
    /// System properties in the order given, in the locale's encoding. A later one overrides an earlier one.
    pub properties: Vec<(OsString, OsString)>,
    pub assertions: Assertions,
    pub mode: Mode,
    pub sharing: Sharing,
    pub logs: Logs,
    pub agents: Vec<Agent>,
    /// `-Xbootclasspath/a`.
    pub boot_append: Vec<PathBuf>,
    /// `--patch-module`: each module, with the folders and jars that come before its own classes.
    pub patches: Vec<(String, Vec<PathBuf>)>,
    /// `--enable-preview`.
    pub preview: bool,
    /// False under `--finalization=disabled`.
    pub finalizes: bool,
    /// What `RuntimeMXBean.getInputArguments` reports.
    pub vm_arguments: Vec<OsString>,
    /// Lines for standard error.
    pub notes: Vec<String>,
}

const WARNING: &str = "Tenure warning: ";

struct Parser {
    options: Options,
    /// How many of each numbered property there are.
    counts: HashMap<&'static str, usize>,
    verbose_gc: bool,
}

impl Options {
    pub fn parse(arguments: &[OsString], jdk: Jdk, host: &Host) -> Result<Options> {
        let mut notes = Vec::new();
        let mut variable = |name| {
            let Some(value) = host.variables.get(name).filter(|value| !value.is_empty()) else { return Ok(Vec::new()) };
            notes.push(format!("Picked up {name}: {}", value.display()));
            argfile::split_variable(name, value.as_bytes())
        };
        let given = arguments.iter().map(|argument| argument.clone().into_vec()).collect();
        let mut arguments = Vec::new();
        for argument in [variable("JAVA_TOOL_OPTIONS")?, given, variable("_JAVA_OPTIONS")?].concat() {
            match argument.strip_prefix(b"-XX:VMOptionsFile=") {
                Some(path) => arguments.extend(argfile::read(Path::new(&os(path)))?),
                None => arguments.push(argument),
            }
        }

        let options = Options {
            jdk,
            flags: Flags::default(),
            collector: Collector::Serial,
            properties: Vec::new(),
            assertions: Assertions::default(),
            mode: Mode::Mixed,
            sharing: Sharing::Auto,
            logs: Logs::default(),
            agents: Vec::new(),
            boot_append: Vec::new(),
            patches: Vec::new(),
            preview: false,
            finalizes: true,
            vm_arguments: Vec::new(),
            notes,
        };
        let mut parser = Parser { options, counts: HashMap::new(), verbose_gc: false };
        // It covers the options before it too.
        for leniency in arguments.iter().filter(|argument| argument.ends_with(b"IgnoreUnrecognizedVMOptions")) {
            parser.option(leniency)?;
        }
        arguments.iter().try_for_each(|argument| parser.option(argument))?;

        let Parser { mut options, verbose_gc, .. } = parser;
        let is_launchers = |argument: &[u8]| {
            ["-Djava.class.path=", "-Dsun.java.command=", "-Dsun.java.launcher"]
                .iter()
                .any(|own| argument.starts_with(own.as_bytes()))
        };
        options.vm_arguments =
            arguments.iter().filter(|argument| !is_launchers(argument)).map(|argument| os(argument)).collect();
        options.logs.settle(&mut options.flags, verbose_gc)?;
        if options.flags.is_given("AutoBoxCacheMax") {
            options.properties.push((
                "java.lang.Integer.IntegerCache.high".into(),
                options.flags.auto_box_cache_max.to_string().into(),
            ));
        }
        ergonomics::apply(&mut options, host)?;
        if !options.flags.print_warnings {
            options.notes.retain(|note| !note.starts_with(WARNING));
        }
        Ok(options)
    }

    /// The value of a system property that the options set.
    pub fn property(&self, key: &str) -> Option<&OsStr> {
        self.properties.iter().rfind(|(name, _)| name == key).map(|(_, value)| value.as_os_str())
    }

    pub(crate) fn warn(&mut self, message: impl std::fmt::Display) {
        self.notes.push(format!("{WARNING}{message}"));
    }
}

impl Parser {
    fn option(&mut self, argument: &[u8]) -> Result<()> {
        let options = &mut self.options;
        let whole = &*text(argument);
        let (head, tail) = split_once(argument, b':');
        let (name, value) = split_once(argument, b'=');
        if let Some(key) = name.strip_prefix(b"-D") {
            return self.property(key, value.unwrap_or_default());
        }
        if let (b"--sun-misc-unsafe-memory-access", Some(value)) = (name, value) {
            return self.property(b"sun.misc.unsafe.memory.access", value);
        }
        if let Some(value) = value.filter(|_| MODULE_PROPERTIES.iter().any(|(option, _)| option.as_bytes() == name)) {
            return self.module_option(&text(name), value);
        }
        match (&*text(head), tail) {
            ("-Xshare", Some(b"auto" | b"on")) | ("-XX", Some(b"+UseSharedSpaces")) => options.sharing = Sharing::Auto,
            ("-Xshare", Some(b"off")) | ("-XX", Some(b"-UseSharedSpaces")) => options.sharing = Sharing::Off,
            ("-Xshare", Some(b"dump")) => options.sharing = Sharing::Dump,
            ("-XX", Some(flag)) => return self.flag(&text(flag)),
            ("-ea" | "-enableassertions", scope) => options.assertions.add(scope, true),
            ("-da" | "-disableassertions", scope) => options.assertions.add(scope, false),
            ("-esa" | "-enablesystemassertions", None) => options.assertions.system = true,
            ("-dsa" | "-disablesystemassertions", None) => options.assertions.system = false,
            ("--finalization=enabled", None) => options.finalizes = true,
            ("--finalization=disabled", None) => options.finalizes = false,
            ("-Xint", None) => options.mode = Mode::Interpreted,
            ("-Xmixed", None) => options.mode = Mode::Mixed,
            ("-Xcomp", None) => options.mode = Mode::Compiled,
            ("--enable-preview", None) => options.preview = true,
            ("-Xlog", specification) => options.logs.configure(specification.unwrap_or_default())?,
            ("-Xloggc", Some(file)) => options.logs.legacy_file = Some(os(file).into()),
            ("-verbose", Some(b"gc")) => self.verbose_gc = true,
            ("-verbose", Some(b"class") | None) => options.logs.configure(b"class+load,class+unload")?,
            ("-Xbootclasspath/a", Some(path)) => options.boot_append.extend(std::env::split_paths(&os(path))),
            ("-Xbootclasspath" | "-Xbootclasspath/p", Some(_)) => {
                refuse!("{} is no longer a supported option. Use --patch-module or -Xbootclasspath/a", text(head))
            }
            ("-javaagent", Some(agent)) => {
                let (jar, given) = split_once(agent, b'=');
                options.agents.push(Agent { jar: os(jar).into(), options: given.map(os) });
                return self.module_option("--add-modules", b"java.instrument");
            }
            (head, _) if matches!(head, "-agentlib" | "-agentpath") || head.starts_with("-Xrun") => {
                refuse!("{whole} needs JVM TI, which Tenure lacks: debuggers and native profilers cannot attach")
            }
            _ => return self.extra(whole),
        }
        Ok(())
    }

    /// The options that only set flags, or do nothing.
    fn extra(&mut self, option: &str) -> Result<()> {
        if let Some((_, flags)) = SHORTHANDS.iter().find(|(spelling, _)| option == *spelling) {
            flags.iter().try_for_each(|flag| self.flag(flag))?;
        } else if let Some((prefix, flags, what)) = SIZES.iter().find(|(prefix, ..)| option.starts_with(prefix)) {
            let Some(size) = parse_size(&option[prefix.len()..]).filter(|&size| size > 0 || *prefix == "-Xms") else {
                refuse!("Invalid {what}: {option}. Give a whole number with k, m or g, as in {prefix}512m")
            };
            flags.iter().try_for_each(|flag| self.flag(&format!("{flag}={size}")))?;
        } else if let Some(size) = option.strip_prefix("-Xss") {
            let Some(size) = parse_size(size).filter(|&size| size <= 1 << 30) else {
                refuse!("Invalid thread stack size: {option}. Give a size of at most 1g, as in -Xss2m")
            };
            self.flag(&format!("ThreadStackSize={}", size.div_ceil(1024)))?;
        } else if WITHOUT_EFFECT.iter().any(|prefix| option.starts_with(prefix)) {
            self.options.warn(format_args!("Ignoring option {option}; it has no effect in Tenure"));
        } else if !self.options.flags.ignore_unrecognized_vm_options {
            refuse!("Unrecognized option: {option}\nRun `tenure --help` for the options.");
        }
        Ok(())
    }

    fn flag(&mut self, flag: &str) -> Result<()> {
        if let Outcome::Ignored(warning) = self.options.flags.apply(flag)? {
            self.options.warn(warning);
        }
        Ok(())
    }

    fn property(&mut self, key: &[u8], value: &[u8]) -> Result<()> {
        let is_reserved = |(_, property): &(&str, &str)| {
            let rest = key.strip_prefix(property.trim_end_matches('.').as_bytes());
            rest.is_some_and(|rest| rest.is_empty() || rest.starts_with(b"."))
        };
        if let Some((option, _)) = MODULE_PROPERTIES.into_iter().find(is_reserved) {
            self.options.warn(format_args!("Ignoring system property {}; use {option}", text(key)));
            return Ok(());
        }
        self.options.properties.push((os(key), os(value)));
        Ok(())
    }

    fn module_option(&mut self, option: &str, value: &[u8]) -> Result<()> {
        if option == "--patch-module" {
            let (module, Some(path)) = split_once(value, b'=') else {
                refuse!("Missing '=' after module name in {option}")
            };
            self.options.patches.push((text(module).into(), std::env::split_paths(&os(path)).collect()));
        }
        for (_, property) in MODULE_PROPERTIES.into_iter().filter(|(name, _)| *name == option) {
            let count = self.counts.entry(property).or_default();
            let key = if property.ends_with('.') { format!("{property}{count}") } else { property.to_owned() };
            *count += 1;
            self.options.properties.push((key.into(), os(value)));
        }
        Ok(())
    }
}
