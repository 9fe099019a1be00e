//! SimGrid's keys that cannot change a prediction. Keys are in lower case, with hyphens for underscores.

/// The beginnings of the keys that steer SimGrid's own workings and output, or a model or plugin that is
/// refused when it is chosen.
const WITHOUT_BEARING: [&str; 38] = [
    "bmf/",
    "clean-atexit",
    "cmonkey/",
    "contexts/",
    "cpu/maxmin-selective-update",
    "cpu/optim",
    "debug/",
    "disk/",
    "exception/",
    "help-nostop",
    "host/solver",
    "maxmin/precision",
    "model-check",
    "network/maxmin-selective-update",
    "network/optim",
    "ns3/",
    "plugin/",
    "precision/",
    "smpi/barrier-finalization",
    "smpi/buffering",
    "smpi/display-",
    "smpi/errors-are-fatal",
    "smpi/finalization-barrier",
    "smpi/ib-penalty-factors",
    "smpi/iprobe-cpu-usage",
    "smpi/keep-temps",
    "smpi/list-leaks",
    "smpi/map",
    "smpi/np",
    "smpi/papi-events",
    "smpi/pedantic",
    "smpi/privatiz",
    "smpi/replay",
    "smpi/shared-malloc-hugepage",
    "smpi/tmpdir",
    "smpi/trace-call-",
    "surf/precision",
    "tracing",
];

/// The plugins that only watch.
const OBSERVERS: [&str; 6] =
    ["host_energy", "host_load", "link_energy", "link_energy_wifi", "link_load", "file_system"];

/// The keys of which one choice is modelled, and the values that name it.
const FIXED: [(&str, &[&str]); 9] = [
    ("cpu/model", &["Cas01"]),
    ("cpu/solver", &["maxmin"]),
    ("host/model", &["default", "compound"]),
    ("maxmin/concurrency-limit", &["-1"]),
    ("network/solver", &["maxmin"]),
    ("plugin", &[""]),
    ("smpi/barrier-collectives", &["no", "off", "false", "0"]),
    ("smpi/comp-adjustment-file", &[""]),
    ("smpi/hostfile", &[""]),
];

pub fn has_no_bearing(key: &str, value: &str) -> bool {
    WITHOUT_BEARING.iter().any(|beginning| key.starts_with(beginning))
        || key == "plugin" && OBSERVERS.iter().any(|name| name.eq_ignore_ascii_case(value))
}

/// Whether the value is what the model does anyway. `None` if the key has a choice, or is unknown.
pub fn check_fixed(key: &str, value: &str) -> Option<Result<(), String>> {
    let (_, values) = FIXED.iter().find(|fixed| fixed.0 == key)?;
    Some(match (key, values[0]) {
        _ if values.iter().any(|each| each.eq_ignore_ascii_case(value)) => Ok(()),
        ("smpi/hostfile", _) => Err("name the file with --hostfile".into()),
        (_, "") => {
            Err(format!("rankscope does not model this key with {value:?}, which changes simulated time"))
        }
        (_, modelled) => Err(format!("{value:?} is not modelled; only {modelled} is")),
    })
}
