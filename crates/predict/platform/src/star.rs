//! A zone in which every route goes up from its source to the middle, and down to its destination: SimGrid's
//! routings `Cluster` and `Vivaldi`. In the second, the members' coordinates add to the latency.

use crate::LinkId;
use crate::zone::ZoneVertex;

/// A member of the zone, with its way to the middle and back.
#[derive(Clone, Debug, Default)]
pub(crate) struct StarMember {
    pub name: String,
    pub up: Option<LinkId>,
    pub down: Option<LinkId>,
    /// The route from the member to itself, if one is listed.
    pub loopback: Vec<LinkId>,
    /// The member itself, or the router through which an inner zone is entered.
    pub gateway: Option<ZoneVertex>,
    /// Two in a plane and a height, in milliseconds.
    pub coordinates: Option<[f64; 3]>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct StarZone {
    pub members: Vec<StarMember>,
    /// What every member with links of its own crosses.
    pub backbone: Option<LinkId>,
    pub is_vivaldi: bool,
}

impl StarZone {
    /// Appends the links between two members, each once. Returns the seconds that their distance adds, or
    /// `None` if coordinates are missing.
    pub fn route(&self, from: u32, to: u32, links: &mut Vec<LinkId>) -> Option<f64> {
        let (source, target) = (&self.members[from as usize], &self.members[to as usize]);
        if from == to && !source.loopback.is_empty() {
            links.extend_from_slice(&source.loopback);
        } else {
            let backbone = self.backbone.filter(|_| source.up.is_some() || target.down.is_some());
            let down = target.down.filter(|&down| Some(down) != source.up);
            links.extend([source.up, backbone, down].into_iter().flatten());
        }
        if !self.is_vivaldi {
            return Some(0.0);
        }
        let ([x, y, height], [other_x, other_y, other_height]) = (source.coordinates?, target.coordinates?);
        Some(((x - other_x).hypot(y - other_y) + height.abs() + other_height.abs()) / 1e3)
    }
}
