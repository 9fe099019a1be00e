//! Cartesian, graph and distributed graph topologies.

use std::sync::Arc;

use rankscope_mpi_types::*;
use rankscope_sim_client::{self as client, CollectiveKind, CommRank, MemberContributions, OperationForm};

use crate::communicator::{self, CommObject, publish};
use crate::hints::InfoObject;
use crate::topology::{CartesianGrid, GraphTopology, GridAxis, ProcessTopology, WeightedNeighbors};
use crate::{check, dimensions, group, words};

pub fn topo_test(comm: Comm) -> Result<i32> {
    Ok(match communicator::get(comm)?.topology.as_deref() {
        None => UNDEFINED,
        Some(ProcessTopology::Cartesian(_)) => CART,
        Some(ProcessTopology::Graph(_)) => GRAPH,
        Some(ProcessTopology::Distributed(_)) => DIST_GRAPH,
    })
}

pub fn dims_create(nodes: i32, ndims: i32, dims: Array<i32>) -> Result<()> {
    ensure!(nodes > 0 && ndims >= 0, ERR_DIMS, "{nodes} nodes cannot fill {ndims} dimensions");
    let mut lens = dims.read(ndims as usize)?;
    let mut fixed = lens.iter().filter(|&&len| len != 0);
    let rest = fixed.try_fold(nodes, |rest, &len| (len > 0 && rest % len == 0).then(|| rest / len));
    let free = lens.iter().filter(|&&len| len == 0).count();
    // With every dimension given, the standard asks only that their product divide the nodes. Open MPI asks for more.
    let is_open_mpi = RealMpi::OpenMpi.is_current();
    let factors = match rest {
        Some(_) if free == 0 && ndims > 0 && !is_open_mpi => return Ok(()),
        Some(rest) if free > 0 && is_open_mpi => dimensions::dealt(rest, free),
        Some(rest) if free > 0 || rest == 1 => dimensions::balanced(rest, free),
        _ => return refuse!(ERR_DIMS, "{nodes} nodes cannot fill the dimensions {lens:?}"),
    };
    lens.iter_mut().filter(|len| **len == 0).zip(factors).for_each(|(len, factor)| *len = factor);
    dims.write(&lens)
}

/// Gives the first `size` ranks the topology.
fn create(parent: &CommObject, size: u32, topology: ProcessTopology, hints: InfoObject) -> Result<Comm> {
    let members = match &parent.local {
        all if all.len() == size => all.clone(),
        all => Arc::new(all.members().take(size as usize).collect()),
    };
    let made =
        parent.derive(members).map(|made| made.with_topology(Some(Arc::new(topology))).with_hints(hints));
    publish(made, parent.handler())
}

fn mapped(parent: &CommObject, size: u32) -> i32 {
    if parent.rank.0 < size { parent.rank.0 as i32 } else { UNDEFINED }
}

/// Stores as many as the program has room for.
fn write_some<T: ArrayElement>(
    array: Array<T>,
    room: i32,
    values: impl IntoIterator<Item = T>,
) -> Result<()> {
    (0..check::natural(room, "an array's length")?)
        .zip(values)
        .try_for_each(|(index, value)| array.set(index, value))
}

/// The grid and its number of nodes.
fn read_grid(
    parent: &CommObject,
    ndims: i32,
    dims: Array<i32>,
    periods: Array<bool>,
) -> Result<(CartesianGrid, u32)> {
    ensure!(ndims >= 0, ERR_DIMS, "the number of dimensions is negative");
    let (lens, ranks) = (dims.read(ndims as usize)?, parent.local.len());
    ensure!(lens.iter().all(|&len| len > 0), ERR_DIMS, "the dimensions {lens:?} are not all positive");
    let size = lens.iter().fold(1u32, |size, &len| size.saturating_mul(len as u32));
    ensure!(size <= ranks, ERR_ARG, "the grid {lens:?} needs more than {ranks} ranks");
    let axes =
        lens.iter().zip(periods.read(lens.len())?).map(|(&len, is_periodic)| GridAxis { len, is_periodic });
    Ok((CartesianGrid(axes.collect()), size))
}

fn with_grid<R>(comm: Comm, visit: impl FnOnce(&CommObject, &CartesianGrid) -> Result<R>) -> Result<R> {
    let comm = communicator::get(comm)?;
    let ProcessTopology::Cartesian(grid) = comm.topology()? else {
        return refuse!(ERR_TOPOLOGY, "the topology is not Cartesian");
    };
    visit(&comm, grid)
}

pub fn cart_create(comm: Comm, ndims: i32, dims: Array<i32>, periods: Array<bool>, _: bool) -> Result<Comm> {
    let parent = communicator::intra(comm)?;
    let (grid, size) = read_grid(&parent, ndims, dims, periods)?;
    create(&parent, size, ProcessTopology::Cartesian(grid), InfoObject::default())
}

pub fn cart_map(comm: Comm, ndims: i32, dims: Array<i32>, periods: Array<bool>) -> Result<i32> {
    let parent = communicator::intra(comm)?;
    Ok(mapped(&parent, read_grid(&parent, ndims, dims, periods)?.1))
}

pub fn cartdim_get(comm: Comm) -> Result<i32> {
    with_grid(comm, |_, grid| Ok(grid.0.len() as i32))
}

pub fn cart_get(
    comm: Comm,
    room: i32,
    dims: Array<i32>,
    periods: Array<bool>,
    coords: Array<i32>,
) -> Result<()> {
    with_grid(comm, |comm, grid| {
        write_some(dims, room, grid.0.iter().map(|axis| axis.len))?;
        write_some(periods, room, grid.0.iter().map(|axis| axis.is_periodic))?;
        write_some(coords, room, grid.coordinates(comm.rank.0 as i32))
    })
}

pub fn cart_coords(comm: Comm, rank: i32, room: i32, coords: Array<i32>) -> Result<()> {
    with_grid(comm, |comm, grid| {
        group::rank_in(&comm.local, rank)?;
        write_some(coords, room, grid.coordinates(rank))
    })
}

pub fn cart_rank(comm: Comm, coords: Array<i32>) -> Result<i32> {
    with_grid(comm, |_, grid| {
        grid.0.iter().zip(coords.read(grid.0.len())?).try_fold(0, |rank, (axis, coordinate)| {
            match axis.wrap(coordinate.into()) {
                Some(wrapped) => Ok(rank * axis.len + wrapped),
                None => {
                    refuse!(ERR_ARG, "the coordinate {coordinate} is outside a dimension of {}", axis.len)
                }
            }
        })
    })
}

pub fn cart_shift(comm: Comm, direction: i32, by: i32) -> Result<(i32, i32)> {
    with_grid(comm, |comm, grid| {
        ensure!((direction as usize) < grid.0.len(), ERR_DIMS, "the grid has no direction {direction}");
        let shift = |by| grid.shift(comm.rank.0 as i32, direction as usize, by);
        Ok((shift(-i64::from(by)), shift(by.into())))
    })
}

pub fn cart_sub(comm: Comm, remains: Array<bool>) -> Result<Comm> {
    with_grid(comm, |parent, grid| {
        let (mut kept, mut colour) = (Vec::new(), 0);
        for (index, (&axis, coordinate)) in
            grid.0.iter().zip(grid.coordinates(parent.rank.0 as i32)).enumerate()
        {
            if remains.get(index)? {
                kept.push(axis);
            } else {
                colour = colour * axis.len + coordinate;
            }
        }
        // MPICH 4.0, whose version its programs are told, gives a grid of no dimensions to the first rank alone.
        let is_left_out = kept.is_empty() && colour > 0 && RealMpi::Mpich.is_current();
        let topology = Some(Arc::new(ProcessTopology::Cartesian(CartesianGrid(kept))));
        let part = parent.split((!is_left_out).then_some(colour.into()), 0);
        publish(part.map(|made| made.with_topology(topology)), parent.handler())
    })
}

fn read_graph(
    parent: &CommObject,
    nodes: i32,
    index: Array<i32>,
    edges: Array<i32>,
) -> Result<GraphTopology> {
    let ranks = parent.local.len();
    ensure!(nodes as u32 <= ranks, ERR_ARG, "{ranks} ranks cannot hold a graph of {nodes} nodes");
    let index = index.read(nodes as usize)?;
    ensure!(
        index.is_sorted() && index.first().is_none_or(|&end| end >= 0),
        ERR_ARG,
        "the graph's index decreases"
    );
    let edges = edges.read(index.last().map_or(0, |&end| end as usize))?;
    ensure!(edges.iter().all(|edge| (0..nodes).contains(edge)), ERR_ARG, "an edge leads out of the graph");
    Ok(GraphTopology { index, edges })
}

fn with_graph<R>(comm: Comm, visit: impl FnOnce(&CommObject, &GraphTopology) -> Result<R>) -> Result<R> {
    let comm = communicator::get(comm)?;
    let ProcessTopology::Graph(graph) = comm.topology()? else {
        return refuse!(ERR_TOPOLOGY, "the topology is not a graph");
    };
    visit(&comm, graph)
}

pub fn graph_create(comm: Comm, nodes: i32, index: Array<i32>, edges: Array<i32>, _: bool) -> Result<Comm> {
    let parent = communicator::intra(comm)?;
    create(
        &parent,
        nodes as u32,
        ProcessTopology::Graph(read_graph(&parent, nodes, index, edges)?),
        InfoObject::default(),
    )
}

pub fn graph_map(comm: Comm, nodes: i32, index: Array<i32>, edges: Array<i32>) -> Result<i32> {
    let parent = communicator::intra(comm)?;
    read_graph(&parent, nodes, index, edges).map(|_| mapped(&parent, nodes as u32))
}

pub fn graphdims_get(comm: Comm) -> Result<(i32, i32)> {
    with_graph(comm, |_, graph| Ok((graph.index.len() as i32, graph.edges.len() as i32)))
}

pub fn graph_get(
    comm: Comm,
    index_room: i32,
    edge_room: i32,
    index: Array<i32>,
    edges: Array<i32>,
) -> Result<()> {
    with_graph(comm, |_, graph| {
        write_some(index, index_room, graph.index.iter().copied())?;
        write_some(edges, edge_room, graph.edges.iter().copied())
    })
}

pub fn graph_neighbors_count(comm: Comm, rank: i32) -> Result<i32> {
    with_graph(comm, |comm, graph| Ok(graph.neighbors(group::rank_in(&comm.local, rank)?).len() as i32))
}

pub fn graph_neighbors(comm: Comm, rank: i32, room: i32, neighbors: Array<i32>) -> Result<()> {
    with_graph(comm, |comm, graph| {
        write_some(neighbors, room, graph.neighbors(group::rank_in(&comm.local, rank)?).iter().copied())
    })
}

/// Ranks with their weights.
fn read_ends(
    parent: &CommObject,
    count: i64,
    ranks: Array<i32>,
    weights: Array<i32>,
) -> Result<Vec<(i32, i32)>> {
    let end = |index| {
        let (rank, weight) = (ranks.get(index)?, if weights.is_absent() { 1 } else { weights.get(index)? });
        parent.peer(rank)?;
        check::natural(weight, "a weight").map(|_| (rank, weight))
    };
    (0..check::natural(count, "a degree")?).map(end).collect()
}

#[rustfmt::skip]
pub fn dist_graph_create_adjacent(
    comm: Comm, indegree: i32, sources: Array<i32>, source_weights: Array<i32>,
    outdegree: i32, destinations: Array<i32>, destination_weights: Array<i32>, info: Info, _: bool,
) -> Result<Comm> {
    let parent = communicator::intra(comm)?;
    let edges = WeightedNeighbors {
        sources: read_ends(&parent, indegree.into(), sources, source_weights)?,
        destinations: read_ends(&parent, outdegree.into(), destinations, destination_weights)?,
        is_weighted: !(source_weights.is_absent() && destination_weights.is_absent()),
    };
    create(&parent, parent.local.len(), ProcessTopology::Distributed(edges), InfoObject::given(info)?)
}

#[rustfmt::skip]
pub fn dist_graph_create(
    comm: Comm, n: i32, sources: Array<i32>, degrees: Array<i32>, destinations: Array<i32>, weights: Array<i32>,
    info: Info, _: bool,
) -> Result<Comm> {
    let (parent, hints) = (communicator::intra(comm)?, InfoObject::given(info)?);
    let mut starts = Vec::new();
    for index in 0..check::natural(n, "the number of sources")? {
        let source = group::rank_in(&parent.local, sources.get(index)?)?;
        starts.extend(std::iter::repeat_n(i64::from(source.0), check::natural(degrees.get(index)?, "a degree")?));
    }
    let mut given = Vec::new();
    for (&source, (destination, weight)) in starts.iter().zip(read_ends(&parent, starts.len() as i64, destinations, weights)?) {
        given.extend([source, group::rank_in(&parent.local, destination)?.0.into(), weight.into()]);
    }

    let mut meeting = parent.meet(CollectiveKind::CommCreate, OperationForm::Blocking, words::pack(&given));
    let sorted = meeting.digest(|given| sort_edges(given, parent.local.len()));
    let ends = |list: usize| {
        let range = words::at(sorted, list) as usize..words::at(sorted, list + 1) as usize;
        range.step_by(2).map(|at| (words::at(sorted, at) as i32, words::at(sorted, at + 1) as i32)).collect()
    };
    let own = 2 * parent.rank.index();
    let edges = WeightedNeighbors { sources: ends(own), destinations: ends(own + 1), is_weighted: !weights.is_absent() };
    let made = parent.twin().with_topology(Some(Arc::new(ProcessTopology::Distributed(edges)))).with_hints(hints);
    publish(Some(made), parent.handler())
}

/// From all members' edges, a list of sources and one of destinations for each member, after a table of their bounds.
fn sort_edges(given: &MemberContributions, members: u32) -> client::SharedBuffer {
    let mut lists = vec![Vec::new(); 2 * members as usize];
    for member in (0..members).map(CommRank) {
        for &[source, destination, weight] in
            words::all(given.of_local(member)).collect::<Vec<_>>().as_chunks().0
        {
            lists[2 * destination as usize].extend([source, weight]);
            lists[2 * source as usize + 1].extend([destination, weight]);
        }
    }
    let mut bounds = vec![lists.len() as i64 + 1];
    for (index, list) in lists.iter().enumerate() {
        bounds.push(bounds[index] + list.len() as i64);
    }
    words::pack(&[bounds, lists.concat()].concat())
}

fn with_edges<R>(comm: Comm, visit: impl FnOnce(&WeightedNeighbors) -> Result<R>) -> Result<R> {
    let comm = communicator::get(comm)?;
    let ProcessTopology::Distributed(edges) = comm.topology()? else {
        return refuse!(ERR_TOPOLOGY, "the topology is not a distributed graph");
    };
    visit(edges)
}

pub fn dist_graph_neighbors_count(comm: Comm) -> Result<(i32, i32, bool)> {
    with_edges(comm, |edges| {
        Ok((edges.sources.len() as i32, edges.destinations.len() as i32, edges.is_weighted))
    })
}

#[rustfmt::skip]
pub fn dist_graph_neighbors(
    comm: Comm, source_room: i32, sources: Array<i32>, source_weights: Array<i32>,
    destination_room: i32, destinations: Array<i32>, destination_weights: Array<i32>,
) -> Result<()> {
    with_edges(comm, |edges| {
        let write = |ends: &[(i32, i32)], room, ranks, weights: Array<i32>| {
            write_some(ranks, room, ends.iter().map(|end| end.0))?;
            let has_weights = edges.is_weighted && !weights.is_absent();
            if has_weights { write_some(weights, room, ends.iter().map(|end| end.1)) } else { Ok(()) }
        };
        write(&edges.sources, source_room, sources, source_weights)?;
        write(&edges.destinations, destination_room, destinations, destination_weights)
    })
}
