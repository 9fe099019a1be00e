//! The names of everything that a timeline shows, numbered from 0.

use std::borrow::Cow;

use rankscope_format::{Category, Run};
use rustc_hash::FxHashMap;

use crate::slices::SliceSubject;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SliceRole {
    Mpi(Category),
    /// One of the program's own regions or events.
    User,
    /// Something about the recording.
    Recording,
}

pub struct SliceName<'a> {
    pub text: &'a str,
    pub role: SliceRole,
    pub colour: Option<u32>,
}

const FIXED: [(&str, SliceRole); 4] = [
    ("Failed polls", SliceRole::Mpi(Category::PointToPoint)),
    ("Recording paused", SliceRole::Recording),
    ("Calls lost", SliceRole::Recording),
    ("Timeline stopped", SliceRole::Recording),
];

pub struct SliceNames<'a> {
    /// The fixed names, then the regions, then the MPI functions.
    pub all: Vec<SliceName<'a>>,
    by_site: Vec<u32>,
}

impl<'a> SliceNames<'a> {
    pub fn of(run: &'a Run) -> Self {
        let mut all = Vec::from(FIXED.map(|(text, role)| SliceName { text, role, colour: None }));
        let regions = run.regions.all().iter();
        all.extend(regions.map(|region| SliceName {
            text: &region.name,
            role: SliceRole::User,
            colour: region.colour,
        }));
        let mut functions = FxHashMap::default();
        let by_site = run.sites.iter().map(|site| {
            *functions.entry(&site.function).or_insert_with(|| {
                all.push(SliceName {
                    text: &site.function,
                    role: SliceRole::Mpi(site.spec().category),
                    colour: None,
                });
                all.len() as u32 - 1
            })
        });
        let by_site = by_site.collect();
        Self { all, by_site }
    }

    pub fn number(&self, subject: SliceSubject) -> u32 {
        match subject {
            SliceSubject::Polls => 0,
            SliceSubject::Gap => 1,
            SliceSubject::Lost => 2,
            SliceSubject::Stopped => 3,
            SliceSubject::Region(region) | SliceSubject::Event(region, _) => FIXED.len() as u32 + region.0,
            SliceSubject::Call(site) | SliceSubject::OpenCall(site) => self.by_site[site.index()],
        }
    }
}

impl SliceRole {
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
