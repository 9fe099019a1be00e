//! The names of everything that a timeline shows, numbered from 0.

use std::borrow::Cow;

use rankscope_format::{Category, Run};
use rustc_hash::FxHashMap;

use crate::slices::Subject;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Mpi(Category),
    /// One of the program's own regions or events.
    User,
    /// Something about the recording.
    Recording,
}

pub struct Name<'a> {
    pub text: &'a str,
    pub role: Role,
    pub colour: Option<u32>,
}

const FIXED: [(&str, Role); 4] = [
    ("Failed polls", Role::Mpi(Category::PointToPoint)),
    ("Recording paused", Role::Recording),
    ("Calls lost", Role::Recording),
    ("Timeline stopped", Role::Recording),
];

pub struct Names<'a> {
    /// The fixed names, then the regions, then the MPI functions.
    pub all: Vec<Name<'a>>,
    by_site: Vec<u32>,
}

impl<'a> Names<'a> {
    pub fn of(run: &'a Run) -> Self {
        let mut all = Vec::from(FIXED.map(|(text, role)| Name { text, role, colour: None }));
        let regions = run.regions.all().iter();
        all.extend(regions.map(|region| Name {
            text: &region.name,
            role: Role::User,
            colour: region.colour,
        }));
        let mut functions = FxHashMap::default();
        let by_site = run.sites.iter().map(|site| {
            *functions.entry(&site.function).or_insert_with(|| {
                all.push(Name { text: &site.function, role: Role::Mpi(site.spec().category), colour: None });
                all.len() as u32 - 1
            })
        });
        let by_site = by_site.collect();
        Self { all, by_site }
    }

    pub fn number(&self, subject: Subject) -> u32 {
        match subject {
            Subject::Polls => 0,
            Subject::Gap => 1,
            Subject::Lost => 2,
            Subject::Stopped => 3,
            Subject::Region(region) | Subject::Event(region, _) => FIXED.len() as u32 + region.0,
            Subject::Call(site) | Subject::OpenCall(site) => self.by_site[site.index()],
        }
    }
}

impl Role {
    pub fn name(self) -> &'static str {
        match self {
            Self::Mpi(Category::PointToPoint) => "point to point",
            Self::Mpi(Category::Collective) => "collective",
            Self::Mpi(Category::OneSided) => "one-sided",
            Self::Mpi(Category::Io) => "file",
            Self::Mpi(Category::Management) => "management",
            Self::Mpi(Category::Query) => "query",
            Self::User => "region",
            Self::Recording => "recording",
        }
    }
}

/// Spells out control characters, as in `\n` and `\u{1b}`, for formats whose readers print to a terminal.
pub fn printable(text: &str) -> Cow<'_, str> {
    if !text.contains(char::is_control) {
        return text.into();
    }
    let spell =
        |letter: char| if letter.is_control() { letter.escape_default().to_string() } else { letter.into() };
    text.chars().map(spell).collect::<String>().into()
}
