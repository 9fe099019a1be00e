//! Columns without borders.

use super::page::{TextColour, TextLine};

const GUTTER: usize = 2;
/// Columns of names are not cut to less.
const NARROWEST: usize = 10;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum ColumnKind {
    /// To the left, and cut if the table is too wide.
    Name,
    Number,
    /// A number that is left out if the table is too wide.
    Extra,
}

pub(super) struct TextTable {
    columns: Vec<ColumnKind>,
    /// The first is the heading.
    rows: Vec<Vec<TextLine>>,
}

impl TextTable {
    pub fn new<T: AsRef<str>>(columns: impl IntoIterator<Item = (T, ColumnKind)>) -> Self {
        let (heading, columns) =
            columns.into_iter().map(|(title, kind)| (TextLine::new(TextColour::Bold, title), kind)).unzip();
        Self { columns, rows: vec![heading] }
    }

    pub fn row(&mut self, cells: impl IntoIterator<Item = impl Into<TextLine>>) {
        let mut row: Vec<_> = cells.into_iter().map(Into::into).collect();
        row.resize(self.columns.len(), TextLine::default());
        self.rows.push(row);
    }

    /// Nothing, if it has no rows.
    pub fn lines(self, width: usize) -> Vec<TextLine> {
        if self.rows.len() == 1 {
            return Vec::new();
        }
        let widths = self.widths(width);
        let line = |row: Vec<TextLine>| {
            let cells = row.into_iter().zip(&self.columns).zip(&widths).filter(|&(_, &width)| width > 0);
            let cells = cells.map(|((cell, &column), &width)| match column {
                ColumnKind::Name => cell.fitted(width).padded(width),
                _ => TextLine::default().padded(width - cell.width()).then(cell),
            });
            cells
                .reduce(|line, cell| line.then(TextLine::default().padded(GUTTER)).then(cell))
                .unwrap_or_default()
        };
        self.rows.into_iter().map(line).collect()
    }

    /// `None` if it has no rows.
    pub fn markdown(self) -> Option<String> {
        let widths = self.widths(usize::MAX / 2);
        let line = |cells: Vec<String>| {
            let shown = cells.into_iter().zip(&widths).filter(|&(_, &width)| width > 0);
            shown.map(|(cell, _)| format!("| {cell} ")).collect::<String>() + "|\n"
        };
        let mut lines: Vec<_> = self
            .rows
            .into_iter()
            .map(|row| line(row.into_iter().map(TextLine::markdown).collect()))
            .collect();
        let rule =
            self.columns.iter().map(|&kind| if kind == ColumnKind::Name { "---" } else { "--:" }.into());
        lines.insert(1, line(rule.collect()));
        (lines.len() > 2).then(|| lines.concat())
    }

    /// 0 for a column that is empty or left out.
    fn widths(&self, room: usize) -> Vec<usize> {
        /// Long names give way before a column does, down to this.
        const COMFORTABLE: usize = 40;
        let natural = |at: usize| match self.rows[1..].iter().map(|row| row[at].width()).max() {
            Some(widest @ 1..) => widest.max(self.rows[0][at].width()),
            _ => 0,
        };
        let mut widths: Vec<_> = (0..self.columns.len()).map(natural).collect();
        let of_kind = |kind| (0..self.columns.len()).filter(move |&at| self.columns[at] == kind);
        while widths.iter().filter(|&&width| width > 0).map(|width| width + GUTTER).sum::<usize>()
            > room + GUTTER
        {
            let widest_name = of_kind(ColumnKind::Name).max_by_key(|&at| widths[at]);
            let last_extra = of_kind(ColumnKind::Extra).rfind(|&at| widths[at] > 0);
            match (widest_name, last_extra) {
                (Some(name), _) if widths[name] > COMFORTABLE => widths[name] -= 1,
                (_, Some(extra)) => widths[extra] = 0,
                (Some(name), None) if widths[name] > NARROWEST => widths[name] -= 1,
                _ => break,
            }
        }
        widths
    }
}
