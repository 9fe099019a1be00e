//! Errors that show the line they are about.

use std::fmt::{self, Display};
use std::fs::File;
use std::io::Read;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};

const MAX_FILE_MIB: u64 = 256;

/// A file's text, kept for as long as anything may have to point into it.
pub(crate) struct SourceFile {
    pub path: String,
    pub text: String,
}

impl SourceFile {
    pub fn read(path: &Path) -> Result<Arc<Self>, Error> {
        let limit = MAX_FILE_MIB << 20;
        let mut bytes = Vec::new();
        let path_text = path.display().to_string();
        File::open(path)
            .and_then(|file| file.take(limit + 1).read_to_end(&mut bytes))
            .map_err(|cause| Error::new(format!("cannot read {path_text}: {cause}")))?;
        if bytes.len() as u64 > limit {
            return Err(Error::new(format!("{path_text} is larger than the limit of {MAX_FILE_MIB} MiB")));
        }
        let text = encoding_rs::UTF_8.decode(&bytes).0.replace("\r\n", "\n").replace('\r', "\n");
        Ok(Arc::new(Self { path: path_text, text }))
    }

    /// The lines in `span` that hold anything but a comment, without it and without the space around them.
    pub fn lines<'a>(
        self: &'a Arc<Self>,
        span: Range<usize>,
        comment_marks: &'a [char],
    ) -> impl Iterator<Item = (&'a str, FilePosition)> {
        let mut offset = span.start;
        self.text[span].split_inclusive('\n').filter_map(move |line| {
            let content = line.split(comment_marks).next().unwrap_or_default().trim_end();
            let (text, end) = (content.trim_start(), offset + content.len());
            offset += line.len();
            (!text.is_empty()).then(|| (text, self.at(end - text.len()..end)))
        })
    }

    pub fn at(self: &Arc<Self>, span: Range<usize>) -> FilePosition {
        FilePosition { source: Arc::clone(self), span }
    }
}

impl fmt::Debug for SourceFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.path)
    }
}

#[derive(Clone, Debug)]
pub(crate) struct FilePosition {
    source: Arc<SourceFile>,
    span: Range<usize>,
}

impl FilePosition {
    pub fn error(&self, cause: impl Display) -> Error {
        Error { cause: cause.to_string(), place: Some(self.clone()) }
    }
}

/// A fault in a platform file, a hostfile or a setting. It displays as the cause, then the line at fault.
#[derive(Clone, Debug)]
pub struct Error {
    cause: String,
    place: Option<FilePosition>,
}

impl Error {
    pub(crate) fn new(cause: impl Display) -> Self {
        Self { cause: cause.to_string(), place: None }
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(FilePosition { source, span }) = &self.place else { return f.write_str(&self.cause) };
        let text = &source.text;
        let start = text[..span.start].rfind('\n').map_or(0, |newline| newline + 1);
        let end = text[span.start..].find('\n').map_or(text.len(), |length| span.start + length);
        let snippet = Snippet::source(&text[start..end])
            .line_start(text[..start].matches('\n').count() + 1)
            .path(&source.path)
            .annotation(AnnotationKind::Primary.span(span.start - start..span.end.min(end) - start));
        let report = [Level::ERROR.no_name().primary_title(&self.cause).element(snippet)];
        f.write_str(&Renderer::plain().render(&report))
    }
}

impl std::error::Error for Error {}
