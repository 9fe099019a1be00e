//! Our `mpif.h`, and the source of our modules `mpi` and `mpi_f08`, which are compiled where they are used.

use rankscope_mpi_spec::{
    ConstantRow, Function, KINDS, Param, ParamKind, ParamPassing, ParamPresence, Property,
};
use std::fmt::Write;

use crate::functions::is_declared;

/// It is valid in both fixed and free form.
pub fn header(constants: &[ConstantRow]) -> String {
    let definitions = parameters(constants.iter().filter(|constant| !constant.is_address()));
    include_str!("../include/mpif.h.in").replace("@CONSTANTS@\n", &definitions)
}

pub fn modules(functions: &[Function], constants: &[ConstantRow]) -> String {
    let (handles, integers): (Vec<_>, Vec<_>) = constants
        .iter()
        .filter(|constant| !constant.is_address())
        .partition(|constant| constant.kind.is_handle());
    let mut typed = String::new();
    for handle in &handles {
        let (kind, name, value) = (handle.kind, handle.name, handle.standard());
        writeln!(typed, "  type(MPI_{kind:?}), parameter :: MPI_{name} = MPI_{kind:?}({value})").unwrap();
    }
    let for_each_handle = |template: &str| {
        KINDS
            .iter()
            .filter(|kind| kind.is_handle())
            .map(|kind| template.replace('#', &format!("{kind:?}")))
            .collect::<String>()
    };
    let interfaces = |is_f08| {
        let bound =
            functions.iter().filter(|function| is_declared(function) && !function.is(Property::COnly));
        bound
            .flat_map(|function| ["", "P"].map(|prefix| interface(function, prefix, is_f08)))
            .collect::<String>()
    };
    [
        ("@INTEGERS@\n", parameters(integers.into_iter())),
        ("@HANDLES@\n", parameters(handles.into_iter())),
        ("@TYPED_HANDLES@\n", typed),
        (
            "@TYPES@\n",
            for_each_handle("  type, bind(c) :: MPI_#\n    integer(c_int) :: MPI_VAL\n  end type\n"),
        ),
        ("@EQUAL@\n", for_each_handle("    module procedure is_same_#\n")),
        ("@UNEQUAL@\n", for_each_handle("    module procedure is_other_#\n")),
        (
            "@COMPARISONS@\n",
            for_each_handle(&(comparison("is_same_#", "==") + &comparison("is_other_#", "/="))),
        ),
        ("@INTERFACES@\n", interfaces(false)),
        ("@F08_INTERFACES@\n", interfaces(true)),
    ]
    .into_iter()
    .fold(include_str!("../include/mpi.f90.in").into(), |text: String, (mark, part)| {
        text.replace(mark, &part)
    })
}

fn parameters<'a>(constants: impl Iterator<Item = &'a ConstantRow>) -> String {
    let mut text = String::new();
    for constant in constants {
        let (name, value) = (constant.name, constant.standard());
        let base = if constant.kind == ParamKind::Displacement { "INTEGER(KIND=8)" } else { "INTEGER" };
        writeln!(text, "      {base} MPI_{name}\n      PARAMETER (MPI_{name}={value})").unwrap();
    }
    text
}

fn comparison(name: &str, operator: &str) -> String {
    format!(
        "  elemental logical function {name}(left, right)\n    type(MPI_#), intent(in) :: left, right\n    \
         {name} = left%MPI_VAL {operator} right%MPI_VAL\n  end function\n"
    )
}

/// The generic interface of a function, with a specific procedure for each of its forms.
fn interface(function: &Function, prefix: &str, is_f08: bool) -> String {
    let name = format!("{prefix}{}", function.name);
    let forms = match is_f08 {
        true if function.is(Property::LargeForm) && is_distinct_when_large(function) => {
            vec!["_f08", "_c_f08"]
        }
        true => vec!["_f08"],
        false if function.has(ParamKind::Address) => vec!["", "_cptr"],
        false => vec![""],
    };
    let specifics: String = forms.iter().map(|suffix| specific(function, &name, suffix)).collect();
    let mut text = format!("  interface {name}\n{specifics}  end interface\n");
    if is_f08 && function.is(Property::LargeForm) && forms.len() == 1 {
        write!(text, "  interface {name}_c\n{}  end interface\n", specific(function, &name, "_c_f08"))
            .unwrap();
    }
    text
}

/// Fortran cannot tell two procedures apart by a callback, nor `MPI_Aint` from `MPI_Count`.
fn is_distinct_when_large(function: &Function) -> bool {
    function.has(ParamKind::IntOrCount) || function.has(ParamKind::IntOrAint)
}

fn specific(function: &Function, name: &str, suffix: &str) -> String {
    let (is_f08, is_large) = (suffix.ends_with("f08"), suffix == "_c_f08");
    let params = function.params.iter().filter(|param| {
        param.presence != ParamPresence::C && (is_large || param.presence != ParamPresence::Large)
    });
    let (mut names, mut declarations) = (Vec::new(), String::new());
    for param in params {
        names.push(param.name);
        if param.kind == ParamKind::Buffer || (param.kind == ParamKind::DetachedBuffer && !is_f08) {
            writeln!(declarations, "      !GCC$ ATTRIBUTES NO_ARG_CHECK :: {}", param.name).unwrap();
            writeln!(declarations, "      !DIR$ IGNORE_TKR {}", param.name).unwrap();
        }
        writeln!(declarations, "      {}", declaration(param, suffix)).unwrap();
    }
    if function.has_ierror() {
        names.push("ierror");
        declarations +=
            if is_f08 { "      integer, optional :: ierror\n" } else { "      integer :: ierror\n" };
    }
    let procedure = match function.is(Property::ReturnsValue).then_some(function.result) {
        None => "subroutine",
        Some(ParamKind::Seconds) => "double precision function",
        Some(_) => "integer(8) function",
    };
    let names = names.chunks(4).map(|names| names.join(", ")).collect::<Vec<_>>().join(", &\n        ");
    let end = procedure.rsplit(' ').next().unwrap_or(procedure);
    format!(
        "    {procedure} {name}{suffix}( &\n        {names})\n      import\n{declarations}    end {end}\n"
    )
}

fn declaration(param: &Param, suffix: &str) -> String {
    use ParamKind::*;
    let (is_f08, is_large) = (suffix.ends_with("f08"), suffix == "_c_f08");
    let is_array = matches!(param.passing, ParamPassing::InArray | ParamPassing::OutArray);
    let shape = if is_array { "(*)" } else { "" };
    let handle = format!("type(MPI_{:?})", param.kind);
    let (base, shape) = match param.kind {
        kind if kind.is_handle() && is_f08 => (&handle[..], shape),
        kind if kind.is_text() => ("character(*)", ""),
        Words => ("character(*)", "(*)"),
        WordLists => ("character(*)", "(1, *)"),
        Address | DetachedBuffer if is_f08 || suffix == "_cptr" => ("type(c_ptr)", ""),
        Buffer | DetachedBuffer => ("type(*)", "(*)"),
        F08Status => ("type(MPI_Status)", ""),
        Status if is_f08 => ("type(MPI_Status)", shape),
        Status if is_array => ("integer", "(8, *)"),
        Status | FortranStatus => ("integer", "(8)"),
        Ranges => ("integer", "(3, *)"),
        Logical => ("logical", shape),
        IntOrCount | IntOrAint if is_large => ("integer(8)", shape),
        AintOrCount | Aint | Count | Offset | Displacement | Address | Attribute | ExtraState => {
            ("integer(8)", shape)
        }
        Reduction | CopyAttribute | DeleteAttribute | HandleError | QueryRequest | FreeRequest
        | CancelRequest | Conversion | Extent => ("external", ""),
        _ => ("integer", shape),
    };
    format!("{base} :: {}{shape}", param.name)
}
