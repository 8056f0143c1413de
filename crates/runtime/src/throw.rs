//! Exceptions that the VM itself throws.
//!
//! An exception in flight lies in [`Thread::exception`], where the collector sees it. Rust code passes on only the
//! token [`Thrown`].

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;
use tenure_classfile::Name;
use tenure_options::say;

use crate::{Class, Global, Handle, Thread, args, known, vm};

/// Says that the thread has a pending exception.
#[derive(Clone, Copy, Debug)]
pub struct Thrown;

pub type Result<T> = std::result::Result<T, Thrown>;

/// `Err` of a new pending exception: `throw!(thread, NullPointer)`, or with a message as for `format!`.
#[macro_export]
macro_rules! throw {
    ($thread:expr, $fault:ident) => { Err($thread.throw($crate::Fault::$fault, None)) };
    ($thread:expr, $fault:ident, $($message:tt)+) => {{
        let message = format!($($message)+);
        Err($thread.throw($crate::Fault::$fault, Some(&message)))
    }};
}

macro_rules! faults {
    ($($fault:ident = $class:literal,)*) => {
        /// The classes of exception that the VM throws or tests for.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Fault { $($fault),* }

        impl Fault {
            const COUNT: usize = [$($class),*].len();

            fn class_name(self) -> &'static str {
                match self { $(Fault::$fault => concat!("java/lang/", $class)),* }
            }
        }
    };
}

faults! {
    AbstractMethod = "AbstractMethodError",
    Arithmetic = "ArithmeticException",
    ArrayIndexOutOfBounds = "ArrayIndexOutOfBoundsException",
    ArrayStore = "ArrayStoreException",
    BootstrapMethod = "BootstrapMethodError",
    ClassCast = "ClassCastException",
    ClassCircularity = "ClassCircularityError",
    ClassFormat = "ClassFormatError",
    ClassNotFound = "ClassNotFoundException",
    CloneNotSupported = "CloneNotSupportedException",
    Error = "Error",
    ExceptionInInitializer = "ExceptionInInitializerError",
    IllegalAccess = "IllegalAccessError",
    IllegalArgument = "IllegalArgumentException",
    IllegalMonitorState = "IllegalMonitorStateException",
    IllegalState = "IllegalStateException",
    IllegalThreadState = "IllegalThreadStateException",
    IncompatibleClassChange = "IncompatibleClassChangeError",
    IndexOutOfBounds = "IndexOutOfBoundsException",
    Instantiation = "InstantiationError",
    InstantiationException = "InstantiationException",
    Internal = "InternalError",
    Interrupted = "InterruptedException",
    InvocationTarget = "reflect/InvocationTargetException",
    Linkage = "LinkageError",
    NegativeArraySize = "NegativeArraySizeException",
    NoClassDefFound = "NoClassDefFoundError",
    NoSuchField = "NoSuchFieldError",
    NoSuchMethod = "NoSuchMethodError",
    NullPointer = "NullPointerException",
    OutOfMemory = "OutOfMemoryError",
    Security = "SecurityException",
    StackOverflow = "StackOverflowError",
    StringIndexOutOfBounds = "StringIndexOutOfBoundsException",
    UnsatisfiedLink = "UnsatisfiedLinkError",
    UnsupportedClassVersion = "UnsupportedClassVersionError",
    UnsupportedOperation = "UnsupportedOperationException",
    Verify = "VerifyError",
    VirtualMachine = "VirtualMachineError",
}

impl Fault {
    pub fn class(self, thread: &mut Thread) -> Result<&'static Class> {
        static LOADED: [OnceLock<&'static Class>; Fault::COUNT] = [const { OnceLock::new() }; _];
        match LOADED[self as usize].get() {
            Some(&class) => Ok(class),
            None => vm()
                .boot_loader
                .load(thread, Name::new(self.class_name()))
                .inspect(|&class| _ = LOADED[self as usize].set(class)),
        }
    }
}

/// What ran out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exhausted {
    Heap,
    CollectionTime,
    Metaspace,
    ArrayLength,
}

impl Exhausted {
    const ALL: [Exhausted; 4] =
        [Exhausted::Heap, Exhausted::CollectionTime, Exhausted::Metaspace, Exhausted::ArrayLength];

    fn message(self) -> &'static str {
        match self {
            Exhausted::Heap => "Java heap space",
            Exhausted::CollectionTime => "GC overhead limit exceeded",
            Exhausted::Metaspace => "Metaspace",
            Exhausted::ArrayLength => "Requested array size exceeds VM limit",
        }
    }
}

/// Errors made at boot, for when there is no room to make one.
#[derive(Default)]
pub(crate) struct Reserves {
    /// One of each kind, with no stack trace, for any number of throws.
    shared: OnceLock<Vec<Global>>,
    /// Each can be thrown once, and has room for a short stack trace.
    traced: Mutex<Vec<Global>>,
}

const TRACED_RESERVES: usize = 4;

impl Reserves {
    pub(crate) fn fill(&self, thread: &mut Thread) -> Result<()> {
        let class = known().out_of_memory_error;
        let mut shared = Vec::new();
        for kind in Exhausted::ALL {
            let (error, message) = (thread.new_instance(class)?, thread.new_string(kind.message())?);
            thread.store(error, known().throwable.message, Some(message));
            shared.push(Global::new(thread, error));
        }
        self.shared.get_or_init(|| shared);
        for _ in 0..TRACED_RESERVES {
            let error = thread.new_instance(class)?;
            thread.reserve_backtrace(error)?;
            self.traced.lock().push(Global::new(thread, error));
        }
        Ok(())
    }
}

impl Thread {
    pub fn throw_object(&self, exception: Handle) -> Thrown {
        self.exception.set(Some(self.get(exception).raw()));
        Thrown
    }

    /// If the exception cannot be made, whatever prevented that is thrown instead.
    #[cold]
    pub fn throw(&mut self, fault: Fault, message: Option<&str>) -> Thrown {
        self.throw_with_cause(fault, message, None)
    }

    #[cold]
    pub fn throw_with_cause(&mut self, fault: Fault, message: Option<&str>, cause: Option<Handle>) -> Thrown {
        self.exception.set(None);
        self.scope(|thread| {
            let Ok(exception) = thread.new_exception(fault, message) else { return Thrown };
            if cause.is_some() {
                thread.store(exception, known().throwable.cause, cause);
            }
            thread.throw_object(exception)
        })
    }

    /// Replaces the pending exception with a new one that has it as its cause.
    pub fn wrap_exception(&mut self, fault: Fault, message: Option<&str>) -> Thrown {
        self.scope(|thread| {
            let cause = thread.take_exception();
            thread.throw_with_cause(fault, message, cause)
        })
    }

    pub fn new_exception(&mut self, fault: Fault, message: Option<&str>) -> Result<Handle> {
        if !vm().is_ready() {
            crate::exit_with(format_args!(
                "the class library failed to start: {fault:?}: {}",
                message.unwrap_or_default()
            ));
        }
        let class = fault.class(self)?;
        match message {
            Some(message) => {
                let message = self.new_string(message)?;
                self.construct(class, "(Ljava/lang/String;)V", args![message])
            }
            None => self.construct(class, "()V", &[]),
        }
    }

    /// Throws without running any Java code, for which there is no room.
    #[cold]
    pub fn throw_stack_overflow(&mut self) -> Thrown {
        self.exception.set(None);
        self.scope(|thread| {
            let Ok(error) = thread.new_instance(known().stack_overflow_error) else { return Thrown };
            thread.fill_backtrace(error);
            thread.throw_object(error)
        })
    }

    #[cold]
    pub fn throw_out_of_memory(&mut self, exhausted: Exhausted) -> Thrown {
        let Some(shared) = vm().reserves.shared.get() else {
            crate::exit_with(format_args!(
                "too little memory to start ({}); raise -Xmx or -XX:MaxMetaspaceSize",
                exhausted.message()
            ));
        };
        report_exhaustion(self, exhausted);
        let shared = shared[exhausted as usize].handle();
        self.scope(|thread| {
            let error = if matches!(exhausted, Exhausted::Heap | Exhausted::CollectionTime) {
                let reserve = vm().reserves.traced.lock().pop();
                reserve
                    .map(|error| thread.handle(thread.get(error.handle())))
                    .inspect(|&error| thread.fill_reserved_backtrace(error))
            } else {
                thread.new_instance(known().out_of_memory_error).ok().inspect(|&error| thread.fill_backtrace(error))
            };
            let message = known().throwable.message;
            error.inspect(|&error| thread.store(error, message, thread.load(shared, message)));
            thread.throw_object(error.unwrap_or(shared))
        })
    }

    #[cold]
    pub fn throw_index_out_of_bounds(&mut self, index: i32, length: i32) -> Thrown {
        self.throw(Fault::ArrayIndexOutOfBounds, Some(&format!("Index {index} out of bounds for length {length}")))
    }

    #[cold]
    pub fn throw_class_cast(&mut self, actual: &'static Class, wanted: &'static Class) -> Thrown {
        let message = format!("class {actual} cannot be cast to class {wanted} ({})", actual.origins(wanted));
        self.throw(Fault::ClassCast, Some(&message))
    }

    /// Clears the pending exception, and returns it.
    pub fn take_exception(&self) -> Option<Handle> {
        let exception = self.pending_exception();
        self.exception.set(None);
        exception
    }

    pub fn pending_exception(&self) -> Option<Handle> {
        self.exception.get().map(|exception| self.handle(self.borrow(exception)))
    }

    /// Whether the pending exception is a `fault`.
    pub fn is_throwing(&self, fault: Fault) -> bool {
        let class = self.pending_exception().map(|exception| self.class_of(exception));
        class.is_some_and(|class| class.ancestry().any(|it| it.is_boot(fault.class_name())))
    }

    /// The class and the message, without running Java code.
    pub fn describe_exception(&self, exception: Handle) -> String {
        let class = self.class_of(exception);
        match self.load(exception, known().throwable.message) {
            Some(message) => format!("{class}: {}", self.text(message)),
            None => class.to_string(),
        }
    }
}

/// Does what the `...OnOutOfMemoryError` flags ask, the first time.
fn report_exhaustion(thread: &mut Thread, exhausted: Exhausted) {
    static IS_REPORTED: AtomicBool = AtomicBool::new(false);
    if IS_REPORTED.swap(true, Ordering::Relaxed) {
        return;
    }
    let (flags, message) = (&vm().options.flags, exhausted.message());
    vm().diagnostician.get().inspect(|it| it.look(thread, crate::Occasion::OutOfMemory(message)));
    vm().library.out_of_memory(thread, message);
    if flags.crash_on_out_of_memory_error {
        say!("Aborting due to java.lang.OutOfMemoryError: {message}");
        crate::ending::abort();
    }
    if flags.exit_on_out_of_memory_error {
        say!("Terminating due to java.lang.OutOfMemoryError: {message}");
        vm().notify(|observer| observer.exiting());
        // SAFETY: always sound. Other threads are still running, so C's exit handlers must not.
        unsafe { libc::_exit(3) }
    }
}
