//! Layouts against type maps that are written out in full, as the standard defines them.

use std::sync::Arc;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use rankscope_mpi_types::*;

use super::arrays::{self, DimensionSelection};
use super::layout::{LayoutBlock, TypeLayout};

/// A layout, and the offset of each of its bytes in order.
type Pair = (Arc<TypeLayout>, Vec<i64>);

fn offsets(layout: &TypeLayout, count: i64) -> Vec<i64> {
    let mut offsets = Vec::new();
    layout.runs(count, &mut |offset, len| offsets.extend(offset..offset + len as i64));
    offsets
}

fn nested() -> impl Strategy<Value = Pair> {
    let leaf =
        prop::sample::select(vec![Datatype::CHAR, Datatype::SHORT, Datatype::DOUBLE]).prop_map(|handle| {
            let layout = super::committed(handle).unwrap();
            (layout.clone(), (0..layout.size).collect::<Vec<_>>())
        });
    leaf.prop_recursive(3, 12, 3, |inner| {
        prop::collection::vec((inner, -4..8i64, 0..3i64, -2..9i64), 0..3).prop_map(|parts| {
            let (mut blocks, mut bytes) = (Vec::new(), Vec::new());
            for ((of, map), displacement, count, stride) in parts {
                bytes.extend(
                    (0..count)
                        .flat_map(|copy| map.iter().map(move |byte| displacement + copy * stride + byte)),
                );
                blocks.push(LayoutBlock { displacement, count, stride, of });
            }
            (Arc::new(TypeLayout::of(blocks).unwrap()), bytes)
        })
    })
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn runs_and_bounds_follow_the_type_map((layout, map) in nested()) {
        let second = map.iter().map(|byte| byte + layout.extent());
        prop_assert_eq!(offsets(&layout, 2), map.iter().copied().chain(second).collect::<Vec<_>>());
        prop_assert_eq!(layout.size, map.len() as i64);
        prop_assert_eq!(layout.true_lb, map.iter().copied().min().unwrap_or(0));
        prop_assert_eq!(layout.true_ub, map.iter().max().map_or(0, |last| last + 1));
    }

    #[test]
    fn a_cyclic_distribution_deals_out_every_element(size in 1..40i64, length in 1..6i32, processes in 1..5i64) {
        for coordinate in 0..processes {
            let selection = DimensionSelection::distributed(size, DISTRIBUTE_CYCLIC, length, processes, coordinate).unwrap();
            let part = arrays::part(vec![selection], ORDER_C, &super::committed(Datatype::BYTE).unwrap()).unwrap();
            let own = (0..size).filter(|index| index / i64::from(length) % processes == coordinate);
            prop_assert_eq!(offsets(&part, 1), own.collect::<Vec<_>>());
            prop_assert_eq!((part.lb, part.extent()), (0, size));
        }
    }
}

#[test]
fn pairs_are_padded_as_c_pads_them() {
    let pair = super::committed(Datatype::SHORT_INT).unwrap();
    assert_eq!((offsets(&pair, 1), pair.extent()), (vec![0, 1, 4, 5, 6, 7], 8));
    assert_eq!(super::committed(Datatype::DOUBLE_INT).unwrap().extent(), 16);
}

#[test]
fn a_length_inside_an_element_has_no_count_of_elements() {
    let pair = super::committed(Datatype::DOUBLE_INT).unwrap();
    let elements = |bytes| pair.convert(bytes, |of| of.size, |of| of.elements);
    assert_eq!([12, 20, 22].map(elements), [Some(2), Some(3), None]);
}
