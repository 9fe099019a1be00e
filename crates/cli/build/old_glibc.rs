//! Linking on any glibc so that the result loads on glibc 2.17 and later.
//!
//! A linker binds each function to its newest version, and the loader refuses a file that names a version it lacks,
//! even a preloaded one. So we link with stubs of this host's glibc that have only the versions up to 2.17. A function
//! that is newer stays unresolved: Rust's library does without it, and for any other caller the link fails.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::{env, fs};

use object::read::elf::ElfFile64;
use object::{Endianness, Object, ObjectSymbol, SymbolKind};

use crate::{c_compiler, write_if_changed};

/// The oldest glibc that Rust's library supports, which is RHEL 7's.
const OLDEST: [u32; 2] = [2, 17];
const LIBRARIES: [&str; 5] = ["libc.so.6", "libm.so.6", "libpthread.so.0", "libdl.so.2", "librt.so.1"];
/// From this version on, glibc moved the functions of its other libraries into `libc.so.6`, and gave each a new
/// version. An old loader insists on finding a function in the library that the reference names.
const FIRST_MOVE: [u32; 2] = [2, 32];
/// How the names of the moved functions begin, and where they were.
const MOVED: [(&[&str], &str); 3] = [
    (&["pthread_", "sem_"], "libpthread.so.0"),
    (&["dl"], "libdl.so.2"),
    (&["aio_", "mq_", "shm_", "timer_"], "librt.so.1"),
];

/// Builds the stubs under `parent`, and returns the arguments that make the C compiler link with them.
pub fn link_arguments(parent: &Path) -> Vec<String> {
    if !env::var("CARGO_CFG_TARGET_ENV").is_ok_and(|name| name == "gnu") {
        return Vec::new();
    }
    // Cargo links again when the arguments change, and knows nothing of the files that they name.
    let mut sources = DefaultHasher::new();
    (include_str!("old_glibc.rs"), include_str!("wrappers.c")).hash(&mut sources);
    let folder = &parent.join(format!("glibc-{:016x}", sources.finish()));
    fs::create_dir_all(folder).expect("the target folder is writable");
    let symbols: Vec<_> = LIBRARIES.into_iter().flat_map(old_symbols).collect();
    LIBRARIES.iter().for_each(|library| build_stub(folder, library, &symbols));
    write_if_changed(&folder.join("wrappers.c"), include_bytes!("wrappers.c"));
    compile(folder, &["-c", "-O2", "-fPIC", "-fvisibility=hidden", "wrappers.c"]);

    // These stand in for what `-lc`, `-lm` and the rest would find. The loader has `__tls_get_addr`.
    let loader = fs::read_to_string(host_file("libc.so")).expect("glibc's libc.so is a linker script");
    let loader =
        loader.split_whitespace().find(|word| word.contains("/ld")).expect("libc.so names the loader");
    let rest = format!("GROUP(wrappers.o libc.so.6 -lc_nonshared AS_NEEDED({loader}))");
    write_if_changed(&folder.join("libc.so"), rest.as_bytes());
    for library in &LIBRARIES[1..] {
        let name = library.rsplit_once('.').expect("it has a version").0;
        write_if_changed(&folder.join(name), format!("INPUT({library})").as_bytes());
    }
    let needed = LIBRARIES.map(|library| format!("-l:{library}")).join(",");
    vec![
        format!("-L{}", folder.display()),
        format!("-Wl,--push-state,--no-as-needed,{needed},--pop-state"),
        // This host's libgcc_s needs this host's glibc. An older host has its own.
        "-Wl,--allow-shlib-undefined".into(),
    ]
}

/// Builds a library that has `library`'s name, and an empty definition of each of its old symbols.
fn build_stub(folder: &Path, library: &str, symbols: &[OldSymbol]) {
    let (mut assembly, mut by_version) = (String::new(), BTreeMap::<_, BTreeSet<_>>::new());
    for symbol @ OldSymbol { name, .. } in symbols.iter().filter(|symbol| symbol.library == library) {
        let (section, kind) = if symbol.is_function { ("text", "function") } else { ("data", "object") };
        let size = if symbol.is_function { 4 } else { symbol.size };
        let definition =
            format!(".globl {name}; .type {name},%{kind}; .size {name},{size}; {name}: .zero {size}");
        writeln!(assembly, ".{section}; {definition}").unwrap();
        by_version.entry(&symbol.version).or_default().insert(name);
    }
    let nodes = by_version.iter().map(|(version, names)| {
        format!("{version} {{ {} }};\n", names.iter().map(|name| format!("{name}; ")).collect::<String>())
    });
    write_if_changed(&folder.join("stub.s"), assembly.as_bytes());
    write_if_changed(&folder.join("stub.map"), nodes.collect::<String>().as_bytes());
    let options = format!("-Wl,-soname,{library},--version-script=stub.map,-z,noexecstack");
    compile(folder, &["-shared", "-nostdlib", "stub.s", &options, "-o", library]);
}

struct OldSymbol {
    name: String,
    /// Where glibc 2.17 has it.
    library: &'static str,
    version: String,
    is_function: bool,
    size: u64,
}

/// Each symbol of this host's `library` that glibc 2.17 has, in the version that is the default there.
fn old_symbols(library: &'static str) -> Vec<OldSymbol> {
    let bytes = fs::read(host_file(library)).unwrap_or_else(|error| panic!("cannot read {library}: {error}"));
    let file = ElfFile64::<Endianness>::parse(&*bytes).expect("glibc is a 64-bit ELF file");
    let versions = file.elf_section_table().versions(file.endian(), &*bytes);
    let versions = versions.ok().flatten().expect("glibc has symbol versions");
    let version_of = |index| {
        let version = versions.version(versions.version_index(file.endian(), index).index()).ok()??;
        let name = str::from_utf8(version.name()).ok()?;
        let numbers = name.strip_prefix("GLIBC_")?.split('.').map(|number| number.parse().ok());
        Some((numbers.collect::<Option<Vec<u32>>>()?, name))
    };
    let mut by_name = BTreeMap::<_, BTreeMap<_, _>>::new();
    for symbol in
        file.dynamic_symbols().filter(|it| it.section_index().is_some() && it.kind() != SymbolKind::Tls)
    {
        if let Some((name, (numbers, version))) = symbol.name().ok().zip(version_of(symbol.index())) {
            by_name.entry(name).or_default().insert(numbers, (version, symbol));
        }
    }
    // Left out, this comes from libc_nonshared.a, as on any glibc.
    by_name.remove("pthread_atfork");
    let old = by_name.into_iter().filter_map(|(name, versions)| {
        let (version, symbol) = versions.range(..=OLDEST.to_vec()).next_back()?.1;
        let has_moved = versions.range(FIRST_MOVE.to_vec()..).next().is_some();
        let origin =
            MOVED.iter().find(|(starts, _)| has_moved && starts.iter().any(|start| name.starts_with(start)));
        Some(OldSymbol {
            name: name.into(),
            library: origin.map_or(library, |(_, origin)| origin),
            version: version.to_string(),
            is_function: symbol.kind() != SymbolKind::Data,
            size: symbol.size(),
        })
    });
    old.collect()
}

fn host_file(name: &str) -> PathBuf {
    let printed =
        c_compiler().arg(format!("-print-file-name={name}")).output().expect("the C compiler starts");
    String::from_utf8_lossy(&printed.stdout).trim_end().into()
}

fn compile(folder: &Path, arguments: &[&str]) {
    let status = c_compiler().current_dir(folder).args(arguments).status().expect("the C compiler starts");
    assert!(status.success(), "building the stubs of glibc failed");
}
