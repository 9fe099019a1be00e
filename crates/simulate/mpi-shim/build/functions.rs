//! What the simulated MPI makes of the table of functions.

use rankscope_mpi_spec::{Action, Category, CollectiveKind, FUNCTIONS, Function, ParamKind, Property};

use crate::signature::SectionHandling;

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

pub fn sections(function: &Function) -> SectionHandling {
    let outlasts_call = function.has(ParamKind::Request)
        || function.has(ParamKind::Win)
        || function.is(Property::BeginsSplitCollective);
    if !function.has(ParamKind::Datatype) {
        SectionHandling::Locate
    } else if !outlasts_call {
        SectionHandling::Copy
    } else if function.category == Category::Collective
        && function.action != Action::Collect(CollectiveKind::Bcast)
    {
        SectionHandling::Refuse
    } else {
        SectionHandling::Describe
    }
}
