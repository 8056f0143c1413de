//! The parser refuses a class file, or else everything that reflection and stack traces read from it can be read.

#![no_main]

use tenure_classfile::{ParseOptions, parse};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(file) = parse(bytes, ParseOptions { trusted: false, max_major: 61, preview: true }) else { return };
    let (pool, attributes) = (file.pool(), file.attributes);
    let _ = (attributes.source_file(pool), attributes.enclosing_method(pool), attributes.nest_host(pool));
    let _ = (attributes.inner_classes(pool).count(), attributes.nest_members(pool).iter().count());
    let _ = (attributes.permitted_subclasses(pool), attributes.record_components(pool));
    for method in &file.methods {
        let _ = (method.attributes.signature(pool), method.attributes.annotation_types(pool).count());
        let _ = (method.attributes.exceptions(pool).iter().count(), method.attributes.method_parameters(pool).map(Iterator::count));
        let _ = method.code.map(|code| (code.line_at(pool, 0), code.handlers().count()));
    }
});
