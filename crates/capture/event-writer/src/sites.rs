//! From a function and its return addresses to a site.

use std::ffi::{c_int, c_void};
use std::ptr;

use rankscope_format::stored::Definition;
use rankscope_format::{Frame, Module, ModuleId, Site, SiteId};
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::modules::{self, LoadedModule};

pub const MAX_STACK_DEPTH: usize = 64;
/// Past this many sites, new ones are counted under their function alone.
const LIMIT: usize = 50_000;

pub struct SiteTable {
    depth: usize,
    /// The address of the function's name, then the return addresses.
    by_path: FxHashMap<Box<[usize]>, SiteId>,
    modules: Vec<LoadedModule>,
}

impl SiteTable {
    pub const fn new(depth: usize) -> Self {
        Self { depth, by_path: FxHashMap::with_hasher(FxBuildHasher), modules: Vec::new() }
    }

    /// Whether a site depends on more than the call's own return address.
    pub fn has_paths(&self) -> bool {
        self.depth > 1
    }

    /// `define` gets what is new.
    #[inline]
    pub fn find(&mut self, function: &'static str, caller: usize, define: impl FnMut(Definition)) -> SiteId {
        let key = [function.as_ptr().addr(), caller];
        let known = (!self.has_paths()).then(|| self.by_path.get(&key[..]).copied()).flatten();
        known.unwrap_or_else(|| self.find_slowly(function, key, define))
    }

    #[inline(never)]
    fn find_slowly(&mut self, function: &str, key: [usize; 2], mut define: impl FnMut(Definition)) -> SiteId {
        let limit = self.depth.min(MAX_STACK_DEPTH) + 1;
        let mut path =
            ReturnAddresses { words: [0; MAX_STACK_DEPTH + 1], len: 2, limit, reached_caller: false };
        path.words[..2].copy_from_slice(&key);
        if self.has_paths() {
            // SAFETY: `visit` expects a `ReturnAddresses`.
            unsafe { _Unwind_Backtrace(visit, ptr::from_mut(&mut path).cast()) };
        }
        let mut path = &path.words[..path.len];
        if self.by_path.len() >= LIMIT && !self.by_path.contains_key(path) {
            path = &path[..1];
        }
        self.by_path.get(path).copied().unwrap_or_else(|| {
            let site = SiteId(self.by_path.len() as u32);
            let frames = path[1..].iter().map_while(|&address| self.frame(address, &mut define)).collect();
            define(Definition::Site(site, Site { function: function.into(), frames }));
            self.by_path.insert(path.into(), site);
            site
        })
    }

    /// `None` for code that no file holds, such as a JIT compiler's.
    fn frame(&mut self, address: usize, define: &mut impl FnMut(Definition)) -> Option<Frame> {
        let index = self.modules.iter().position(|module| module.contains(address)).or_else(|| {
            let loaded = modules::containing(address)?;
            let module = Module { path: loaded.path(), build_id: loaded.build_id() };
            define(Definition::Module(ModuleId(self.modules.len() as u32), module));
            self.modules.push(loaded);
            Some(self.modules.len() - 1)
        })?;
        Some(Frame { module: ModuleId(index as u32), address: (address - self.modules[index].bias) as u64 })
    }
}

struct ReturnAddresses {
    words: [usize; MAX_STACK_DEPTH + 1],
    len: usize,
    limit: usize,
    /// The frames before the caller's are ours, or a Fortran binding's.
    reached_caller: bool,
}

unsafe extern "C" {
    fn _Unwind_Backtrace(
        visit: unsafe extern "C" fn(*mut c_void, *mut c_void) -> c_int,
        data: *mut c_void,
    ) -> c_int;
    fn _Unwind_GetIP(context: *mut c_void) -> usize;
}

unsafe extern "C" fn visit(context: *mut c_void, path: *mut c_void) -> c_int {
    const GO_ON: c_int = 0;
    const STOP: c_int = 4;
    // SAFETY: the unwinder passes its context and the pointer that it was given.
    let (address, path) = unsafe { (_Unwind_GetIP(context), &mut *path.cast::<ReturnAddresses>()) };
    if path.reached_caller && address != 0 {
        path.words[path.len] = address;
        path.len += 1;
    }
    path.reached_caller |= address == path.words[1];
    if path.len < path.limit { GO_ON } else { STOP }
}
