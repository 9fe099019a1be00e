//! An element of the file, whose attributes are read with errors that point at them.

use std::fmt::Display;
use std::ops::Range;
use std::sync::Arc;

use roxmltree::{Attribute, Node};

use crate::Error;
use crate::error::{FilePosition, SourceFile};

#[derive(Clone, Copy)]
pub(super) struct XmlElement<'a> {
    pub node: Node<'a, 'a>,
    pub source: &'a Arc<SourceFile>,
    /// Where in the source the parsed text starts.
    pub offset: usize,
}

impl<'a> XmlElement<'a> {
    pub fn name(self) -> &'a str {
        self.node.tag_name().name()
    }

    /// Of the `<` and the name.
    pub fn span(self) -> Range<usize> {
        let start = self.offset + self.node.range().start;
        let length = self.source.text[start..].find(|c: char| c.is_whitespace() || c == '>' || c == '/');
        start..start + length.unwrap_or(0)
    }

    pub fn error(self, cause: impl Display) -> Error {
        self.source.at(self.span()).error(cause)
    }

    /// Of the whole element.
    pub fn place(self) -> FilePosition {
        self.place_of(self.node.range())
    }

    fn place_of(self, range: Range<usize>) -> FilePosition {
        self.source.at(self.offset + range.start..self.offset + range.end)
    }

    /// An error at an attribute, or at the element if it has no such attribute.
    pub fn error_at(self, attribute: &str, cause: impl Display) -> Error {
        self.place_at(attribute).error(cause)
    }

    pub fn place_at(self, attribute: &str) -> FilePosition {
        match self.attribute(attribute) {
            Some(attribute) => self.place_of(attribute.range()),
            None => self.source.at(self.span()),
        }
    }

    fn attribute(self, name: &str) -> Option<Attribute<'a, 'a>> {
        self.node.attribute_node(name)
    }

    pub fn children(self) -> impl Iterator<Item = Result<Self, Error>> {
        self.node.children().filter_map(move |node| match node.text() {
            _ if node.is_element() => Some(Ok(Self { node, ..self })),
            Some(text) if node.is_text() && !text.trim().is_empty() => {
                let range = node.range();
                let blank = self.source.text[self.offset + range.start..].find(|c: char| !c.is_whitespace());
                let start = (range.start + blank.unwrap_or(0)).min(range.end);
                Some(Err(self.place_of(start..range.end).error("text has no meaning here; is a tag broken?")))
            }
            _ => None,
        })
    }

    /// Refuses all attributes but these.
    pub fn allow(self, known: &[&str]) -> Result<(), Error> {
        let Some(other) = self.node.attributes().find(|attribute| !known.contains(&attribute.name())) else {
            return Ok(());
        };
        let (element, name) = (self.name(), other.name());
        let cause = match known {
            [] => format!("<{element}> takes no attributes"),
            _ => format!("<{element}> has no attribute {name:?}; it takes {}", known.join(", ")),
        };
        Err(self.place_of(other.range()).error(cause))
    }

    /// The error for an element that `parent` cannot hold.
    pub fn misplaced(self, parent: Self, allowed: &str) -> Error {
        match self.name() {
            name @ ("include" | "actor" | "process" | "random") => {
                self.error(format!("<{name}> is not modelled"))
            }
            name => self.error(format!("<{}> cannot hold <{name}>; it holds {allowed}", parent.name())),
        }
    }

    pub fn expect_no_children(self) -> Result<(), Error> {
        self.children().next().map_or(Ok(()), |child| Err(child?.misplaced(self, "nothing")))
    }

    pub fn text(self, name: &str) -> Result<&'a str, Error> {
        let missing = || self.error(format!("<{}> needs the attribute {name}", self.name()));
        self.attribute(name).map(|attribute| attribute.value()).ok_or_else(missing)
    }

    pub fn required<T>(
        self,
        name: &str,
        parse: impl FnOnce(&'a str) -> Result<T, String>,
    ) -> Result<T, Error> {
        parse(self.text(name)?).map_err(|cause| self.error_at(name, cause))
    }

    /// An empty value is as none, as in SimGrid.
    pub fn optional<T>(
        self,
        name: &str,
        parse: impl FnOnce(&'a str) -> Result<T, String>,
    ) -> Result<Option<T>, Error> {
        match self.attribute(name) {
            Some(attribute) if !attribute.value().trim().is_empty() => self.required(name, parse).map(Some),
            _ => Ok(None),
        }
    }
}

/// A parser for one of these words, in any case.
pub(super) fn one_of<T: Copy>(words: &[(&str, T)]) -> impl Fn(&str) -> Result<T, String> {
    move |text| match words.iter().find(|(word, _)| word.eq_ignore_ascii_case(text.trim())) {
        Some((_, meaning)) => Ok(*meaning),
        None => {
            let words: Vec<_> = words.iter().map(|(word, _)| *word).collect();
            Err(format!("{text:?} is not modelled; expected one of {}", words.join(", ")))
        }
    }
}
