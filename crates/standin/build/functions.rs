//! Reads `tables/functions.txt`.

use rankscope_mpi_api::{self as api, Category};

use crate::signature::{Kind, Passing, Sections};

#[derive(Default)]
pub struct Function {
    pub name: &'static str,
    /// The name of the Rust function that implements it, if there is one.
    pub implementation: String,
    pub has_large_form: bool,
    pub is_c_only: bool,
    /// An extension whose parameters the table does not list.
    pub is_opaque: bool,
    /// What it returns, if not an error code.
    pub result: Option<Kind>,
    pub params: Vec<Param>,
}

pub struct Param {
    pub name: &'static str,
    pub kind: Kind,
    pub passing: Passing,
    pub is_large_only: bool,
    pub is_c_only: bool,
}

/// The table's functions, and the extensions that only the recorder's table has.
pub fn read() -> Vec<Function> {
    let mut functions: Vec<_> = crate::lines(include_str!("../tables/functions.txt")).map(function).collect();
    for extension in api::FUNCTIONS {
        if functions.iter().all(|function| function.name != extension.name) {
            let api::Function { name, has_large_form, .. } = *extension;
            functions.push(Function { name, has_large_form, is_opaque: true, ..Function::default() });
        }
    }
    functions
}

fn function(words: Vec<&'static str>) -> Function {
    let name = words[0];
    let implementation = name.trim_start_matches("MPI_").to_lowercase();
    let mut function = Function { name, implementation, ..Function::default() };
    for &word in &words[1..] {
        match word {
            "+large" => function.has_large_form = true,
            "+c-only" => function.is_c_only = true,
            _ if word.starts_with('=') => function.implementation = word[1..].into(),
            _ if word.starts_with("->") => function.result = Some(crate::kind(&word[2..])),
            _ => function.params.push(param(word)),
        }
    }
    function
}

fn param(word: &'static str) -> Param {
    let fields: Vec<_> = word.split(':').collect();
    let has = |flag| fields[2..].contains(&flag);
    let passings = [
        ("ref", Passing::Ref),
        ("out", Passing::Out),
        ("inout", Passing::InOut),
        ("in[]", Passing::InArray),
        ("out[]", Passing::OutArray),
    ];
    Param {
        name: fields[0],
        kind: crate::kind(fields[1]),
        passing: passings.into_iter().find(|(flag, _)| has(flag)).map_or(Passing::In, |(_, passing)| passing),
        is_large_only: has("large-only"),
        is_c_only: has("c-only"),
    }
}

impl Function {
    /// Whether it is exported under its own name.
    pub fn is_public(&self) -> bool {
        self.name.starts_with("MPI_") || self.name.starts_with("MPIX_")
    }

    /// Whether our headers declare it.
    pub fn is_declared(&self) -> bool {
        self.name.starts_with("MPI_") && !self.name.starts_with("MPI_T_") && !self.is_opaque
    }

    pub fn has(&self, kind: Kind) -> bool {
        self.params.iter().any(|param| param.kind == kind)
    }

    pub fn has_ierror(&self) -> bool {
        self.result.is_none() && !self.is_opaque && self.name != "MPI_Pcontrol"
    }

    /// Whether it says which requests are complete, which it must do even when one of them has failed.
    pub fn completes_some(&self) -> bool {
        let stems = ["MPI_Test", "MPI_Wait", "MPI_Request_get_status"];
        self.has(Kind::Request) && stems.iter().any(|stem| self.name.starts_with(stem))
    }

    pub fn sections(&self) -> Sections {
        let is_collective =
            api::Function::named(self.name).is_some_and(|row| row.category == Category::Collective);
        let is_split = self.name.ends_with("_begin");
        if !self.has(Kind::Datatype) {
            Sections::Locate
        } else if !(self.has(Kind::Request) || self.has(Kind::Win) || is_split) {
            Sections::Copy
        } else if is_collective && !self.implementation.contains("bcast") {
            Sections::Refuse
        } else {
            Sections::Describe
        }
    }
}
