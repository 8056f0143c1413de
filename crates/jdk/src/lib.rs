//! What an OpenJDK's class library asks of its virtual machine, and what the VM asks of it in turn.
//!
//! The library's native code calls the `JVM_*` functions and JNI, which this crate exports under the names that
//! HotSpot's `libjvm.so` has. Natives that HotSpot registers itself, and the hottest of the rest, are builtins. This is
//! the only crate that tells JDK releases apart.

#[macro_use]
mod export;

mod agents;
mod boot;
mod boot_path;
mod boot_state;
mod builtins;
mod classes;
mod foreign;
mod invoke;
pub mod jni;
mod library;
mod main_method;
mod management;
mod modules;
mod native_libraries;
mod perf;
mod properties;
mod references;
pub mod reflect;
mod release;
mod sharing;
mod signals;
mod stack;
mod superseded;
mod system;
mod threads;
mod tools;
mod unsafe_access;

pub use boot::{StartError, create_vm, destroy_vm, halt};
pub use main_method::call_main;
pub use native_libraries::platform_string;
pub use threads::{attach_thread, detach_thread};
pub use tools::{Retention, root_paths};

const VM_NAME: &str = "Tenure 64-Bit Server VM";
