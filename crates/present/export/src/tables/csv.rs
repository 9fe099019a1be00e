//! A table as RFC 4180 text.

use std::fs::File;
use std::io;

use csv::{Writer, WriterBuilder};

use super::{TableCell, TableColumn, TableWriter};
use crate::names::printable;

pub struct CsvWriter {
    writer: Writer<File>,
    /// A program that reads it gets names as they are.
    pub(super) is_for_program: bool,
}

impl TableWriter for CsvWriter {
    const EXTENSION: &str = "csv";

    fn new(file: File, columns: &[TableColumn]) -> io::Result<Self> {
        let mut writer = WriterBuilder::new().buffer_capacity(1 << 16).from_writer(file);
        writer.write_record(columns.iter().map(|column| column.name()))?;
        Ok(Self { writer, is_for_program: false })
    }

    fn row(&mut self, cells: &[TableCell]) -> io::Result<()> {
        for cell in cells {
            match *cell {
                TableCell::Null => self.writer.write_field(""),
                TableCell::Number(number) => self.writer.write_field(itoa::Buffer::new().format(number)),
                TableCell::Flag(flag) => self.writer.write_field(if flag { "true" } else { "false" }),
                TableCell::Text(text) if self.is_for_program => self.writer.write_field(text),
                // Spreadsheets run a cell that begins like this, quoted or not.
                TableCell::Text(text) if text.trim_start().starts_with(['=', '+', '-', '@']) => {
                    self.writer.write_field(format!("'{}", printable(text)))
                }
                TableCell::Text(text) => self.writer.write_field(printable(text).as_bytes()),
            }?;
        }
        Ok(self.writer.write_record(None::<&str>)?)
    }

    fn finish(mut self) -> io::Result<()> {
        self.writer.flush()
    }
}
