//! Streams one JSON object, with a line for each key and for each row of a list.

use std::io::{self, Write};

use serde::Serialize;

pub(super) struct JsonObjectWriter<W> {
    out: W,
    is_empty: bool,
}

impl<W: Write> JsonObjectWriter<W> {
    pub fn begin(mut out: W) -> io::Result<Self> {
        out.write_all(b"{")?;
        Ok(Self { out, is_empty: true })
    }

    pub fn value(&mut self, key: &str, value: impl Serialize) -> io::Result<()> {
        self.key(key)?;
        Ok(serde_json::to_writer(&mut self.out, &value)?)
    }

    /// Writes each field of a row as a key of its own.
    pub fn fields(&mut self, row: impl Serialize) -> io::Result<()> {
        serde_json::to_value(row)?
            .as_object()
            .into_iter()
            .flatten()
            .try_for_each(|(key, value)| self.value(key, value))
    }

    pub fn list(&mut self, key: &str, rows: impl IntoIterator<Item = impl Serialize>) -> io::Result<()> {
        self.key(key)?;
        self.out.write_all(b"[")?;
        // A row is written in dozens of pieces, which a vector takes far more quickly than any writer.
        let (mut any, mut line) = (false, Vec::new());
        for row in rows {
            line.clear();
            line.extend_from_slice(if any { b",\n    " } else { b"\n    " });
            serde_json::to_writer(&mut line, &row)?;
            self.out.write_all(&line)?;
            any = true;
        }
        self.out.write_all(if any { b"\n  ]" } else { b"]" })
    }

    pub fn end(mut self) -> io::Result<()> {
        self.out.write_all(b"\n}\n")?;
        self.out.flush()
    }

    fn key(&mut self, key: &str) -> io::Result<()> {
        let comma = if std::mem::take(&mut self.is_empty) { "" } else { "," };
        write!(self.out, "{comma}\n  \"{key}\": ")
    }
}
