//! The list of test programs, `tests/programs/list.txt`.

use std::fs;
use std::path::PathBuf;

use crate::build::Build;
use crate::mpi::Mpi;
use crate::paths::programs;

/// One line of the list.
#[derive(Clone, Debug)]
pub struct Program {
    pub name: String,
    pub ranks: usize,
    /// The feature that it needs, as [`Mpi::has`] names it.
    pub needs: String,
    pub sources: Vec<String>,
    pub flags: Vec<String>,
    pub arguments: Vec<String>,
}

impl Program {
    pub fn all() -> Vec<Program> {
        let list = fs::read_to_string(programs().join("list.txt")).expect("the list of programs");
        let lines = list.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#'));
        lines
            .map(|line| Program::parse(line).unwrap_or_else(|| panic!("list.txt: bad line: {line}")))
            .collect()
    }

    pub fn named(name: &str) -> Program {
        let found = Program::all().into_iter().find(|program| program.name == name);
        found.unwrap_or_else(|| panic!("{name} is not in tests/programs/list.txt"))
    }

    pub fn build(&self, mpi: Mpi) -> PathBuf {
        assert!(mpi.has(&self.needs), "{} needs {}, which {mpi} lacks", self.name, self.needs);
        Build::new(mpi, &self.sources).flags(&self.flags).executable()
    }

    fn parse(line: &str) -> Option<Program> {
        let (line, arguments) = line.split_once(" -- ").unwrap_or((line, ""));
        let mut words = line.split_whitespace().map(str::to_owned);
        let (name, ranks, needs) = (words.next()?, words.next()?.parse().ok()?, words.next()?);
        let (flags, sources): (Vec<_>, Vec<_>) = words.partition(|word| word.starts_with('-'));
        let arguments = arguments.split_whitespace().map(str::to_owned).collect();
        (!sources.is_empty()).then_some(Program { name, ranks, needs, sources, flags, arguments })
    }
}

/// The number of the line of a test program that ends in the comment `site: NAME`.
pub fn line_of(source: &str, name: &str) -> usize {
    let text = fs::read_to_string(programs().join(source)).expect("the source");
    1 + text.lines().position(|line| line.ends_with(&format!("site: {name}"))).expect("the marked line")
}
