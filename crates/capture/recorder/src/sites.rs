//! From a function and its return addresses to a site.

use std::ffi::{OsStr, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::{fs, ptr};

use rankscope_format::stored::Definition;
use rankscope_format::{Frame, Module, ModuleId, Site, SiteId};
use rankscope_mpi_spec::FUNCTIONS;
use rankscope_rank_buffer::settings::MAX_STACK_DEPTH;
use rustc_hash::FxHashMap;

use crate::journal::RecorderJournal;
use crate::memo::LookupCache;
use crate::modules::{self, LoadedModule};

/// Past this many sites, new ones are counted under their function alone.
const LIMIT: u32 = 50_000;

pub struct RecordedSites {
    depth: usize,
    /// By the caller, whose top 16 bits are free for the function. Unused when paths are longer.
    recent: LookupCache<SiteId>,
    /// The function, then the return addresses.
    by_path: FxHashMap<Box<[usize]>, SiteId>,
    modules: Vec<LoadedModule>,
    count: u32,
}

impl RecordedSites {
    pub fn new(depth: usize) -> Self {
        let (recent, by_path, modules) = Default::default();
        Self { depth: depth.min(MAX_STACK_DEPTH), recent, by_path, modules, count: 0 }
    }

    /// Whether a site depends on more than the call's own return address.
    pub fn has_paths(&self) -> bool {
        self.depth > 1
    }

    #[inline(always)]
    pub fn find(&mut self, function: u16, caller: usize, journal: &mut RecorderJournal) -> SiteId {
        match self.recent.get(caller ^ usize::from(function) << 48) {
            Some(&site) => site,
            None => self.find_slowly(function, caller, journal),
        }
    }

    #[inline(never)]
    fn find_slowly(&mut self, function: u16, caller: usize, journal: &mut RecorderJournal) -> SiteId {
        let mut path = ReturnAddresses {
            words: [0; MAX_STACK_DEPTH + 1],
            len: 2,
            limit: self.depth + 1,
            reached_caller: false,
        };
        (path.words[0], path.words[1]) = (function.into(), caller);
        if self.depth > 1 {
            // SAFETY: `visit` expects a `ReturnAddresses`.
            unsafe { _Unwind_Backtrace(visit, ptr::from_mut(&mut path).cast()) };
        }
        let mut path = &path.words[..path.len];
        if self.count >= LIMIT && !self.by_path.contains_key(path) {
            path = &path[..1];
        }
        let site = self.by_path.get(path).copied().unwrap_or_else(|| self.add(function, path, journal));
        if self.depth <= 1 {
            self.recent.set(caller ^ usize::from(function) << 48, site);
        }
        site
    }

    fn add(&mut self, function: u16, path: &[usize], journal: &mut RecorderJournal) -> SiteId {
        let site = SiteId(self.count);
        self.count += 1;
        let frames = path[1..].iter().map_while(|&address| self.frame(address, journal)).collect();
        journal.define(&Definition::Site(
            site,
            Site { function: FUNCTIONS[usize::from(function)].name.into(), frames },
        ));
        self.by_path.insert(path.into(), site);
        site
    }

    /// `None` for code that no file holds, such as a JIT compiler's.
    fn frame(&mut self, address: usize, journal: &mut RecorderJournal) -> Option<Frame> {
        let index = self.modules.iter().position(|module| module.contains(address)).or_else(|| {
            let loaded = modules::containing(address)?;
            let name = OsStr::from_bytes(if loaded.name.is_empty() {
                b"/proc/self/exe"
            } else {
                loaded.name.as_bytes()
            });
            let path = fs::canonicalize(name).unwrap_or_else(|_| name.into()).to_string_lossy().into_owned();
            journal.define(&Definition::Module(
                ModuleId(self.modules.len() as u32),
                Module { path, build_id: loaded.build_id() },
            ));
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
