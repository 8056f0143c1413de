//! The system properties that the VM supplies.

use std::ffi::{OsStr, OsString};

use tenure_options::{Mode, Options};
use tenure_runtime::{Handle, Result, Thread, args, known, vm};

use crate::platform_string;

/// Where Debian's builds of the JDK look for libraries, which includes everywhere that others do.
fn library_path() -> OsString {
    let triple = format!("{}-linux-gnu", std::env::consts::ARCH);
    let mut path = std::env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
    path.push(if path.is_empty() { "" } else { ":" });
    path.push(format!(
        "/usr/java/packages/lib:/usr/lib/{triple}/jni:/lib/{triple}:/usr/lib/{triple}:/usr/lib/jni:/usr/lib64:/lib64:/lib:/usr/lib"
    ));
    path
}

/// Later entries override earlier ones.
fn all(options: &Options) -> Vec<(OsString, OsString)> {
    let Options { jdk, flags, .. } = options;
    let mode = match options.mode {
        Mode::Mixed => "mixed mode",
        Mode::Interpreted => "interpreted mode",
        Mode::Compiled => "compiled mode",
    };
    let entry = |key: &str, value: &dyn AsRef<OsStr>| (key.into(), value.as_ref().to_owned());
    let mut properties = vec![
        entry("java.vm.info", &mode),
        entry("java.home", &jdk.home),
        entry("java.class.path", &""),
        entry("java.library.path", &library_path()),
        entry("sun.boot.library.path", &jdk.home.join("lib")),
    ];
    properties.extend(options.properties.iter().filter(|(key, _)| key != "sun.nio.MaxDirectMemorySize").cloned());
    properties.extend([
        entry("java.vm.name", &crate::VM_NAME),
        entry("java.vm.vendor", &"The Tenure project"),
        entry("java.vm.version", &format!("{}+tenure-{}", jdk.version, env!("CARGO_PKG_VERSION"))),
        entry("java.vm.specification.name", &"Java Virtual Machine Specification"),
        entry("java.vm.specification.vendor", &"Oracle Corporation"),
        entry("java.vm.specification.version", &jdk.release.to_string()),
        entry("java.vm.compressedOopsMode", &"Non-zero based"),
        entry("jdk.debug", &"release"),
    ]);
    if !options.boot_append.is_empty() {
        let paths: Vec<_> = options.boot_append.iter().map(|path| path.as_os_str()).collect();
        properties.push(entry("jdk.boot.class.path.append", &paths.join(OsStr::new(":"))));
    }
    if flags.is_given("MaxDirectMemorySize") {
        properties.push(entry("sun.nio.MaxDirectMemorySize", &flags.max_direct_memory_size.to_string()));
    }
    if vm().engine.compilation_millis().is_some() {
        properties.push(entry("sun.management.compiler", &"Tenure 64-Bit Tiered Compilers"));
    }
    properties
}

fn platform_strings(thread: &mut Thread, texts: &[OsString]) -> Result<Handle> {
    thread.new_object_array(known().string.class, texts, |thread, text| platform_string(thread, text))
}

jvm! {
    /// Keys and values, in turn.
    fn JVM_GetProperties(thread) -> Handle {
        platform_strings(thread, &all(&vm().options).into_iter().flat_map(<[OsString; 2]>::from).collect::<Vec<_>>())
    }

    fn JVM_GetVmArguments(thread) -> Handle {
        platform_strings(thread, &vm().options.vm_arguments)
    }

    /// What the attach API reports of this VM.
    fn JVM_InitAgentProperties(thread, properties: Handle) -> Handle {
        let options = &vm().options;
        let class = known::boot_class(thread, "java/util/Properties")?;
        let command = options.property("sun.java.command").unwrap_or_default().to_owned();
        let arguments = options.vm_arguments.join(OsStr::new(" "));
        for (key, value) in [("sun.java.command", command), ("sun.jvm.flags", OsString::new()), ("sun.jvm.args", arguments)] {
            let (key, value) = (thread.new_string(key)?, platform_string(thread, &value)?);
            let descriptor = "(Ljava/lang/Object;Ljava/lang/Object;)Ljava/lang/Object;";
            thread.call_named(class, "put", descriptor, args![properties, key, value])?;
        }
        Ok(properties)
    }

    /// Where the JDK's tools look for running VMs, whatever `java.io.tmpdir` says.
    fn JVM_GetTemporaryDirectory(thread) -> Handle {
        thread.new_string("/tmp")
    }
}
