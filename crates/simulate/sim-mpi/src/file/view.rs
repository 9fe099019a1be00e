//! Which bytes of a file a rank sees, and in what representation.

use std::sync::Arc;

use rankscope_mpi_types::*;

use crate::datatype::layout::{TypeLayout, narrow, product};
use crate::datatype::{self, DatatypeObject, external};

pub struct FileView {
    pub displacement: i64,
    pub etype: Arc<DatatypeObject>,
    pub filetype: Arc<DatatypeObject>,
    pub representation: String,
    /// The size of an etype in the file.
    pub unit: i64,
    /// Of one filetype, whose copies lie `period` apart and hold `size` bytes each.
    runs: Vec<ContiguousRun>,
    period: i64,
    size: i64,
}

struct ContiguousRun {
    offset: i64,
    len: i64,
    /// How much data the runs before it hold.
    before: i64,
}

impl FileView {
    pub fn new(displacement: i64, etype: Datatype, filetype: Datatype, representation: &str) -> Result<Self> {
        ensure!(displacement >= 0, ERR_ARG, "the displacement {displacement} is negative");
        ensure!(
            ["native", "internal", external::NAME]
                .iter()
                .any(|known| known.eq_ignore_ascii_case(representation)),
            ERR_UNSUPPORTED_DATAREP,
            "there is no data representation {representation:?}"
        );
        let (element, layout) = (datatype::committed(etype)?, datatype::committed(filetype)?);
        ensure!(
            element.size > 0 && layout.size % element.size == 0,
            ERR_TYPE,
            "the filetype is not made of etypes"
        );
        let mut view = Self {
            displacement,
            etype: datatype::get(etype)?,
            filetype: datatype::get(filetype)?,
            representation: representation.to_ascii_lowercase(),
            unit: 0,
            runs: Vec::new(),
            period: 0,
            size: 0,
        };
        (view.unit, view.size, view.period) =
            (view.size_of(&element), view.size_of(&layout), view.extent_of(&layout)?);
        let (runs, mut before) = (&mut view.runs, 0);
        layout.runs(1, &mut |offset, len| {
            // Only a single run can differ in size from the data in memory.
            let len = if view.size == layout.size { len as i64 } else { view.size };
            match runs.last_mut() {
                Some(last) if last.offset + last.len == offset => last.len += len,
                _ => runs.push(ContiguousRun { offset, len, before }),
            }
            before += len;
        });
        ensure!(runs.is_empty() || view.period > 0, ERR_TYPE, "the filetype's extent is not positive");
        Ok(view)
    }

    /// Checks the displacements of the etype and the filetype.
    pub fn check_order(&self, is_writable: bool) -> Result<()> {
        let class = if RealMpi::Mpich.is_current() { ERR_IO } else { ERR_TYPE };
        for (name, datatype) in [("etype", &self.etype), ("filetype", &self.filetype)] {
            let (mut least, mut is_ordered) = (0, true);
            datatype.layout.runs(1, &mut |offset, len| {
                is_ordered &= offset >= least;
                least = if is_writable { offset + len as i64 } else { offset };
            });
            ensure!(
                is_ordered,
                class,
                "the {name}'s displacements are negative, decrease, or overlap in a file that can be written"
            );
        }
        Ok(())
    }

    pub fn is_external(&self) -> bool {
        self.representation == external::NAME
    }

    pub fn size_of(&self, layout: &TypeLayout) -> i64 {
        if self.is_external() { layout.external_size } else { layout.size }
    }

    pub fn extent_of(&self, layout: &TypeLayout) -> Result<i64> {
        if self.size_of(layout) == layout.size {
            return Ok(layout.extent());
        }
        ensure!(
            layout.true_lb == 0 && layout.is_run(2, layout.extent()),
            ERR_UNSUPPORTED_DATAREP,
            "in a simulation, a datatype with gaps cannot lay out a file if external32 changes its size"
        );
        Ok(layout.external_size)
    }

    /// Where in the file the byte of data at `position` lies, and how many follow it without a gap.
    pub fn locate(&self, position: i64) -> Result<(i64, i64)> {
        ensure!(self.size > 0, ERR_IO, "the view holds no data");
        let (copy, within) = (position / self.size, position % self.size);
        let run = &self.runs[self.runs.partition_point(|run| run.before <= within) - 1];
        let start =
            i128::from(self.displacement) + i128::from(product(copy, self.period)?) + i128::from(run.offset);
        let len = if run.len == self.period && run.len == self.size {
            i64::MAX
        } else {
            run.before + run.len - within
        };
        Ok((narrow(start + i128::from(within - run.before))?, len))
    }

    /// The offset, in etypes, of the first that begins at or after this byte of the file.
    pub fn offset_at(&self, byte: i64) -> i64 {
        let Some(first) = self.runs.first() else { return 0 };
        let reach = (byte - self.displacement).max(first.offset);
        let copies = (reach - first.offset) / self.period;
        let within: i64 =
            self.runs.iter().map(|run| (reach - copies * self.period - run.offset).clamp(0, run.len)).sum();
        (copies * self.size + within + self.unit - 1) / self.unit
    }
}
