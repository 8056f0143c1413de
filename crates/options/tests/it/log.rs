use tenure_options::log::{Decorator, Destination, Level};

use crate::{MB, assert_refused, options};

#[test]
fn a_specification_has_four_parts() {
    let logs = options("-Xlog:gc*,gc+age=trace,gc+heap=off:file=\"a:b.log\":tags,utc:filecount=3,filesize=8m").logs;
    let [output] = &logs.outputs[..] else { panic!("{logs:?}") };
    assert_eq!(output.destination, Destination::File("a:b.log".into()));
    assert_eq!(output.decorators, [Decorator::UtcTime, Decorator::Tags]);
    assert_eq!((output.file_count, output.file_size), (3, 8 * MB));
    let levels = [&["gc", "cpu"][..], &["gc", "age"], &["gc", "heap"], &["safepoint"]].map(|tags| output.level(tags));
    assert_eq!(levels, [Level::Info, Level::Trace, Level::Off, Level::Off]);
}

#[test]
fn verbose_gc_takes_the_format_of_its_neighbours() {
    let (alone, beside) = (options("-verbose:gc"), options("-verbose:gc -XX:+PrintGCDateStamps"));
    assert_eq!((alone.logs.outputs.len(), alone.flags.print_gc), (1, false));
    assert_eq!((beside.logs.outputs.len(), beside.flags.print_gc), (0, true));
}

#[test]
fn mistakes_are_named() {
    assert_refused("-Xlog:safepiont", "Did you mean 'safepoint'?");
    assert_refused("-Xlog:gc=loud", "Invalid level 'loud'");
    assert_refused("-Xlog:gc::colour", "Invalid decorator 'colour'");
    assert_refused("-Xlog:gc:a.log::size=1", "Invalid output option");
}
