use std::fs;

use tenure_options::{Command, Host, Report, Stream, Target};

use crate::{assert_refused, host, options, options_on, words};

fn command(line: &str) -> Command {
    Command::parse(words(line), &host()).unwrap()
}

/// The program's arguments when a file holds `Main` and then `text`.
fn arguments_from(text: &[u8]) -> Vec<String> {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, text).unwrap();
    let launch = command(&format!("@{}", file.path().display())).launch;
    assert_eq!(launch.target, Some(Target::Class("Main".into())));
    launch.arguments.into_iter().map(|argument| argument.into_string().unwrap()).collect()
}

#[test]
fn what_follows_the_target_is_the_programs() {
    let launch = command("-Xmx1g -jar a.jar -version @x").launch;
    assert_eq!((launch.target, launch.report), (Some(Target::Jar("a.jar".into())), None));
    assert_eq!(launch.arguments, ["-version", "@x"]);
    assert_eq!(command("--module=m/a.B c").launch.target, Some(Target::Module("m/a.B".into())));
    assert_eq!(command("--source 17 script x").launch.arguments, ["script", "x"]);
    assert_eq!(command("--version").launch.report, Some(Report::Version(Stream::Out)));
}

#[test]
fn argument_files_have_quotes_comments_and_continuations() {
    let text = b"# note\r\nMain 'a b' \"c\\td\" e\"f g\"h \"\" \"i\\\r\n    j\" k\\l # rest\r\n@m \"open\nn";
    assert_eq!(arguments_from(text), ["a b", "c\td", "ef gh", "", "ij", "k\\l", "@m", "open", "n"]);
}

#[test]
fn argument_files_may_have_a_byte_order_mark() {
    assert_eq!(arguments_from("\u{feff}Main é".as_bytes()), ["é"]);
    assert_eq!(arguments_from(&"\u{feff}Main é".encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>()), ["é"]);
}

#[test]
fn wildcards_name_the_jars_of_a_folder() {
    let folder = tempfile::tempdir().unwrap();
    for name in ["b.jar", "a.JAR", "c.zip"] {
        fs::write(folder.path().join(name), "").unwrap();
    }
    let path = folder.path().display();
    let options = options(&format!("-cp x:{path}/*:none/* Main"));
    assert_eq!(options.property("java.class.path").unwrap(), &*format!("x:{path}/a.JAR:{path}/b.jar:none/*"));
}

#[test]
fn module_options_become_numbered_properties() {
    let options = options("--add-opens a/b=c --add-opens=d/e=f -p mods -Djdk.module.addopens.2=x -m app/Main");
    let property = |key| options.property(key).and_then(|value| value.to_str());
    assert_eq!(property("jdk.module.addopens.0"), Some("a/b=c"));
    assert_eq!(property("jdk.module.addopens.1"), Some("d/e=f"));
    assert_eq!(property("jdk.module.addopens.2"), None);
    assert_eq!(property("jdk.module.path"), Some("mods"));
    assert_eq!(property("jdk.module.main"), Some("app"));
}

#[test]
fn variables_surround_the_command_line() {
    let mut host = host();
    host.variables.insert("JAVA_TOOL_OPTIONS", "-Da=tool -Db=tool '-Dc=x y'".into());
    host.variables.insert("JDK_JAVA_OPTIONS", "-Db=launcher".into());
    host.variables.insert("_JAVA_OPTIONS", "-Dd=last".into());
    let options = options_on(&host, "-Da=line -Dd=line Main").unwrap();
    assert_eq!(["a", "b", "c", "d"].map(|key| options.property(key).unwrap()), ["line", "launcher", "x y", "last"]);
    host.variables.insert("JDK_JAVA_OPTIONS", "Main".into());
    assert!(options_on(&host, "").is_err());
}

#[test]
fn the_most_specific_assertion_option_wins() {
    let assertions = options("-ea -da:a... -ea:a.b... -da:a.b.C -da:...").assertions;
    let enabled = ["z/Z", "a/x/Y", "a/b/c/D", "a/b/C", "Top"].map(|class| assertions.enabled(class, false));
    assert_eq!(enabled, [true, false, true, false, false]);
    assert!(!assertions.enabled("z/Z", true));
}

#[test]
fn mistakes_are_named() {
    assert_refused("-cp", "-cp requires class path");
    assert_refused("-jar", "-jar requires jar file");
    assert_refused("@/no/such/file", "could not open `/no/such/file'");
    assert_refused("--frobnicate", "Unrecognized option: --frobnicate");
    assert_refused("-agentlib:jdwp=server=y", "JVM TI");
}

/// Splices pieces of real options together, so that most lines get deep into the parser.
#[test]
fn any_command_line_is_accepted_or_refused() {
    let names = tenure_options::flags::TABLE.iter().map(|flag| flag.name);
    let openings =
        ["-XX:", "-XX:+", "-XX:-", "-Xmx", "-Xms", "-Xmn", "-Xss", "-Xlog:", "-D", "--add-opens=", "-ea:", "-m", "-cp"];
    let endings = [
        "",
        "=",
        "=0",
        "=1",
        "=100",
        "=-1",
        "=3g",
        "=1e400",
        "=NaN",
        "=18446744073709551615",
        "0",
        "7m",
        "99t",
        "gc*",
        ":",
        "é",
    ];
    let names: Vec<_> = names.chain([""; 40]).collect();
    let (mut state, mut accepted) = (1u64, 0);
    let mut pick = |choices: &[&'static str]| {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        choices[(state >> 33) as usize % choices.len()]
    };
    let host = Host { processors: 4, memory: 16 << 30, ..Host::default() };
    let jdk = tenure_options::Jdk { home: "jdk".into(), release: 17, version: "17".into() };
    for _ in 0..20_000 {
        let line = [(); 2].map(|()| [pick(&openings), pick(&names), pick(&endings)].concat().into());
        let parse = |command: Command| tenure_options::Options::parse(&command.vm_arguments, jdk.clone(), &host);
        match Command::parse(line, &host).and_then(parse) {
            Ok(_) => accepted += 1,
            Err(error) => assert!(!error.0.is_empty()),
        }
    }
    assert!(accepted > 500, "only {accepted} lines were accepted");
}
