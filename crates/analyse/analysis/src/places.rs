//! Where in the program each site is.

use std::collections::{BTreeMap, BTreeSet};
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

    fn is_editable(&self) -> bool {
        self.file.as_deref().is_some_and(|file| !is_installed(file))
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

/// Whether a source file belongs to the system, a compiler or an installed Python package.
pub(crate) fn is_installed(file: &str) -> bool {
    ["/usr/include/", "/include/c++/", "/lib/gcc/", "/lib/python3", "/lib64/python3", "/rustc/"]
        .iter()
        .any(|part| file.contains(part))
        || file.starts_with('<')
}

pub(crate) fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// An MPI function, the place that called it, and the callers of that place.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct CallPath {
    pub function: String,
    pub place: SourcePlace,
    /// From the nearest outwards.
    pub callers: Vec<SourcePlace>,
    /// The indices of those that a text names, in order.
    named: Vec<usize>,
}

impl CallPath {
    /// The callers that a reader needs: the first in the user's own source, and the one that tells it from other paths.
    pub fn telling_callers(&self) -> impl Iterator<Item = &SourcePlace> {
        self.named.iter().map(|&index| &self.callers[index])
    }
}

/// `MPI_Recv at comm.c:12 from halo.c:88`.
impl fmt::Display for CallPath {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.function)?;
        if let Some(place) = self.place.brief() {
            write!(f, " {} {place}", if self.place.file.is_some() { "at" } else { "in" })?;
        }
        let mut callers = self.telling_callers().filter_map(SourcePlace::brief);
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
            stack.truncate(main.map_or(usize::MAX, |main| main + 1));
            let mut stack = stack.into_iter();
            let place = stack.next().unwrap_or_default();
            CallPath { function: site.function.clone(), place, callers: stack.collect(), named: Vec::new() }
        });
        let mut paths: Vec<_> = paths.collect();
        let mut seen = BTreeMap::new();
        let firsts: Vec<_> =
            paths.iter().zip(0..).map(|(path, id)| *seen.entry(path).or_insert(SiteId(id))).collect();
        let (sorted, mut named): (Vec<_>, _) = (seen.into_iter().collect(), vec![Vec::new(); paths.len()]);
        for siblings in sorted.chunk_by(|(a, _), (b, _)| (&a.function, &a.place) == (&b.function, &b.place)) {
            for (index, &(path, site)) in siblings.iter().enumerate() {
                let shared = |(other, _): &(&CallPath, _)| {
                    path.callers.iter().zip(&other.callers).take_while(|(a, b)| a == b).count()
                };
                let neighbours =
                    [index.wrapping_sub(1), index + 1].into_iter().filter_map(|at| siblings.get(at));
                let own = path
                    .callers
                    .iter()
                    .position(SourcePlace::is_editable)
                    .filter(|_| !path.place.is_editable());
                let telling = neighbours.map(shared).max().filter(|&depth| depth < path.callers.len());
                named[site.index()] = Vec::from_iter(BTreeSet::from_iter(own.into_iter().chain(telling)));
            }
        }
        paths.iter_mut().zip(&firsts).for_each(|(path, first)| path.named = named[first.index()].clone());
        Self { paths, firsts }
    }

    /// The one site that stands for all with the same call path.
    pub fn merged(&self, site: SiteId) -> SiteId {
        self.firsts[site.index()]
    }

    pub fn path(&self, site: SiteId) -> &CallPath {
        &self.paths[site.index()]
    }

    /// By site: numbers that compare as the paths do, and far more quickly.
    pub fn ordinals(&self) -> Vec<usize> {
        let mut sorted = Vec::from_iter(&self.paths);
        sorted.sort_unstable();
        self.paths.iter().map(|path| sorted.partition_point(|&other| other < path)).collect()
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
