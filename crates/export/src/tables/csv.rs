//! A table as RFC 4180 text.

use std::fs::File;
use std::io::{self, BufWriter, Write};

use super::{Cell, Column, Table};
use crate::names::printable;

pub struct Csv(BufWriter<File>);

impl Table for Csv {
    const EXTENSION: &str = "csv";

    fn new(file: File, columns: &[Column]) -> io::Result<Self> {
        let mut table = Self(BufWriter::with_capacity(1 << 16, file));
        table.row(&Vec::from_iter(columns.iter().map(|column| Cell::Text(column.name()))))?;
        Ok(table)
    }

    fn row(&mut self, cells: &[Cell]) -> io::Result<()> {
        for (index, cell) in cells.iter().enumerate() {
            if index > 0 {
                self.0.write_all(b",")?;
            }
            match *cell {
                Cell::Null => {}
                Cell::Number(number) => self.0.write_all(itoa::Buffer::new().format(number).as_bytes())?,
                Cell::Flag(flag) => self.0.write_all(if flag { b"true" } else { b"false" })?,
                Cell::Text(text) => write_text(&mut self.0, text)?,
            }
        }
        self.0.write_all(b"\n")
    }

    fn finish(mut self) -> io::Result<()> {
        self.0.flush()
    }
}

fn write_text(out: &mut impl Write, text: &str) -> io::Result<()> {
    if text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_') {
        return out.write_all(text.as_bytes());
    }
    // Spreadsheets run a cell that begins like this, quoted or not.
    let guard = if text.trim_start().starts_with(['=', '+', '-', '@']) { "'" } else { "" };
    write!(out, "\"{guard}{}\"", printable(text).replace('"', "\"\""))
}
