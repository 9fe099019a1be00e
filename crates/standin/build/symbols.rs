//! The names that an ABI's library exports: those of its functions, and `tables/symbols.txt`.

use std::collections::BTreeMap;

use rankscope_mpi_api::Abi;

use crate::ABIS;
use crate::constants::Constant;
use crate::functions::Function;
use crate::signature::{Binding, Export, Kind};

#[derive(Clone, Copy)]
pub enum Symbol {
    Function(Export),
    Zeros(usize),
    Int(&'static str),
    Pointer(&'static str),
}

/// Everything that the library of the ABI in this column of the tables exports.
pub fn of(column: usize, functions: &[Function], constants: &[Constant]) -> BTreeMap<String, Symbol> {
    let mut symbols = BTreeMap::new();
    for (index, function) in functions.iter().enumerate().filter(|(_, function)| function.is_public()) {
        for (name, binding, is_large) in names(function, ABIS[column].0) {
            let is_hidden = name.starts_with(['P', 'p']);
            let export = Export { function: index as u16, binding, is_large, is_hidden, constant: 0 };
            symbols.insert(name, Symbol::Function(export));
        }
    }
    for value in constants.iter().flat_map(|constant| constant.values[column]).flatten() {
        if let Some(name) = value.strip_prefix('&').and_then(|value| value.split('+').next()) {
            symbols.insert(name.into(), Symbol::Zeros(512));
        }
    }
    symbols.extend(listed(column, functions, constants));
    symbols
}

/// Names without a trailing underscore are left out of Fortran's: they belong to no current compiler, and
/// big-number libraries have an `mpi_init` of their own.
fn names(function: &Function, abi: Abi) -> Vec<(String, Binding, bool)> {
    let mut names = Vec::new();
    let mut add = |name: String, binding, is_large| {
        if abi == Abi::Mpich && matches!(binding, Binding::F08 | Binding::F08Descriptors) {
            names.push((format!("p{}", name.replacen('_', "r_", 1)), binding, is_large));
        }
        let prefix = if binding == Binding::C { 'P' } else { 'p' };
        names.extend([(format!("{prefix}{name}"), binding, is_large), (name, binding, is_large)]);
    };
    add(function.name.into(), Binding::C, false);
    if function.has_large_form {
        add(format!("{}_c", function.name), Binding::C, true);
    }
    if !function.is_c_only {
        let base = function.name.to_lowercase();
        add(format!("{base}_"), Binding::Fortran, false);
        add(format!("{base}__"), Binding::Fortran, false);
        if function.has(Kind::Address) {
            add(format!("{base}_cptr_"), Binding::Fortran, false);
        }
        let takes_descriptors = abi == Abi::Mpich && (function.is_opaque || function.has(Kind::Buffer));
        let bindings = [("f08", Binding::F08), ("f08ts", Binding::F08Descriptors)];
        for (suffix, binding) in bindings.into_iter().take(1 + usize::from(takes_descriptors)) {
            add(format!("{base}_{suffix}_"), binding, false);
            if function.has_large_form {
                add(format!("{base}_c_{suffix}_"), binding, true);
            }
            // MPICH 4.0's spelling.
            if function.has_large_form && abi == Abi::Mpich {
                add(format!("{base}_{suffix}_large_"), binding, true);
            }
        }
    }
    names
}

fn listed(column: usize, functions: &[Function], constants: &[Constant]) -> Vec<(String, Symbol)> {
    let handles = || constants.iter().filter(|constant| constant.kind.is_handle());
    let fortran_value = |handle: &Constant| {
        let null = || handles().find(|other| other.kind == handle.kind && other.name.ends_with("_NULL"));
        Symbol::Int(handle.values[column][1].or_else(|| null()?.values[column][1]).expect("a null handle"))
    };
    let (mut symbols, mut applies) = (Vec::new(), false);
    for words in crate::lines(include_str!("../tables/symbols.txt")) {
        let symbol = match words[0] {
            section if section.starts_with('[') => {
                applies = words.iter().any(|word| word.trim_matches(['[', ']']) == ABIS[column].1);
                continue;
            }
            _ if !applies => continue,
            "handles" => {
                for (prefix, handle) in
                    words[1..].iter().flat_map(|prefix| handles().map(move |h| (prefix, h)))
                {
                    symbols.push((format!("{prefix}{}", handle.name.to_lowercase()), fortran_value(handle)));
                }
                continue;
            }
            "zeros" => Symbol::Zeros(words[1].parse().expect("a size")),
            "int" => {
                handles().find(|handle| handle.name == words[1]).map_or(Symbol::Int(words[1]), fortran_value)
            }
            "pointer" => Symbol::Pointer(words[1]),
            language => {
                let (name, constant) = words[1].split_once('=').unwrap_or((words[1], "0"));
                let function = functions.iter().position(|function| function.name == name);
                Symbol::Function(Export {
                    function: function.unwrap_or_else(|| panic!("no function is named {name}")) as u16,
                    binding: if language == "c" { Binding::C } else { Binding::Fortran },
                    is_large: false,
                    is_hidden: false,
                    constant: constant.parse().expect("a small number"),
                })
            }
        };
        symbols.extend(words[2..].iter().flat_map(|word| expand(word)).map(|name| (name, symbol)));
    }
    symbols
}

/// Expands `{a,b}` and `{1..3}`, innermost first. Nested braces give some names twice.
fn expand(pattern: &str) -> Vec<String> {
    let Some((head, tail)) = pattern.split_once('}') else { return vec![pattern.into()] };
    let (head, choices) = head.rsplit_once('{').expect("braces come in pairs");
    let choices: Vec<String> =
        match choices.split_once("..").map(|(first, last)| (first.parse(), last.parse())) {
            Some((Ok(first), Ok(last))) => (first..=last).map(|number: u32| number.to_string()).collect(),
            _ => choices.split(',').map(String::from).collect(),
        };
    choices.iter().flat_map(|choice| expand(&format!("{head}{choice}{tail}"))).collect()
}
