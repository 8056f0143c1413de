#![doc = include_str!("../README.md")]
//!
//! # The raw interface
//!
//! The items at the top of this crate are what [`safe`] is built on, and what a runtime with a compiler of its own
//! needs: roots in its own frames, inline allocation and [`Barriers`], any field layout, soft, final and phantom
//! references, and shapes that are unloaded. The embedder implements [`Runtime`], builds a [`Heap`] from a [`Config`],
//! describes its objects as [`Shape`]s and attaches a [`Mutator`] for each thread. Nothing there is checked, so the one
//! way in, [`Heap::new`], is `unsafe` and lists the rules.
//!
//! # Inside
//!
//! Each mechanism exists once: `evacuate`, `mark`, `compact` and `sweep`. The two plans in `plan` compose them,
//! and the pure functions in [`policy`] decide when, how much and why. The heap knows nothing of Java.

#![deny(missing_docs)]

mod access;
mod address;
mod barrier;
mod compact;
mod config;
mod cpu;
mod cycle;
mod evacuate;
pub mod event;
pub mod header;
mod heap;
pub mod map;
mod mark;
mod mutator;
mod object;
mod os;
mod pause;
mod plan;
pub mod policy;
mod references;
mod roots;
mod runtime;
pub mod safe;
pub mod sampling;
mod shape;
mod space;
mod stats;
mod sweep;
mod tables;
mod verify;
mod work;

pub use address::{Address, Encoding, ObjRef, Span};
pub use barrier::Barriers;
pub use config::{CmsConfig, Collectors, Config, G1Config, KB, MB, ParallelConfig, Stress};
pub use event::{Cause, Event, Usage};
pub use heap::{Heap, HeapError, OutOfMemory};
pub use mutator::{Mutator, QuickExits};
pub use object::Obj;
pub use os::{heavy_fence, prepare_heavy_fence};
pub use pause::World;
pub use roots::{Root, RootSlot, Strength};
pub use runtime::{RootVisitor, Runtime};
pub use shape::{DescriptorFields, ReferenceFields, ReferenceKind, Shape, ShapeId};
pub use stats::{CollectorStats, Pool};

#[cfg(doctest)]
#[doc = include_str!("../../../docs/embedding.md")]
struct EmbeddingGuide;
