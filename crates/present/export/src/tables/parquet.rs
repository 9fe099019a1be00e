//! A table as a Parquet file, written a group of rows at a time.

use std::fs::File;
use std::io;
use std::sync::Arc;

use parquet::basic::{Compression, Encoding};
use parquet::data_type::{BoolType, ByteArray, ByteArrayType, Int64Type};
use parquet::errors::ParquetError;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::parser::parse_message_type;
use rustc_hash::FxHashMap;

use super::{TableCell, TableColumn, TableWriter};

const GROUP_ROWS: usize = 1 << 17;

pub struct ParquetWriter {
    file: SerializedFileWriter<File>,
    columns: Vec<ColumnValues>,
    rows: usize,
    /// Texts are names, which repeat: their rows share one allocation.
    texts: FxHashMap<String, ByteArray>,
}

/// One column of the current group. It uses the one list that suits its type.
struct ColumnValues {
    column: TableColumn,
    /// 1 for each row that has a value, and 0 for a null.
    levels: Vec<i16>,
    numbers: Vec<i64>,
    flags: Vec<bool>,
    texts: Vec<ByteArray>,
}

impl ColumnValues {
    fn new(column: TableColumn) -> Self {
        Self { column, levels: Vec::new(), numbers: Vec::new(), flags: Vec::new(), texts: Vec::new() }
    }

    fn clear(&mut self) {
        self.levels.clear();
        self.numbers.clear();
        self.flags.clear();
        self.texts.clear();
    }
}

impl TableWriter for ParquetWriter {
    const EXTENSION: &str = "parquet";

    fn new(file: File, columns: &[TableColumn]) -> io::Result<Self> {
        let fields = columns.iter().map(|column| match column {
            TableColumn::Number(name) => format!("optional int64 {name};"),
            TableColumn::Flag(name) => format!("optional boolean {name};"),
            TableColumn::Text(name) => format!("optional binary {name} (STRING);"),
        });
        let schema = parse_message_type(&format!("message rankscope {{ {} }}", String::from_iter(fields)))?;
        // The index of pages would stay in memory until the end of the file.
        let mut properties = WriterProperties::builder()
            .set_compression(Compression::SNAPPY)
            .set_statistics_enabled(EnabledStatistics::Chunk)
            .set_offset_index_disabled(true);
        // Numbers differ little from row to row, and moments never repeat, which a dictionary needs.
        for column in columns.iter().filter(|column| matches!(column, TableColumn::Number(_))) {
            properties = properties
                .set_column_dictionary_enabled(column.name().into(), false)
                .set_column_encoding(column.name().into(), Encoding::DELTA_BINARY_PACKED);
        }
        let file = SerializedFileWriter::new(file, Arc::new(schema), Arc::new(properties.build()))?;
        let columns = columns.iter().copied().map(ColumnValues::new).collect();
        Ok(Self { file, columns, rows: 0, texts: FxHashMap::default() })
    }

    fn row(&mut self, cells: &[TableCell]) -> io::Result<()> {
        for (values, cell) in self.columns.iter_mut().zip(cells) {
            values.levels.push(i16::from(!matches!(cell, TableCell::Null)));
            match *cell {
                TableCell::Null => {}
                TableCell::Number(number) => values.numbers.push(number),
                TableCell::Flag(flag) => values.flags.push(flag),
                TableCell::Text(text) => values.texts.push(match self.texts.get(text) {
                    Some(known) => known.clone(),
                    None => self.texts.entry(text.into()).or_insert(text.into()).clone(),
                }),
            }
        }
        self.rows += 1;
        if self.rows == GROUP_ROWS {
            self.write_group()?;
        }
        Ok(())
    }

    fn finish(mut self) -> io::Result<()> {
        if self.rows > 0 {
            self.write_group()?;
        }
        Ok(self.file.close().map(drop)?)
    }
}

impl ParquetWriter {
    fn write_group(&mut self) -> Result<(), ParquetError> {
        let mut group = self.file.next_row_group()?;
        for values in &mut self.columns {
            let mut writer = group.next_column()?.expect("the schema has a field for each column");
            let levels = Some(values.levels.as_slice());
            match values.column {
                TableColumn::Number(_) => {
                    writer.typed::<Int64Type>().write_batch(&values.numbers, levels, None)
                }
                TableColumn::Flag(_) => writer.typed::<BoolType>().write_batch(&values.flags, levels, None),
                TableColumn::Text(_) => {
                    writer.typed::<ByteArrayType>().write_batch(&values.texts, levels, None)
                }
            }?;
            writer.close()?;
            values.clear();
        }
        self.rows = 0;
        group.close().map(drop)
    }
}
