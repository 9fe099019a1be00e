//! Where in the program each site is.

use std::collections::BTreeMap;
use std::fmt;

use rankscope_format::{Frame, Location, Run, SiteId};

/// A place that makes a call. Copies of one line, such as those of an unrolled loop, are equal.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct SourcePlace {
    pub caller: Option<String>,
    pub file: Option<String>,
    pub line: Option<u32>,
    /// The module's file name and the return address, if nothing else is known.
    pub address: Option<(String, u64)>,
}

impl SourcePlace {
    /// `halo.c:88`.
    pub fn source(&self) -> Option<String> {
        let name = file_name(self.file.as_ref()?);
        Some(self.line.map_or_else(|| name.to_owned(), |line| format!("{name}:{line}")))
    }

    /// The caller, or else `libsolver.so+0x4a1f`.
    pub fn code(&self) -> Option<String> {
        let address = || self.address.as_ref().map(|(module, address)| format!("{module}+{address:#x}"));
        self.caller.clone().or_else(address)
    }

    /// The shortest description that is exact.
    pub fn brief(&self) -> Option<String> {
        self.source().or_else(|| self.code())
    }

    /// MPI's C++ bindings are inline functions in its headers.
    fn is_mpi_binding(&self) -> bool {
        self.caller.as_ref().is_some_and(|name| name.starts_with("MPI::") || name.starts_with("PMPI::"))
    }
}

impl fmt::Display for SourcePlace {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match (self.source(), self.code()) {
            (Some(source), Some(code)) => write!(f, "{source} ({code})"),
            (source, code) => f.write_str(source.or(code).as_deref().unwrap_or("an unknown place")),
        }
    }
}

fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// An MPI function, the place that called it, and the callers of that place.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct CallPath {
    pub function: String,
    pub place: SourcePlace,
    /// From the nearest outwards. Empty unless the run was recorded with a stack depth above 1.
    pub callers: Vec<SourcePlace>,
}

/// `MPI_Recv at comm.c:12 from halo.c:88`.
impl fmt::Display for CallPath {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        const CALLERS_NAMED: usize = 2;
        f.write_str(&self.function)?;
        if let Some(place) = self.place.brief() {
            write!(f, " {} {place}", if self.place.file.is_some() { "at" } else { "in" })?;
        }
        let mut callers = self.callers.iter().filter_map(SourcePlace::brief).take(CALLERS_NAMED);
        callers.try_for_each(|caller| write!(f, " from {caller}"))
    }
}

/// The call path of each of a run's sites.
pub struct CallPaths {
    paths: Vec<CallPath>,
    firsts: Vec<SiteId>,
}

impl CallPaths {
    pub fn of(run: &Run) -> Self {
        let paths = run.sites.iter().map(|site| {
            let mut stack: Vec<_> = site.frames.iter().flat_map(|frame| places(run, frame)).collect();
            stack.drain(..stack.iter().position(|place| !place.is_mpi_binding()).unwrap_or(0));
            let main = stack.iter().position(|place| place.caller.as_deref() == Some("main"));
            stack.truncate(if site.frames.len() > 1 { main.map_or(usize::MAX, |main| main + 1) } else { 1 });
            let mut stack = stack.into_iter();
            let place = stack.next().unwrap_or_default();
            CallPath { function: site.function.clone(), place, callers: stack.collect() }
        });
        let paths: Vec<_> = paths.collect();
        let mut seen = BTreeMap::new();
        let firsts =
            paths.iter().zip(0..).map(|(path, id)| *seen.entry(path).or_insert(SiteId(id))).collect();
        Self { paths, firsts }
    }

    /// The one site that stands for all with the same call path.
    pub fn merged(&self, site: SiteId) -> SiteId {
        self.firsts[site.index()]
    }

    pub fn path(&self, site: SiteId) -> &CallPath {
        &self.paths[site.index()]
    }
}

fn places(run: &Run, frame: &Frame) -> Vec<SourcePlace> {
    let locations = run.symbols.get(frame).into_iter().flatten().filter(|&at| *at != Location::default());
    let mut places: Vec<_> = locations
        .map(|at| SourcePlace {
            caller: at.function.clone(),
            file: at.file.clone(),
            line: at.line,
            address: None,
        })
        .collect();
    if places.is_empty() {
        let module = file_name(&run.modules[frame.module.index()].path);
        places.push(SourcePlace {
            address: Some((module.to_owned(), frame.address)),
            ..SourcePlace::default()
        });
    }
    places
}
