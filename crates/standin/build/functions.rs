//! What the simulated MPI makes of the table of functions.

use rankscope_mpi_api::{Action, Category, CollectiveKind, FUNCTIONS, Function, Kind, Property};

use crate::signature::Sections;

/// The tool interface is refused as a whole, so its parameters are left out.
pub fn all() -> Vec<Function> {
    let mut functions = FUNCTIONS.to_vec();
    functions
        .iter_mut()
        .filter(|function| function.is(Property::ToolInterface))
        .for_each(|it| it.params = &[]);
    functions
}

/// Whether our headers declare it.
pub fn is_declared(function: &Function) -> bool {
    ![Property::Extension, Property::Helper, Property::ToolInterface].into_iter().any(|it| function.is(it))
}

pub fn sections(function: &Function) -> Sections {
    let outlasts_call = function.has(Kind::Request)
        || function.has(Kind::Win)
        || function.is(Property::BeginsSplitCollective);
    if !function.has(Kind::Datatype) {
        Sections::Locate
    } else if !outlasts_call {
        Sections::Copy
    } else if function.category == Category::Collective
        && function.action != Action::Collect(CollectiveKind::Bcast)
    {
        Sections::Refuse
    } else {
        Sections::Describe
    }
}
