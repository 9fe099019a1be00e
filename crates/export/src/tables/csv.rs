//! A table as RFC 4180 text.

use std::fs::File;
use std::io;

use csv::{Writer, WriterBuilder};

use super::{Cell, Column, Table};
use crate::names::printable;

pub struct Csv(Writer<File>);

impl Table for Csv {
    const EXTENSION: &str = "csv";

    fn new(file: File, columns: &[Column]) -> io::Result<Self> {
        let mut writer = WriterBuilder::new().buffer_capacity(1 << 16).from_writer(file);
        writer.write_record(columns.iter().map(|column| column.name()))?;
        Ok(Self(writer))
    }

    fn row(&mut self, cells: &[Cell]) -> io::Result<()> {
        for cell in cells {
            match *cell {
                Cell::Null => self.0.write_field(""),
                Cell::Number(number) => self.0.write_field(itoa::Buffer::new().format(number)),
                Cell::Flag(flag) => self.0.write_field(if flag { "true" } else { "false" }),
                // Spreadsheets run a cell that begins like this, quoted or not.
                Cell::Text(text) if text.trim_start().starts_with(['=', '+', '-', '@']) => {
                    self.0.write_field(format!("'{}", printable(text)))
                }
                Cell::Text(text) => self.0.write_field(printable(text).as_bytes()),
            }?;
        }
        Ok(self.0.write_record(None::<&str>)?)
    }

    fn finish(mut self) -> io::Result<()> {
        self.0.flush()
    }
}
