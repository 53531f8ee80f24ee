//! Every workload on every reference machine: its code against OpenASIP's, its compile time against
//! clang's, and its simulation against native code.

use std::collections::HashMap;
use std::path::Path;

use itertools::Itertools;

use crate::tool::{ROOT, geometric_mean, read, timed, tta, workload_names};

const MACHINES: [&str; 5] = ["tiny", "small", "starved", "clustered", "wide"];
const CLANG: &str = "clang-22";
/// `REPEAT` is raised until native code takes this long, and so the JIT some seconds.
const NATIVE_SECONDS: f64 = 0.8;
/// The interpreter runs this much less, and is compared by its time for each repeat.
const INTERPRETER_SHARE: u64 = 30;

const COLUMNS: [&str; 8] = ["speed", "(default)", "size", "reads", "writes", "compile", "JIT", "interp"];
const LEGEND: &str = "
speed     OpenASIP's best cycles over ours, and then its cycles with default options over ours
size      our instructions over those of its best; likewise the register reads and writes
compile   the time of `tta schedule` over that of `clang -O2 -S -emit-llvm`
JIT       simulation time over native time, by the default engine and then by the interpreter
Every run has printed what it should.
";

type Ratios = [f64; COLUMNS.len()];
/// A row of OpenASIP's figures, by column.
type Baseline<'a> = HashMap<&'a str, &'a str>;

struct Workload {
    source: String,
    expected: String,
    clang_seconds: f64,
    /// For the default engine and for the interpreter: `REPEAT`, and what native code prints with it.
    long_runs: [(u64, String); 2],
    /// Of native code.
    seconds_per_repeat: f64,
}

pub fn compare(scratch: &Path) {
    let table = read("benches/openasip.csv");
    let header = table.lines().next().unwrap().split(',');
    let rows: Vec<Baseline> = table.lines().skip(1).map(|line| header.clone().zip(line.split(',')).collect()).collect();
    println!(
        "{LEGEND}\n{:10}{:10}{:>9}{:>7}{}",
        "workload",
        "machine",
        "cycles",
        "instr",
        COLUMNS.map(|it| format!("{it:>10}")).join("")
    );

    let mut all = Vec::new();
    for name in workload_names().iter().map(String::as_str) {
        let workload = Workload::prepare(scratch, name);
        for machine in MACHINES {
            let baseline = rows.iter().find(|row| (row["workload"], row["machine"]) == (name, machine)).unwrap();
            let (cycles, instructions, ratios) = workload.measure(scratch, machine, baseline);
            println!("{name:10}{machine:10}{cycles:>9}{instructions:>7}{}", cells(ratios));
            all.push((machine, ratios));
        }
    }
    println!();
    for machine in MACHINES.map(Some).into_iter().chain([None]) {
        let rows = all.iter().filter(|(own, _)| machine.is_none_or(|machine| machine == *own)).collect_vec();
        let mean = |column: usize| geometric_mean(rows.iter().map(|(_, ratios)| ratios[column]));
        println!("{:10}{:26}{}", "geomean", machine.unwrap_or("all"), cells(std::array::from_fn(mean)));
    }
}

fn cells(ratios: Ratios) -> String {
    ratios.map(|ratio| format!("{ratio:>10.2}")).join("")
}

/// What native code prints, and its time.
fn native(scratch: &Path, source: &str, repeat: u64) -> (String, f64) {
    let (binary, define) = (scratch.join("native"), format!("-DREPEAT={repeat}"));
    let flags = ["-O2", "-fno-vectorize", "-fno-slp-vectorize", &define, source, "-o", binary.to_str().unwrap()];
    assert!(std::process::Command::new(CLANG).current_dir(ROOT).args(flags).status().unwrap().success());
    timed(binary, &[])
}

impl Workload {
    fn prepare(scratch: &Path, name: &str) -> Self {
        const TRIAL: u64 = 1000;
        let source = format!("benches/workloads/{name}.c");
        let expected = read(&format!("benches/workloads/{name}.expected"));
        let (_, clang_seconds) = timed(CLANG, &["-O2", "-S", "-emit-llvm", &source, "-o", "-"]);
        let repeat = (NATIVE_SECONDS / native(scratch, &source, TRIAL).1 * TRIAL as f64) as u64;
        let (printed, seconds) = native(scratch, &source, repeat);
        let long_runs =
            [(repeat, printed), (repeat / INTERPRETER_SHARE, native(scratch, &source, repeat / INTERPRETER_SHARE).0)];
        Self { source, expected, clang_seconds, long_runs, seconds_per_repeat: seconds / repeat as f64 }
    }

    /// The cycles, the instructions, and the ratios.
    fn measure(&self, scratch: &Path, machine: &str, baseline: &Baseline) -> (f64, f64, Ratios) {
        let run = |repeat: u64, engine: &[&str], expected: &str| {
            let define = format!("-DREPEAT={repeat}");
            let run =
                tta(scratch, &[&["run", &self.source, "-m", machine, "--clang", CLANG, &define], engine].concat());
            assert!(run.printed.starts_with(expected), "{} went wrong on {machine}", self.source);
            run
        };
        let slowdown = |(repeat, expected): &(u64, String), engine: &[&str]| {
            run(*repeat, engine, expected).figure("simulate_seconds") / *repeat as f64 / self.seconds_per_repeat
        };
        let (once, theirs) = (run(1, &[], &self.expected), |column: &str| baseline[column].parse::<f64>().unwrap());
        let (_, compile_seconds) =
            timed(env!("CARGO_BIN_EXE_tta"), &["schedule", &self.source, "-m", machine, "--clang", CLANG]);
        let ratios = [
            theirs("best_cycles") / once.figure("cycles"),
            theirs("default_cycles") / once.figure("cycles"),
            once.figure("instructions") / theirs("best_instructions"),
            once.figure("rf_reads") / theirs("best_rf_reads"),
            once.figure("rf_writes") / theirs("best_rf_writes"),
            compile_seconds / self.clang_seconds,
            slowdown(&self.long_runs[0], &[]),
            slowdown(&self.long_runs[1], &["--engine", "interp"]),
        ];
        (once.figure("cycles"), once.figure("instructions"), ratios)
    }
}
