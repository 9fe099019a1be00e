//! What is read from a platform file, and what is refused.

use rankscope_platform::{HostId, Platform, ProfileKind, Setting, TimeProfile, place};

use crate::{cluster, document, file, read, route_names};

const HOSTS: &str = "<host id='a' speed='1Gf'/><host id='b' speed='1Gf'/><link id='l' bandwidth='1GBps'/>";

/// A zone in which `more` is on line 5.
fn zone(more: &str) -> String {
    format!("<zone id='z' routing='Full'>{HOSTS}\n{more}\n</zone>")
}

#[test]
fn hosts_have_cores_speeds_and_overheads() {
    let host =
        "<host id='c' speed='1Gf, 500Mf' pstate='1' core='8'><prop id='smpi/os' value='0:1:2'/></host>";
    let platform = read(&zone(host)).unwrap();
    let host = &platform.hosts()[2];
    assert_eq!(
        (host.speed, host.cores, &*host.props[0].key, &*host.props[0].value),
        (5e8, 8, "smpi/os", "0:1:2")
    );
    assert!(platform.warnings().is_empty());
}

#[test]
fn a_setting_points_at_its_line_or_names_its_argument() {
    let platform = read(&format!("<config>\n  <prop id='a/b' value='c'/>\n</config>{}", zone(""))).unwrap();
    let error = platform.config()[0].error("no such key").to_string();
    assert!(error.starts_with("no such key\n --> "), "{error}");
    let excerpt = ".xml:5:3\n  |\n5 |   <prop id='a/b' value='c'/>\n  |   ^^^^^^^^^^^^^^^^^^^^^^^^^^";
    assert!(error.ends_with(excerpt), "{error}");

    let setting = Setting::from_argument("smpi/os:0:1:2").unwrap();
    assert_eq!((&*setting.key, &*setting.value), ("smpi/os", "0:1:2"));
    assert_eq!(setting.error("bad").to_string(), "--cfg smpi/os:0:1:2: bad");
    assert!(Setting::from_argument("smpi/os=1").unwrap_err().to_string().contains("expected KEY:VALUE"));
}

#[test]
fn faults_are_named_at_their_line() {
    let link = "<link_ctn id='l'/>";
    let in_zone = [
        ("<host id='a' speed='1f'/>", "already a host, router or zone named \"a\""),
        ("<host id='c'/>", "<host> needs the attribute speed"),
        ("<host id='c' speed='1,5Gf'/>", "decimals take a point"),
        ("<host id='c' speed='1f' core='0'/>", "not a number of cores"),
        ("<host id='c' speed='1f' pstate='1'/>", "power states are 0 to 0"),
        ("<host id='c' speed='1f' cores='2'/>", "no attribute \"cores\""),
        ("<host id='c' speed='1f' speed_file='f'/>", "there is no file \"f\""),
        ("<host id='c' speed=1f/>", "not well-formed XML"),
        ("host id='c'/>", "text has no meaning"),
        ("<link id='l' bandwidth='1Bps'/>", "already a link named \"l\""),
        ("<link id='m' bandwidth='1KBps'/>", "\"KBps\" is not a unit"),
        ("<link id='m' bandwidth='1Bps' sharing_policy='WIFI'/>", "\"WIFI\" is not modelled"),
        ("<bypassRoute src='a' dst='b'/>", "at least one <link_ctn>"),
        ("<bypassZoneRoute src='a' dst='b'/>", "\"a\" is not a zone"),
        ("<backbone id='m' bandwidth='1Bps' latency='0'/>", "belongs in a zone with routing=\"Cluster\""),
        ("<peer id='p'/>", "belongs in a zone with routing=\"Vivaldi\""),
        ("<zone id='y' routing='Vivaldi'><router id='r' coordinates='1 2'/></zone>", "not three numbers"),
        ("<zone id='y' routing='Cluster'><host_link id='a' up='l' down='l'/></zone>", "no host named \"a\""),
        ("<trace_connect kind='SPEED' trace='t' element='a'/>", "no <trace> with the id"),
        ("<trace id='t'>0 1</trace><trace_connect kind='SPEED' trace='t' element='l'/>", "no host named"),
        (
            "<trace id='t' periodicity='1'>2 1</trace><trace_connect trace='t' element='a'/>",
            "less than the last",
        ),
        ("<switch/>", "<zone> cannot hold <switch>"),
        ("<zone id='y' routing='Wifi'/>", "\"Wifi\" is not modelled"),
        ("<route src='a' dst='b'/>", "at least one <link_ctn>"),
        ("<route src='a' dst='b'><link_ctn id='m'/></route>", "no <link> named \"m\""),
        (&format!("<route src='a' dst='c'>{link}</route>"), "no host, router or zone named \"c\""),
        (
            &format!("<route src='a' dst='b'>{link}</route><route src='b' dst='a'>{link}</route>"),
            "already a route",
        ),
        (
            "<link id='m' bandwidth='1Bps' sharing_policy='SPLITDUPLEX'/><route src='a' dst='b'><link_ctn id='m'/></route>",
            "needs a direction",
        ),
        (
            &format!("{}<zoneRoute src='a' dst='n' gw_dst='b'>{link}</zoneRoute>", cluster("n", "0", "")),
            "\"b\" is not a host or router in \"n\"",
        ),
        (&cluster("n", "3-1", ""), "rising range"),
        (&cluster("n", "0-3,2", ""), "named \"n2\""),
        (&cluster("n", "0-4000000000", ""), "limit of 4194304 hosts"),
        (&cluster("n", "0", "bb_lat='1us'"), "bb_lat needs a bb_bw"),
        (
            &cluster("n", "0-3", "topology='TORUS' topo_parameters='3,2'"),
            "has 6 hosts, and the radical names 4",
        ),
        (&cluster("n", "0", "topology='TORUS' topo_parameters='99999,99999'"), "limit of 4194304 hosts"),
        (&cluster("n", "0", "topology='FAT_TREE' topo_parameters='2;4;1;1'"), "one number for each level"),
        (
            &cluster("n", "0-99", "topology='FAT_TREE' topo_parameters='1;100;2000;2000'"),
            "limit of 33554432 links",
        ),
        (&cluster("n", "0-5", "topology='DRAGONFLY' topo_parameters='3,1;1,1;2,1;1'"), "3 groups need"),
    ];
    for (line, cause) in in_zone {
        let error = read(&zone(line)).unwrap_err().to_string();
        assert!(
            error.lines().next().unwrap().contains(cause) && error.contains(".xml:5:"),
            "{line}\n{error}"
        );
    }
    for (text, cause) in [
        ("", "is empty"),
        ("<html/>", "expected <platform>"),
        ("<platform version='3'/>", "simgrid_update_xml"),
        ("<platform version='4.1'/>", "no hosts"),
        ("<platform version='4.1'>\n<zone", "not well-formed"),
    ] {
        let error = Platform::read(file(text).path()).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn nesting_has_a_limit() {
    let opened: String = (0..100_000).map(|depth| format!("<zone id='z{depth}' routing='Full'>\n")).collect();
    let error = read(&(opened + &"</zone>".repeat(100_000))).unwrap_err().to_string();
    assert!(error.contains("at most 64 deep") && error.contains(".xml:68:"), "{error}");
}

#[test]
fn a_missing_route_names_the_hosts_and_the_zone() {
    let platform = read(&zone(&cluster("n", "0", ""))).unwrap();
    let error = platform.route(HostId(0), HostId(2), &mut Vec::new()).unwrap_err().to_string();
    let cause = "this zone has no route from \"a\" to \"n\", which a message from \"a\" to \"n0\" needs";
    assert!(error.starts_with(cause) && error.contains(".xml:4:1"), "{error}");
}

#[test]
fn what_has_no_bearing_on_time_gets_one_warning_for_its_kind() {
    let host =
        |id| format!("<host id='{id}' speed='1f'><prop id='wattage_off' value='1'/><disk id='d'/></host>");
    let platform = read(&zone(&(host("c") + &host("d")))).unwrap();
    let warnings: Vec<_> = platform.warnings().iter().map(ToString::to_string).collect();
    assert_eq!(warnings.len(), 2);
    assert!(warnings[0].starts_with("the prop \"wattage_off\" is not modelled"));
    assert!(warnings[1].starts_with("<disk> is not modelled"));
}

#[test]
fn a_file_reads_the_same_however_it_was_saved() {
    let clean = document(&cluster("n", "0-3", "sharing_policy='SHARED' bb_bw='1GBps'"));
    let utf16 = format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let latin1 = [clean.as_bytes(), b"<!-- caf\xe9 -->"].concat();
    let typed = [
        format!("\u{feff}{clean}"),
        format!("\n\n{clean}"),
        clean.replace('\n', "\r\n"),
        clean.replace("SHARED", "shared"),
    ];
    for bytes in typed.map(String::into_bytes).into_iter().chain([utf16, latin1]) {
        let platform = Platform::read(file(bytes).path()).unwrap();
        assert_eq!(route_names(&platform, 0, 3), "n_link_0 n_backbone n_link_3");
    }
}

#[test]
fn control_characters_do_not_reach_the_terminal() {
    let error = read(&zone("<host id='c' speed='\u{1b}[2J'/>")).unwrap_err().to_string();
    assert!(!error.contains('\u{1b}'), "{error:?}");
}

#[test]
fn a_speed_of_zero_is_refused_only_under_a_rank() {
    let hosts = "<host id='c' speed='2Gf,0f'/><host id='d' speed='2Gf,0f' pstate='1'/>";
    let platform = read(&zone(hosts)).unwrap();
    assert_eq!((platform.hosts()[2].speed, place(&platform, 3, None).unwrap().len()), (2e9, 3));
    assert!(place(&platform, 4, None).unwrap_err().to_string().contains("\"d\" has a speed of 0"));
}

fn speed_profile(text: &str) -> Result<TimeProfile, String> {
    let profile = file(text);
    // Both files are in one folder, which is not the working directory.
    let name = profile.path().file_name().unwrap().display();
    let platform = read(&zone(&format!("<host id='c' speed='1f' speed_file='{name}'/>")));
    let platform = platform.map_err(|error| error.to_string())?;
    Ok(platform.host_profile(HostId(2), ProfileKind::Speed).unwrap().clone())
}

#[test]
fn a_profile_reads_the_same_however_it_was_saved() {
    for text in [
        "0 1\n2.5 0.5\nLOOPAFTER 1.5\n",
        "\u{feff}# load\r\n\r\n 0\t1.0 \r\n2500ms 5e-1 % half\r\nloopafter 1.5",
        "PERIODICITY 4\n0 1\n2.5 .5\n",
    ] {
        let profile = speed_profile(text).unwrap();
        assert_eq!((profile.steps, profile.period), (vec![(0.0, 1.0), (2.5, 0.5)], Some(4.0)), "{text}");
    }
}

#[test]
fn faults_in_a_profile_are_named_at_their_line() {
    for (line, cause) in [
        ("2 0,5", "not a factor"),
        ("2 -1", "not a factor"),
        ("2;0.5", "expected a time and a value"),
        ("2 1 000", "expected a time and a value"),
        ("0.5 1", "earlier than that of the line before"),
        ("STOCHASTIC", "random values is not modelled"),
    ] {
        let error = speed_profile(&format!("1 1\n{line}\n")).unwrap_err();
        assert!(error.contains(cause) && error.contains(".xml:2:1"), "{error}");
    }
    assert!(speed_profile("# nothing\n").unwrap_err().contains("no line with a time"));
}
