mod files;
mod fuzzing;
mod hostfiles;
mod routes;

use std::io::Write;

use rankscope_platform::{Error, HostId, Platform};
use tempfile::NamedTempFile;

fn file(content: impl AsRef<[u8]>) -> NamedTempFile {
    let mut file = tempfile::Builder::new().suffix(".xml").tempfile().unwrap();
    file.write_all(content.as_ref()).unwrap();
    file
}

/// A whole file, in which `body` starts on line 4.
fn document(body: &str) -> String {
    format!(
        "<?xml version=\"1.0\"?>\n<!DOCTYPE platform SYSTEM \"https://simgrid.org/simgrid.dtd\">\n\
         <platform version=\"4.1\">\n{body}\n</platform>\n"
    )
}

fn read(body: &str) -> Result<Platform, Error> {
    Platform::read(file(document(body)).path())
}

/// A cluster whose hosts are its `id` and a number.
fn cluster(id: &str, radical: &str, more: &str) -> String {
    format!(
        "<cluster id='{id}' prefix='{id}' suffix='' radical='{radical}' speed='1Gf' bw='1GBps' lat='1us' {more}/>"
    )
}

/// A seeded generator of numbers below a bound.
fn dice(mut state: u64) -> impl FnMut(u32) -> u32 {
    move |bound| {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (state >> 33) as u32 % bound
    }
}

fn route_names(platform: &Platform, from: u32, to: u32) -> String {
    let mut links = Vec::new();
    platform.route(HostId(from), HostId(to), &mut links).unwrap();
    links.iter().map(|link| platform.link_name(*link)).collect::<Vec<_>>().join(" ")
}
