//! Hiding the functions that we export and the program's MPI lacks.
//!
//! Programs built for several MPI versions, mpi4py's wheels among them, test weak references or `dlsym`
//! to learn what exists. Seeing our thunks, they would call functions that have nothing behind them.

use std::ffi::{CStr, c_char};
use std::slice;

use libc::{Elf64_Rela, Elf64_Sym};

use crate::arch::ADDRESS_RELOCATIONS;
use rankscope_stacks::modules::{self, LoadedModule};

const WEAK: u8 = 2;

const DT_STRTAB: usize = 5;
const DT_SYMTAB: usize = 6;
const DT_RELA: usize = 7;
const DT_RELASZ: usize = 8;
const DT_GNU_HASH: usize = 0x6fff_fef5;
const DT_RELACOUNT: usize = 0x6fff_fff9;

/// A module's dynamic section. Everything here trusts it, as the loader has done already.
struct DynamicSection<'a> {
    module: &'a LoadedModule,
    entries: &'a [[usize; 2]],
}

impl<'a> DynamicSection<'a> {
    fn of(module: &'a LoadedModule) -> Option<Self> {
        let (range, _) = module.ranges(libc::PT_DYNAMIC).next()?;
        Some(Self {
            module,
            // SAFETY: the segment is mapped, and consists of pairs of words.
            entries: unsafe { slice::from_raw_parts(range.start as *const _, range.len() / 16) },
        })
    }

    fn value(&self, tag: usize) -> Option<usize> {
        self.entries
            .iter()
            .take_while(|entry| entry[0] != 0)
            .find(|entry| entry[0] == tag)
            .map(|entry| entry[1])
    }

    /// The loader adds the bias to addresses in place, where the section is writable.
    fn address(&self, tag: usize) -> Option<usize> {
        let value = self.value(tag)?;
        [value, value.wrapping_add(self.module.bias)]
            .into_iter()
            .find(|&address| self.module.contains(address))
    }

    fn name(&self, symbol: &Elf64_Sym) -> Option<&'a CStr> {
        // SAFETY: a symbol's name is a C string in its module's string table.
        Some(unsafe { CStr::from_ptr((self.address(DT_STRTAB)? + symbol.st_name as usize) as *const c_char) })
    }

    /// Those that name a symbol. The others come first and are counted.
    fn relocations(&self) -> Option<&'a [Elf64_Rela]> {
        let (start, len) = (self.address(DT_RELA)?, self.value(DT_RELASZ)? / size_of::<Elf64_Rela>());
        // SAFETY: the dynamic section says that the table is there.
        unsafe { slice::from_raw_parts(start as *const Elf64_Rela, len) }
            .get(self.value(DT_RELACOUNT).unwrap_or(0)..)
    }

    /// The count of symbols is stored nowhere, but the hash table's last chain ends with the last one.
    fn symbol_count(&self) -> Option<usize> {
        let table = self.address(DT_GNU_HASH)? as *const u32;
        // SAFETY: the table has four words, a filter of 64-bit words, the buckets, and a word for each
        // symbol from `first` on, whose lowest bit ends a chain.
        unsafe {
            let (buckets, first, filter) = (*table as usize, *table.add(1) as usize, *table.add(2) as usize);
            let starts = slice::from_raw_parts(table.add(4 + 2 * filter), buckets);
            let (last_chain, chains) = (*starts.iter().max()? as usize, starts.as_ptr_range().end);
            (last_chain.checked_sub(first)?..)
                .find(|&index| *chains.add(index) & 1 == 1)
                .map(|last| first + last + 1)
        }
    }
}

/// Zeroes words of a module, which may be in read-only pages of one segment.
fn zero(module: &LoadedModule, words: &[usize]) -> Option<()> {
    let (&lowest, &highest) = (words.iter().min()?, words.iter().max()?);
    let (_, flags) = module.ranges(libc::PT_LOAD).find(|(range, _)| range.contains(&lowest))?;
    // SAFETY: the call takes no pointers.
    let page = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize;
    let sealed = module
        .ranges(libc::PT_GNU_RELRO)
        .any(|(range, _)| (range.start..range.end & !(page - 1)).contains(&lowest));
    let mut usual = libc::PROT_READ;
    usual |= if flags & libc::PF_W != 0 && !sealed { libc::PROT_WRITE } else { 0 };
    usual |= if flags & libc::PF_X != 0 { libc::PROT_EXEC } else { 0 };
    let pages = lowest & !(page - 1)..(highest + 8).next_multiple_of(page);
    // SAFETY: the pages only gain a permission, and get their own back. The words are mapped.
    unsafe {
        (libc::mprotect(pages.start as *mut _, pages.len(), usual | libc::PROT_WRITE) == 0).then_some(())?;
        words.iter().for_each(|&word| (word as *mut usize).write_unaligned(0));
        libc::mprotect(pages.start as *mut _, pages.len(), usual);
    }
    Some(())
}

/// Resets the weak references that were bound to our thunks for functions that do not `exist`.
pub fn clear_weak_references(exists: impl Fn(&CStr) -> bool) {
    let all = modules::loaded();
    let Some(ours) = all.iter().find(|module| module.is_this_library()) else { return };
    for dynamic in all.iter().filter(|module| !module.is_this_library()).filter_map(DynamicSection::of) {
        // Held open, so that no other thread unloads it meanwhile.
        let Some(handle) = dynamic.module.open() else { continue };
        let symbols = dynamic.address(DT_SYMTAB).map(|table| table as *const Elf64_Sym);
        for (relocation, symbols) in
            dynamic.relocations().unwrap_or_default().iter().zip(symbols.into_iter().cycle())
        {
            let slot = dynamic.module.bias.wrapping_add(relocation.r_offset as usize);
            if !ADDRESS_RELOCATIONS.contains(&(relocation.r_info as u32)) {
                continue;
            }
            // SAFETY: the loader has read this symbol and written this slot.
            let (symbol, target) = unsafe {
                (&*symbols.add((relocation.r_info >> 32) as usize), (slot as *const usize).read_unaligned())
            };
            let is_probe = symbol.st_info >> 4 == WEAK && symbol.st_shndx == 0 && ours.contains(target);
            if is_probe && dynamic.name(symbol).is_some_and(|name| !exists(name)) {
                zero(dynamic.module, &[slot]);
            }
        }
        // SAFETY: this undoes the `open` above.
        unsafe { libc::dlclose(handle) };
    }
}

/// Takes the C functions that do not `exist` out of our symbol table: the loader passes over a symbol
/// whose value is 0. Fortran names stay, as their library may yet be loaded.
pub fn withdraw_exports(exists: impl Fn(&CStr) -> bool) -> Option<()> {
    let ours = modules::loaded().into_iter().find(LoadedModule::is_this_library)?;
    let dynamic = DynamicSection::of(&ours)?;
    // SAFETY: the table has this many symbols.
    let symbols = unsafe {
        slice::from_raw_parts(dynamic.address(DT_SYMTAB)? as *const Elf64_Sym, dynamic.symbol_count()?)
    };
    let is_absent = |name: &CStr| {
        (name.to_bytes().starts_with(b"MPI") || name.to_bytes().starts_with(b"PMPI")) && !exists(name)
    };
    let absent = symbols.iter().filter(|symbol| dynamic.name(symbol).is_some_and(is_absent));
    zero(&ours, &absent.map(|symbol| (&raw const symbol.st_value).addr()).collect::<Vec<_>>())
}
