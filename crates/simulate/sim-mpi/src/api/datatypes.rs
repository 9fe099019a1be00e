//! Making datatypes, and asking about them.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use rankscope_mpi_types::*;

use crate::datatype::ConstructorArgument::{self, Address, Count, Int};
use crate::datatype::arrays::{self, DimensionSelection};
use crate::datatype::basic::{BASICS, TypeClass};
use crate::datatype::layout::{LayoutBlock, TypeLayout, product};
use crate::datatype::{self, DatatypeObject, TYPES, TypeContents};
use crate::{attributes, check};

fn publish(
    layout: impl Into<Arc<TypeLayout>>,
    combiner: i32,
    arguments: Vec<ConstructorArgument>,
    types: Vec<Arc<DatatypeObject>>,
) -> Result<Datatype> {
    let recipe = TypeContents { combiner, arguments, types, is_large_form: is_large_form() };
    TYPES.insert(DatatypeObject::new(layout.into(), Arc::new(recipe), "", false)).map(Datatype)
}

fn block(displacement: i64, length: i64, old: &DatatypeObject) -> Result<LayoutBlock> {
    check::natural(length, "a block's length").map(|_| LayoutBlock::array(displacement, length, &old.layout))
}

pub fn type_contiguous(count: i64, old: Datatype) -> Result<Datatype> {
    check::count(count)?;
    let old = datatype::get(old)?;
    publish(TypeLayout::of([block(0, count, &old)?])?, COMBINER_CONTIGUOUS, vec![Count(count)], vec![old])
}

/// A displacement counts items if it is an [`ConstructorArgument::Count`], and else bytes.
fn bytes(displacement: ConstructorArgument, old: &DatatypeObject) -> Result<i64> {
    if let Count(items) = displacement {
        product(items, old.layout.extent())
    } else {
        Ok(displacement.value())
    }
}

fn strided(
    combiner: i32,
    count: i64,
    length: i64,
    stride: ConstructorArgument,
    old: Datatype,
) -> Result<Datatype> {
    check::count(count)?;
    let old = datatype::get(old)?;
    let of = Arc::new(TypeLayout::of([block(0, length, &old)?])?);
    let layout = TypeLayout::of([LayoutBlock { displacement: 0, count, stride: bytes(stride, &old)?, of }])?;
    publish(layout, combiner, vec![Count(count), Count(length), stride], vec![old])
}

pub fn type_vector(count: i64, length: i64, stride: i64, old: Datatype) -> Result<Datatype> {
    strided(COMBINER_VECTOR, count, length, Count(stride), old)
}

pub fn type_create_hvector(count: i64, length: i64, stride: i64, old: Datatype) -> Result<Datatype> {
    strided(COMBINER_HVECTOR, count, length, Address(stride), old)
}

fn read(
    array: Array<i64>,
    count: i64,
    kind: fn(i64) -> ConstructorArgument,
) -> Result<Vec<ConstructorArgument>> {
    (0..check::count(count)?).map(|index| array.get(index).map(kind)).collect()
}

/// A list of one length or one datatype serves all blocks.
fn listed(
    combiner: i32,
    lengths: Vec<ConstructorArgument>,
    displacements: Vec<ConstructorArgument>,
    types: Vec<Arc<DatatypeObject>>,
) -> Result<Datatype> {
    let blocks = displacements.iter().zip(lengths.iter().cycle()).zip(types.iter().cycle());
    let blocks =
        blocks.map(|((&displacement, length), old)| block(bytes(displacement, old)?, length.value(), old));
    let layout = TypeLayout::of(blocks.collect::<Result<Vec<_>>>()?)?;
    let layout = if combiner == COMBINER_STRUCT { layout.padded() } else { layout };
    publish(
        layout,
        combiner,
        [vec![Count(displacements.len() as i64)], lengths, displacements].concat(),
        types,
    )
}

pub fn type_indexed(
    count: i64,
    lengths: Array<i64>,
    displacements: Array<i64>,
    old: Datatype,
) -> Result<Datatype> {
    listed(
        COMBINER_INDEXED,
        read(lengths, count, Count)?,
        read(displacements, count, Count)?,
        vec![datatype::get(old)?],
    )
}

pub fn type_create_hindexed(
    count: i64,
    lengths: Array<i64>,
    displacements: Array<i64>,
    old: Datatype,
) -> Result<Datatype> {
    listed(
        COMBINER_HINDEXED,
        read(lengths, count, Count)?,
        read(displacements, count, Address)?,
        vec![datatype::get(old)?],
    )
}

pub fn type_create_indexed_block(
    count: i64,
    length: i64,
    displacements: Array<i64>,
    old: Datatype,
) -> Result<Datatype> {
    listed(
        COMBINER_INDEXED_BLOCK,
        vec![Count(length)],
        read(displacements, count, Count)?,
        vec![datatype::get(old)?],
    )
}

pub fn type_create_hindexed_block(
    count: i64,
    length: i64,
    displacements: Array<i64>,
    old: Datatype,
) -> Result<Datatype> {
    listed(
        COMBINER_HINDEXED_BLOCK,
        vec![Count(length)],
        read(displacements, count, Address)?,
        vec![datatype::get(old)?],
    )
}

pub fn type_create_struct(
    count: i64,
    lengths: Array<i64>,
    displacements: Array<i64>,
    types: Array<Datatype>,
) -> Result<Datatype> {
    let types = types.read(check::count(count)?)?.into_iter().map(datatype::get).collect::<Result<_>>()?;
    listed(COMBINER_STRUCT, read(lengths, count, Count)?, read(displacements, count, Address)?, types)
}

pub fn type_create_subarray(
    ndims: i32,
    sizes: Array<i64>,
    subsizes: Array<i64>,
    starts: Array<i64>,
    order: i32,
    old: Datatype,
) -> Result<Datatype> {
    let (old, dimensions) = (datatype::get(old)?, check::natural(ndims, "the number of dimensions")?);
    let select =
        |index| DimensionSelection::range(sizes.get(index)?, starts.get(index)?, subsizes.get(index)?);
    let layout = arrays::part((0..dimensions).map(select).collect::<Result<_>>()?, order, &old.layout)?;
    let [sizes, subsizes, starts] = [sizes, subsizes, starts].map(|array| read(array, ndims.into(), Count));
    let arguments = [vec![Int(ndims)], sizes?, subsizes?, starts?, vec![Int(order)]].concat();
    publish(layout, COMBINER_SUBARRAY, arguments, vec![old])
}

#[rustfmt::skip]
pub fn type_create_darray(
    size: i32, rank: i32, ndims: i32, gsizes: Array<i64>, distribs: Array<i32>, dargs: Array<i32>, psizes: Array<i32>,
    order: i32, old: Datatype,
) -> Result<Datatype> {
    let (old, dimensions) = (datatype::get(old)?, check::natural(ndims, "the number of dimensions")?);
    ensure!((0..size).contains(&rank), ERR_ARG, "there is no rank {rank} among {size}");
    let (distribs, dargs, psizes) = (distribs.read(dimensions)?, dargs.read(dimensions)?, psizes.read(dimensions)?);
    let processes = psizes.iter().try_fold(1i32, |product, &len| product.checked_mul(len).filter(|_| len > 0));
    ensure!(processes == Some(size), ERR_ARG, "the grid {psizes:?} does not have {size} processes");
    let mut stride = size;
    let select = |index: usize| {
        let processes = psizes[index];
        stride /= processes;
        let coordinate = rank / stride % processes;
        DimensionSelection::distributed(gsizes.get(index)?, distribs[index], dargs[index], processes.into(), coordinate.into())
    };
    let layout = arrays::part((0..dimensions).map(select).collect::<Result<_>>()?, order, &old.layout)?;
    let mut arguments = [vec![Int(size), Int(rank), Int(ndims)], read(gsizes, ndims.into(), Count)?].concat();
    arguments.extend([distribs, dargs, psizes, vec![order]].concat().into_iter().map(Int));
    publish(layout, COMBINER_DARRAY, arguments, vec![old])
}

pub fn type_create_resized(old: Datatype, lb: i64, extent: i64) -> Result<Datatype> {
    let old = datatype::get(old)?;
    let layout = TypeLayout::of([block(0, 1, &old)?])?.resized(lb, extent)?;
    publish(layout, COMBINER_RESIZED, vec![Address(lb), Address(extent)], vec![old])
}

pub fn type_dup(handle: Datatype) -> Result<Datatype> {
    let old = datatype::get(handle)?;
    let is_committed = old.is_committed.load(Ordering::Relaxed);
    let mut new = publish(old.layout.clone(), COMBINER_DUP, Vec::new(), vec![old])?;
    datatype::get(new)?.is_committed.store(is_committed, Ordering::Relaxed);
    if let Err(error) = attributes::copy_all(ObjectHandle::Datatype(handle), ObjectHandle::Datatype(new)) {
        return type_free(&mut new).and(Err(error));
    }
    Ok(new)
}

pub fn type_commit(datatype: &mut Datatype) -> Result<()> {
    datatype::get(*datatype).map(|found| found.is_committed.store(true, Ordering::Relaxed))
}

pub fn type_free(datatype: &mut Datatype) -> Result<()> {
    ensure!(
        datatype::get(*datatype)?.permanent.get().is_none(),
        ERR_TYPE,
        "a predefined datatype cannot be freed"
    );
    attributes::delete_all(ObjectHandle::Datatype(*datatype))?;
    TYPES.remove(datatype.0).map(|_| *datatype = Datatype::NULL)
}

/// The datatype of a Fortran kind. Equal arguments give the same handle.
fn of_kind(combiner: i32, arguments: Vec<ConstructorArgument>, like: Option<Datatype>) -> Result<Datatype> {
    let Some(like) = like else { return refuse!(ERR_ARG, "no kind has that precision and range") };
    let is_same = |recipe: &TypeContents| recipe.combiner == combiner && recipe.arguments == arguments;
    if let Some(known) =
        TYPES.find_map(|known| known.permanent.get().copied().filter(|_| is_same(&known.recipe)))
    {
        return Ok(known);
    }
    let mut new = publish(datatype::committed(like)?, combiner, arguments, Vec::new())?;
    datatype::get(new)?.permanent.get_or_init(|| new);
    type_commit(&mut new).map(|()| new)
}

/// Which of gfortran's four real kinds is the first with this precision and range.
fn real_kind(precision: i32, range: i32) -> Option<usize> {
    let kinds = [(6, 37), (15, 307), (18, 4931), (33, 4931)];
    kinds
        .iter()
        .position(|kind| precision <= kind.0 && range <= kind.1)
        .filter(|_| (precision, range) != (UNDEFINED, UNDEFINED))
}

pub fn type_create_f90_real(precision: i32, range: i32) -> Result<Datatype> {
    let kinds = [Datatype::REAL4, Datatype::REAL8, Datatype::LONG_DOUBLE, Datatype::REAL16];
    of_kind(
        COMBINER_F90_REAL,
        vec![Int(precision), Int(range)],
        real_kind(precision, range).map(|kind| kinds[kind]),
    )
}

pub fn type_create_f90_complex(precision: i32, range: i32) -> Result<Datatype> {
    let kinds =
        [Datatype::COMPLEX8, Datatype::COMPLEX16, Datatype::C_LONG_DOUBLE_COMPLEX, Datatype::COMPLEX32];
    of_kind(
        COMBINER_F90_COMPLEX,
        vec![Int(precision), Int(range)],
        real_kind(precision, range).map(|kind| kinds[kind]),
    )
}

const INTEGERS: [Datatype; 5] =
    [Datatype::INTEGER1, Datatype::INTEGER2, Datatype::INTEGER4, Datatype::INTEGER8, Datatype::INTEGER16];

pub fn type_create_f90_integer(range: i32) -> Result<Datatype> {
    let kind = [2, 4, 9, 18, 38].iter().position(|&digits| range <= digits);
    of_kind(COMBINER_F90_INTEGER, vec![Int(range)], kind.map(|kind| INTEGERS[kind]))
}

pub fn type_match_size(class: i32, size: i32) -> Result<Datatype> {
    let candidates: &[_] = match class {
        TYPECLASS_INTEGER => &INTEGERS,
        TYPECLASS_REAL => &[Datatype::REAL4, Datatype::REAL8, Datatype::REAL16],
        TYPECLASS_COMPLEX => &[Datatype::COMPLEX8, Datatype::COMPLEX16, Datatype::COMPLEX32],
        _ => return refuse!(ERR_ARG, "{class} is no class of types"),
    };
    let found = candidates.iter().copied().find(|&candidate| type_size(candidate) == Ok(size.into()));
    found.map_or_else(|| refuse!(ERR_ARG, "no type of that class has {size} bytes"), Ok)
}

pub fn type_get_value_index(value: Datatype, index: Datatype) -> Result<Datatype> {
    datatype::get(value).and(datatype::get(index))?;
    Ok(BASICS
        .iter()
        .find(|basic| basic.class == TypeClass::Pair(value, index))
        .map_or(Datatype::NULL, |pair| pair.handle))
}

pub fn type_size(datatype: Datatype) -> Result<i64> {
    Ok(datatype::get(datatype)?.layout.size)
}

pub fn type_get_extent(datatype: Datatype) -> Result<(i64, i64)> {
    datatype::get(datatype).map(|found| (found.layout.lb, found.layout.extent()))
}

pub fn type_get_true_extent(datatype: Datatype) -> Result<(i64, i64)> {
    datatype::get(datatype).map(|found| (found.layout.true_lb, found.layout.true_ub - found.layout.true_lb))
}

/// A recipe's integers, addresses and large counts.
fn sorted(recipe: &TypeContents) -> Result<[Vec<i64>; 3]> {
    let mut lists = [const { Vec::new() }; 3];
    for &argument in &recipe.arguments {
        let list = match (argument, recipe.is_large_form) {
            (Int(_), _) | (Count(_), false) => 0,
            (Address(_), false) => 1,
            (Count(_) | Address(_), true) => 2,
        };
        lists[list].push(argument.value());
    }
    ensure!(
        is_large_form() || lists[2].is_empty(),
        ERR_TYPE,
        "a datatype made with large counts needs the _c form"
    );
    Ok(lists)
}

pub fn type_get_envelope(datatype: Datatype) -> Result<(i64, i64, i64, i64, i32)> {
    let recipe = &datatype::get(datatype)?.recipe;
    let [integers, addresses, counts] = sorted(recipe)?.map(|list| list.len() as i64);
    Ok((integers, addresses, counts, recipe.types.len() as i64, recipe.combiner))
}

#[rustfmt::skip]
pub fn type_get_contents(
    datatype: Datatype, max_integers: i64, max_addresses: i64, max_counts: i64, max_datatypes: i64,
    integers: Array<i32>, addresses: Array<i64>, counts: Array<i64>, datatypes: Array<Datatype>,
) -> Result<()> {
    let recipe = &datatype::get(datatype)?.recipe;
    ensure!(recipe.combiner != COMBINER_NAMED, ERR_TYPE, "a named datatype has no contents");
    let lists = sorted(recipe)?;
    let needed = lists.iter().map(Vec::len).chain([recipe.types.len()]);
    let mut rooms = needed.zip([max_integers, max_addresses, max_counts, max_datatypes]);
    ensure!(rooms.all(|(needed, room)| needed as i64 <= room), ERR_ARG, "an array is too short for the contents");
    integers.write(&lists[0].iter().map(|&integer| integer as i32).collect::<Vec<_>>())?;
    addresses.write(&lists[1])?;
    counts.write(&lists[2])?;
    datatypes.write(&recipe.types.iter().map(|old| old.publish_copy()).collect::<Result<Vec<_>>>()?)
}
