//! Initialisation (JVMS 5.5).

use std::sync::atomic::Ordering;

use tenure_heap::RootSlot;

use super::{Class, State};
use crate::{Fault, Gate, Result, Thread, known, resolve, vm};

static FINISHED: Gate = Gate::new();

/// The specification's initialisation lock guards this.
#[derive(Default)]
pub(super) struct Initializer {
    /// The address of the thread that is initialising the class.
    thread: usize,
    /// An account of the exception that initialisation failed with, for later users of the class.
    failure: Option<RootSlot>,
}

impl Class {
    /// Returns once the class is initialised, or at once if this thread is the one initialising it.
    #[inline]
    pub fn initialize(&'static self, thread: &mut Thread) -> Result<()> {
        if self.is_initialized() { Ok(()) } else { thread.scope(|thread| self.take_turn(thread)) }
    }

    fn take_turn(&'static self, thread: &mut Thread) -> Result<()> {
        self.link(thread)?;
        let this_thread = std::ptr::from_mut(thread).addr();
        loop {
            let mut initializer = self.initializer.lock();
            match self.state() {
                State::Initialized => return Ok(()),
                State::Initializing if initializer.thread == this_thread => return Ok(()),
                State::Initializing => {
                    drop(initializer);
                    FINISHED.wait(thread, || self.state() != State::Initializing);
                }
                State::Failed => {
                    let cause = initializer.failure.and_then(|failure| thread.load_root(failure));
                    drop(initializer);
                    let message = format!("Could not initialize class {self}");
                    return Err(thread.throw_with_cause(Fault::NoClassDefFound, Some(&message), cause));
                }
                State::Loaded | State::Linked => {
                    initializer.thread = this_thread;
                    self.state.store(State::Initializing as u8, Ordering::Release);
                    break;
                }
            }
        }
        let result = self.run_initializers(thread);
        let state = if result.is_ok() { State::Initialized } else { State::Failed };
        self.state.store(state as u8, Ordering::Release);
        FINISHED.notify();
        result
    }

    fn run_initializers(&'static self, thread: &mut Thread) -> Result<()> {
        self.set_constant_fields(thread)?;
        if !self.is_interface() {
            thread.check_stack()?;
            self.initialize_supertypes(thread).inspect_err(|_| self.record_failure(thread))?;
        }
        let Some(method) = self.methods.named("<clinit>", "()V") else { return Ok(()) };
        let outcome = thread.call(method, &[]);
        vm().engine.initializer_ended(method);
        let Err(thrown) = outcome else { return Ok(()) };
        self.record_failure(thread);
        if thread.is_throwing(Fault::Error) {
            Err(thrown)
        } else {
            Err(thread.wrap_exception(Fault::ExceptionInInitializer, None))
        }
    }

    fn initialize_supertypes(&'static self, thread: &mut Thread) -> Result<()> {
        self.super_class.map_or(Ok(()), |parent| parent.initialize(thread))?;
        // `all_interfaces` lists an interface after its superinterfaces, which is the order that JVMS asks for.
        let pending = self.all_interfaces.iter().filter(|interface| !interface.is_initialized());
        pending.filter(|interface| interface.declares_instance_code()).try_for_each(|it| it.initialize(thread))
    }

    fn declares_instance_code(&self) -> bool {
        self.methods.iter().any(|method| !method.access.is_abstract() && !method.is_static())
    }

    fn set_constant_fields(&'static self, thread: &mut Thread) -> Result<()> {
        for field in self.fields.iter().filter(|field| field.is_static()) {
            if let Some(index) = field.constant_value {
                thread.scope(|thread| {
                    let value = resolve::constant(thread, self, index)?.value(thread);
                    thread.write_field(self.mirror(), field, value);
                    Ok(())
                })?;
            }
        }
        Ok(())
    }

    /// Keeps the text and the stack trace of the pending exception, but not the exception, which could hold anything.
    fn record_failure(&'static self, thread: &mut Thread) {
        let Some(exception) = thread.take_exception() else { return };
        let name = thread.java_thread().map(|object| vm().library.thread_name(thread, object)).unwrap_or_default();
        let text = format!("Exception {} [in thread \"{name}\"]", thread.describe_exception(exception));
        if let Ok(summary) = thread.new_exception(Fault::ExceptionInInitializer, Some(&text)) {
            let fields = &known().throwable;
            thread.store(summary, fields.backtrace, thread.load(exception, fields.backtrace));
            thread.store(summary, fields.depth, thread.load(exception, fields.depth));
            self.initializer.lock().failure = Some(self.new_root(thread, Some(summary)));
        }
        thread.throw_object(exception);
    }
}
