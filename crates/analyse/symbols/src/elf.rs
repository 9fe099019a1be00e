//! Finds the files that describe a module, makes sure that they are the ones that ran, and asks them.

use std::cmp::Reverse;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use addr2line::Loader;
use object::{Object, ObjectSymbol, ReadCache, SymbolKind};
use rankscope_format::{Location, Module, privacy};

use super::names;

/// Where distributions install separate debug files.
const DEBUG_ROOT: &str = "/usr/lib/debug";

/// Everything that is known about one module's addresses.
pub(super) struct ModuleSymbols {
    /// Sorted by address.
    functions: Vec<FunctionSymbol>,
    dwarf: Option<Loader>,
}

impl ModuleSymbols {
    /// The error continues a sentence that begins with the module's path.
    pub fn open(module: &Module, run_started_unix_ns: u64) -> Result<Self, &'static str> {
        let binary =
            ElfFile::read(&privacy::in_own_home(&module.path)).ok_or("cannot be read here").and_then(|elf| {
                // Without a build id, only the file's date can tell. A simulated run has none to compare it with.
                let started = UNIX_EPOCH + Duration::from_nanos(run_started_unix_ns);
                let newer = module.build_id.is_empty() && started > UNIX_EPOCH && elf.modified > started;
                if newer || elf.build_id != module.build_id {
                    Err("has changed since the run")
                } else {
                    Ok(elf)
                }
            });
        let debug = match &binary {
            Ok(binary) if binary.has_dwarf => None,
            _ => by_build_id(&module.build_id).or_else(|| binary.as_ref().ok()?.linked_debug_file()),
        };
        let files: Vec<ElfFile> = match (debug, binary) {
            (None, Err(why)) => return Err(why),
            (debug, binary) => debug.into_iter().chain(binary).collect(),
        };
        // Nobody changes a line of the C library, and its debug information takes longer to load than a report.
        let with_dwarf = files.iter().find(|elf| elf.has_dwarf && !Module::is_system(&module.path));
        let dwarf = with_dwarf.and_then(|elf| Loader::new_with_sup(&elf.path, elf.supplement()).ok());
        let mut functions: Vec<_> = files.into_iter().flat_map(|elf| elf.functions).collect();
        // Of several names for one function, the last counts: the one with the fewest underscores in front.
        functions.sort_by_cached_key(|FunctionSymbol { range, name }| {
            (range.start, range.end, Reverse((name.len() - name.trim_start_matches('_').len(), name.clone())))
        });
        Ok(Self { functions, dwarf })
    }

    /// The place of the instruction at `address`, then the places where its function was inlined.
    pub fn locations(&self, address: u64) -> Vec<Location> {
        let mut locations = Vec::new();
        if let Some(mut frames) = self.dwarf.as_ref().and_then(|dwarf| dwarf.find_frames(address).ok()) {
            while let Ok(Some(frame)) = frames.next() {
                let function = frame.function.as_ref().and_then(|function| {
                    Some(names::readable(
                        &function.raw_name().ok()?,
                        function.language.is_some_and(is_fortran),
                    ))
                });
                let (file, line) = frame.location.map_or((None, None), |at| (at.file, at.line));
                locations.push(Location { function, file: file.map(str::to_owned), line });
            }
        }
        if let Some(symbol) = self.symbol(address) {
            if locations.is_empty() {
                locations.push(Location::default());
            }
            // GCC's debug information gives a C++ function with internal linkage no namespace or class.
            let wanted = |outermost: &&mut Location| outermost.function.is_none() || symbol.starts_with("_Z");
            if let Some(outermost) = locations.last_mut().filter(wanted) {
                outermost.function = Some(names::readable(symbol, false));
            }
        }
        locations
    }

    /// In a stripped library the nearest symbol is often another function's, so it must cover the address.
    fn symbol(&self, address: u64) -> Option<&str> {
        let after = self.functions.partition_point(|function| function.range.start <= address);
        let nearest = self.functions[..after].last()?;
        nearest.range.contains(&address).then_some(&nearest.name)
    }
}

fn is_fortran(language: addr2line::gimli::DwLang) -> bool {
    language.static_string().is_some_and(|name| name.contains("Fortran"))
}

struct FunctionSymbol {
    range: Range<u64>,
    name: String,
}

struct ElfFile {
    path: PathBuf,
    modified: SystemTime,
    build_id: Vec<u8>,
    has_dwarf: bool,
    functions: Vec<FunctionSymbol>,
    /// The name and checksum of its separate debug file.
    debug_link: Option<(PathBuf, u32)>,
    /// The path and build id of the file into which `dwz` moved shared debug information.
    supplement_link: Option<(PathBuf, Vec<u8>)>,
}

impl ElfFile {
    fn read(path: &Path) -> Option<Self> {
        // The path comes from a run, and opening a pipe would hang.
        let metadata = fs::metadata(path).ok().filter(fs::Metadata::is_file)?;
        let cache = ReadCache::new(File::open(path).ok()?);
        let file = object::File::parse(&cache).ok()?;
        let functions = file.symbols().chain(file.dynamic_symbols()).filter_map(|symbol| {
            let defined = symbol.kind() == SymbolKind::Text && symbol.size() > 0 && !symbol.is_undefined();
            let range = symbol.address()..symbol.address().saturating_add(symbol.size());
            Some(FunctionSymbol { range, name: defined.then(|| symbol.name())?.ok()?.to_owned() })
        });
        let as_path = |bytes| PathBuf::from(OsStr::from_bytes(bytes));
        Some(Self {
            path: path.to_owned(),
            modified: metadata.modified().ok()?,
            build_id: file.build_id().ok().flatten().unwrap_or_default().to_vec(),
            has_dwarf: file.has_debug_symbols(),
            functions: functions.collect(),
            debug_link: file.gnu_debuglink().ok().flatten().map(|(name, crc)| (as_path(name), crc)),
            supplement_link: file
                .gnu_debugaltlink()
                .ok()
                .flatten()
                .map(|(name, id)| (as_path(name), id.to_vec())),
        })
    }

    /// Looks where GDB does.
    fn linked_debug_file(&self) -> Option<Self> {
        let (name, checksum) = self.debug_link.as_ref()?;
        let real = fs::canonicalize(&self.path).ok()?;
        let folder = real.parent()?;
        let mirrored = Path::new(DEBUG_ROOT).join(folder.strip_prefix("/").ok()?);
        let folders = [folder.to_owned(), folder.join(".debug"), mirrored];
        folders.iter().filter_map(|folder| Self::read(&folder.join(name))).find(|debug| {
            let sums_up = || fs::read(&debug.path).is_ok_and(|bytes| crc32fast::hash(&bytes) == *checksum);
            debug.has_dwarf && debug.build_id == self.build_id && (!self.build_id.is_empty() || sums_up())
        })
    }

    fn supplement(&self) -> Option<PathBuf> {
        let (name, build_id) = self.supplement_link.as_ref()?;
        let named = Self::read(&fs::canonicalize(&self.path).ok()?.parent()?.join(name));
        named.filter(|elf| elf.build_id == *build_id).or_else(|| by_build_id(build_id)).map(|elf| elf.path)
    }
}

fn by_build_id(build_id: &[u8]) -> Option<ElfFile> {
    let (first, rest) = build_id.split_first()?;
    let rest: String = rest.iter().map(|byte| format!("{byte:02x}")).collect();
    let path = format!("{DEBUG_ROOT}/.build-id/{first:02x}/{rest}.debug");
    ElfFile::read(Path::new(&path)).filter(|elf| elf.build_id == build_id)
}
