//! Tidy tables, with the same columns in CSV and in Parquet.

mod csv;
mod parquet;
mod timelines;
mod totals;

use std::fs::File;
use std::io;
use std::path::Path;

use rankscope_format::{Bytes, CommId, Nanos, SiteId, WorldRank};

pub use self::csv::CsvWriter;
pub use self::parquet::ParquetWriter;
pub use self::timelines::stream_events;
use crate::{ExportFailure, ExportTask};

pub const NAMES: [&str; 8] =
    ["events", "messages", "waits", "regions", "totals", "traffic", "sites", "ranks"];

#[derive(Clone, Copy)]
pub enum TableColumn {
    Number(&'static str),
    Flag(&'static str),
    Text(&'static str),
}

impl TableColumn {
    fn name(self) -> &'static str {
        let (Self::Number(name) | Self::Flag(name) | Self::Text(name)) = self;
        name
    }
}

#[derive(Clone, Copy)]
pub enum TableCell<'a> {
    Null,
    Number(i64),
    Flag(bool),
    Text(&'a str),
}

macro_rules! cells_from {
    ($($type:ty: $value:ident => $cell:expr;)*) => {$(
        impl<'a> From<$type> for TableCell<'a> {
            fn from($value: $type) -> Self {
                $cell
            }
        }
    )*};
}

cells_from! {
    bool: flag => Self::Flag(flag);
    &'a str: text => Self::Text(text);
    i32: number => Self::Number(number.into());
    u32: number => Self::Number(number.into());
    u64: number => Self::Number(number as i64);
    Nanos: time => Self::Number(time.0);
    Bytes: bytes => bytes.0.into();
    WorldRank: rank => rank.0.into();
    SiteId: site => site.0.into();
    CommId: comm => comm.0.into();
}

impl<'a, T: Into<TableCell<'a>>> From<Option<T>> for TableCell<'a> {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}

macro_rules! row {
    ($table:expr; $($value:expr),* $(,)?) => {
        $table.row(&[$($crate::tables::TableCell::from($value)),*])
    };
}
use row;

pub trait TableWriter: Sized {
    const EXTENSION: &str;

    fn new(file: File, columns: &[TableColumn]) -> io::Result<Self>;
    /// Each cell is null or of its column's type.
    fn row(&mut self, cells: &[TableCell]) -> io::Result<()>;
    fn finish(self) -> io::Result<()>;

    fn create(folder: &Path, name: &str, columns: &[TableColumn]) -> io::Result<Self> {
        debug_assert!(NAMES.contains(&name));
        Self::new(File::create_new(folder.join(name).with_extension(Self::EXTENSION))?, columns)
    }
}

/// A table that may not be wanted.
impl<T: TableWriter> TableWriter for Option<T> {
    const EXTENSION: &str = T::EXTENSION;

    fn new(file: File, columns: &[TableColumn]) -> io::Result<Self> {
        T::new(file, columns).map(Some)
    }

    fn row(&mut self, cells: &[TableCell]) -> io::Result<()> {
        self.as_mut().map_or(Ok(()), |table| table.row(cells))
    }

    fn finish(self) -> io::Result<()> {
        self.map_or(Ok(()), T::finish)
    }
}

pub fn write<T: TableWriter>(task: &mut ExportTask) -> Result<(), ExportFailure> {
    totals::write::<T>(task)?;
    timelines::write::<T>(task)
}
