//! Our `mpi.h`, for the standard ABI.

use rankscope_mpi_spec::{ConstantRow, Function, Param, ParamKind, ParamPassing, ParamPresence, Property};
use std::fmt::Write;

use crate::functions::is_declared;

pub fn header(functions: &[Function], constants: &[ConstantRow]) -> String {
    let mut definitions = String::new();
    for constant in constants
        .iter()
        .filter(|constant| constant.values[0][1] != constant.values[0][0] || !constant.is_address())
    {
        let value = constant.standard();
        let value = match constant.kind {
            ParamKind::Buffer | ParamKind::Status | ParamKind::Weight => {
                format!("(({} *){value})", base_type(constant.kind, false))
            }
            kind if kind.is_handle() => format!("((MPI_{kind:?}){value:#x})"),
            _ if value < 0 => format!("({value})"),
            _ => value.to_string(),
        };
        writeln!(definitions, "#define MPI_{} {value}", constant.name).unwrap();
    }

    let mut prototypes = String::new();
    for prefix in ["", "P"] {
        for function in functions.iter().filter(|function| is_declared(function)) {
            prototypes += &prototype(function, prefix, false);
            if function.is(Property::LargeForm) {
                prototypes += &prototype(function, prefix, true);
            }
        }
    }
    include_str!("../include/mpi.h.in")
        .replace("@CONSTANTS@\n", &definitions)
        .replace("@FUNCTIONS@\n", &prototypes)
}

fn prototype(function: &Function, prefix: &str, is_large: bool) -> String {
    let params = function.params.iter().filter(|param| is_large || param.presence != ParamPresence::Large);
    let mut params: Vec<_> = params.map(|param| declaration(param, is_large)).collect();
    if function.is(Property::Variadic) {
        params.push("...".into());
    }
    format!(
        "{} {prefix}{}{}({});\n",
        base_type(function.result, false),
        function.name,
        if is_large { "_c" } else { "" },
        if params.is_empty() { "void".into() } else { params.join(", ") },
    )
}

fn declaration(param: &Param, is_large: bool) -> String {
    let (name, base) = (param.name, base_type(param.kind, is_large));
    let callback = |stem: &str| format!("MPI_{stem}_function");
    let large = if is_large { "_c" } else { "" };
    let declared = match (param.kind, param.passing) {
        (ParamKind::Reduction, _) => format!("{}{large} *", callback("User")),
        (ParamKind::Conversion, _) => format!("{}{large} *", callback("Datarep_conversion")),
        (ParamKind::Extent, _) => format!("{} *", callback("Datarep_extent")),
        (ParamKind::QueryRequest | ParamKind::FreeRequest | ParamKind::CancelRequest, _) => {
            format!("{} *", callback(&format!("Grequest_{}", name.trim_end_matches("_fn"))))
        }
        (ParamKind::CopyAttribute | ParamKind::DeleteAttribute | ParamKind::HandleError, _) => {
            format!("{} *", callback(&(name[..1].to_uppercase() + name[1..].trim_end_matches("_fn"))))
        }
        (ParamKind::Ranges, _) => return format!("int {name}[][3]"),
        (ParamKind::Argc, _) => "int *".into(),
        (ParamKind::Words, _) => "char **".into(),
        (ParamKind::WordLists, _) => "char ***".into(),
        (ParamKind::Buffer, ParamPassing::In) => "const void *".into(),
        (kind, ParamPassing::In) if kind.is_text() => "const char *".into(),
        (ParamKind::Request, ParamPassing::Ref) => format!("{base} *"),
        (_, ParamPassing::Ref | ParamPassing::InArray) => format!("const {base} *"),
        (_, ParamPassing::In) if base != "void" => format!("{base} "),
        _ => format!("{base} *"),
    };
    declared + name
}

fn base_type(kind: ParamKind, is_large: bool) -> String {
    use ParamKind::*;
    match (kind, is_large) {
        _ if kind.is_handle() => return format!("MPI_{kind:?}"),
        _ if kind.is_text() => "char",
        (Count, _) | (IntOrCount | AintOrCount, true) => "MPI_Count",
        (Aint | OldAint | AintOrCount, _) | (IntOrAint, true) => "MPI_Aint",
        (Offset | Displacement, _) => "MPI_Offset",
        (Seconds, _) => "double",
        (Status, _) => "MPI_Status",
        (F08Status, _) => "MPI_F08_status",
        (Buffer | Address | DetachedBuffer | Attribute | OldAttribute | ExtraState | OldExtraState, _) => {
            "void"
        }
        _ => "int",
    }
    .into()
}
