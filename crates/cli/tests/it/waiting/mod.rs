//! The analysis of recorded timelines: matching, waits and clocks.

mod clocks;
mod matching;
mod planted;

use std::io;
use std::path::Path;

use rankscope_format::Run;
use rankscope_wait_states::{MatchedMessage, ObservedStreams, Observer, WaitAnalysis};

/// A run's analysis, and its messages in the order of their sends.
fn analyse(path: &Path) -> (Run, WaitAnalysis, Vec<MatchedMessage>) {
    struct Messages(Vec<MatchedMessage>);
    impl Observer for Messages {
        fn streams(&self) -> ObservedStreams {
            ObservedStreams { messages: true, ..ObservedStreams::default() }
        }

        fn message(&mut self, message: &MatchedMessage) -> io::Result<()> {
            self.0.push(*message);
            Ok(())
        }
    }

    let (run, mut messages) = (Run::open(path).unwrap(), Messages(Vec::new()));
    let trace = rankscope_wait_states::observe(&run, &mut messages).unwrap();
    messages.0.sort_by_key(|message| message.send);
    (run, trace, messages.0)
}
