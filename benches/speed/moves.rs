//! Move programs: how fast they are simulated and compiled, and in how much memory.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use fastrand::Rng;
use itertools::Itertools;

use crate::tool::{REPEATS, ROOT, fastest, tta};

/// An example, the data that sets its length, a length that takes native code a fifth of a second,
/// and the data that holds its result if it prints none.
const KERNELS: [(&str, &str, u32, Option<&str>); 4] = [
    ("fir", "passes", 1_000_000, None),
    ("crc32", "copies", 1_000_000, None),
    ("matmul", "exponent", 1_000_000, Some("power")),
    ("sort", "rounds", 100_000, Some("numbers")),
];
/// The interpreter runs this much less, and is compared by its time for each round.
const INTERPRETER_SHARE: u32 = 50;

fn build_native(scratch: &Path) -> PathBuf {
    let native = scratch.join("native");
    let flags = [
        "--edition=2024",
        "-Copt-level=3",
        "-Cno-vectorize-loops",
        "-Cno-vectorize-slp",
        "benches/speed/native.rs",
        "-o",
    ];
    assert!(Command::new("rustc").current_dir(ROOT).args(flags).arg(&native).status().unwrap().success());
    native
}

/// The result and the time.
fn run_native(native: &Path, kernel: &str, count: u32) -> (String, f64) {
    let output = Command::new(native).args([kernel, &count.to_string()]).output().unwrap();
    let (result, seconds) = str::from_utf8(&output.stdout).unwrap().lines().collect_tuple().unwrap();
    (result.to_owned(), seconds.parse().unwrap())
}

pub fn simulation(scratch: &Path) {
    let native = build_native(scratch);
    println!("\nSimulation time over native time, with millions of cycles a second\n");
    println!("{:8}{:11}{:>20}{:>20}", "example", "machine", "default engine", "interpreter");
    for (kernel, knob, count, result) in KERNELS {
        let native_seconds = (0..REPEATS).map(|_| run_native(&native, kernel, count).1).fold(f64::MAX, f64::min);
        for machine in ["small", "wide"] {
            let cell = |share: u32, engine: &[&str]| {
                let (program, set) = (format!("examples/{kernel}.tta"), format!("{knob}={}", count / share));
                let dump = result.iter().flat_map(|name| ["--dump", name]);
                let arguments = ["run", &program, "-m", machine, "--set", &set]
                    .into_iter()
                    .chain(dump)
                    .chain(engine.iter().copied());
                let (seconds, run) = fastest(scratch, &arguments.collect_vec(), "simulate_seconds");
                assert!(
                    run.printed.contains(&run_native(&native, kernel, count / share).0),
                    "{kernel} went wrong on {machine}"
                );
                let speed = run.figure("cycles") / seconds / 1e6;
                format!("{:.1}x ({speed:.0})", seconds * f64::from(share) / native_seconds)
            };
            println!(
                "{kernel:8}{machine:11}{:>20}{:>20}",
                cell(1, &[]),
                cell(INTERPRETER_SHARE, &["--engine", "interp"])
            );
        }
    }
}

/// About `moves` moves over 24 variables, with a jump every `block` statements if that is given.
pub fn long_program(moves: usize, block: Option<usize>) -> String {
    const VARIABLES: usize = 24;
    let mut rng = Rng::with_seed(1);
    let mut lines = vec![format!("data table: i32[{VARIABLES}] = 1, 2, 3")];
    lines.extend((0..VARIABLES).map(|index| format!("table + {} -> ld32_t; ld32_r -> v{index}", 4 * index)));
    for statement in 0..moves / 3 {
        let [a, b, c] = [(); 3].map(|()| rng.usize(..VARIABLES));
        lines.push(match rng.choice(["add", "add", "sub", "xor", "and", "shl", "mul", "load", "store"]).unwrap() {
            "load" => format!("table + {} -> ld32_t; ld32_r -> v{c}; v{c} -> v{b}", 4 * a),
            "store" => format!("table + {} -> st32_o; v{b} -> st32_t; v{b} -> v{c}", 4 * a),
            name => format!("v{a} -> {name}_o; v{b} -> {name}_t; {name}_r -> v{c}"),
        });
        match block.map(|block| (statement / block, statement % block, block)) {
            Some((index, 0, _)) => lines.push(format!("?v{a} skip{index} -> jump")),
            Some((index, at, block)) if at == block / 2 || at < block / 2 && statement + 1 == moves / 3 => {
                lines.push(format!("skip{index}:"))
            }
            _ => {}
        }
    }
    lines.join("\n")
}

pub fn scheduling(scratch: &Path) {
    println!("\nCompile time, from text to checked code\n");
    println!(
        "{:12}{:11}{:>14}{:>15}{:>8}{:>10}",
        "shape", "machine", "10,000 moves", "100,000 moves", "ratio", "memory"
    );
    for (shape, block) in [("one block", None), ("branching", Some(20))] {
        for machine in ["small", "clustered", "wide"] {
            let [(short, _), (long, run)] = [10_000, 100_000].map(|moves| {
                let (input, output) = (scratch.join("long.tta"), scratch.join("scheduled.tta"));
                fs::write(&input, long_program(moves, block)).unwrap();
                fastest(
                    scratch,
                    &["schedule", input.to_str().unwrap(), "-m", machine, "-o", output.to_str().unwrap()],
                    "compile_seconds",
                )
            });
            println!(
                "{shape:12}{machine:11}{short:>12.3} s{long:>13.3} s{:>7.1}x{:>7.0} MB",
                long / short,
                run.megabytes
            );
        }
    }
}

pub fn memory(scratch: &Path) {
    println!("\nPeak memory of `sort`, whose stack lies at the top of the address space\n");
    for (name, last) in [("64 KiB", 0xffff), ("4 GiB", 0xffff_ffff), ("16 EiB", u64::MAX)] {
        let machine = scratch.join("machine.yaml");
        fs::write(
            &machine,
            format!("{}memories: {{ data: {{ last: {last} }} }}", adf::built_in_yaml("small").unwrap()),
        )
        .unwrap();
        let run = tta(scratch, &["run", "examples/sort.tta", "-m", machine.to_str().unwrap(), "--set", "rounds=1000"]);
        println!("{name:8}{:>6.1} MB", run.megabytes);
    }
}
