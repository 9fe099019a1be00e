//! The lines of the user's source around each finding. They are read when a page is made, and never stored.

use std::fs;
use std::time::{Duration, UNIX_EPOCH};

use rankscope_analysis::Analysis;
use rankscope_format::privacy;

use crate::report::types::PageSource;

/// The lines before and after the one that is named.
const CONTEXT: u32 = 4;
const LARGEST_FILE: u64 = 16 << 20;
const LONGEST_LINE: usize = 200;

/// When the run began, in nanoseconds since 1970, and each finding's file and line.
pub type FindingPlaces = (u64, Vec<Option<(String, u32)>>);

pub fn places(Analysis { run, findings, places, .. }: &Analysis) -> FindingPlaces {
    let of_findings = findings.iter().map(|finding| {
        let culprit = finding.culprit.as_ref().and_then(|culprit| culprit.file.clone().zip(culprit.line));
        culprit.or_else(|| {
            let path = places.path(finding.site?);
            let place = path.telling_callers().last().unwrap_or(&path.place);
            place.file.clone().zip(place.line)
        })
    });
    (run.started_unix_ns, of_findings.collect())
}

/// By finding; `None` where the file is not at hand.
pub fn read((started, places): &FindingPlaces) -> Vec<Option<PageSource>> {
    let source = |(file, line): &(String, u32)| {
        // The path comes from a run, and opening a pipe would hang.
        let path = privacy::in_own_home(file);
        let metadata = fs::metadata(&path).ok().filter(|it| it.is_file() && it.len() <= LARGEST_FILE)?;
        let (bytes, first) = (fs::read(&path).ok()?, line.saturating_sub(CONTEXT).max(1));
        let text = String::from_utf8_lossy(&bytes);
        let lines = text
            .trim_start_matches('\u{feff}')
            .lines()
            .skip(first as usize - 1)
            .take((line.checked_sub(first)? + CONTEXT + 1) as usize);
        let lines: Vec<_> = lines.map(|line| line.chars().take(LONGEST_LINE).collect()).collect();
        let newer = *started > 0 && metadata.modified().ok()? > UNIX_EPOCH + Duration::from_nanos(*started);
        (lines.len() as u32 > line - first).then(|| PageSource {
            file: file.clone(),
            line: *line,
            first,
            lines,
            newer,
        })
    };
    places.iter().map(|place| source(place.as_ref()?)).collect()
}
