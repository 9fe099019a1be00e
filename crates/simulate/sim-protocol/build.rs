//! Tells the `rankscope` package where this one is, so that it can build the libraries that it embeds.

fn main() {
    println!("cargo::metadata=dir={}", std::env::var("CARGO_MANIFEST_DIR").expect("cargo sets it"));
    println!("cargo::rerun-if-changed=build.rs");
}
