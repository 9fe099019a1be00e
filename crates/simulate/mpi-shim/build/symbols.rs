//! The names that an ABI's library exports: those of its functions, and `symbols.txt`.

use std::collections::BTreeMap;

use rankscope_mpi_spec::{Abi, ConstantRow, ExportedName, Function, LanguageBinding, Property};

use crate::ABIS;
use crate::signature::ThunkId;

#[derive(Clone, Copy)]
pub enum Symbol {
    Function(ThunkId),
    Zeros(usize),
    Int(&'static str),
    Pointer(&'static str),
}

/// Everything that the library of the ABI in this column of the tables exports.
pub fn of(column: usize, functions: &[Function], constants: &[ConstantRow]) -> BTreeMap<String, Symbol> {
    let mut symbols = BTreeMap::new();
    for (index, function) in (0..).zip(functions).filter(|(_, function)| !function.is(Property::Helper)) {
        for ExportedName { name, binding, is_large, is_profiling, is_mpich_only } in function.exported_names()
        {
            if !is_mpich_only || ABIS[column].0 == Abi::Mpich {
                let export =
                    ThunkId { function: index, binding, is_large, is_hidden: is_profiling, constant: 0 };
                symbols.insert(name, Symbol::Function(export));
            }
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

fn listed(column: usize, functions: &[Function], constants: &[ConstantRow]) -> Vec<(String, Symbol)> {
    let handles = || constants.iter().filter(|constant| constant.kind.is_handle());
    let fortran_value = |handle: &ConstantRow| {
        let null = || handles().find(|other| other.kind == handle.kind && other.name.ends_with("_NULL"));
        Symbol::Int(handle.values[column][1].or_else(|| null()?.values[column][1]).expect("a null handle"))
    };
    let (mut symbols, mut applies) = (Vec::new(), false);
    for line in include_str!("symbols.txt").lines().filter(|line| !line.is_empty() && !line.starts_with('#'))
    {
        let words: Vec<_> = line.split_whitespace().collect();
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
                Symbol::Function(ThunkId {
                    function: function.unwrap_or_else(|| panic!("no function is named {name}")) as u16,
                    binding: if language == "c" { LanguageBinding::C } else { LanguageBinding::Fortran },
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
