//! What the launcher does with a running VM. The JDK's `LauncherHelper` finds the main class and words the errors.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use tenure_options::{Launch, Report, Stream, Target, warn};
use tenure_runtime::known::boot_class;
use tenure_runtime::{Handle, Result, Thread, Value, args, known, vm};

/// Runs the program to its end, and returns the exit status.
pub fn run(thread: &'static mut Thread, launch: &Launch) -> i32 {
    let status = thread.scope(|thread| {
        perform(thread, launch).unwrap_or_else(|_| {
            warn!("Error: A JNI error has occurred, please check your installation and try again");
            let _always_ok = tenure_jdk::jni::describe_exception(thread);
            1
        })
    });
    // `main` ends here, so threads that join it go on, and its uncaught exception reaches the handler.
    tenure_jdk::detach_thread(thread);
    match tenure_jdk::attach_thread(Some("DestroyJavaVM"), None, false) {
        Some(thread) => tenure_jdk::destroy_vm(thread),
        None => warn!("Error: No memory is left to wait for other threads or to run shutdown hooks"),
    }
    status
}

/// An exception from `main` itself is left pending, with a status of 1.
fn perform(thread: &mut Thread, launch: &Launch) -> Result<i32> {
    if let Some(option) = &launch.show_settings {
        let (option, flags) = (platform_string(thread, option)?, &vm().options.flags);
        let given = |name, bytes| if flags.is_given(name) { bytes as i64 } else { 0 };
        let (initial, most) =
            (given("InitialHeapSize", flags.initial_heap_size), given("MaxHeapSize", flags.max_heap_size));
        let stack = flags.thread_stack_bytes() as i64;
        helper(thread, "showSettings", "(ZLjava/lang/String;JJJ)V", args![true, option, initial, most, stack])?;
    }
    if launch.show_module_resolution && launch.target.is_none() && launch.report.is_none() {
        return Ok(0);
    }
    if let Some(stream) = launch.show_version {
        print_version(thread, stream)?;
    }
    match (&launch.report, &launch.target) {
        (Some(Report::Version(stream)), _) => print_version(thread, *stream).map(|()| 0),
        (Some(Report::ListModules), _) => helper(thread, "listModules", "()V", &[]).map(|_| 0),
        (Some(Report::DescribeModule(name)), _) => {
            let name = platform_string(thread, name)?;
            helper(thread, "describeModule", "(Ljava/lang/String;)V", args![name]).map(|_| 0)
        }
        // Booting has validated the modules; the other reports need no VM.
        (Some(_), _) => Ok(0),
        (None, Some(target)) => run_main(thread, target, launch),
        (None, None) => {
            tenure_options::warn!("{}", crate::HELP.trim_end());
            Ok(1)
        }
    }
}

fn run_main(thread: &mut Thread, target: &Target, launch: &Launch) -> Result<i32> {
    let name = platform_string(thread, &target.name_in(vm().options.jdk.release))?;
    let descriptor = "(ZILjava/lang/String;)Ljava/lang/Class;";
    let mirror = helper(thread, "checkAndLoadMain", descriptor, args![true, target.mode(), name])?.reference();
    let class = thread.class_in(mirror.expect("the helper exits rather than return null"));
    let arguments =
        thread.new_object_array(known().string.class, &launch.arguments, |thread, it| platform_string(thread, it))?;
    if launch.dry_run {
        return Ok(0);
    }
    if class.initialize(thread).is_err() {
        return tenure_jdk::jni::describe_exception(thread).map(|()| 1);
    }
    Ok(tenure_jdk::call_main(thread, class, arguments).map_or(1, |()| 0))
}

fn print_version(thread: &mut Thread, stream: Stream) -> Result<()> {
    let class = boot_class(thread, "java/lang/VersionProps")?;
    thread.call_named(class, "print", "(Z)V", args![stream == Stream::Err]).map(drop)
}

/// Decodes an argument from the locale's encoding.
fn platform_string(thread: &mut Thread, text: &OsStr) -> Result<Option<Handle>> {
    let bytes = thread.new_primitive_array(text.as_bytes())?;
    helper(thread, "makePlatformString", "(Z[B)Ljava/lang/String;", args![true, bytes]).map(Value::reference)
}

fn helper(thread: &mut Thread, name: &str, descriptor: &str, arguments: &[Value]) -> Result<Value> {
    let class = boot_class(thread, "sun/launcher/LauncherHelper")?;
    thread.call_named(class, name, descriptor, arguments)
}
