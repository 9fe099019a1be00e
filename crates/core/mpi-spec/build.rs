//! Turns `constants.txt` into Rust. It also tells the `rankscope` package where this one is, so that it can build the
//! libraries that it embeds.

use std::fmt::Write;
use std::path::Path;
use std::{env, fs};

fn main() {
    println!("cargo::metadata=dir={}", env::var("CARGO_MANIFEST_DIR").expect("cargo sets it"));
    println!("cargo::rerun-if-changed=build.rs");
    let (mut rows, mut by_abi) = (String::new(), [const { String::new() }; 3]);
    let (mut kind, mut previous) = ("", "");
    for line in
        include_str!("constants.txt").lines().filter(|line| !line.is_empty() && !line.starts_with('#'))
    {
        match line.split_whitespace().collect::<Vec<_>>()[..] {
            [group] => kind = group.trim_matches(['[', ']']),
            [name, standard, mpich, open_mpi] => {
                let values = [standard, mpich, open_mpi].map(c_and_fortran);
                writeln!(
                    rows,
                    "ConstantRow {{ kind: ParamKind::{kind}, name: {name:?}, values: {values:?} }},"
                )
                .unwrap();
                // A name's second line has only its value in `mpi_f08`.
                if std::mem::replace(&mut previous, name) != name {
                    by_abi
                        .iter_mut()
                        .zip(values)
                        .for_each(|(module, [c, _])| module.extend(definition(name, c)));
                }
            }
            _ => panic!("constants.txt has a bad line: {line}"),
        }
    }
    let [standard, mpich, open_mpi] = by_abi;
    let source = format!(
        "pub static CONSTANTS: &[ConstantRow] = &[\n{rows}];\n\
         #[allow(dead_code)] pub(crate) mod standard {{\n{standard}}}\n\
         #[allow(dead_code)] pub(crate) mod mpich {{\n{mpich}}}\n\
         #[allow(dead_code)] pub(crate) mod open_mpi {{\n{open_mpi}}}\n"
    );
    let out = env::var_os("OUT_DIR").expect("cargo sets it");
    fs::write(Path::new(&out).join("constants.rs"), source).expect("the target folder is writable");
}

fn c_and_fortran(cell: &str) -> [Option<&str>; 2] {
    let (c, fortran) = cell.split_once('/').unwrap_or((cell, cell));
    [c, fortran].map(|value| (value != "-").then_some(value))
}

fn definition(name: &str, value: Option<&str>) -> Option<String> {
    let value = match value?.strip_prefix('&') {
        Some(symbol) => format!("Symbol({symbol:?})"),
        None => format!("Value(isize::cast_unsigned({}))", value?),
    };
    Some(format!("pub const MPI_{name}: crate::ConstantValue = crate::ConstantValue::{value};\n"))
}
