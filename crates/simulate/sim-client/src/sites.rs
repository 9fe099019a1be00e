//! The places that call MPI, by the rank's own numbers.

use std::ffi::{CStr, OsStr, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::{fs, ptr, slice};

use rustc_hash::{FxBuildHasher, FxHashMap};

use super::turn::ClientGuard;
use rankscope_sim_protocol::protocol::RankCommand;

/// Past this many sites, new ones are counted under their function alone.
const SITE_LIMIT: usize = 50_000;

pub(super) struct ClientSiteTable {
    /// By the address of the function's name and the return address.
    numbers: FxHashMap<(usize, usize), u32>,
    /// The path of each module that has made a call, by its bias.
    paths: Vec<(usize, String)>,
}

impl ClientSiteTable {
    pub const fn new() -> Self {
        Self { numbers: FxHashMap::with_hasher(FxBuildHasher), paths: Vec::new() }
    }
}

impl ClientGuard {
    #[inline]
    pub(super) fn site(&mut self, function: &'static str, caller: usize) -> u32 {
        let known = self.sites.numbers.get(&(function.as_ptr().addr(), caller)).copied();
        known.unwrap_or_else(|| add_site(self, function, caller))
    }
}

#[cold]
fn add_site(link: &mut ClientGuard, function: &'static str, caller: usize) -> u32 {
    let caller = if link.sites.numbers.len() < SITE_LIMIT { caller } else { 0 };
    let number = link.sites.numbers.len() as u32;
    let found = *link.sites.numbers.entry((function.as_ptr().addr(), caller)).or_insert(number);
    if found == number {
        let (module, address) = locate(&mut link.sites.paths, caller).unwrap_or_default();
        link.note(RankCommand::Site { function: function.into(), module, address });
    }
    found
}

/// The file that holds an address, and the address in that file's own terms.
fn locate(paths: &mut Vec<(usize, String)>, address: usize) -> Option<(String, u64)> {
    struct ModuleSearch {
        address: usize,
        found: Option<(usize, PathBuf)>,
    }
    unsafe extern "C" fn visit(info: *mut libc::dl_phdr_info, _size: usize, search: *mut c_void) -> c_int {
        // SAFETY: the loader describes a module that stays during this call, and `search` is the one below.
        let (info, search, segments, name) = unsafe {
            let info = &*info;
            let segments = slice::from_raw_parts(info.dlpi_phdr, info.dlpi_phnum.into());
            (info, &mut *search.cast::<ModuleSearch>(), segments, CStr::from_ptr(info.dlpi_name))
        };
        let offset = (search.address as u64).wrapping_sub(info.dlpi_addr);
        let holds = |it: &libc::Elf64_Phdr| {
            it.p_type == libc::PT_LOAD && offset.wrapping_sub(it.p_vaddr) < it.p_memsz
        };
        if segments.iter().any(holds) {
            let name = if name.is_empty() { c"/proc/self/exe" } else { name };
            search.found = Some((info.dlpi_addr as usize, OsStr::from_bytes(name.to_bytes()).into()));
        }
        search.found.is_some().into()
    }
    let mut search = ModuleSearch { address, found: None };
    // SAFETY: `visit` expects a `ModuleSearch`.
    unsafe { libc::dl_iterate_phdr(Some(visit), ptr::from_mut(&mut search).cast()) };
    let (bias, name) = search.found?;
    let index = paths.iter().position(|known| known.0 == bias).unwrap_or_else(|| {
        paths.push((bias, fs::canonicalize(&name).unwrap_or(name).to_string_lossy().into_owned()));
        paths.len() - 1
    });
    Some((paths[index].1.clone(), (address - bias) as u64))
}
