//! Lines of text on their way to a terminal. All text enters through [`TextLine::add`], which disarms it.

use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use super::TerminalStyle;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum TextColour {
    Plain,
    Bold,
    Faint,
    Good,
    Warning,
    Bad,
    /// One of the terminal's 256 colours.
    Palette(u8),
}

#[derive(Clone, Debug, Default)]
pub(super) struct TextLine(Vec<(TextColour, String)>);

/// Replaces the characters with which a name could drive the terminal or reorder its line.
pub fn harmless(text: &str) -> String {
    let disarm = |letter: char| match letter {
        '\n' | '\t' => ' ',
        '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => '?',
        _ if letter.is_control() => '?',
        _ => letter,
    };
    text.chars().map(disarm).collect()
}

impl TextLine {
    pub fn new(ink: TextColour, text: impl AsRef<str>) -> Self {
        Self::default().add(ink, text)
    }

    pub fn add(mut self, ink: TextColour, text: impl AsRef<str>) -> Self {
        self.0.push((ink, harmless(text.as_ref())));
        self
    }

    pub fn then(mut self, rest: Self) -> Self {
        self.0.extend(rest.0);
        self
    }

    /// The text without its inks.
    pub fn plain(self) -> String {
        self.0.into_iter().map(|(_, text)| text).collect()
    }

    /// The text with no character that Markdown, HTML or a forge's mentions would act on.
    pub fn markdown(self) -> String {
        let escape = |letter: char| match letter {
            // A forge looks for mentions after it has undone the escapes.
            '@' | '#' => format!("\\{letter}&#8203;"),
            _ if letter.is_ascii_punctuation() && !".,%+-/=()".contains(letter) => format!("\\{letter}"),
            _ => letter.into(),
        };
        self.plain().split_whitespace().collect::<Vec<_>>().join(" ").chars().map(escape).collect()
    }

    pub fn width(&self) -> usize {
        self.0.iter().map(|(_, text)| text.width()).sum()
    }

    pub fn padded(self, width: usize) -> Self {
        let gap = width.saturating_sub(self.width());
        self.add(TextColour::Plain, " ".repeat(gap))
    }

    /// Cuts the end off, if it must.
    pub fn fitted(mut self, width: usize) -> Self {
        const CUT: &str = "..";
        if self.width() <= width {
            return self;
        }
        let mut room = width.checked_sub(CUT.len());
        for (_, text) in &mut self.0 {
            text.retain(|letter| {
                room = room.and_then(|room| room.checked_sub(letter.width().unwrap_or(0)));
                room.is_some()
            });
        }
        self.add(TextColour::Faint, CUT)
    }
}

impl<T: AsRef<str>> From<T> for TextLine {
    fn from(text: T) -> Self {
        Self::new(TextColour::Plain, text)
    }
}

pub(super) struct TextPage {
    pub style: TerminalStyle,
    text: String,
}

impl TextPage {
    pub fn new(style: TerminalStyle) -> Self {
        Self { style, text: String::new() }
    }

    pub fn line(&mut self, line: impl Into<TextLine>) {
        for (ink, text) in line.into().0.into_iter().filter(|(_, text)| !text.is_empty()) {
            match code(ink).filter(|_| self.style.colour) {
                Some(code) => self.text += &format!("\x1b[{code}m{text}\x1b[0m"),
                None => self.text += &text,
            }
        }
        self.text.truncate(self.text.trim_end_matches(' ').len());
        self.text.push('\n');
    }

    pub fn lines(&mut self, lines: Vec<TextLine>) {
        lines.into_iter().for_each(|line| self.line(line));
    }

    /// Ends a section, unless that has been done.
    pub fn gap(&mut self) {
        if !self.text.is_empty() && !self.text.ends_with("\n\n") {
            self.text.push('\n');
        }
    }

    /// Wraps `text` to the right of `lead`. A word longer than the line, such as a path, stays whole.
    pub fn paragraph(&mut self, lead: impl Into<TextLine>, ink: TextColour, text: &str) {
        let mut lead = lead.into();
        let indent = lead.width();
        let mut filled = String::new();
        for word in harmless(text).split(' ').filter(|word| !word.is_empty()) {
            if !filled.is_empty() && indent + filled.width() + 1 + word.width() > self.style.width {
                self.line(lead.add(ink, std::mem::take(&mut filled)));
                lead = TextLine::default().padded(indent);
            }
            filled.extend([if filled.is_empty() { "" } else { " " }, word]);
        }
        self.line(lead.add(ink, filled));
    }

    /// Puts two blocks side by side if they fit, and else one below the other.
    pub fn beside(&mut self, left: Vec<TextLine>, right: Vec<TextLine>) {
        const GUTTER: usize = 4;
        let widest = |lines: &[TextLine]| lines.iter().map(TextLine::width).max().unwrap_or(0);
        let column = widest(&left) + GUTTER;
        if left.is_empty() || column + widest(&right) > self.style.width {
            self.lines(left);
            self.gap();
            return self.lines(right);
        }
        for row in 0..left.len().max(right.len()) {
            let [left, right] = [&left, &right].map(|lines| lines.get(row).cloned().unwrap_or_default());
            self.line(left.padded(column).then(right));
        }
    }

    pub fn finish(self) -> String {
        format!("{}\n", self.text.trim_end())
    }
}

fn code(ink: TextColour) -> Option<String> {
    Some(match ink {
        TextColour::Plain => return None,
        TextColour::Bold => "1".into(),
        TextColour::Faint => "2".into(),
        TextColour::Good => "32".into(),
        TextColour::Warning => "33".into(),
        TextColour::Bad => "1;31".into(),
        TextColour::Palette(colour) => format!("38;5;{colour}"),
    })
}
