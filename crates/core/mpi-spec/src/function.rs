//! One row of the table. Code asks a row what its function does, and never looks into the name.

use crate::{Action, FUNCTIONS, Param, ParamKind};

/// An MPI function. Its `_c` form and its Fortran bindings share the row.
#[derive(Clone, Copy, Debug)]
pub struct Function {
    /// The C name.
    pub name: &'static str,
    /// The name of the function that implements it in the simulated MPI, if that has one.
    pub implementation: &'static str,
    pub category: Category,
    pub action: Action,
    /// A bit for each [`Property`].
    pub(crate) properties: u32,
    /// What it returns.
    pub result: ParamKind,
    /// The C parameters. Those that only the `_c` form has are included.
    pub params: &'static [Param],
}

macro_rules! function {
    (
        $name:literal, $implementation:literal, $category:expr, $action:expr, [$($property:ident)*], $result:ident,
        [$($param:literal $kind:ident $passing:ident $presence:ident),*]
    ) => {
        Function {
            name: $name,
            implementation: $implementation,
            category: $category,
            action: $action,
            properties: 0 $(| 1 << crate::Property::$property as u32)*,
            result: crate::ParamKind::$result,
            params: &[$(crate::Param {
                name: $param,
                kind: crate::ParamKind::$kind,
                passing: crate::ParamPassing::$passing,
                presence: crate::ParamPresence::$presence,
            }),*],
        }
    };
}
pub(crate) use function;

/// A fact about a function that its action and its parameters do not tell.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Property {
    /// It has a `_c` form with 64-bit counts.
    LargeForm,
    /// It has no Fortran binding.
    COnly,
    /// It returns a value in place of an error code.
    ReturnsValue,
    Variadic,
    /// No version of the standard has it.
    Extension,
    /// An extension whose parameters the table does not list.
    Opaque,
    /// A helper of a language binding, which is not exported under its own name.
    Helper,
    /// A tool leaves it alone: it reads the clock, computes an address or converts a handle.
    Untouched,
    /// One of the `MPI_T` functions.
    ToolInterface,
    /// It makes a persistent request.
    Persistent,
    /// It says whether something is done, and never waits for it.
    Poll,
    /// It says which requests are complete, which it must do even when one of them has failed.
    ReportsRequests,
    /// It succeeds when all its requests are complete.
    NeedsAllRequests,
    /// It succeeds when any of its requests is complete.
    NeedsAnyRequest,
    BeginsSplitCollective,
    /// It initialises MPI in a way that may allow calls from several threads.
    AllowsThreads,
    /// It says whether MPI has been initialised or finalised.
    AsksForInitialisation,
    /// It blocks, and all processes that have opened the file must call it.
    CollectiveOnFile,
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
    /// Stands for a function that a run names and this table lacks.
    const UNKNOWN: Self =
        function!("", "", Category::Management, Action::Other, [Extension Opaque], ErrorCode, []);

    pub fn named(name: &str) -> &'static Self {
        FUNCTIONS
            .binary_search_by(|function| function.name.cmp(name))
            .map_or(&Self::UNKNOWN, |at| &FUNCTIONS[at])
    }

    pub fn is(&self, property: Property) -> bool {
        self.properties >> property as u32 & 1 == 1
    }

    /// Whether it involves no other process and no file.
    pub fn is_local(&self) -> bool {
        use Action::{CommitType, FreeGroup, FreeType, Other};
        matches!(self.category, Category::Query | Category::Management)
            && matches!(self.action, CommitType | FreeType | FreeGroup | Other)
    }

    /// Whether a parameter is of this kind.
    pub fn has(&self, kind: ParamKind) -> bool {
        self.params.iter().any(|param| param.kind == kind)
    }

    /// The index of the parameter that the standard calls `name`.
    pub fn position(&self, name: &str) -> Option<usize> {
        self.params.iter().position(|param| param.name == name)
    }

    /// The form of a function that begins an operation.
    pub fn form(&self) -> Form {
        match self.position("request") {
            None => Form::Blocking,
            Some(_) if self.is(Property::Persistent) => Form::Persistent,
            Some(_) => Form::Nonblocking,
        }
    }

    /// Whether its Fortran bindings end in an error code.
    pub fn has_ierror(&self) -> bool {
        ![Property::ReturnsValue, Property::Opaque, Property::Variadic]
            .into_iter()
            .any(|property| self.is(property))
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
            let function = Function::named(name);
            assert_eq!((function.action, function.form()), (Action::Collect(CollectiveKind::Gatherv), form));
        }
    }

    #[test]
    fn clock_reads_and_conversions_are_left_alone() {
        for name in ["MPI_Wtime", "MPI_Comm_c2f", "MPI_Status_f082c", "MPI_Type_fromint", "MPI_Aint_add"] {
            assert!(Function::named(name).is(Property::Untouched), "{name}");
        }
    }

    #[test]
    fn a_name_that_only_looks_like_a_polls_is_none() {
        let is_poll = |name| Function::named(name).is(Property::Poll);
        assert!(["MPI_Test", "MPI_Testsome", "MPI_Improbe", "MPI_Win_test"].into_iter().all(is_poll));
        assert!(
            !["MPI_Topo_test", "MPI_Comm_test_inter", "MPI_Test_cancelled", "MPI_Probe"]
                .into_iter()
                .any(is_poll)
        );
    }
}
