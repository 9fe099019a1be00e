//! One row of the table.

use crate::{Action, FUNCTIONS};

/// An MPI function. Its `_c` form and its Fortran bindings share the row.
#[derive(Debug)]
pub struct Function {
    /// The C name.
    pub name: &'static str,
    pub category: Category,
    pub action: Action,
    /// Whether a `_c` form with 64-bit counts exists.
    pub has_large_form: bool,
    /// False for extensions whose parameters the table does not list.
    pub has_known_signature: bool,
    /// The C parameters, under the standard's names. Those that only the `_c` form has are included.
    pub params: &'static [Param],
}

/// How reports group functions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Category {
    /// Includes the calls that start and complete requests.
    PointToPoint,
    Collective,
    OneSided,
    Io,
    Management,
    /// Answers from what the rank already knows.
    Query,
}

#[derive(Debug)]
pub struct Param {
    pub name: &'static str,
    pub meaning: Meaning,
}

/// What a parameter stands for, whether it is passed by value, by address or as an array.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Meaning {
    Buffer,
    Count,
    Datatype,
    Rank,
    Tag,
    Comm,
    Group,
    Window,
    Request,
    Status,
    Callback,
    /// Fortran passes its length as a further, hidden argument.
    Text,
    Other,
}

/// When an operation takes place.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    Blocking,
    /// It begins in the call and ends when its request completes.
    Nonblocking,
    /// It begins at each start of its request.
    Persistent,
}

impl Function {
    pub fn named(name: &str) -> Option<&'static Self> {
        FUNCTIONS.binary_search_by(|function| function.name.cmp(name)).ok().map(|index| &FUNCTIONS[index])
    }

    /// The index of the parameter that the standard calls `name`.
    pub fn position(&self, name: &str) -> Option<usize> {
        self.params.iter().position(|param| param.name == name)
    }

    /// The form of a function that begins an operation.
    pub fn form(&self) -> Form {
        match self.position("request") {
            None => Form::Blocking,
            Some(_) if self.name.ends_with("_init") => Form::Persistent,
            Some(_) => Form::Nonblocking,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::CollectiveKind;

    #[test]
    fn names_are_sorted_and_unique() {
        assert!(FUNCTIONS.windows(2).all(|pair| pair[0].name < pair[1].name));
    }

    #[test]
    fn a_collective_has_three_forms_with_one_action() {
        for (name, form) in [
            ("MPI_Gatherv", Form::Blocking),
            ("MPI_Igatherv", Form::Nonblocking),
            ("MPI_Gatherv_init", Form::Persistent),
            ("MPIX_Gatherv_init", Form::Persistent),
        ] {
            let function = Function::named(name).unwrap();
            assert_eq!((function.action, function.form()), (Action::Collect(CollectiveKind::Gatherv), form));
        }
    }

    #[test]
    fn clock_reads_and_conversions_are_left_out() {
        for name in ["MPI_Wtime", "MPI_Comm_c2f", "MPI_Status_f082c", "MPI_Type_fromint", "MPI_Aint_add"] {
            assert!(Function::named(name).is_none(), "{name}");
        }
    }
}
