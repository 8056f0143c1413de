//! The class-file format: a zero-copy parser, the format checks of JVMS 4.8, and the bytecode verifier.
//!
//! This crate knows nothing of loaders or heaps. Every view borrows the class file's bytes, and no input makes
//! [`parse`] panic or take more than `O(n log n)` time.

#![forbid(unsafe_code)]

mod access;
mod annotations;
mod attributes;
pub mod bytecode;
mod check;
mod code;
pub mod descriptor;
mod error;
mod name;
mod parse;
mod pool;
mod reader;
pub mod verify;

pub use access::Access;
pub use annotations::annotation_types;
pub use attributes::{
    Attributes, BootstrapMethod, ClassAttributes, EnclosingMethod, Indices, InnerClass, MethodParameter,
    RecordComponent,
};
pub use code::{Code, Handler, LineNumber, LocalVariable};
pub use error::{ErrorKind, ParseError};
pub use name::Name;
pub use parse::{ClassFile, FieldInfo, MethodInfo, ParseOptions, parse};
pub use pool::{Constant, ConstantPool, MemberKind, MemberRef, ReferenceKind};
