//! The executable and the libraries that are loaded into this process.

use std::ffi::{CStr, CString, OsStr, c_int, c_void};
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::{fs, ptr, slice};

use libc::{Elf64_Phdr, dl_phdr_info};

pub struct LoadedModule {
    /// Empty for the executable.
    pub name: CString,
    /// What the loader added to the module's addresses.
    pub bias: usize,
    pub segments: Vec<Elf64_Phdr>,
}

/// In the order of their loading.
pub fn loaded() -> Vec<LoadedModule> {
    unsafe extern "C" fn visit(info: *mut dl_phdr_info, _size: usize, all: *mut c_void) -> c_int {
        // SAFETY: the loader describes a module that stays during this call, and `all` is the vector below.
        unsafe {
            let info = &*info;
            (*all.cast::<Vec<LoadedModule>>()).push(LoadedModule {
                name: if info.dlpi_name.is_null() { c"" } else { CStr::from_ptr(info.dlpi_name) }.into(),
                bias: info.dlpi_addr as usize,
                segments: slice::from_raw_parts(info.dlpi_phdr, info.dlpi_phnum.into()).to_vec(),
            });
        }
        0
    }
    let mut all = Vec::<LoadedModule>::new();
    // SAFETY: `visit` expects this vector.
    unsafe { libc::dl_iterate_phdr(Some(visit), ptr::from_mut(&mut all).cast()) };
    all
}

pub fn containing(address: usize) -> Option<LoadedModule> {
    loaded().into_iter().find(|module| module.contains(address))
}

impl LoadedModule {
    /// Its file, with links resolved.
    pub fn path(&self) -> String {
        let name =
            OsStr::from_bytes(if self.name.is_empty() { b"/proc/self/exe" } else { self.name.as_bytes() });
        fs::canonicalize(name).unwrap_or_else(|_| name.into()).to_string_lossy().into_owned()
    }

    /// Where the segments of a kind are in memory, each with its flags.
    pub fn ranges(&self, kind: u32) -> impl Iterator<Item = (Range<usize>, u32)> + '_ {
        self.segments.iter().filter(move |segment| segment.p_type == kind).map(|segment| {
            let start = self.bias.wrapping_add(segment.p_vaddr as usize);
            (start..start + segment.p_memsz as usize, segment.p_flags)
        })
    }

    pub fn contains(&self, address: usize) -> bool {
        self.ranges(libc::PT_LOAD).any(|(range, _)| range.contains(&address))
    }

    pub fn is_this_library(&self) -> bool {
        self.contains(loaded as *const () as usize)
    }

    /// A handle for `dlsym`. It is never closed, as the addresses found through it are kept.
    pub fn open(&self) -> Option<*mut c_void> {
        // SAFETY: the name is a C string, and with RTLD_NOLOAD no code runs.
        Some(unsafe { libc::dlopen(self.name.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD) })
            .filter(|it| !it.is_null())
    }
}

/// The module must still be loaded.
impl ModuleImage for LoadedModule {
    fn segments(&self) -> &[Elf64_Phdr] {
        &self.segments
    }

    fn bytes_at(&self, address: u64) -> Option<&[u8]> {
        let start = self.bias.wrapping_add(address as usize);
        let (segment, _) = self
            .ranges(libc::PT_LOAD)
            .find(|(range, flags)| range.contains(&start) && flags & libc::PF_R != 0)?;
        // SAFETY: the range lies in a loaded segment that can be read.
        Some(unsafe { slice::from_raw_parts(start as *const u8, segment.end - start) })
    }
}

/// An executable or library, wherever its bytes are. Addresses are its own, without the loader's bias.
pub trait ModuleImage {
    fn segments(&self) -> &[Elf64_Phdr];

    /// From `address` to the end of its segment.
    fn bytes_at(&self, address: u64) -> Option<&[u8]>;

    /// Empty if the module has none.
    fn build_id(&self) -> Vec<u8> {
        const GNU_BUILD_ID: usize = 3;
        let in_notes = |mut notes: &[u8]| loop {
            let word = |at: usize| Some(u32::from_ne_bytes(notes.get(at..at + 4)?.try_into().ok()?) as usize);
            let (start, len) = (12 + word(0)?.next_multiple_of(4), word(4)?);
            if word(8)? == GNU_BUILD_ID && notes.get(12..start)? == b"GNU\0" {
                return Some(notes.get(start..start + len)?.to_vec());
            }
            notes = notes.get(start + len.next_multiple_of(4)..)?;
        };
        let mut notes = self.segments().iter().filter(|segment| segment.p_type == libc::PT_NOTE);
        notes
            .find_map(|notes| in_notes(self.bytes_at(notes.p_vaddr)?.get(..notes.p_filesz as usize)?))
            .unwrap_or_default()
    }
}
