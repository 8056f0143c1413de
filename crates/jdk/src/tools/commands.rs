//! The diagnostic commands, which `jcmd` and `DiagnosticCommandMBean` run.

use std::ffi::CStr;

use tenure_heap::Cause;
use tenure_runtime::known::boot_class;
use tenure_runtime::{Result, Thread, throw, vm};

use super::why_alive::why_alive;
use super::{hprof, reports};
use crate::management::thread_dump;

/// A name and what it is for. One whose name begins with `-` is a switch; any other is the command's one operand.
pub(crate) struct Parameter(pub &'static CStr, pub &'static CStr);

impl Parameter {
    pub fn is_switch(&self) -> bool {
        self.0.to_bytes().starts_with(b"-")
    }
}

struct Arguments<'a> {
    /// Each with its `=value`, unless that is `true`.
    switches: Vec<&'a str>,
    operand: String,
}

impl Arguments<'_> {
    fn file(&self) -> String {
        tenure_options::with_process_id(&self.operand)
    }

    fn has(&self, switch: &str) -> bool {
        self.switches.contains(&switch)
    }
}

type Run = fn(&mut Thread, &Arguments<'_>) -> Result<String>;

pub(crate) struct Command {
    pub name: &'static CStr,
    pub about: &'static CStr,
    pub parameters: &'static [Parameter],
    stops_the_world: bool,
    run: Run,
}

const fn light(name: &'static CStr, about: &'static CStr, parameters: &'static [Parameter], run: Run) -> Command {
    Command { name, about, parameters, stops_the_world: false, run }
}

const fn heavy(name: &'static CStr, about: &'static CStr, parameters: &'static [Parameter], run: Run) -> Command {
    Command { stops_the_world: true, ..light(name, about, parameters, run) }
}

const ALL_OBJECTS: Parameter = Parameter(c"-all", c"Include unreachable objects, rather than collect them first.");

const OVERWRITE: Parameter = Parameter(c"-overwrite", c"Replace the file if it exists.");
const PARALLEL: Parameter = Parameter(c"-parallel", c"Has no effect.");

pub(crate) const COMMANDS: &[Command] = &[
    heavy(c"GC.class_histogram", c"Count the objects of each class.", &[ALL_OBJECTS, PARALLEL], |thread, given| {
        Ok(reports::class_histogram(thread, given.has("-all")))
    }),
    heavy(c"GC.explain", c"Say why there have been Full GCs, and what to do about them.", &[], |thread, _| {
        Ok(vm().diagnostician.get().map(|it| it.explain(thread)).unwrap_or_default())
    }),
    light(c"GC.status", c"Print the spaces and the latest collections as JSON.", &[], |_, _| {
        Ok(vm().diagnostician.get().map(|it| it.status()).unwrap_or_default())
    }),
    heavy(
        c"GC.heap_dump",
        c"Write the heap to a file, in the HPROF format.",
        &[ALL_OBJECTS, PARALLEL, OVERWRITE, Parameter(c"filename", c"The file.")],
        |thread, given| {
            Ok(hprof::dump_and_report(thread, given.file().as_ref(), !given.has("-all"), given.has("-overwrite")))
        },
    ),
    light(c"GC.heap_info", c"Print the usage of each memory pool.", &[], |_, _| Ok(reports::heap_info())),
    heavy(c"GC.run", c"Run a full collection.", &[], |thread, _| {
        thread.mutator.collect(Cause::Diagnostic);
        Ok(String::new())
    }),
    light(c"GC.run_finalization", c"Call java.lang.System.runFinalization().", &[], |thread, _| {
        let system = boot_class(thread, "java/lang/System")?;
        thread.call_named(system, "runFinalization", "()V", &[]).map(|_| String::new())
    }),
    heavy(
        c"GC.why_alive",
        c"Group the instances of a class by the chain of references that reaches them.",
        &[Parameter(c"class", c"The name of the class, with or without its package.")],
        |thread, given| why_alive(thread, &given.operand),
    ),
    heavy(
        c"Thread.print",
        c"Print every thread's stack.",
        &[Parameter(c"-l", c"Print the locks of java.util.concurrent too."), Parameter(c"-e", c"Has no effect.")],
        |thread, given| thread_dump(thread, given.has("-l")),
    ),
    heavy(c"VM.areas", c"Print the run-time data areas: stacks, method area and heap.", &[], |thread, _| {
        Ok(reports::areas(thread))
    }),
    light(
        c"Thread.dump_to_file",
        c"Write every thread's stack to a file, virtual threads included. Needs JDK 21 or later.",
        &[OVERWRITE, Parameter(c"-format", c"plain or json."), Parameter(c"filepath", c"The file.")],
        |thread, given| {
            reports::threads_to_file(thread, &given.file(), given.has("-format=json"), given.has("-overwrite"))
        },
    ),
    light(c"Thread.vthread_pollers", c"Print the pollers of virtual threads' I/O. Needs JDK 25.", &[], |thread, _| {
        reports::virtual_threads(thread, "printPollers")
    }),
    light(c"Thread.vthread_scheduler", c"Print the scheduler of virtual threads. Needs JDK 25.", &[], |thread, _| {
        reports::virtual_threads(thread, "printScheduler")
    }),
    light(c"VM.command_line", c"Print the command line that started the VM.", &[], |_, _| Ok(reports::command_line())),
    light(
        c"VM.flags",
        c"Print the flags that differ from their defaults.",
        &[Parameter(c"-all", c"Print every flag.")],
        |_, given| {
            Ok(if given.has("-all") { vm().options.flags.listing() } else { vm().options.flags.command_line() + "\n" })
        },
    ),
    light(c"VM.system_properties", c"Print the system properties.", &[], |thread, _| {
        reports::properties(thread, "serializePropertiesToByteArray")
    }),
    light(c"VM.uptime", c"Print the time since the VM started.", &[], |_, _| {
        Ok(format!("{:.3} s\n", vm().heap.uptime().as_secs_f64()))
    }),
    light(c"VM.version", c"Print the versions of the VM and the JDK.", &[], |_, _| {
        Ok(format!("Tenure 64-Bit Server VM version {}\nJDK {}\n", env!("CARGO_PKG_VERSION"), vm().options.jdk.version))
    }),
];

impl Command {
    pub fn named(thread: &mut Thread, name: &str) -> Result<&'static Command> {
        COMMANDS.iter().find(|command| command.name.to_bytes() == name.as_bytes()).map(Ok).unwrap_or_else(|| {
            let near = tenure_options::nearest(name, COMMANDS.iter().filter_map(|command| command.name.to_str().ok()));
            let hint = near.map_or("`help` lists them.".into(), |near| format!("Did you mean {near}?"));
            throw!(thread, IllegalArgument, "Unknown diagnostic command {name}. {hint}")
        })
    }

    pub fn impact(&self) -> &'static CStr {
        if self.stops_the_world { c"High: stops the program, for longer as it grows." } else { c"Low" }
    }

    pub fn operand(&self) -> Option<&Parameter> {
        self.parameters.iter().find(|parameter| !parameter.is_switch())
    }

    fn help(&self) -> String {
        let line = |Parameter(name, about): &Parameter| {
            format!("    {}: {}\n", name.to_string_lossy(), about.to_string_lossy())
        };
        let [name, about, impact] = [self.name, self.about, self.impact()].map(CStr::to_string_lossy);
        format!("{name}\n{about}\n\nImpact: {impact}\n\n{}", self.parameters.iter().map(line).collect::<String>())
    }

    fn parse<'a>(&self, thread: &mut Thread, words: &[&'a str]) -> Result<Arguments<'a>> {
        let (switches, operand): (Vec<&str>, Vec<&str>) = words.iter().partition(|word| word.starts_with('-'));
        let joined = operand.join(" ");
        let named = self.operand().and_then(|it| joined.strip_prefix(it.0.to_str().ok()?)?.strip_prefix('='));
        let mut arguments =
            Arguments { operand: named.unwrap_or(&joined).trim_matches(['"', '\'']).to_owned(), switches: Vec::new() };
        for word in switches {
            let (name, value) = word.split_once('=').unwrap_or((word, "true"));
            if self.parameters.iter().all(|it| it.0.to_bytes() != name.as_bytes()) {
                let command = self.name.to_string_lossy();
                return throw!(
                    thread,
                    IllegalArgument,
                    "Tenure's {command} does not take {name}; see `help {command}`."
                );
            }
            arguments.switches.push(if value == "true" { name } else { word });
        }
        match (self.operand(), operand.first()) {
            (Some(wanted), None) => {
                throw!(thread, IllegalArgument, "The argument '{}' is mandatory.", wanted.0.to_string_lossy())
            }
            (None, Some(extra)) => throw!(thread, IllegalArgument, "Unknown argument '{extra}' in diagnostic command."),
            _ => Ok(arguments),
        }
    }
}

pub(crate) fn execute(thread: &mut Thread, line: &str) -> Result<String> {
    match line.split_whitespace().collect::<Vec<_>>()[..] {
        [] | ["help"] => {
            let names: String =
                COMMANDS.iter().map(|command| format!("{}\n", command.name.to_string_lossy())).collect();
            Ok(format!(
                "The following commands are available:\n{names}help\n\nFor more about one, use 'help <command>'.\n"
            ))
        }
        ["help", name, ..] => Command::named(thread, name).map(Command::help),
        [name, ref words @ ..] => {
            let command = Command::named(thread, name)?;
            command.parse(thread, words).and_then(|arguments| (command.run)(thread, &arguments))
        }
    }
}
