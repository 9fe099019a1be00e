//! The call sites of all ranks, as the run knows them.

use std::fs::File;

use object::{Object, ReadCache};
use rankscope_format::{Frame, Module, ModuleId, RunWriter, SiteId};
use rustc_hash::FxHashMap;

#[derive(Default)]
pub struct ServerSiteTable {
    modules: FxHashMap<String, ModuleId>,
}

impl ServerSiteTable {
    /// `path` is empty if no file holds the caller.
    pub fn define(&mut self, writer: &mut RunWriter, function: &str, path: String, address: u64) -> SiteId {
        if path.is_empty() {
            return writer.site(function, &[]);
        }
        let module = *self.modules.entry(path).or_insert_with_key(|path| {
            writer.module(Module { path: path.clone(), build_id: build_id(path).unwrap_or_default() })
        });
        writer.site(function, &[Frame { module, address }])
    }
}

fn build_id(path: &str) -> Option<Vec<u8>> {
    let file = ReadCache::new(File::open(path).ok()?);
    Some(object::File::parse(&file).ok()?.build_id().ok()??.into())
}
