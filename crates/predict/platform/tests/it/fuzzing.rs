//! Damaged platform files and hostfiles are read or refused, and what is read can be routed.

use rankscope_platform::{HostId, Platform, place};

use crate::{cluster, dice, document, file};

const VALUES: [&str; 22] = [
    "",
    "0",
    "1",
    "-1",
    "2",
    "7",
    "4294967296",
    "1e400",
    "nan",
    "0-3",
    "3-0",
    "1,1",
    "2,2,2",
    "1;2;1;1",
    "2;2,2;0,1;1,1",
    "2,1;2,1;1,1;1",
    "a",
    "f0",
    "L",
    "Floyd",
    "TORUS",
    "é&#27;",
];

fn sample() -> String {
    let clusters = [
        cluster("f", "0-3", "bb_bw='1GBps' bb_lat='1us' limiter_link='1GBps' loopback_bw='1GBps' core='2'"),
        cluster("t", "0-3", "topology='FAT_TREE' topo_parameters='2;2,2;1,2;1,2'"),
        cluster("o", "0-3", "topology='TORUS' topo_parameters='2,2'"),
        cluster("d", "0-3", "topology='DRAGONFLY' topo_parameters='2,1;1,1;2,1;1'"),
    ];
    let routes = [("f", "f_router"), ("t", "t0"), ("o", "o1"), ("d", "d2"), ("k", "k0"), ("v", "p")].map(|(zone, gateway)| {
        let gateway = gateway.replace("f_", "ff_");
        format!(
            "<zoneRoute src='in' dst='{zone}' gw_src='r' gw_dst='{gateway}'><link_ctn id='L'/></zoneRoute>"
        )
    });
    document(&format!(
        "<config><prop id='smpi/os' value='0:1:2'/></config>\n<zone id='top' routing='Floyd'>\n{}\n\
         <zone id='in' routing='Dijkstra'>\n<host id='a' speed='1Gf,2Gf' pstate='1'/>\n<router id='r'/>\n\
         <link id='S' bandwidth='1GBps' latency='1us' sharing_policy='SPLITDUPLEX'/>\n\
         <route src='a' dst='r' symmetrical='YES'><link_ctn id='S' direction='UP'/></route>\n</zone>\n\
         <zone id='k' routing='Cluster'>\n<backbone id='B' bandwidth='1GBps' latency='1us'/>\n\
         <cabinet id='c' prefix='k' suffix='' radical='0-1' speed='1f' bw='1GBps' lat='1us'/>\n\
         <host id='h' speed='1f'/>\n<host_link id='h' up='S_UP' down='S_DOWN'/>\n</zone>\n\
         <zone id='v' routing='Vivaldi'>\n<peer id='p' speed='1f' bw_in='1Bps' bw_out='2Bps' coordinates='1 2 3'/>\n\
         </zone>\n<trace id='T' periodicity='2'>\n0 1\n1 2\n</trace>\n\
         <trace_connect kind='SPEED' trace='T' element='a'/>\n\
         <bypassZoneRoute src='f' dst='t' gw_src='f0' gw_dst='t1'><link_ctn id='L'/></bypassZoneRoute>\n\
         <link id='L' bandwidth='1GBps'/>\n{}\n</zone>",
        clusters.join("\n"),
        routes.join("\n")
    ))
}

/// Changes a value, a line or a byte of `text`.
fn damage(text: &str, separator: char, roll: &mut impl FnMut(u32) -> u32) -> String {
    let mut pick = |count: usize| roll(count as u32) as usize;
    let separator = if pick(4) == 0 { '\n' } else { separator };
    let mut parts: Vec<_> = text.split(separator).collect();
    let (at, other) = (pick(parts.len()), pick(parts.len()));
    // Between quotes, the values are the odd parts.
    let odd = |at: usize| (at | 1).min(text.matches(separator).count());
    match (separator, pick(8)) {
        (_, 0) => return text.chars().take(pick(text.len() + 1)).collect(),
        ('\n', 1..4) => parts.swap(at, other),
        ('\n', _) => parts[at] = parts[other],
        (_, 1..4) => parts[odd(at)] = parts[odd(other)],
        _ => parts[odd(at)] = VALUES[pick(VALUES.len())],
    }
    parts.join(&separator.to_string())
}

#[test]
fn damaged_files_are_read_or_refused() {
    let rounds = std::env::var("RANKSCOPE_FUZZ").map_or(2000, |rounds| rounds.parse().unwrap());
    let (sample, mut roll, mut routed) = (sample(), dice(7), 0);
    let intact = Platform::read(file(&sample).path()).unwrap();
    let assert_clear = |error: rankscope_platform::Error| {
        assert!(error.to_string().contains(".xml") && !error.to_string().contains('\x1b'), "{error}");
    };
    for _ in 0..rounds {
        let hostfile =
            damage("a:2\nf0 slots=2 max_slots=9\nt1:1\n", [':', '=', ' '][roll(3) as usize], &mut roll);
        place(&intact, 9, Some(file(hostfile).path()))
            .map_or_else(assert_clear, |hosts| assert_eq!(hosts.len(), 9));

        let text = (0..=roll(2)).fold(sample.clone(), |text, _| damage(&text, '\'', &mut roll));
        let Ok(platform) = Platform::read(file(&text).path()).map_err(assert_clear) else { continue };
        let hosts = (0..platform.hosts().len() as u32).map(HostId);
        for (from, to) in hosts.clone().flat_map(|from| hosts.clone().map(move |to| (from, to))) {
            let mut links = Vec::new();
            if platform.route(from, to, &mut links).map_err(assert_clear).is_ok() {
                let is_sound = |link: &rankscope_platform::Link| link.bandwidth > 0.0 && link.latency >= 0.0;
                assert!(
                    !links.is_empty() && links.iter().all(|link| is_sound(&platform.links()[link.index()])),
                    "{text}"
                );
                assert!(!platform.link_name(links[0]).is_empty() || text.contains("id=''"), "{text}");
                routed += 1;
            }
        }
    }
    assert!(routed > rounds);
}
