//! What zones with the routings `Cluster` and `Vivaldi` hold: `<cabinet>`, `<backbone>`, `<host_link>`, `<peer>`.

use super::PlatformReader;
use super::cluster::radical;
use super::element::XmlElement;
use crate::star::StarZone;
use crate::zone::{Routing, ZoneVertex};
use crate::{Error, Link, units};

impl PlatformReader {
    /// The zone, for an element that only a zone of this routing may hold.
    fn star(&mut self, element: XmlElement, zone: u32, is_vivaldi: bool) -> Result<&mut StarZone, Error> {
        match &mut self.platform.zones[zone as usize].routing {
            Routing::Star(star) if star.is_vivaldi == is_vivaldi => Ok(star),
            _ => Err(element.error(format!(
                "<{}> belongs in a zone with routing=\"{}\"",
                element.name(),
                if is_vivaldi { "Vivaldi" } else { "Cluster" }
            ))),
        }
    }

    pub(super) fn cabinet(&mut self, element: XmlElement, zone: u32) -> Result<(), Error> {
        self.star(element, zone, false)?;
        element.allow(&["id", "prefix", "suffix", "radical", "speed", "bw", "lat"])?;
        let (prefix, suffix) = (element.text("prefix")?, element.text("suffix")?);
        let numbers = element.required("radical", radical)?;
        self.make_room(element, numbers.len() as u32, 2 * numbers.len() as u64)?;
        let (bandwidth, latency) =
            (element.required("bw", units::bandwidth)?, element.required("lat", units::seconds)?);
        let (host, link) = (self.hardware(element)?, Link { bandwidth, latency, is_fatpipe: false });
        for number in numbers {
            let name = format!("{prefix}{number}{suffix}");
            let point = self.vertex(element, &name, zone, false)?;
            self.add_host(host.clone(), point);
            self.add_own_links(element, &name, point, [link; 2])?;
        }
        Ok(())
    }

    pub(super) fn peer(&mut self, element: XmlElement, zone: u32) -> Result<(), Error> {
        self.star(element, zone, true)?;
        let attributes = "id speed bw_in bw_out lat coordinates speed_file availability_file state_file";
        element.allow(&attributes.split(' ').collect::<Vec<_>>())?;
        self.make_room(element, 1, 2)?;
        if element.optional("lat", units::seconds)?.is_some_and(|latency| latency > 0.0) {
            self.leave_out("the lat of a <peer>", |cause| element.error_at("lat", cause));
        }
        let link = |bandwidth| {
            let bandwidth = element.required(bandwidth, units::bandwidth)?;
            Ok::<_, Error>(Link { bandwidth, latency: 0.0, is_fatpipe: false })
        };
        let name = element.text("id")?;
        let point = self.vertex(element, name, zone, false)?;
        let host = self.hardware(element)?;
        let host = self.add_host(host, point);
        self.host_profiles(element, host)?;
        self.add_own_links(element, name, point, [link("bw_out")?, link("bw_in")?])
    }

    /// Makes the links up from a host and down to it, under SimGrid's names.
    fn add_own_links(
        &mut self,
        element: XmlElement,
        host: &str,
        point: ZoneVertex,
        [up, down]: [Link; 2],
    ) -> Result<(), Error> {
        let up = self.add_named_link(element, format!("link_{host}_UP"), up)?;
        let down = self.add_named_link(element, format!("link_{host}_DOWN"), down)?;
        let member =
            &mut self.star(element, point.zone, element.name() == "peer")?.members[point.vertex as usize];
        (member.up, member.down) = (Some(up), Some(down));
        Ok(())
    }

    pub(super) fn backbone(&mut self, element: XmlElement, zone: u32) -> Result<(), Error> {
        element.allow(&["id", "bandwidth", "latency"])?;
        let [link, _] = self.link(element)?;
        match self.star(element, zone, false)?.backbone.replace(link) {
            Some(_) => Err(element.error("a zone has one <backbone>")),
            None => Ok(()),
        }
    }

    pub(super) fn host_link(&mut self, element: XmlElement, zone: u32) -> Result<(), Error> {
        element.allow(&["id", "up", "down"])?;
        element.expect_no_children()?;
        let vertex = element.required("id", |name| match self.points.get(name) {
            Some(named) if named.point.zone == zone && !named.is_zone => Ok(named.point.vertex),
            _ => Err(format!("this zone has no host named {name:?}")),
        })?;
        let [up, _] = element.required("up", |name| self.named_link(name))?;
        let [_, down] = element.required("down", |name| self.named_link(name))?;
        let member = &mut self.star(element, zone, false)?.members[vertex as usize];
        member.down = Some(down);
        match member.up.replace(up) {
            Some(_) => Err(element.error_at("id", "this host already has its links")),
            None => Ok(()),
        }
    }

    /// Gives each member of a Vivaldi zone its coordinates. An inner zone has those of its gateway, which is
    /// known by its name.
    pub(super) fn locate_members(&mut self, zone: u32) {
        let Routing::Star(star) = &self.platform.zones[zone as usize].routing else { return };
        if !star.is_vivaldi {
            return;
        }
        let gateways = star.members.iter().zip(0..).map(|(member, vertex)| {
            member.gateway.or_else(|| {
                let router =
                    self.points.get(&format!("router_{}", member.name)).filter(|named| !named.is_zone)?;
                self.platform.holds(ZoneVertex { zone, vertex }, router.point).then_some(router.point)
            })
        });
        let gateways: Vec<_> = gateways.collect();
        let Routing::Star(star) = &mut self.platform.zones[zone as usize].routing else { return };
        for (member, gateway) in star.members.iter_mut().zip(gateways) {
            member.gateway = gateway;
            member.coordinates = gateway.and_then(|point| self.coordinates.get(&point).copied());
        }
    }
}

/// Reads Vivaldi coordinates, such as `25.5 9.4 1.4`.
pub(super) fn coordinates(text: &str) -> Result<[f64; 3], String> {
    let numbers =
        text.split_whitespace().map(|word| word.parse().ok().filter(|number: &f64| number.is_finite()));
    let numbers = numbers.collect::<Option<Vec<_>>>().and_then(|numbers| numbers.try_into().ok());
    numbers
        .ok_or_else(|| format!("{text:?} is not three numbers with spaces between them, as in 25.5 9.4 1.4"))
}
