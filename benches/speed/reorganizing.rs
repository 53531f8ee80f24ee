//! `tta reorg` on finished code: what it gains, and how its time grows.

use std::fs;
use std::path::Path;

use itertools::Itertools;

use crate::moves::long_program;
use crate::tool::{geometric_mean, run_workload, timed, tta, workload_names};

const TTA: &str = env!("CARGO_BIN_EXE_tta");
const FIGURES: [&str; 4] = ["mean_gpr", "peak_gpr", "rf_reads", "rf_writes"];

pub fn measure(scratch: &Path) {
    let files = ["long.tta", "before.tceasm", "after.tceasm"].map(|name| scratch.join(name));
    let [source, before, after] = files.each_ref().map(|path| path.to_str().unwrap());
    let schedule =
        |program: &str, flags: &[&str]| tta(scratch, &[&["schedule", program, "-o", before], flags].concat());
    let reorganize = |machine| timed(TTA, &["reorg", before, "-m", machine, "-o", after]).1;

    println!("\nAfter `tta reorg` over before: geometric means over the workloads, and the worst\n");
    println!("{:34}{}", "", FIGURES.map(|name| format!("{name:>14}")).join(""));
    for machine in ["small", "wide"] {
        for flags in [&["--no-reorg"][..], &["--no-reorg", "--no-bypass"]] {
            let ratios = |name: &String| {
                schedule(&format!("benches/workloads/{name}.c"), &[&["-m", machine], flags].concat());
                reorganize(machine);
                let [old, new] = [before, after].map(|program| run_workload(scratch, name, program, &["-m", machine]));
                assert_eq!(old.figure("cycles"), new.figure("cycles"));
                FIGURES.map(|figure| new.figure(figure) / old.figure(figure))
            };
            let ratios = workload_names().iter().map(ratios).collect_vec();
            let cell = |figure: usize| {
                let column = ratios.iter().map(|it| it[figure]);
                format!("{:>7.3} ({:.2})", geometric_mean(column.clone()), column.fold(0.0, f64::max))
            };
            println!("{machine:8}{:26}{}", flags.join(" "), (0..FIGURES.len()).map(cell).join(""));
        }
    }

    println!("\nThe time of `tta reorg` on one block, in microseconds for each move\n");
    println!("{:11}{:>10}{:>10}{:>10}", "moves", "1,000", "10,000", "100,000");
    for machine in ["small", "clustered", "wide"] {
        let cell = |moves: usize| {
            fs::write(source, long_program(moves, None)).unwrap();
            schedule(source, &["-m", machine, "--no-reorg"]);
            format!("{:>10.1}", reorganize(machine) * 1e6 / moves as f64)
        };
        println!("{machine:11}{}", [1_000, 10_000, 100_000].map(cell).join(""));
    }
}
