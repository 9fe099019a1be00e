//! A torus: each host has one cable in each dimension, to the next host round the ring.

use super::{CableDirection, RouteBuilder, counts, product};

#[derive(Clone, Debug)]
pub(crate) struct Torus {
    /// The first varies fastest in a host's number. Those of size 1 have no cables and are left out.
    sizes: Vec<u32>,
}

impl Torus {
    /// Reads `d1,d2,...`.
    pub fn parse(parameters: &str) -> Result<Self, String> {
        let mut sizes = counts(parameters)?;
        sizes.retain(|size| *size > 1);
        product(&sizes)?;
        Ok(Self { sizes })
    }

    pub fn hosts(&self) -> u32 {
        self.sizes.iter().product()
    }

    pub(super) fn cables(&self) -> u64 {
        u64::from(self.hosts()) * self.sizes.len() as u64
    }

    pub(super) fn ends(&self, cable: u32) -> [u32; 2] {
        let dimensions = self.sizes.len() as u32;
        let (host, dimension) = (cable / dimensions, (cable % dimensions) as usize);
        let (stride, size) = (self.sizes[..dimension].iter().product::<u32>(), self.sizes[dimension]);
        let place = host / stride % size;
        [host, host - place * stride + (place + 1) % size * stride]
    }

    /// One dimension after the other, the shorter way round.
    pub(super) fn route(&self, from: u32, to: u32, route: &mut RouteBuilder) {
        let dimensions = self.sizes.len() as u32;
        let (mut host, mut stride) = (from, 1);
        for (dimension, &size) in (0..).zip(&self.sizes) {
            let (mut place, goal, half) = (from / stride % size, to / stride % size, size / 2);
            let origin = host - place * stride;
            // Half way round is forwards, as in SimGrid, except from the middle of the ring to its start.
            let is_forwards =
                (place < goal && goal <= place + half) || (place > half && place + half >= goal + size);
            while place != goal {
                route.pass(host);
                if is_forwards {
                    route.cross(host * dimensions + dimension, CableDirection::Up);
                    place = if place + 1 == size { 0 } else { place + 1 };
                    host = origin + place * stride;
                } else {
                    place = if place == 0 { size - 1 } else { place - 1 };
                    host = origin + place * stride;
                    route.cross(host * dimensions + dimension, CableDirection::Down);
                }
            }
            stride *= size;
        }
        route.pass(to);
    }
}
