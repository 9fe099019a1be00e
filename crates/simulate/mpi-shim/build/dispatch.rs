//! The Rust that the library includes: the tables, and for each function the call of its implementation.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::{env, fs};

use rankscope_mpi_spec::{
    ConstantRow, Function, KINDS, Param, ParamKind, ParamPassing, ParamPresence, Property,
};

const MAX_PARAMS: usize = 13;

/// The tables hold no pointers, so that no rank has to relocate them.
pub fn table(functions: &[Function], constants: &[ConstantRow]) -> String {
    let (mut names, mut rows) = (String::new(), String::new());
    for function in functions {
        let mask = |test: fn(&Param) -> bool| {
            function.params.iter().rev().fold(0, |mask, param| mask << 1 | u16::from(test(param)))
        };
        let mut params: Vec<_> = function.params.iter().map(|param| (param.kind, param.passing)).collect();
        params.resize(MAX_PARAMS, (ParamKind::Unused, ParamPassing::In));
        params.push((function.result, ParamPassing::Out));
        let params: Vec<_> =
            params.iter().map(|(kind, passing)| format!("(K::{kind:?}, P::{passing:?})")).collect();
        writeln!(
            rows,
            "FunctionRow {{ name: [{}, {}], params: [{}], param_count: {}, large_only: {}, c_only: {}, required: {}, \
             has_ierror: {}, is_recorded: {}, is_tool_interface: {}, sections: SectionHandling::{:?} }},",
            names.len(),
            names.len() + function.name.len(),
            params.join(", "),
            function.params.len(),
            mask(|param| param.presence == ParamPresence::Large),
            mask(|param| param.presence == ParamPresence::C),
            mask(must_point_somewhere),
            function.has_ierror(),
            !function.is(Property::Untouched),
            function.is(Property::ToolInterface),
            crate::functions::sections(function),
        )
        .unwrap();
        names += function.name;
    }

    let groups = KINDS.iter().map(|&kind| {
        let start = constants.iter().position(|constant| constant.kind == kind).unwrap_or(0);
        [start, start + constants.iter().filter(|constant| constant.kind == kind).count()]
    });
    let groups: Vec<_> = groups.collect();
    let standard: Vec<_> = constants.iter().map(ConstantRow::standard).collect();
    format!(
        "pub const MAX_PARAMS: usize = {MAX_PARAMS};\n\
         const NAMES: &str = {names:?};\n\
         pub static FUNCTIONS: [FunctionRow; {}] = [\n{rows}];\n\
         pub const CONSTANT_COUNT: usize = {};\n\
         pub static STANDARD: [i64; CONSTANT_COUNT] = {standard:?};\n\
         static GROUPS: [[u16; 2]; {}] = {groups:?};\n{}",
        functions.len(),
        constants.len(),
        groups.len(),
        limits(constants),
    )
}

fn limits(constants: &[ConstantRow]) -> String {
    let limits = constants.iter().enumerate().filter(|(_, constant)| constant.kind == ParamKind::Limit);
    let variants: String = limits.map(|(row, constant)| format!("{} = {row}, ", constant.name)).collect();
    format!(
        "#[derive(Clone, Copy)]\n#[allow(dead_code, non_camel_case_types, clippy::upper_case_acronyms)]\npub enum Limit {{ {variants}}}\n"
    )
}

fn must_point_somewhere(param: &Param) -> bool {
    match (param.kind, param.passing) {
        (ParamKind::Buffer, _) | (ParamKind::Status | ParamKind::Text, ParamPassing::Out) => false,
        (kind, ParamPassing::In) => {
            kind.is_text() || matches!(kind, ParamKind::Reduction | ParamKind::HandleError)
        }
        (_, passing) => matches!(passing, ParamPassing::Ref | ParamPassing::Out | ParamPassing::InOut),
    }
}

/// Functions are found by name: in `src/own.rs`, whose functions also get the call, or else in `sim-mpi`.
pub fn dispatch(functions: &[Function]) -> String {
    let libmpi = PathBuf::from(env::var_os("DEP_RANKSCOPE_SIM_MPI_DIR").expect("libmpi says where it is"));
    let (mut behaviour, mut own) = (BTreeMap::new(), BTreeMap::new());
    scan(&libmpi.join("src/api"), "rankscope_sim_mpi::api", &mut behaviour);
    scan(Path::new("src/own.rs"), "crate::own", &mut own);
    behaviour.retain(|name, _| functions.iter().any(|function| function.implementation == name));

    let (mut arms, mut bodies) = (String::new(), String::new());
    for (index, function) in functions.iter().enumerate() {
        let name = function.implementation;
        let body = if own.contains_key(name) {
            body(function, &format!("crate::own::{name}"), vec!["call".into()])
        } else if behaviour.contains_key(name) {
            body(function, &format!("mpi::{name}"), Vec::new())
        } else {
            continue;
        };
        writeln!(arms, "{index} => call_{index}(call),").unwrap();
        writeln!(bodies, "// {}\n#[inline(never)]", function.name).unwrap();
        writeln!(bodies, "fn call_{index}(call: &ShimCall) -> Result<()> {{\n{body}Ok(())\n}}").unwrap();
    }
    let uses: String =
        behaviour.iter().map(|(name, module)| format!("pub use {module}::{name};\n")).collect();
    format!(
        "pub mod mpi {{\n{uses}}}\n\
         pub fn dispatch(call: &ShimCall) -> Result<()> {{\n\
         match call.export.function {{\n{arms}_ => Err(left_out(call)),\n}}\n}}\n{bodies}"
    )
}

/// Notes the module of each `pub fn` in a file or folder.
fn scan(path: &Path, module: &str, found: &mut BTreeMap<String, String>) {
    println!("cargo::rerun-if-changed={}", path.display());
    if let Ok(entries) = fs::read_dir(path) {
        for path in entries.map(|entry| entry.expect("the folder is readable").path()) {
            match path.file_stem().and_then(|stem| stem.to_str()).expect("sources have plain names") {
                "mod" => scan(&path, module, found),
                stem => scan(&path, &format!("{module}::{stem}"), found),
            }
        }
        return;
    }
    let source = fs::read_to_string(path).unwrap_or_else(|error| panic!("{}: {error}", path.display()));
    for line in source.lines() {
        if let Some(rest) = line.trim_start().strip_prefix("pub fn ") {
            found.insert(rest.split(['(', '<']).next().unwrap_or(rest).into(), module.into());
        }
    }
}

/// Input is passed, output is returned, and what is both is lent. See `rankscope_mpi_types`.
fn body(function: &Function, callee: &str, mut arguments: Vec<String>) -> String {
    let (mut before, mut after, mut outputs) = (String::new(), String::new(), Vec::new());
    for (index, param) in function.params.iter().enumerate() {
        let kind = param.kind;
        let rust = rust_type(kind);
        match param.passing {
            _ if param.presence == ParamPresence::C
                || kind == ParamKind::TextLength
                || kind >= ParamKind::ExtraState => {}
            _ if kind == ParamKind::Buffer => arguments.push(format!("call.buffer({index})?")),
            ParamPassing::In if kind == ParamKind::Text => arguments.push(format!("&call.text({index})")),
            ParamPassing::In if kind == ParamKind::Path => arguments.push(format!("call.path({index})")),
            ParamPassing::In if kind >= ParamKind::Reduction => {
                arguments.push(format!("callbacks::{}(call, {index})", snake_case(kind)));
            }
            ParamPassing::In | ParamPassing::Ref => arguments.push(format!("call.get::<{rust}>({index})")),
            ParamPassing::InArray | ParamPassing::OutArray => {
                arguments.push(format!("Array::<{rust}>::new(call, {index})"))
            }
            ParamPassing::Out if rust == "Status" || function.is(Property::ReportsRequests) => {
                arguments.push(format!("Out::new(call, {index})"))
            }
            ParamPassing::Out => outputs.push((index, rust)),
            ParamPassing::InOut => {
                writeln!(before, "let old_{index} = call.get::<{rust}>({index});").unwrap();
                writeln!(before, "let mut new_{index} = old_{index};").unwrap();
                arguments.push(format!("&mut new_{index}"));
                // Fortran may pass a constant, such as a null request, in memory that cannot be written.
                writeln!(
                    after,
                    "if new_{index} != old_{index} {{ call.put::<{rust}>({index}, new_{index}); }}"
                )
                .unwrap();
            }
        }
    }
    let call = format!("{callee}({})", arguments.join(", "));
    if function.is(Property::ReturnsValue) {
        return format!("call.put(MAX_PARAMS, {call});\n");
    }
    let names: Vec<_> = outputs.iter().map(|(index, _)| format!("out_{index}")).collect();
    let pattern = if let [name] = &names[..] { name.clone() } else { format!("({})", names.join(", ")) };
    let puts: String =
        outputs.iter().map(|(index, rust)| format!("call.put::<{rust}>({index}, out_{index});\n")).collect();
    format!("{before}let result = {call};\n{after}let {pattern} = result?;\n{puts}")
}

fn rust_type(kind: ParamKind) -> String {
    match kind {
        _ if kind.is_handle() => return kind.handle_type(),
        _ if kind.is_text() => "String",
        _ if (ParamKind::IntOrCount..=ParamKind::OldAint).contains(&kind) => "i64",
        ParamKind::Logical => "bool",
        ParamKind::Address | ParamKind::DetachedBuffer => "usize",
        ParamKind::Attribute | ParamKind::OldAttribute => "Attribute",
        ParamKind::Status | ParamKind::FortranStatus | ParamKind::F08Status => "Status",
        _ => "i32",
    }
    .into()
}

fn snake_case(kind: ParamKind) -> String {
    let name = format!("{kind:?}");
    let second_word = name.rfind(char::is_uppercase).filter(|&start| start > 0);
    second_word.map_or(name.clone(), |start| format!("{}_{}", &name[..start], &name[start..])).to_lowercase()
}
