//! A rank's modules. Their files are mapped, not read, so all samplers of a host share one copy of the unwind tables with
//! the ranks themselves.

use std::fs::{self, File};
use std::ops::{Deref, Range};
use std::os::unix::fs::MetadataExt;
use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, Instant};

use libc::Elf64_Phdr;
use memmap2::Mmap;
use object::LittleEndian;
use object::elf::FileHeader64;
use object::read::elf::{FileHeader, ProgramHeader};
use rankscope_format::Module;
use rankscope_stacks::modules::ModuleImage;
use rankscope_stacks::python::ProcessMemory;

use crate::rank_memory::RankMemory;

/// The least time between two readings of the list of mappings, for addresses that are in none.
const REREADING: Duration = Duration::from_millis(50);

pub struct MappedModule {
    pub module: Arc<Module>,
    pub bias: u64,
    bytes: Box<dyn Deref<Target = [u8]>>,
    segments: Vec<Elf64_Phdr>,
}

impl ModuleImage for MappedModule {
    fn segments(&self) -> &[Elf64_Phdr] {
        &self.segments
    }

    fn bytes_at(&self, address: u64) -> Option<&[u8]> {
        let holds =
            |it: &&Elf64_Phdr| it.p_type == libc::PT_LOAD && address.wrapping_sub(it.p_vaddr) < it.p_filesz;
        let segment = self.segments.iter().find(holds)?;
        let bytes = self.bytes.get(segment.p_offset as usize..)?.get(..segment.p_filesz as usize)?;
        bytes.get((address - segment.p_vaddr) as usize..)
    }
}

impl MappedModule {
    pub fn holds(&self, address: u64) -> bool {
        self.bytes_at(address.wrapping_sub(self.bias)).is_some()
    }
}

/// A range of code.
struct CodeMapping {
    range: Range<u64>,
    file_offset: u64,
    inode: u64,
    path: String,
    is_unloaded: bool,
    /// `None` until it has been opened, and then if that has failed.
    module: Option<Option<Rc<MappedModule>>>,
}

pub struct AddressSpace {
    pid: libc::pid_t,
    mappings: Vec<CodeMapping>,
    read_at: Instant,
    /// Counts the times that an address has changed its meaning.
    pub generation: u32,
}

impl AddressSpace {
    pub fn new(pid: libc::pid_t) -> Self {
        let mut space = Self { pid, mappings: Vec::new(), read_at: Instant::now(), generation: 0 };
        space.reread();
        space
    }

    pub fn reread(&mut self) {
        self.read_at = Instant::now();
        let maps = fs::read(format!("/proc/{}/maps", self.pid)).unwrap_or_default();
        let mut mappings: Vec<_> =
            String::from_utf8_lossy(&maps).lines().filter_map(CodeMapping::parse).collect();
        // A dead rank has none, and its last samples have yet to be unwound.
        if mappings.is_empty() {
            return;
        }
        let mut unloaded = Vec::new();
        for old in self.mappings.drain(..) {
            match mappings
                .iter_mut()
                .find(|new| new.range.start < old.range.end && old.range.start < new.range.end)
            {
                Some(same) if (&same.range, same.inode) == (&old.range, old.inode) => {
                    same.module = old.module
                }
                Some(_) => self.generation += 1,
                // Samples from before it was unloaded may have yet to be unwound.
                None => {
                    unloaded.extend((!old.is_unloaded).then_some(CodeMapping { is_unloaded: true, ..old }))
                }
            }
        }
        self.generation += u32::from(!unloaded.is_empty());
        mappings.extend(unloaded);
        mappings.sort_by_key(|mapping| mapping.range.start);
        self.mappings = mappings;
    }

    pub fn has_module(&self, stems: &[&str]) -> bool {
        self.mappings.iter().any(|mapping| stems.contains(&Module::stem(&mapping.path)))
    }

    fn place(&self, address: u64) -> Option<usize> {
        let after = self.mappings.partition_point(|mapping| mapping.range.start <= address);
        after.checked_sub(1).filter(|&place| self.mappings[place].range.contains(&address))
    }

    /// For an address that must be code: looks for a library that has been loaded since.
    pub fn expect_code(&mut self, address: u64) {
        if self.place(address).is_none_or(|place| self.mappings[place].is_unloaded)
            && self.read_at.elapsed() >= REREADING
        {
            self.reread();
        }
    }

    /// `None` if the address is no code, or code without a file.
    pub fn module(&mut self, address: u64, memory: &RankMemory) -> Option<Rc<MappedModule>> {
        let (pid, place) = (self.pid, self.place(address)?);
        if self.mappings[place].module.is_none() {
            self.mappings[place].module = Some(self.mappings[place].open(pid, memory).map(Rc::new));
        }
        self.mappings[place].module.clone()?
    }
}

impl CodeMapping {
    /// From a line of `/proc/PID/maps`.
    fn parse(line: &str) -> Option<Self> {
        let [range, access, file_offset, _, inode, path] = line.splitn(6, ' ').collect::<Vec<_>>()[..] else {
            return None;
        };
        let (hexadecimal, (start, end)) = (|text| u64::from_str_radix(text, 16).ok(), range.split_once('-')?);
        access.contains('x').then_some(())?;
        Some(Self {
            range: hexadecimal(start)?..hexadecimal(end)?,
            file_offset: hexadecimal(file_offset)?,
            inode: inode.parse().ok()?,
            path: path.trim_start().into(),
            is_unloaded: false,
            module: None,
        })
    }

    fn open(&self, pid: libc::pid_t, memory: &RankMemory) -> Option<MappedModule> {
        let path = self.path.strip_suffix(" (deleted)").unwrap_or(&self.path);
        let bytes: Box<dyn Deref<Target = [u8]>> = if path == "[vdso]" {
            let mut copy = vec![0; (self.range.end - self.range.start) as usize];
            memory.read(self.range.start as usize, &mut copy)?;
            Box::new(copy)
        } else {
            // A file that has been replaced is another's, but the executable can still be had.
            let file = match path == self.path {
                true => File::open(path.starts_with('/').then_some(path)?).ok()?,
                false => File::open(format!("/proc/{pid}/exe"))
                    .ok()
                    .filter(|exe| exe.metadata().is_ok_and(|it| it.ino() == self.inode))?,
            };
            file.metadata().ok().filter(|metadata| metadata.is_file())?;
            // SAFETY: the rank runs this file, and would not survive a change to it either.
            Box::new(unsafe { Mmap::map(&file) }.ok()?)
        };
        let headers = FileHeader64::<LittleEndian>::parse(&**bytes)
            .ok()?
            .program_headers(LittleEndian, &**bytes)
            .ok()?;
        let segment = |header: &object::elf::ProgramHeader64<LittleEndian>| Elf64_Phdr {
            p_type: header.p_type(LittleEndian).0,
            p_flags: header.p_flags(LittleEndian).0,
            p_offset: header.p_offset(LittleEndian),
            p_vaddr: header.p_vaddr(LittleEndian),
            p_paddr: 0,
            p_filesz: header.p_filesz(LittleEndian),
            p_memsz: header.p_memsz(LittleEndian),
            p_align: 0,
        };
        let segments: Vec<_> = headers.iter().map(segment).collect();
        let is_mapped = |it: &&Elf64_Phdr| {
            it.p_type == libc::PT_LOAD
                && it.p_flags & libc::PF_X != 0
                && self.file_offset < it.p_offset.saturating_add(it.p_filesz)
        };
        let code = segments.iter().find(is_mapped)?;
        let bias = self
            .range
            .start
            .wrapping_sub(self.file_offset)
            .wrapping_sub(code.p_vaddr.wrapping_sub(code.p_offset));
        let mut mapped = MappedModule { module: Module::without_id(path).into(), bias, bytes, segments };
        mapped.module = Arc::new(Module { path: path.into(), build_id: mapped.build_id() });
        Some(mapped)
    }
}
