//! The command line, exit statuses, bad input, made homes and the crash report. The programs are in `tests/launcher`.

use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use libtest_mimic::Trial;

use crate::support::{Outcome, TENURE, all_jdks, build, data, jdk_tool, launcher, run, tenure, trial};

macro_rules! tests {
    ($(fn $name:ident($folder:ident) $body:block)*) => {
        pub fn trials() -> Vec<Trial> {
            let tests: &[(&str, fn(&Folder))] = &[$((stringify!($name), |$folder| $body)),*];
            all_jdks().flat_map(|jdk| tests.iter().map(move |&(name, test)| in_folder(name, jdk.clone(), test))).collect()
        }
    };
}

/// An empty folder to work in, and the JDK to run on. The folder's name has a space and a letter beyond ASCII.
struct Folder {
    path: PathBuf,
    jdk: PathBuf,
}

fn in_folder(name: &str, (suffix, jdk): (String, PathBuf), test: fn(&Folder)) -> Trial {
    trial(format!("launcher::{name}{suffix}"), move || {
        let folder = tempfile::Builder::new().prefix("tenure tëst ").tempdir().unwrap();
        test(&Folder { path: folder.path().to_owned(), jdk });
    })
}

fn classes() -> PathBuf {
    build("launcher", &[])
}

impl Folder {
    /// `tenure` with the test programs as its `CLASSPATH`.
    fn command(&self, arguments: &str) -> Command {
        let mut command = tenure();
        command
            .current_dir(&self.path)
            .env("JAVA_HOME", &self.jdk)
            .env("CLASSPATH", classes())
            .args(arguments.split_whitespace());
        command
    }

    fn run(&self, arguments: &str) -> Outcome {
        run(&mut self.command(arguments))
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path.join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, contents).unwrap();
        path
    }

    /// A jar of the test programs whose names are in `contents`.
    fn jar(&self, name: &str, manifest: &str, contents: &[&str]) -> PathBuf {
        let (manifest, jar) = (self.write("manifest", manifest), self.write(name, ""));
        let entries = contents.iter().map(|class| format!("{class}.class"));
        run(jdk_tool("jar").current_dir(classes()).arg("cfm").args([&jar, &manifest]).args(entries)).succeeds();
        jar
    }
}

fn echo_class() -> Vec<u8> {
    fs::read(classes().join("Echo.class")).unwrap()
}

fn is_hotspot(path: &Path) -> bool {
    path.ends_with("server/libjvm.so")
}

tests! {
    fn passes_arguments_and_properties(folder) {
        run(folder.command("-Dgreeting=héllo Echo").args(["two words", "", "ü", "-version", "@x"]))
            .succeeds()
            .prints("héllo [two words, , ü, -version, @x]\n");
    }

    fn never_loads_hotspot(folder) {
        let outcome = folder.run("Actions maps");
        outcome.succeeds().mentions("libjava.so").check(!outcome.out.lines().any(|line| is_hotspot(line.as_ref())), "no HotSpot");
    }

    fn exit_statuses_are_those_of_java(folder) {
        folder.run("Actions exit").exits(42).prints("hook\n");
        folder.run("Actions halt").exits(43).prints("");
        folder.run("Actions throw").exits(1).prints("hook\n").mentions("Exception in thread \"main\" java.lang.IllegalStateException: thrown");
        folder.run("Actions outlive").succeeds().prints("main has ended\nhook\n");
        folder.run("Actions terminate").exits(143).prints("hook\n");
        folder.run("Actions$Broken").exits(1).mentions("ExceptionInInitializerError");
        folder.run("").exits(1).mentions("Usage: tenure");
    }

        fn prints_its_flags_and_keeps_warnings_back_when_asked(folder) {
        folder.run("-Xmx64m -XX:+PrintCommandLineFlags Echo").succeeds().mentions("-XX:MaxHeapSize=67108864");
        folder.run("-Xmx64m -XX:+PrintFlagsFinal -version").succeeds().mentions("[Global flags]").mentions("= 67108864");
        let ignored = "-XX:+UseSerialGC -XX:G1HeapRegionSize=1m";
        folder.run(&format!("{ignored} Echo")).succeeds().mentions("Tenure warning");
        let quiet = folder.run(&format!("{ignored} -XX:-PrintWarnings Echo"));
        quiet.succeeds().check(quiet.err.is_empty(), "no warning");
    }

    fn sigquit_prints_the_threads(folder) {
        folder.run("Actions quit").succeeds().mentions("Full thread dump").mentions("\tat Actions.main(Actions.java:");
    }

    fn reports_go_to_the_stream_that_java_uses(folder) {
        folder.run("-version").succeeds().prints("").mentions("openjdk version \"").mentions("Tenure");
        for option in ["--version", "--help", "--help-extra", "--help-flags", "--list-modules", "--describe-module java.sql"] {
            let outcome = folder.run(option);
            outcome.succeeds().check(!outcome.out.is_empty() && outcome.err.is_empty(), "standard output alone");
        }
        folder.run("-XshowSettings:properties --dry-run Echo").succeeds().prints("").mentions("java.vm.name = Tenure");
        folder.run("--describe-module missing").exits(1);
    }

    fn runs_a_source_file(folder) {
        folder.write("Echo.java", fs::read(data("launcher/Echo.java")).unwrap());
        run(folder.command("Echo.java a").env_remove("CLASSPATH")).succeeds().prints("null [a]\n");
        folder.write("Bad.java", "class Bad { int }");
        folder.run("Bad.java").exits(1).mentions("compilation failed");
    }

    fn launches_the_newer_forms_as_the_jdk_does(folder) {
        folder.write("Forms.java", "abstract class Abstract { void main() {} } class Heir extends Base {} \
            class Base { void main(String[] a) { System.out.println(getClass()); } }");
        folder.write("Compact.java", "void main() { System.out.println(new Other().word); }");
        folder.write("Other.java", "class Other { String word = \"other\"; }");
        run(jdk_tool("javac").current_dir(&folder.path).arg("Forms.java")).succeeds();
        for form in ["-cp . Heir", "-cp . Abstract", "Compact.java"] {
            let arguments = format!("--enable-preview {form}");
            let expected = run(launcher(folder.jdk.join("bin/java")).current_dir(&folder.path).args(arguments.split(' ')));
            folder.run(&arguments).exits(expected.status.code().unwrap()).prints(&expected.out);
        }
    }

    fn runs_jars(folder) {
        folder.jar("lib/a name that is long enough to be wrapped in the manifest of another.jar", "", &["Echo"]);
        let class_path = "lib/a%20name%20that%20is%20long%20enough%20to%20be%20wrapped%20in%20the%20manifest%20of%20another.jar";
        let jar = folder.jar("app.jar", &format!("Main-Class: Echo\nClass-Path: {class_path}\n"), &["Actions"]);
        folder.run("-jar app.jar x").succeeds().prints("null [x]\n");
        folder.run("-cp lib/* Echo y").succeeds().prints("null [y]\n");
        folder.write("script.jar", [b"#!/bin/sh\nexec java -jar \"$0\"\n".to_vec(), fs::read(jar).unwrap()].concat());
        folder.run("-jar script.jar z").succeeds().prints("null [z]\n");
    }

    fn runs_a_module(folder) {
        let sources = [folder.write("module-info.java", "module m {}"), folder.write("p/Main.java", MODULE_MAIN)];
        run(jdk_tool("javac").current_dir(&folder.path).env("LC_ALL", "C.UTF-8").args(["-d", "mods/m"]).args(sources)).succeeds();
        folder.run("-p mods -m m/p.Main").succeeds().prints("module m\n");
        folder.run("-p mods -m other/p.Main").exits(1).mentions("Module other not found");
    }

    fn reads_argument_files_and_variables(folder) {
        folder.write("arguments", "# a comment\r\n\"-Dgreeting=a b\"\r\nEcho 'c d'\r\n");
        folder.run("@arguments e").succeeds().prints("a b [c d, e]\n");
        for variable in ["JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS", "_JAVA_OPTIONS"] {
            run(folder.command("Echo").env(variable, "-Dgreeting=hi")).succeeds().prints("hi []\n").mentions(variable);
        }
        folder.run("@missing").exits(1).mentions("missing");
    }

    fn runs_in_the_c_locale(folder) {
        run(folder.command("Echo a").env("LC_ALL", "C").current_dir("/")).succeeds().prints("null [a]\n");
    }

    fn says_what_is_wrong_with_the_jdk(folder) {
        run(folder.command("Echo").env("JAVA_HOME", &folder.path)).exits(1).mentions("is not a JDK").mentions("apt install");
        folder.run("--jdk=missing Echo").exits(1).mentions("cannot be opened");
        folder.write("old/release", "JAVA_VERSION=\"1.8.0_472\"\n");
        folder.run("--jdk=old Echo").exits(1).mentions("is Java 1.8.0_472");
    }

    fn says_what_is_wrong_with_an_option(folder) {
        for (option, complaint) in [
            ("-XX:PretenureSizThreshold=1", "Did you mean 'PretenureSizeThreshold'?"),
            ("-XX:MaxTenuringThreshold=99", "outside the allowed range"),
            ("-XX:+UseZGC", "G1"),
            ("-Xmx200g", "128"),
            ("-Xmxlots", "Invalid maximum heap size"),
            ("-Xnonsense", "Unrecognized option: -Xnonsense"),
            ("-agentlib:jdwp", "JVM TI"),
        ] {
            folder.run(&format!("{option} Echo")).exits(1).prints("").mentions(complaint);
        }
    }

    fn says_what_is_wrong_with_the_program(folder) {
        folder.run("Missing").exits(1).mentions("Could not find or load main class Missing");
        folder.run("java.lang.Object").exits(1).mentions("Main method not found");
        folder.run("-jar missing.jar").exits(1).mentions("missing.jar");
        let jar = fs::read(folder.jar("plain.jar", "", &["Echo"])).unwrap();
        folder.run("-jar plain.jar").exits(1).mentions("no main manifest attribute");
        folder.write("cut.jar", &jar[..jar.len() / 2]);
        folder.run("-jar cut.jar").exits(1).mentions("cut.jar");
    }

    fn says_what_is_wrong_with_a_class_file(folder) {
        let mut class = echo_class();
        folder.write("Echo.class", &class[..class.len() - 9]);
        folder.run("-cp . Echo").exits(1).mentions("ClassFormatError");
        folder.write("Other.class", &class);
        folder.run("-cp . Other").exits(1).mentions("wrong name");
        class[7] = 99;
        folder.write("Echo.class", class);
        folder.run("-cp . Echo").exits(1).mentions("UnsupportedClassVersionError");
    }

    fn an_agent_transforms_classes(folder) {
        folder.jar("agent.jar", "Premain-Class: Agent\nCan-Retransform-Classes: true\n", &["Agent", "Agent$1"]);
        folder.jar("echo.jar", "", &["Echo"]);
        let outcome = folder.run("-javaagent:agent.jar=farewell -Dfarewell=bye -cp echo.jar Echo");
        outcome.succeeds().prints("48 true\nbye []\n").mentions("cannot redefine or retransform");
        folder.run("-javaagent:echo.jar Echo").exits(1).mentions("has no Premain-Class");
        folder.run("-javaagent:missing.jar Echo").exits(1).mentions("missing.jar");
    }

    fn a_bean_turns_the_log_on_and_off(folder) {
        for flags in ["", "-verbose:gc -verbose:class ", "-XX:+PrintGC "] {
            let outcome = folder.run(&format!("-XX:+UseSerialGC {flags}Actions verbose"));
            outcome.succeeds().check(outcome.out.matches("(System.gc())").count() == 1, "one collection in the log");
            outcome.check(outcome.out.contains("Actions$Heard") && !outcome.out.contains("Actions$Unheard"), "one class");
        }
    }

    fn a_thread_that_cannot_start_is_an_error_to_catch(folder) {
        folder.run("Actions exhaust").succeeds().mentions("unable to create native thread");
    }

    fn a_fault_prints_both_stacks(folder) {
        let outcome = folder.run("Actions fault");
        outcome.check(outcome.status.signal() == Some(libc::SIGABRT), "an abort");
        outcome.mentions("SIGSEGV at address 0x8").mentions("Native frames:").mentions("Actions.main(");
        folder.run("-XX:ErrorFile=report Actions fault").mentions("report");
        assert!(fs::read_to_string(folder.path.join("report")).unwrap().contains("Actions.main("));
    }

    fn a_made_home_runs_its_tools_and_children_on_tenure(folder) {
        for _ in 0..2 {
            folder.run("--make-home home").succeeds();
        }
        let tool = |name: &str| {
            let mut command = launcher(folder.path.join("home/bin").join(name));
            command.current_dir(&folder.path);
            command
        };
        run(tool("javac").args(["-J-showversion", "-d", "."]).arg(data("launcher/Actions.java"))).succeeds().mentions("Tenure");
        run(tool("jar").args(["cfe", "a.jar", "Actions", "Actions.class"])).succeeds();
        run(tool("java").args(["-jar", "a.jar", "child"])).succeeds().mentions("Tenure");
        folder.write("ask.jsh", "System.out.println(System.getProperty(\"java.vm.name\"))\n/exit\n");
        run(tool("jshell").args(["-J-Djava.util.prefs.userRoot=.", "ask.jsh"])).succeeds().mentions("Tenure");
        assert!(!folder.path.join("home/lib/server").exists());
    }

    fn a_home_is_not_made_over_other_files(folder) {
        let file = folder.write("home/precious", "");
        folder.run("--make-home home").exits(1).mentions("not a home that Tenure made");
        assert_eq!(fs::read_dir(file.parent().unwrap()).unwrap().count(), 1);
    }

    fn runs_from_anywhere(folder) {
        fs::copy(TENURE, folder.path.join("copy")).unwrap();
        folder.jar("app.jar", "Main-Class: Echo\n", &["Echo"]);
        // A shell starts it, since a thread of this process may have forked while the copy was open for writing.
        let script = "until ./copy --help >/dev/null 2>&1; do sleep 0.1; done; exec ./copy -jar app.jar";
        run(launcher("/bin/sh").args(["-c", script]).current_dir(&folder.path).env_remove("JAVA_HOME").env("PATH", format!("{}:/usr/bin", folder.jdk.join("bin").display())))
            .succeeds()
            .prints("null []\n");
    }
}

const MODULE_MAIN: &str = "package p; public class Main { public static void main(String[] a) { System.out.println(Main.class.getModule()); } }";
