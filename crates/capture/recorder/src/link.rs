//! Finding the definition that a call would have reached without us.

use std::ffi::{CStr, c_int, c_void};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use rankscope_mpi_spec::{Abi, FUNCTIONS, Property};
use rankscope_stacks::modules;

use crate::entry::RawArguments;
use crate::exports::{EXPORTS, ExportedSymbol, NEXT};
use crate::thread::RecorderThread;

/// Looks in one scope of the loader, and leaves no trace in `dlerror`.
pub fn symbol(scope: *mut c_void, name: &CStr) -> Option<usize> {
    // SAFETY: `scope` is a pseudo-handle or came from `dlopen`, and `name` is a C string.
    let address = unsafe { crate::dlsym::next()(scope, name.as_ptr()) };
    if address.is_null() {
        // SAFETY: it takes no arguments.
        unsafe { libc::dlerror() };
    }
    Some(address.addr()).filter(|&address| address != 0)
}

/// The next definition after ours, also one that only a library opened with `RTLD_LOCAL` can see.
pub fn find(name: &CStr) -> Option<usize> {
    symbol(libc::RTLD_NEXT, name).or_else(|| {
        let all = modules::loaded();
        let ours = all.iter().position(modules::LoadedModule::is_this_library)?;
        all[ours + 1..].iter().find_map(|module| {
            let handle = module.open()?;
            let found = symbol(handle, name);
            if found.is_none() {
                // SAFETY: this undoes the `dlopen` above; whoever loaded the module still holds it.
                unsafe { libc::dlclose(handle) };
            }
            found
        })
    })
}

#[inline(always)]
pub fn known_next(number: usize) -> Option<usize> {
    Some(NEXT[number].load(Relaxed)).filter(|&address| address != 0)
}

#[inline(always)]
pub fn next(number: usize) -> Option<usize> {
    known_next(number).or_else(|| look_up(number))
}

#[cold]
fn look_up(number: usize) -> Option<usize> {
    let name = CStr::from_bytes_with_nul(EXPORTS[number].name.as_bytes()).ok()?;
    let address = RecorderThread::current().keeping_errno(|| find(name))?;
    NEXT[number].store(address, Relaxed);
    Some(address)
}

/// Answers for a C function that no library has. Only a program that found it through `dlsym` gets here.
///
/// # Safety
/// `arguments` are those of a call to `export`.
#[cold]
pub unsafe fn without_mpi(export: &ExportedSymbol, arguments: &RawArguments) -> usize {
    let asks_for_mpi = FUNCTIONS[usize::from(export.function)].is(Property::AsksForInitialisation);
    if !asks_for_mpi || arguments.words[0] == 0 {
        return report_missing(export);
    }
    // SAFETY: both take the address of a flag.
    unsafe { *(arguments.words[0] as *mut c_int) = 0 };
    0
}

/// Returns an error code.
#[cold]
pub fn report_missing(export: &ExportedSymbol) -> usize {
    static WARNED: AtomicBool = AtomicBool::new(false);
    if !WARNED.swap(true, Relaxed) {
        let name = export.name.trim_end_matches('\0');
        rankscope_rank_buffer::warn(&format!("the program called {name}, which none of its libraries has"));
    }
    Abi::Standard.constants().error_other as usize
}
