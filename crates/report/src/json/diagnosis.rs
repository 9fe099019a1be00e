//! The keys that pass judgement: findings, and what is wrong with an unfinished job.

use std::io::{self, Write};

use rankscope_analysis::findings::Finding;
use rankscope_analysis::hang::{Mismatch, Peers, RankGroup, mismatches};
use rankscope_analysis::{Analysis, Places};
use serde_json::{Value, json};

use super::fields::{self, joined};
use super::object::Object;

pub(super) fn write(object: &mut Object<impl Write>, analysis: &Analysis) -> io::Result<()> {
    let (places, standstill) = (&analysis.places, analysis.standstill.as_ref());
    object.list("findings", analysis.findings.iter().map(|each| finding(places, each)))?;
    object.value("deadlock", fields::ranks(standstill.map_or(&[], |job| &job.deadlock)))?;
    object.value("suspected_deadlock", fields::ranks(standstill.map_or(&[], |job| &job.suspected)))?;
    let mismatches = mismatches(analysis.run, analysis.trace.as_ref());
    object.list("mismatched_collectives", mismatches.iter().map(|each| mismatch(places, each)))?;
    let verdicts = standstill.into_iter().flat_map(|job| &job.verdicts).map(|verdict| {
        json!({ "kind": verdict.kind.name(), "text": verdict.text, "ranks": fields::ranks(&verdict.ranks) })
    });
    object.list("verdicts", verdicts)?;
    object.list(
        "waiting",
        standstill.into_iter().flat_map(|job| &job.groups).filter_map(|each| group(places, each)),
    )
}

fn finding(places: &Places, finding: &Finding) -> Value {
    let worst = finding.worst.map(
        |worst| json!({ "rank": worst.rank.0, "at_s": worst.at.seconds(), "time_s": worst.length.seconds() }),
    );
    joined([
        json!({ "text": finding.text(), "time_s": finding.cost.seconds(), "kind": finding.kind.name() }),
        fields::path(places.path(finding.site)),
        json!({ "ranks": fields::ranks(&finding.ranks), "worst": worst }),
        json!({ "saving_s": finding.saving.map(|saving| saving.time.seconds()) }),
    ])
}

fn mismatch(places: &Places, mismatch: &Mismatch) -> Value {
    let calls = mismatch.sides.iter().map(|(site, root, ranks)| {
        joined([
            json!({ "ranks": fields::ranks(ranks), "root": fields::peer(*root) }),
            fields::path(places.path(*site)),
        ])
    });
    json!({ "text": mismatch.text(places), "number": mismatch.number + 1, "calls": calls.collect::<Value>() })
}

fn group(places: &Places, group: &RankGroup) -> Option<Value> {
    let peers = match &group.peers {
        Peers::Ranks(ranks) => json!({ "waits_for": fields::ranks(ranks) }),
        Peers::Offset(offset) => json!({ "waits_for": null, "offset": offset }),
        Peers::Any => json!({ "waits_for": null }),
    };
    let lasted = json!({ "polling": group.polling, "open_s": group.longest.seconds() });
    Some(joined([
        json!({ "ranks": fields::ranks(&group.ranks) }),
        fields::path(places.path(group.site?)),
        peers,
        lasted,
    ]))
}
