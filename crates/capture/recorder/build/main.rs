//! Lists every symbol that the library exports, as one row of the `exports!` macro each.

#[path = "../src/spec.rs"]
#[allow(dead_code, reason = "the library reads what is only printed here")]
mod spec;
mod specs;

use std::fmt::Write;
use std::path::Path;
use std::{env, fs};

use rankscope_mpi_spec::{ExportedName, FUNCTIONS, LanguageBinding, ParamKind, Property};

/// The most arguments that any binding of any function takes.
const MAX_ARGUMENTS: usize = 14;

/// Functions that programs call in their innermost loops get an entry compiled for their signature alone.
/// These take the short way of `repetition` when they can.
const CACHED: &[&str] = &[
    "MPI_Get",
    "MPI_Iprobe",
    "MPI_Irecv",
    "MPI_Isend",
    "MPI_Put",
    "MPI_Send",
    "MPI_Test",
    "MPI_Testall",
    "MPI_Testany",
    "MPI_Wait",
    "MPI_Waitall",
    "MPI_Win_flush",
];
/// These get their own copy of their handler, as the cached waits do, which saves a quarter of its instructions.
const SPECIALISED: &[&str] = &["MPI_Recv"];

fn main() {
    println!("cargo::metadata=dir={}", env!("CARGO_MANIFEST_DIR"));
    println!("cargo::rerun-if-changed=build");
    let (mut rows, mut count) = (String::new(), 0);
    for (index, function) in FUNCTIONS.iter().enumerate().filter(|(_, it)| !it.is(Property::Untouched)) {
        // Fortran adds the error code, and the length of each string.
        let is_string =
            |kind: ParamKind| kind.is_text() || matches!(kind, ParamKind::Words | ParamKind::WordLists);
        let hidden_arguments = 1 + function.params.iter().filter(|param| is_string(param.kind)).count();
        for ExportedName { name, binding, is_large, is_profiling, .. } in function.exported_names() {
            let (language, hidden) =
                if binding == LanguageBinding::C { ("c", 0) } else { ("fortran", hidden_arguments) };
            let arguments =
                if function.is(Property::Opaque) { MAX_ARGUMENTS } else { function.params.len() + hidden };
            let is_large = is_large && binding == LanguageBinding::C;
            let entry = arguments.max(4).next_multiple_of(2);
            let specialised = binding == LanguageBinding::C
                && !is_large
                && [CACHED, SPECIALISED].concat().contains(&function.name);
            let handler = if specialised { index.to_string() } else { "ANY".into() };
            writeln!(rows, "{count} {name} {language}_{entry} {handler} {index} {is_large} {is_profiling};")
                .unwrap();
            count += 1;
        }
    }
    let out = Path::new(&env::var_os("OUT_DIR").unwrap()).join("exports.rs");
    let (functions, specs) =
        (FUNCTIONS.len(), FUNCTIONS.iter().map(specs::source).collect::<Vec<_>>().join(",\n"));
    let specs = format!("pub static SPECS: [HandlerSpec; {functions}] = [\n{specs}];");
    fs::write(out, format!("exports! {{ {count};\n{rows}}}\n{specs}\n")).unwrap();
}
