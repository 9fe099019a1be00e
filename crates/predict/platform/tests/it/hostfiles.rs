use rankscope_platform::{Platform, place};

use crate::file;

fn placed(ranks: u32, hostfile: &str) -> Result<Vec<u32>, String> {
    let hosts = place(&Platform::plain(4, 1, 0.0, 1.0), ranks, Some(file(hostfile).path()));
    hosts.map(|hosts| hosts.iter().map(|host| host.0).collect()).map_err(|error| error.to_string())
}

#[test]
fn without_a_hostfile_ranks_wrap_round_the_hosts() {
    let hosts = place(&Platform::plain(3, 2, 0.0, 1.0), 5, None).unwrap();
    assert_eq!(hosts.iter().map(|host| host.0).collect::<Vec<_>>(), [0, 1, 2, 0, 1]);
}

#[test]
fn all_forms_give_slots_in_order_and_wrap_round() {
    for hostfile in [
        "host3\nhost3\nhost1\n",
        "host3:2\nhost0:0\nhost1",
        "# rack 1\n\nhost3 slots=2 max_slots=8 # big\n  host1\tslots = 1\n",
        "\u{feff}HOST3 max-slots=3 SLOTS=2\r\nhost1:1\r\n",
    ] {
        assert_eq!(placed(4, hostfile).unwrap(), [3, 3, 1, 3], "{hostfile}");
    }
    assert_eq!(placed(2, "host2:4000000000").unwrap(), [2, 2]);
}

#[test]
fn faults_are_named_at_their_line() {
    for (line, cause) in [
        ("node7", "no host \"node7\"; its hosts go from \"host0\" to \"host3\""),
        ("host1:many", "\"many\" is not a number of slots"),
        ("host1 2", "expected NAME, NAME:COUNT or NAME slots=COUNT"),
        ("host1:2 slots=2", "given twice"),
        ("host1 port=22", "\"port\" is not modelled"),
        ("host1 max_slots=1", "4 ranks would put more than max_slots"),
    ] {
        let error = placed(4, &format!("host0\n{line}\n")).unwrap_err();
        assert!(error.contains(cause) && error.contains(":2:1"), "{error}");
    }
    assert!(placed(1, "# none\n").unwrap_err().contains("gives no host a slot"));
}
