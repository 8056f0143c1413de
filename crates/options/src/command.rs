//! The launcher's grammar: what to run, and which arguments are the VM's.

use std::collections::VecDeque;
use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use crate::{Host, Result, argfile, class_path, os, refuse, split_once, text};

/// The VM's options that the launcher lets be followed by a space instead of `=`.
const MODULE_OPTIONS: [&str; 9] = [
    "--module-path",
    "--upgrade-module-path",
    "--add-modules",
    "--enable-native-access",
    "--limit-modules",
    "--add-exports",
    "--add-opens",
    "--add-reads",
    "--patch-module",
];

/// Old spellings of the VM's options.
const SYNONYMS: [(&str, &str); 7] = [
    ("-verbosegc", "-verbose:gc"),
    ("-noclassgc", "-Xnoclassgc"),
    ("-Xfuture", "-Xverify:all"),
    ("-verify", "-Xverify:all"),
    ("-verifyremote", "-Xverify:remote"),
    ("-noverify", "-Xverify:none"),
    ("-Xdiag", "-Dsun.java.launcher.diag=true"),
];

/// What holds the program's `main`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Target {
    Class(OsString),
    Jar(OsString),
    /// `module` or `module/class`.
    Module(OsString),
    /// The source file is the first of the program's arguments.
    Source,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stream {
    Out,
    Err,
}

/// Something to print instead of running a program.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Report {
    Version(Stream),
    FullVersion(Stream),
    Help(Stream),
    ExtraHelp(Stream),
    /// The manual's page of flags.
    FlagHelp,
    ListModules,
    DescribeModule(OsString),
    ValidateModules,
}

/// What the launcher does once the VM is up.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Launch {
    pub target: Option<Target>,
    pub arguments: Vec<OsString>,
    pub report: Option<Report>,
    pub show_version: Option<Stream>,
    /// The whole `-XshowSettings` option.
    pub show_settings: Option<OsString>,
    pub show_module_resolution: bool,
    /// Load the main class, but do not run it.
    pub dry_run: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Command {
    /// `--jdk`.
    pub jdk: Option<PathBuf>,
    /// `--make-home`.
    pub make_home: Option<PathBuf>,
    /// For [`crate::Options::parse`].
    pub vm_arguments: Vec<OsString>,
    pub launch: Launch,
    /// Lines for standard error.
    pub notes: Vec<String>,
}

/// One of the JDK's launchers other than `java`.
#[derive(Clone, Copy, Debug)]
pub struct Tool {
    pub name: &'static str,
    /// `module/class`.
    main: &'static str,
    compiles: bool,
    /// An option and its value, for a command line that lacks the option.
    default: Option<[&'static str; 2]>,
}

impl Tool {
    pub const fn new(name: &'static str, main: &'static str) -> Tool {
        Tool { name, main, compiles: false, default: None }
    }

    /// It works on a class path of the user's, and sees all of the JDK's modules.
    pub const fn compiles(self) -> Tool {
        Tool { compiles: true, ..self }
    }

    pub const fn by_default(self, option: &'static str, value: &'static str) -> Tool {
        Tool { default: Some([option, value]), ..self }
    }
}

/// The arguments yet to be read. Those up to the main class may name argument files.
struct Arguments {
    rest: VecDeque<Vec<u8>>,
    /// What is left of the latest argument file, whose own arguments are not expanded.
    from_file: VecDeque<Vec<u8>>,
    expands: bool,
}

impl Arguments {
    fn next(&mut self) -> Result<Option<Vec<u8>>> {
        while self.from_file.is_empty() {
            let argument = self.rest.pop_front();
            match argument.as_deref() {
                Some([b'@', escaped @ ..]) if self.expands && escaped.starts_with(b"@") => {
                    return Ok(Some(escaped.to_vec()));
                }
                Some([b'@', path @ ..]) if self.expands && !path.is_empty() => {
                    self.from_file = argfile::read(Path::new(&os(path)))?.into();
                }
                _ => return Ok(argument),
            }
        }
        Ok(self.from_file.pop_front())
    }

    /// The value of an option: what followed its `=`, or else the next argument.
    fn value(&mut self, option: &str, attached: Option<&[u8]>, what: &str) -> Result<Vec<u8>> {
        let value = match attached {
            Some(value) => Some(value.to_vec()),
            None => self.next()?,
        };
        match value {
            Some(value) if !value.is_empty() && !value.starts_with(b"-") || what == CLASS_PATH => Ok(value),
            _ => refuse!("{option} requires {what}"),
        }
    }
}

const CLASS_PATH: &str = "class path specification";

struct Parser {
    arguments: Arguments,
    command: Command,
    class_path: Option<Vec<u8>>,
    /// What `-jar` or `--source` said that the first plain argument is.
    is_jar: bool,
    is_source: bool,
}

impl Command {
    /// `arguments` does not include the name of the executable.
    pub fn parse(arguments: impl IntoIterator<Item = OsString>, host: &Host) -> Result<Command> {
        let arguments = Arguments {
            rest: arguments.into_iter().map(OsString::into_vec).collect(),
            from_file: [].into(),
            expands: true,
        };
        let mut parser =
            Parser { arguments, command: Command::default(), class_path: None, is_jar: false, is_source: false };
        if let Some(options) = host.variables.get("JDK_JAVA_OPTIONS") {
            parser.variable("JDK_JAVA_OPTIONS", options.as_bytes())?;
        }
        parser.options()?;
        Ok(parser.finish(host))
    }

    /// The command line of a tool, on which the VM's options begin with `-J`.
    pub fn for_tool(tool: &Tool, arguments: impl IntoIterator<Item = OsString>, host: &Host) -> Result<Command> {
        let (mut options, mut own) = (Vec::new(), Vec::new());
        let mut is_class_path = false;
        for argument in arguments.into_iter().map(OsString::into_vec) {
            let follows_option = std::mem::take(&mut is_class_path);
            match argument.strip_prefix(b"-J") {
                Some([]) => refuse!("-J must be followed directly by an option for the VM, as in -J-Xmx1g"),
                Some(option) => options.push(os(option)),
                None if follows_option => own.push(os(&class_path::expand(&argument))),
                None => {
                    is_class_path = tool.compiles && matches!(&*argument, b"-cp" | b"-classpath" | b"--class-path");
                    own.push(os(&argument));
                }
            }
        }
        let gives = |option: &str| {
            own.iter().any(|it| it.as_bytes().split(|&byte| byte == b'=').next() == Some(option.as_bytes()))
        };
        // The tools take a long option with one dash too.
        let default = tool.default.filter(|[option, _]| !gives(option) && !gives(&option[1..]));
        own.splice(..0, default.into_iter().flatten().map(OsString::from));
        let mut host = host.clone();
        host.variables.remove("JDK_JAVA_OPTIONS");
        if let Some(path) = host.variables.remove("CLASSPATH") {
            options.push(os(&[b"-Denv.class.path=", &*class_path::expand(path.as_bytes())].concat()));
        }
        options.extend(tool.compiles.then(|| "--add-modules=ALL-DEFAULT".into()));
        Command::parse(options.into_iter().chain(["-m".into(), tool.main.into()]).chain(own), &host)
    }
}

impl Parser {
    fn variable(&mut self, name: &str, options: &[u8]) -> Result<()> {
        self.command.notes.push(format!("NOTE: Picked up {name}: {}", text(options)));
        let given = std::mem::replace(&mut self.arguments.rest, argfile::split_variable(name, options)?.into());
        self.options()?;
        if self.command.launch.target.is_some() || self.command.launch.report.is_some() {
            refuse!("Environment variable {name} may not name what to run, nor hold an option such as -version");
        }
        self.arguments.rest = given;
        Ok(())
    }

    /// Reads up to and including what to run.
    fn options(&mut self) -> Result<()> {
        while self.command.launch.target.is_none() {
            match self.arguments.next()? {
                Some(argument) if argument.starts_with(b"-") => self.option(&argument)?,
                Some(argument) => self.target(argument),
                None if self.is_jar => refuse!("-jar requires jar file specification"),
                None => break,
            }
            if matches!(self.command.launch.report, Some(Report::Version(_) | Report::Help(_) | Report::ExtraHelp(_))) {
                break;
            }
        }
        Ok(())
    }

    fn target(&mut self, what: Vec<u8>) {
        let is_source = self.is_source || what.ends_with(b".java") && Path::new(&os(&what)).exists();
        self.command.launch.target = Some(if self.is_jar {
            self.class_path = Some(what.clone());
            Target::Jar(os(&what))
        } else if is_source {
            self.pass(&[b"--add-modules=ALL-DEFAULT"]);
            self.arguments.from_file.push_front(what);
            Target::Source
        } else {
            Target::Class(os(&what))
        });
    }

    fn pass(&mut self, parts: &[&[u8]]) {
        self.command.vm_arguments.push(os(&parts.concat()));
    }

    fn option(&mut self, argument: &[u8]) -> Result<()> {
        let is_long = argument.starts_with(b"--");
        let (name, attached) = if is_long { split_once(argument, b'=') } else { (argument, None) };
        let (name, stream) = (&*text(name), if is_long { Stream::Out } else { Stream::Err });
        let mut value = |what| self.arguments.value(name, attached, what);
        let launch = &mut self.command.launch;
        match name {
            "-cp" | "-classpath" | "--class-path" => self.class_path = Some(class_path::expand(&value(CLASS_PATH)?)),
            "--jdk" => self.command.jdk = Some(os(&value("the folder of a JDK")?).into()),
            "--make-home" => self.command.make_home = Some(os(&value("a folder to make")?).into()),
            "-jar" | "-m" | "--module" if self.is_source => refuse!("option {name} is not allowed with --source"),
            "-jar" => self.is_jar = true,
            "-m" | "--module" => {
                let module = value("module name")?;
                launch.target = Some(Target::Module(os(&module)));
                self.pass(&[b"-Djdk.module.main=", split_once(&module, b'/').0]);
            }
            "--source" => {
                let release = value("source version")?;
                self.is_source = true;
                self.pass(&[b"-Djdk.internal.javac.source=", &release]);
            }
            // The first line of a script, `#!/usr/bin/tenure --source 17`, arrives as one argument.
            _ if name.starts_with("--source ") => {
                let words = argfile::split_variable("the script's first line", argument)?;
                words.into_iter().rev().for_each(|word| self.arguments.rest.push_front(word));
            }
            _ if name == "-p" || MODULE_OPTIONS.contains(&name) => {
                let value = value("a value")?;
                self.pass(&[if name == "-p" { "--module-path" } else { name }.as_bytes(), b"=", &value]);
            }
            "-version" | "--version" => launch.report = Some(Report::Version(stream)),
            "-fullversion" | "--full-version" => launch.report = Some(Report::FullVersion(stream)),
            "-help" | "-h" | "-?" | "--help" => launch.report = Some(Report::Help(stream)),
            "-X" | "--help-extra" => launch.report = Some(Report::ExtraHelp(stream)),
            "--help-flags" => launch.report = Some(Report::FlagHelp),
            "--list-modules" => launch.report = Some(Report::ListModules),
            "-d" | "--describe-module" => launch.report = Some(Report::DescribeModule(os(&value("module name")?))),
            "--validate-modules" => {
                launch.report = Some(Report::ValidateModules);
                self.pass(&[b"-Djdk.module.validation=true"]);
            }
            "--show-module-resolution" => {
                launch.show_module_resolution = true;
                self.pass(&[b"-Djdk.module.showModuleResolution=true"]);
            }
            "-showversion" | "--show-version" => launch.show_version = Some(stream),
            "--dry-run" => launch.dry_run = true,
            "--disable-@files" => self.arguments.expands = false,
            "-server" | "-client" | "-d64" => {}
            _ if name.starts_with("-XshowSettings") => launch.show_settings = Some(os(argument)),
            _ if ["-ms", "-mx", "-ss"].iter().any(|old| name.starts_with(old)) => self.pass(&[b"-X", &argument[1..]]),
            _ => match argument.strip_prefix(b"-Djava.class.path=") {
                Some(path) => self.class_path = Some(path.to_vec()),
                None => {
                    let synonym = SYNONYMS.iter().find(|(old, _)| *old == name);
                    self.pass(&[synonym.map_or(argument, |(_, new)| new.as_bytes())]);
                }
            },
        }
        Ok(())
    }

    fn finish(mut self, host: &Host) -> Command {
        let rest =
            std::mem::take(&mut self.arguments.from_file).into_iter().chain(std::mem::take(&mut self.arguments.rest));
        let mut words: Vec<Vec<u8>> = rest.collect();
        self.command.launch.arguments = words.iter().map(|word| os(word)).collect();
        let from_variable = || host.variables.get("CLASSPATH").map(|path| class_path::expand(path.as_bytes()));
        if let Some(path) = self.class_path.take().or_else(from_variable) {
            self.pass(&[b"-Djava.class.path=", &path]);
        }
        if let Some(target) = &self.command.launch.target {
            words.insert(0, target.name().into_vec());
            self.pass(&[b"-Dsun.java.command=", &words.join(&b' ')]);
        }
        self.pass(&[b"-Dsun.java.launcher=SUN_STANDARD"]);
        self.command
    }
}

impl Target {
    /// The name that the JDK's `LauncherHelper` takes.
    pub fn name_in(&self, release: u32) -> OsString {
        match self {
            Target::Source if release >= 22 => "jdk.compiler/com.sun.tools.javac.launcher.SourceLauncher".into(),
            _ => self.name(),
        }
    }

    /// The name in `sun.java.command`, which is set before the JDK is known.
    fn name(&self) -> OsString {
        match self {
            Target::Class(name) | Target::Jar(name) | Target::Module(name) => name.clone(),
            Target::Source => "jdk.compiler/com.sun.tools.javac.launcher.Main".into(),
        }
    }

    /// The number by which the JDK's `LauncherHelper` knows this kind of target.
    pub fn mode(&self) -> i32 {
        match self {
            Target::Class(_) => 1,
            Target::Jar(_) => 2,
            Target::Module(_) => 3,
            Target::Source => 4,
        }
    }
}
