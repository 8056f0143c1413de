//! Names the library as the JDK's own libraries name their dependency, so that they bind to it wherever it lies.

fn main() {
    println!("cargo:rerun-if-changed=build.rs");
    println!("cargo:rustc-cdylib-link-arg=-Wl,-soname,libjvm.so");
}
