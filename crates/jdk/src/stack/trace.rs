//! `StackTraceElement`s, for exceptions and for other threads.

use tenure_classfile::Name;
use tenure_runtime::known::Reference;
use tenure_runtime::{Frame, Handle, Offset, Result, Thread, known, members, throw};

use crate::classes;

const UNKNOWN_LINE: i32 = -1;
const NATIVE_LINE: i32 = -2;

members! {
    Element = "java/lang/StackTraceElement" {
        mirror: Reference = "declaringClassObject",
        loader_name: Reference = "classLoaderName",
        module_name: Reference = "moduleName",
        module_version: Reference = "moduleVersion",
        class_name: Reference = "declaringClass",
        method_name: Reference = "methodName",
        file_name: Reference = "fileName",
        line: Offset<i32> = "lineNumber",
    }
}

fn source_file(frame: Frame) -> Option<Name<'static>> {
    frame.method.class().file().and_then(|file| file.attributes.source_file(file.pool))
}

/// The frame as a line of a trace has it, made without running Java code.
pub(crate) fn describe(frame: Frame) -> String {
    let place = match (source_file(frame), frame.method.line_at(frame.bci)) {
        _ if frame.method.access.is_native() => "Native Method".to_owned(),
        (Some(file), Some(line)) => format!("{file}:{line}"),
        (Some(file), None) => file.to_string(),
        (None, _) => "Unknown Source".to_owned(),
    };
    format!("{}.{}({place})", frame.method.class(), frame.method.name)
}

pub(super) fn fill_element(thread: &mut Thread, element: Handle, frame: Frame) -> Result<()> {
    let (fields, method, class) = (Element::get(thread)?, frame.method, frame.method.class());
    let texts = [
        (fields.method_name, Some(method.name)),
        (fields.file_name, source_file(frame)),
        (fields.module_name, class.module().name()),
        (fields.module_version, class.module().version.get().copied()),
    ];
    for (field, text) in texts {
        let text = text.map(|text| thread.intern_name(text)).transpose()?;
        thread.store(element, field, text);
    }
    let class_name = classes::name(thread, class)?;
    thread.store(element, fields.class_name, Some(class_name));
    thread.store(element, fields.mirror, Some(class.mirror()));
    thread.store(
        element,
        fields.loader_name,
        class.loader.object(thread).and_then(|it| thread.load(it, known().loader.name)),
    );
    let line =
        if method.access.is_native() { NATIVE_LINE } else { method.line_at(frame.bci).map_or(UNKNOWN_LINE, i32::from) };
    thread.store(element, fields.line, line);
    Ok(())
}

/// A `StackTraceElement[]`. The caller keeps the frames' classes loaded.
pub(crate) fn new_trace(thread: &mut Thread, frames: &[Frame]) -> Result<Handle> {
    let class = Element::get(thread)?.class;
    thread.new_object_array(class, frames, |thread, &frame| {
        let element = thread.instantiate(class)?;
        fill_element(thread, element, frame).map(|()| element)
    })
}

/// `source` is a `Throwable` or, in later releases, its backtrace.
pub(crate) fn fill_elements(thread: &mut Thread, elements: Handle, source: Handle) -> Result<()> {
    let throwable = &known().throwable;
    let backtrace = if thread.is_instance(source, throwable.class) {
        thread.load(source, throwable.backtrace)
    } else {
        Some(source)
    };
    let frames = backtrace.map(|backtrace| thread.frames_in(backtrace)).unwrap_or_default();
    frames.into_iter().take(thread.length(elements)).enumerate().try_for_each(|(index, frame)| {
        thread.scope(|thread| match thread.element(elements, index) {
            Some(element) => fill_element(thread, element, frame),
            None => throw!(thread, NullPointer),
        })
    })
}
