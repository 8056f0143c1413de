//! The run-time data areas of a JVM, and the rules of the specification that govern them: loading, linking and
//! initialisation, threads and monitors, exceptions, and calls into native code.
//!
//! Executing bytecode is the business of an [`Engine`], and whatever is particular to one JDK release that of a
//! [`Library`].

mod backtrace;
pub mod class;
pub mod containment;
pub mod ending;
mod engine;
pub mod history;
pub mod known;
mod library;
pub mod loader;
mod memory;
pub mod names;
pub mod native;
mod object;
pub mod resolve;
mod sites;
pub mod thread;
mod throw;
mod trace;
mod vm;

pub use class::{Class, Field, Intrinsic, Method, Traits};
pub use engine::{Engine, Frame, Frozen};
pub use known::known;
pub use library::{Adapter, Bootstrap, Found, Library};
pub use names::ModifiedName;
pub use object::{Chars, Offset, Primitive, Stored, Value};
pub use thread::{Gate, Global, Handle, Peer, Status, Thread};
pub use throw::{Exhausted, Fault, Result, Thrown};
pub use vm::{Caches, Diagnostician, Observer, Occasion, Vm, exit_with, try_vm, vm};
