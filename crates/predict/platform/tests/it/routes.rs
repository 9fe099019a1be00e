//! Routes, against those of SimGrid's own library.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;

use rankscope_platform::{HostId, LinkId, Platform};

use crate::{cluster, dice, document, file, read, route_names};

static ORACLE: LazyLock<PathBuf> = LazyLock::new(|| {
    let program = PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join("simgrid_routes");
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/it/simgrid_routes.c");
    let status = Command::new("cc").args([source, "-lsimgrid", "-o"]).arg(&program).status().unwrap();
    assert!(status.success(), "SimGrid is missing: run scripts/setup");
    program
});

/// For each link, its figures and the pairs of hosts that use it. Two platforms with the same set of these
/// behave alike, whatever they call their links.
#[derive(Default)]
struct Uses(BTreeMap<String, (String, Vec<String>)>);

impl Uses {
    fn add(&mut self, from: &str, to: &str, link: &str, bandwidth: f64, latency: f64, is_fatpipe: bool) {
        let figures = format!("{bandwidth:.9e} {latency:.9e} {is_fatpipe}");
        self.0.entry(link.into()).or_insert((figures, Vec::new())).1.push(format!("{from}>{to}"));
    }

    fn unnamed(self) -> Vec<(String, Vec<String>)> {
        let mut links: Vec<_> = self.0.into_values().collect();
        links.iter_mut().for_each(|(_, pairs)| pairs.sort());
        links.sort();
        links
    }
}

#[track_caller]
fn assert_routes_as_simgrid(body: &str) {
    let file = file(document(body));
    let output = Command::new(&*ORACLE).arg(file.path()).output().unwrap();
    assert!(output.status.success(), "{body}\n{}", String::from_utf8_lossy(&output.stderr));
    let mut theirs = Uses::default();
    for line in String::from_utf8(output.stdout).unwrap().lines() {
        let words: Vec<_> = line.split(' ').collect();
        for link in &words[2..] {
            let [name, bandwidth, latency, fatpipe] = link.split(',').collect::<Vec<_>>()[..] else {
                panic!()
            };
            theirs.add(
                words[0],
                words[1],
                name,
                bandwidth.parse().unwrap(),
                latency.parse().unwrap(),
                fatpipe == "1",
            );
        }
    }

    let platform = Platform::read(file.path()).unwrap_or_else(|error| panic!("{error}"));
    let names: BTreeSet<_> =
        (0..platform.links().len() as u32).map(|link| platform.link_name(LinkId(link))).collect();
    assert_eq!(names.len(), platform.links().len(), "two links have one name: {body}");
    let hosts =
        (0..platform.hosts().len() as u32).map(|host| (HostId(host), platform.host_name(HostId(host))));
    let hosts: Vec<_> = hosts.collect();
    let mut ours = Uses::default();
    for ((from, from_name), (to, to_name)) in
        hosts.iter().flat_map(|from| hosts.iter().map(move |to| (from, to)))
    {
        let mut route = Vec::new();
        platform.route(*from, *to, &mut route).unwrap();
        for id in route {
            let link = platform.links()[id.index()];
            ours.add(from_name, to_name, &id.0.to_string(), link.bandwidth, link.latency, link.is_fatpipe);
        }
    }
    let (ours, theirs) = (ours.unnamed(), theirs.unnamed());
    ours.iter().zip(&theirs).for_each(|(ours, theirs)| assert_eq!(ours, theirs, "{body}"));
    assert_eq!(ours.len(), theirs.len(), "{body}");
}

const LOOPBACK: &str = "loopback_bw='7GBps' loopback_lat='3ns'";

fn assert_topology(topology: &str, parameters: &str, hosts: u32) {
    // SimGrid has no route from a torus's host to itself without a loopback.
    let plain = if topology == "TORUS" { LOOPBACK } else { "" };
    for extras in [
        plain,
        &format!("sharing_policy='SHARED' limiter_link='3GBps' {LOOPBACK}"),
        &format!("limiter_link='3GBps' {plain}"),
    ] {
        let more = format!("topology='{topology}' topo_parameters='{parameters}' {extras}");
        assert_routes_as_simgrid(&cluster("n", &format!("5-{}", hosts + 4), &more));
    }
}

#[test]
fn flat_clusters() {
    for sharing in ["SHARED", "SPLITDUPLEX"] {
        for backbone in ["", "bb_bw='5GBps' bb_lat='2us'", "bb_bw='5GBps' bb_sharing_policy='FATPIPE'"] {
            for extras in ["", LOOPBACK, "limiter_link='3GBps'"] {
                let more = format!("sharing_policy='{sharing}' {backbone} {extras}");
                assert_routes_as_simgrid(&cluster("n", "0-2,7,10-11", &more));
            }
        }
    }
}

#[test]
fn fat_trees() {
    assert_topology("FAT_TREE", "1;5;2;2", 5);
    assert_topology("FAT_TREE", "2;4,4;1,2;1,2", 16);
    assert_topology("FAT_TREE", "2;3,5;2,2;3,2", 15);
    assert_topology("FAT_TREE", "3;5,3,3;2,2,2;2,3,4", 45);
}

#[test]
fn tori() {
    assert_topology("TORUS", "3,2,2", 12);
    assert_topology("TORUS", "6,5", 30);
    assert_topology("TORUS", "4,1,4", 16);
}

#[test]
fn dragonflies() {
    assert_topology("DRAGONFLY", "2,1;3,1;4,1;2", 48);
    assert_topology("DRAGONFLY", "3,4;2,3;3,2;1", 18);
    assert_topology("DRAGONFLY", "1,1;1,1;1,1;3", 3);
}

/// Hosts and routers with routes of one or two links, so that many paths tie.
fn random_zone(id: &str, routing: &str, seed: u64) -> String {
    const VERTICES: u32 = 12;
    let mut roll = dice(seed);
    let mut vertices = String::new();
    for vertex in 0..VERTICES {
        vertices += &match vertex % 3 {
            2 => format!("<router id='{id}{vertex}'/>"),
            _ => format!("<host id='{id}{vertex}' speed='1Gf'/>"),
        };
    }
    let mut pairs: BTreeSet<_> = (1..VERTICES).map(|vertex| (vertex, roll(vertex))).collect();
    let others = (0..VERTICES).flat_map(|from| (0..from).map(move |to| (from, to)));
    pairs.extend(others.filter(|_| routing == "Full" || roll(7) == 0));
    pairs.insert((3, 3));
    let mut pairs: Vec<_> = pairs.into_iter().collect();
    pairs.sort_by_cached_key(|_| roll(1000));

    let (mut links, mut routes) = (String::new(), String::new());
    for (from, to) in pairs {
        let is_symmetrical = from != to && roll(4) > 0;
        let ways = [(from, to), (to, from)];
        for (from, to) in &ways[..if is_symmetrical || from == to { 1 } else { 2 }] {
            let symmetrical = if is_symmetrical { "YES" } else { "NO" };
            routes += &format!("<route src='{id}{from}' dst='{id}{to}' symmetrical='{symmetrical}'>");
            for hop in 0..=roll(3) / 2 {
                let name = format!("{id}-{from}-{to}-{hop}");
                let (sharing, direction) =
                    [("SHARED", "NONE"), ("FATPIPE", "NONE"), ("SPLITDUPLEX", "UP"), ("SPLITDUPLEX", "DOWN")]
                        [roll(4) as usize];
                let bandwidth = 1 + roll(99);
                links += &format!(
                    "<link id='{name}' bandwidth='{bandwidth}Mbps' latency='1ms' sharing_policy='{sharing}'/>"
                );
                routes += &format!("<link_ctn id='{name}' direction='{direction}'/>");
            }
            routes += "</route>\n";
        }
    }
    format!("<zone id='{id}' routing='{routing}'>{vertices}\n{links}\n{routes}</zone>")
}

#[test]
fn listed_routes_and_shortest_paths() {
    for routing in ["Full", "Floyd", "Dijkstra", "DijkstraCache"] {
        (0..8).for_each(|seed| assert_routes_as_simgrid(&random_zone("v", routing, seed)));
    }
}

fn zone_routes(routes: &[[&str; 4]]) -> String {
    let links = routes.iter().map(|[from, _, to, _]| {
        format!("<link id='{from}-{to}' bandwidth='9GBps' latency='5us' sharing_policy='SPLITDUPLEX'/>")
    });
    let routes = routes.iter().map(|[from, exit, to, entry]| {
        format!(
            "<zoneRoute src='{from}' gw_src='{exit}' dst='{to}' gw_dst='{entry}'>\
             <link_ctn id='{from}-{to}' direction='UP'/></zoneRoute>"
        )
    });
    links.chain(routes).collect()
}

#[test]
fn nested_zones() {
    let tree = "topology='FAT_TREE' topo_parameters='2;3,3;1,2;2,2'";
    let site = [
        cluster("a", "0-2", "bb_bw='2GBps' limiter_link='3GBps'"),
        cluster("b", "0-2", "router_id='gate' sharing_policy='SHARED'"),
        zone_routes(&[["a", "aa_router", "b", "gate"]]),
    ];
    let world = [
        format!("<zone id='site' routing='Full'>{}</zone>", site.concat()),
        random_zone("v", "Dijkstra", 1),
        "<zone id='lone' routing='Full'><host id='one' speed='1f'/></zone>".into(),
        cluster("s", "0-8", tree),
        cluster("t", "0-8", tree),
        zone_routes(&[
            ["site", "gate", "v", "v2"],
            ["v", "v7", "lone", "one"],
            ["lone", "one", "s", "s1"],
            ["s", "s8", "t", "t0"],
            ["t", "t0", "site", "aa_router"],
        ]),
    ];
    assert_routes_as_simgrid(&format!("<zone id='world' routing='Floyd'>{}</zone>", world.concat()));
}

#[test]
fn dijkstra_crosses_inner_zones() {
    let clusters = ["a", "b", "c"].map(|id| cluster(id, "0-1", "")).concat();
    let routes = zone_routes(&[["a", "aa_router", "b", "b0"], ["b", "b1", "c", "cc_router"]]);
    let platform = read(&format!("<zone id='world' routing='Dijkstra'>{clusters}{routes}</zone>")).unwrap();
    assert_eq!(
        route_names(&platform, 5, 0),
        "c_link_1_UP b-c_DOWN b_link_1_UP b_link_0_DOWN a-b_DOWN a_link_0_DOWN"
    );
}

#[test]
fn links_are_named_for_their_ends() {
    let names = |topology: &str, parameters: &str, last: u32| {
        let more = format!("topology='{topology}' topo_parameters='{parameters}'");
        route_names(&read(&cluster("n", &format!("0-{last}"), &more)).unwrap(), 0, last)
            .replace("n_link_from_", "")
    };
    assert_eq!(names("TORUS", "3,2", 5), "2_to_0_DOWN 2_to_5_UP");
    assert_eq!(
        names("FAT_TREE", "2;2,2;1,2;1,2", 3),
        "0_to_switch1.0_UP switch1.0_to_switch2.1_cable1_UP switch1.1_to_switch2.1_cable0_DOWN 3_to_switch1.1_DOWN"
    );
    assert_eq!(
        names("DRAGONFLY", "2,1;2,1;3,1;1", 11),
        "0_to_router0.0.0_UP router0.0.0_to_router0.0.1_UP router0.0.1_to_router1.0.0_UP \
         router1.0.0_to_router1.0.2_UP router1.0.2_to_router1.1.2_UP 11_to_router1.1.2_DOWN"
    );
}

#[test]
fn a_torus_without_loopbacks_takes_the_default_one() {
    let mut platform = read(&cluster("n", "0-3", "topology='TORUS' topo_parameters='2,2'")).unwrap();
    platform.set_loopback(5.0, 6.0);
    let mut route = Vec::new();
    platform.route(HostId(2), HostId(2), &mut route).unwrap();
    let links: Vec<_> = route.iter().map(|link| platform.links()[link.index()]).collect();
    assert_eq!(links, [rankscope_platform::Link { bandwidth: 5.0, latency: 6.0, is_fatpipe: true }]);
}

#[test]
fn links_follow_the_hosts_and_not_their_square() {
    let more = "topology='FAT_TREE' topo_parameters='3;64,64,32;1,32,32;1,1,1'";
    let platform = read(&cluster("n", "0-131071", more)).unwrap();
    assert_eq!(platform.links().len(), 1 + 2 * (131_072 + 2048 * 32 + 1024 * 32));
    assert_eq!(route_names(&platform, 0, 131_071).split(' ').count(), 6);
}

fn cabinet_zone(id: &str, backbone: &str) -> String {
    format!(
        "<zone id='{id}' routing='Cluster'>
         <cabinet id='k' prefix='{id}' suffix='.x' radical='1-2,5' speed='1Gf' bw='1GBps' lat='1us'/>
         <router id='{id}r'/><host id='{id}h' speed='1Gf'/><host id='{id}i' speed='1Gf'/>
         <link id='{id}l' bandwidth='2GBps' latency='2us' sharing_policy='SPLITDUPLEX'/>
         <link id='{id}m' bandwidth='3GBps' latency='3us'/>
         <host_link id='{id}h' up='{id}l_UP' down='{id}l_DOWN'/><host_link id='{id}i' up='{id}m' down='{id}m'/>
         {backbone}</zone>"
    )
}

#[test]
fn zones_of_cabinets() {
    let zones =
        cabinet_zone("a", "<backbone id='bb' bandwidth='5GBps' latency='4us'/>") + &cabinet_zone("b", "");
    let routes = zone_routes(&[["a", "ar", "b", "bh"]]);
    assert_routes_as_simgrid(&format!("<zone id='world' routing='Full'>{zones}{routes}</zone>"));
}

#[test]
fn bypasses_between_hosts_and_between_zones() {
    let inner = random_zone("v", "Floyd", 2)
        .replace("</zone>", "<bypassRoute src='v0' dst='v4'><link_ctn id='v-3-3-0'/></bypassRoute></zone>");
    let site =
        [cluster("a", "0-1", ""), cluster("b", "0-1", ""), zone_routes(&[["a", "a0", "b", "b0"]])].concat();
    let bypass = |tag, [from, exit, to, entry]: [&str; 4], link| {
        format!(
            "<{tag} src='{from}' gw_src='{exit}' dst='{to}' gw_dst='{entry}'><link_ctn id='{link}'/></{tag}>"
        )
    };
    let world = [
        format!("<zone id='site' routing='Full'>{site}</zone>{inner}"),
        "<link id='x' bandwidth='11GBps' latency='1us'/><link id='y' bandwidth='12GBps' latency='2us'/>"
            .into(),
        zone_routes(&[["site", "aa_router", "v", "v2"]]),
        bypass("bypassZoneRoute", ["site", "aa_router", "v", "v5"], "x"),
        bypass("bypassASroute", ["b", "b1", "v", "v0"], "y"),
    ];
    assert_routes_as_simgrid(&format!("<zone id='world' routing='Full'>{}</zone>", world.concat()));
}

#[test]
fn a_full_zone_needs_no_route_to_its_gateway() {
    let zone = |id| {
        format!("<zone id='{id}' routing='Full'><host id='{id}h' speed='1f'/><router id='{id}r'/></zone>")
    };
    let routes = zone_routes(&[["a", "ar", "b", "br"]]);
    assert_routes_as_simgrid(&format!(
        "<zone id='world' routing='Full'>{}{}{routes}</zone>",
        zone("a"),
        zone("b")
    ));
}

/// SimGrid 3.32 aborts on such a route, although its own examples have such zones.
#[test]
fn zones_in_a_vivaldi_zone_are_as_far_apart_as_their_routers() {
    let zone = |id, coordinates| {
        format!(
            "<zone id='{id}' routing='Full'><host id='{id}h' speed='1f'/><link id='{id}l' bandwidth='1Bps'/>
             <router id='router_{id}' coordinates='{coordinates}'/>
             <route src='{id}h' dst='router_{id}'><link_ctn id='{id}l'/></route></zone>"
        )
    };
    let zones = zone("a", "0 0 1") + &zone("b", "3 -4 2");
    let platform = read(&format!("<zone id='world' routing='Vivaldi'>{zones}</zone>")).unwrap();
    assert_eq!(platform.route(HostId(0), HostId(1), &mut Vec::new()).unwrap(), 0.008);
    assert_eq!((&*route_names(&platform, 0, 1), platform.warnings().len()), ("al bl", 0));
}
