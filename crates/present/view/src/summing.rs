//! Keeping the index of a long run smaller than the run: neighbouring spans of a class become one sum.

use std::io;

use crate::span::Span;

/// Roughly what a span takes in a tree, with its share of the nodes above.
const SPAN_BYTES: f64 = 17.0;
/// The grain doubles each time that the index gets ahead of its budget by this share of all of it.
const DOUBLING: f64 = 1.0 / 24.0;

/// Chooses the time within which some trees' spans are summed, so that they keep to a number of bytes.
pub struct SpanBudget {
    bytes: f64,
    /// What each unit of progress adds to `credit`, in bytes.
    earning: f64,
    credit: f64,
    usual_grain: f64,
    grain: i64,
}

impl SpanBudget {
    /// `progress` is the sum of what [`Self::earn`] will be given, over `duration` nanoseconds.
    pub fn new(bytes: f64, progress: u64, duration: i64) -> Self {
        const SPANS_A_GRAIN: f64 = 8.0;
        let bytes = bytes.max(SPAN_BYTES);
        let usual_grain = (duration.max(1) as f64 * SPANS_A_GRAIN * SPAN_BYTES / bytes).max(1.0);
        Self {
            bytes,
            earning: bytes / progress.max(1) as f64,
            credit: 0.0,
            usual_grain,
            grain: usual_grain as i64,
        }
    }

    #[inline]
    pub fn earn(&mut self, progress: u64) {
        self.credit += self.earning * progress as f64;
    }

    fn spend(&mut self, spans: usize) {
        self.credit -= SPAN_BYTES * spans as f64;
        self.grain = (self.usual_grain * (-self.credit / (DOUBLING * self.bytes)).exp2()) as i64;
    }
}

/// The sums that one tree is gathering, one for each class. A sum of one span is that span.
#[derive(Default)]
pub struct OpenSums {
    sums: Vec<Span>,
    from: i64,
    to: i64,
}

impl OpenSums {
    #[inline]
    pub fn add(
        &mut self,
        span: &Span,
        budget: &mut SpanBudget,
        store: impl FnMut(&Span) -> io::Result<()>,
    ) -> io::Result<()> {
        // A span that is longer than the grain counts by its end, or overlapping ones would never be summed.
        let from = span.from.max(span.to.saturating_sub(budget.grain / 2));
        if !self.sums.is_empty() && self.to.max(span.to) - self.from.min(from) > budget.grain {
            budget.spend(self.sums.len());
            self.close(store)?;
        }
        (self.from, self.to) =
            if self.sums.is_empty() { (from, span.to) } else { (self.from.min(from), self.to.max(span.to)) };
        let Some(sum) = self.sums.iter_mut().find(|sum| sum.class == span.class) else {
            self.sums.push(*span);
            return Ok(());
        };
        *sum = Span {
            from: sum.from.min(span.from),
            to: sum.to.max(span.to),
            class: span.class,
            time: sum.time.saturating_add(span.time),
            count: sum.count.saturating_add(span.count),
            bytes: sum.bytes.saturating_add(span.bytes),
            details: [(sum.spans() as u32).saturating_add(1), 0, 0, 0],
            is_sum: true,
        };
        Ok(())
    }

    pub fn close(&mut self, mut store: impl FnMut(&Span) -> io::Result<()>) -> io::Result<()> {
        self.sums.drain(..).try_for_each(|sum| store(&sum))
    }
}
