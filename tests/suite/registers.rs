//! The workloads under register limits, in each phase order, and through `tta reorg`.

use itertools::iproduct;
use rayon::prelude::*;
use serde_json::Value;

use crate::support::{check_programs, folder_with, programs, read, run, tta};

const WORKLOADS: &str = "benches/workloads";

/// The report of a run of `program`, which must print what `workload` should.
fn report(folder: &tempfile::TempDir, workload: &str, arguments: &str) -> Value {
    let (printed, report) = run(folder.path(), arguments);
    assert_eq!(printed, read(&format!("{workload}.expected")), "{workload}: {arguments}");
    report
}

/// A folder with the workload in it, and the name of its file.
fn copy_of(workload: &str) -> (tempfile::TempDir, String) {
    let source = format!("{workload}.c");
    (folder_with(&[&source, &format!("{WORKLOADS}/bench.h")]), source.replace(WORKLOADS, "."))
}

#[test]
fn the_workloads_keep_to_each_limit() {
    iproduct!(programs(WORKLOADS), ["small", "wide"], [5, 6, 8, 12, 16]).par_bridge().for_each(
        |(workload, machine, limit)| {
            let (folder, source) = copy_of(&workload);
            let report = report(&folder, &workload, &format!("{source} -m {machine} --regs {limit}"));
            assert!(report["gpr_used"].as_u64().unwrap() <= limit, "{workload} on {machine} with {limit}");
        },
    );
}

#[test]
fn the_workloads_are_right_in_the_other_orders() {
    for order in ["allocate-first", "schedule-first", "on-demand"] {
        check_programs(WORKLOADS, &["starved"], &format!("--order {order}"));
    }
}

#[test]
fn a_limit_that_is_too_low_is_refused_with_the_smallest_that_works() {
    let (folder, source) = copy_of(&format!("{WORKLOADS}/qsort"));
    let schedule = |limit: u32| tta(folder.path(), &format!("tta schedule {source} --regs {limit}"));
    let smallest = (1..8).find(|&limit| schedule(limit).0 == 0).unwrap();
    assert!(smallest > 1);
    for (status, _, message) in (1..smallest).map(schedule) {
        assert!(status == 2 && message.contains(&format!("the smallest limit that works is {smallest}")), "{message}");
    }
}

#[test]
fn reorganizing_a_workload_keeps_its_cycles_and_saves_register_traffic() {
    iproduct!(programs(WORKLOADS), ["", "--no-bypass"]).par_bridge().for_each(|(workload, flag)| {
        let (folder, source) = copy_of(&workload);
        for command in [&format!("schedule {source} --no-reorg {flag} -o a.tceasm"), "reorg a.tceasm -o b.tceasm"] {
            assert_eq!(tta(folder.path(), &format!("tta {command}")).0, 0);
        }
        let reports = ["a.tceasm", "b.tceasm"].map(|program| report(&folder, &workload, program));
        let change = |key: &str| reports[1][key].as_f64().unwrap() - reports[0][key].as_f64().unwrap();
        assert!(change("cycles") == 0.0 && change("peak_gpr") <= 0.0 && change("mean_gpr") < 0.0, "{workload} {flag}");
        assert!(flag.is_empty() || change("rf_reads") < 0.0 && change("rf_writes") < 0.0, "{workload}");
    });
}
