//! What the ranks measured, and the line of text in which it passes through the launcher.

/// Launchers may put a tag before a rank's output, and libraries may print too.
const MARK: &str = "rankscope-calibration\t";

/// How many messages go each way in a burst.
pub(crate) const BURST: usize = rankscope_mpi_client::MAX_MESSAGES;

/// The seconds that messages of one size took.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct SizeTimings {
    pub bytes: u64,
    /// Half of a round trip.
    pub one_way: f64,
    /// One message each way at once.
    pub exchange: f64,
    /// Four messages each way at once.
    pub burst: f64,
    /// A message from a rank to itself.
    pub to_self: f64,
    /// Inside `MPI_Send`. This and the next two are 0 past the eager limit.
    pub send: f64,
    /// Inside `MPI_Isend`.
    pub isend: f64,
    /// Inside `MPI_Recv`, for a message that has arrived.
    pub receive: f64,
}

impl SizeTimings {
    pub(crate) fn new(
        bytes: u64,
        [one_way, exchange, burst, to_self, send, isend, receive]: [f64; 7],
    ) -> Self {
        Self { bytes, one_way, exchange, burst, to_self, send, isend, receive }
    }

    /// The three timings that a model is fitted to: one way, exchange and burst.
    pub fn patterns(&self) -> [f64; 3] {
        [self.one_way, self.exchange, self.burst]
    }

    /// The most bytes a second that went one way in any of the patterns.
    pub(crate) fn best_rate(&self) -> f64 {
        self.bytes as f64 / self.one_way.min(self.exchange).min(self.burst / BURST as f64)
    }

    fn seconds(&self) -> [f64; 7] {
        [self.one_way, self.exchange, self.burst, self.to_self, self.send, self.isend, self.receive]
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Measurements {
    /// The library's name for itself.
    pub mpi: String,
    pub hosts: [String; 2],
    /// The smallest size at which a send waits for its receive to be posted.
    pub rendezvous_from: u64,
    /// The seconds of a probe that finds nothing.
    pub poll: f64,
    /// The median distance between the quartiles of a timing's repetitions, as a share of that timing.
    pub noise: f64,
    /// By rising size.
    pub timings: Vec<SizeTimings>,
}

impl Measurements {
    pub fn to_lines(&self) -> String {
        let Self { mpi, hosts: [first, second], rendezvous_from, poll, noise, timings } = self;
        let mut text = format!(
            "{MARK}{mpi}\t{first}\t{second}\t{rendezvous_from}\t{poll}\t{noise}\t{}\n",
            timings.len()
        );
        for timings in timings {
            let seconds = timings.seconds().map(|seconds| format!("{seconds:.5e}")).join("\t");
            text += &format!("{MARK}{}\t{seconds}\n", timings.bytes);
        }
        text
    }

    /// Finds them in a launcher's output, if they are there in full.
    pub fn from_output(output: &str) -> Option<Self> {
        let mut lines = output
            .lines()
            .filter_map(|line| Some(line.split_once(MARK)?.1.trim_end().split('\t').collect::<Vec<_>>()));
        let [mpi, first, second, rendezvous_from, poll, noise, sizes] = lines.next()?[..] else {
            return None;
        };
        let timings = lines.map(|fields| {
            let seconds: Option<Vec<f64>> = fields[1..].iter().map(|field| field.parse().ok()).collect();
            Some(SizeTimings::new(fields[0].parse().ok()?, seconds?.try_into().ok()?))
        });
        let timings: Vec<_> = timings.collect::<Option<_>>()?;
        let is_sound = timings.is_sorted_by(|one, next| one.bytes < next.bytes)
            && timings.iter().all(|size| size.patterns().iter().all(|time| time.is_normal() && *time > 0.0));
        (is_sound && !timings.is_empty() && sizes.parse() == Ok(timings.len())).then_some(Self {
            mpi: mpi.into(),
            hosts: [first.into(), second.into()],
            rendezvous_from: rendezvous_from.parse().ok()?,
            poll: poll.parse().ok()?,
            noise: noise.parse().ok()?,
            timings,
        })
    }

    /// The lines of a launcher's output that are not measurements.
    pub fn other_lines(output: &str) -> impl Iterator<Item = &str> {
        output.lines().filter(|line| !line.contains(MARK))
    }
}
