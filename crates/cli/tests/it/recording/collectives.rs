//! Every collective in every form, against a model of who contributes what to whom.

use std::collections::BTreeMap;

use rankscope_format::{Op, WorldRank};
use rankscope_testkit::{Mpi, TrafficTuple, test_on};

use super::recorded::Recorded;

test_on!(All: blocking, nonblocking, persistent, ignored_arguments_are_not_read);
test_on!([mpich4, abi]: with_large_counts);

fn blocking(mpi: Mpi) {
    check_both(mpi, Form::Blocking, "blocking");
}

fn nonblocking(mpi: Mpi) {
    check_both(mpi, Form::Nonblocking, "nonblocking");
}

fn persistent(mpi: Mpi) {
    check_both(mpi, Form::Persistent, "persistent");
}

fn with_large_counts(mpi: Mpi) {
    check_both(mpi, Form::Blocking, "blocking_c");
    check_both(mpi, Form::Nonblocking, "nonblocking_c");
    check_both(mpi, Form::Persistent, "persistent_c");
}

#[derive(Clone, Copy, PartialEq)]
enum Form {
    Blocking,
    Nonblocking,
    Persistent,
}

/// One call by all three ranks, in ranks of the communicator, which are the world's in reverse.
struct Model {
    name: &'static str,
    /// The bytes that each rank hands in.
    handed: [u64; 3],
    /// The bytes that each rank contributes to each.
    matrix: [[u64; 3]; 3],
}

impl Model {
    /// How often the program runs it.
    fn times(&self, form: Form) -> u64 {
        if form == Form::Persistent && self.name != "Scatter" { 2 } else { 1 }
    }

    /// Each rank hands in one block, which goes to every rank that it `reaches`.
    fn one_block(name: &'static str, block: [u64; 3], reaches: impl Fn(usize, usize) -> bool) -> Model {
        Model {
            handed: block,
            ..Model::block_each(name, |from, to| if reaches(from, to) { block[from] } else { 0 })
        }
    }

    /// Each rank hands in a block for each rank.
    fn block_each(name: &'static str, block: impl Fn(usize, usize) -> u64) -> Model {
        let matrix = [0, 1, 2].map(|from| [0, 1, 2].map(|to| block(from, to)));
        Model { name, handed: matrix.map(|row| row.iter().sum()), matrix }
    }
}

fn collectives() -> Vec<Model> {
    let ints = |counts: [u64; 3]| counts.map(|count| 4 * count);
    let (all, root, higher) = (|_, _| true, |_, to| to == 0, |from, to| to > from);
    let from_root = |sizes: [u64; 3]| move |from, to: usize| if from == 0 { sizes[to] } else { 0 };
    vec![
        Model::one_block("Barrier", [0; 3], all),
        Model::one_block("Bcast", ints([2, 0, 0]), all),
        Model::one_block("Reduce", ints([3; 3]), root),
        Model::one_block("Allreduce", ints([5; 3]), all),
        Model::one_block("Scan", ints([7; 3]), higher),
        Model::one_block("Exscan", ints([11; 3]), higher),
        Model::one_block("Gather", ints([13; 3]), root),
        Model::block_each("Scatter", from_root(ints([17; 3]))),
        Model::one_block("Allgather", ints([19; 3]), all),
        Model::block_each("Alltoall", |_, _| 4 * 23),
        Model::block_each("Reduce_scatter_block", |_, _| 4 * 29),
        Model::one_block("Gatherv", ints([31, 32, 33]), root),
        Model::block_each("Scatterv", from_root(ints([37, 0, 39]))),
        Model::one_block("Allgatherv", ints([41, 0, 43]), all),
        Model::block_each("Reduce_scatter", |_, to| ints([4, 0, 6])[to]),
        Model::block_each("Alltoallv", |from, to| 4 * (10 * from + to) as u64),
        Model::block_each("Alltoallw", |from, to| [4, 2, 4][to] * (10 * from + to) as u64),
    ]
}

fn neighbourhood_collectives() -> Vec<Model> {
    let line = [(0, 1), (1, 0), (1, 2), (2, 1)];
    let star = [(0, 1), (1, 0), (0, 2), (2, 0)];
    let one_way = [(0, 1), (0, 2), (1, 2), (2, 0)];
    let on = |edges: [(usize, usize); 4]| {
        let linked = move |from, to| edges.contains(&(from, to));
        let uneven = move |from, to| u64::from(linked(from, to)) * (from + 2 * to + 1) as u64;
        [
            Model::one_block("Neighbor_allgather", [8; 3], linked),
            Model::block_each("Neighbor_alltoall", |from, to| 12 * u64::from(linked(from, to))),
            Model::one_block("Neighbor_allgatherv", [20, 24, 28], linked),
            Model::block_each("Neighbor_alltoallv", |from, to| 4 * uneven(from, to)),
            Model::block_each("Neighbor_alltoallw", |from, to| 2 * uneven(from, to)),
        ]
    };
    [line, star, one_way].into_iter().flat_map(on).collect()
}

fn check_both(mpi: Mpi, form: Form, suffix: &str) {
    let recorded = Recorded::program(mpi, &format!("collectives_{suffix}"));
    check(&recorded, mpi, form, &collectives(), "");
    for rank in 0..3 {
        let roots: Vec<_> = (recorded.ops(rank).into_iter())
            .filter_map(|op| if let Op::Collective { root, .. } = op { root } else { None })
            .collect();
        assert_eq!(roots, vec![WorldRank(2); if form == Form::Persistent { 11 } else { 6 }]);
    }

    let recorded = Recorded::program(mpi, &format!("neighbours_{suffix}"));
    check(
        &recorded,
        mpi,
        form,
        &neighbourhood_collectives(),
        "Cart_create Graph_create Dist_graph_create_adjacent",
    );
}

fn check(recorded: &Recorded, mpi: Mpi, form: Form, models: &[Model], other_calls: &str) {
    let function = |name: &str| match form {
        Form::Blocking => name.to_owned(),
        Form::Nonblocking => format!("I{}", name.to_lowercase()),
        Form::Persistent if mpi == Mpi::OpenMpi4 => format!("MPIX_{name}_init"),
        Form::Persistent => format!("{name}_init"),
    };
    let list = |table: BTreeMap<String, u64>| -> String {
        table.iter().map(|(name, number)| format!(" {name}={number}")).collect()
    };
    let runs: u64 = models.iter().map(|model| model.times(form)).sum();
    let completions = match form {
        Form::Blocking => String::new(),
        Form::Nonblocking => format!("Wait={runs}"),
        Form::Persistent => format!("Start={runs} Wait={runs} Request_free={}", models.len()),
    };

    for rank in 0..3 {
        let (mut counts, mut bytes) = (BTreeMap::new(), BTreeMap::new());
        for model in models {
            *counts.entry(function(model.name)).or_default() += 1;
            let sender = if form == Form::Persistent { "Start".to_owned() } else { function(model.name) };
            *bytes.entry(sender).or_default() += model.times(form) * model.handed[2 - rank as usize];
        }
        let counts = list(counts);
        recorded.assert_counts(
            rank,
            &format!("Init Comm_rank Comm_split Finalize {other_calls} {completions} {counts}"),
        );
        recorded.assert_bytes(rank, &list(bytes));
    }
    assert_eq!(recorded.report.traffic("collective"), matrix(models, form));
    assert_eq!(recorded.report.traffic("p2p"), []);
}

fn matrix(models: &[Model], form: Form) -> Vec<TrafficTuple> {
    let row = |(origin, target): (usize, usize)| {
        let runs = models.iter().flat_map(|model| (0..model.times(form)).map(move |_| model));
        let sizes = runs.map(|model| model.matrix[2 - origin][2 - target]).filter(|&size| size > 0);
        (origin as u64, target as u64, sizes.clone().count() as u64, sizes.sum(), 0)
    };
    [(0, 1), (0, 2), (1, 0), (1, 2), (2, 0), (2, 1)].map(row).into_iter().filter(|row| row.2 > 0).collect()
}

fn ignored_arguments_are_not_read(mpi: Mpi) {
    let recorded = Recorded::program(mpi, "ignored_arguments");
    let both = "Gather=8 Reduce=24 Allgather=28 Alltoall=64 Alltoallv=72 Alltoallw=128 Allreduce=44";
    recorded.assert_bytes(0, &format!("{both} Gatherv=12 Allgatherv=12 Scatter=40 Scatterv=28"));
    recorded.assert_bytes(1, &format!("{both} Gatherv=16 Allgatherv=16"));

    let unrooted = 28 + 32 + 36 + 40 + 48 + 44;
    assert_eq!(
        recorded.report.traffic("collective"),
        [(0, 1, 9, unrooted + 12 + 20 + 16, 0), (1, 0, 10, unrooted + 16 + 8 + 16 + 24, 0)]
    );
    assert_eq!(recorded.report.traffic("rma"), [(0, 1, 2, 0, 56), (1, 0, 2, 0, 56)]);
}
