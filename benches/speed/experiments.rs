//! What a custom operation gains, and what balancing does.

use std::fs;
use std::path::Path;

use itertools::Itertools;

use crate::tool::run_workload;

/// Each function in three spellings.
const SPELLINGS: [(&str, &str, [&str; 3]); 4] = [
    ("rotate", "a, n", ["rotr(a, n)", "a >>> n | a << 32 - n", "(a >>> n) + (a << 1 << 31 - n)"]),
    ("choose", "a, b, c", ["a & b ^ ~a & c", "c ^ a & (b ^ c)", "(a & b) + (c - (c & a))"]),
    ("majority", "a, b, c", ["a & b ^ a & c ^ b & c", "a & b | c & (a | b)", "b ^ (a ^ b) & (b ^ c)"]),
    (
        "sigma",
        "a",
        [
            "rotr(a, 6) ^ rotr(a, 11) ^ rotr(a, 25)",
            "rotr(a ^ rotr(a ^ rotr(a, 14), 5), 6)",
            "a >>> 6 ^ a >>> 11 ^ a >>> 25 ^ (a ^ a << 14 ^ a << 19) << 7",
        ],
    ),
];

pub fn operations(scratch: &Path) {
    println!("\nCycles of sha256 with one operation added to the first ALU, in three spellings\n");
    for machine in ["small", "wide"] {
        let cycles = |yaml: &str| {
            let path = scratch.join("machine.yaml");
            fs::write(&path, yaml).unwrap();
            let flags = ["-m", path.to_str().unwrap()];
            let run = run_workload(scratch, "sha256", "benches/workloads/sha256.c", &flags);
            format!("{:>10}", run.figure("cycles"))
        };
        let plain = adf::built_in_yaml(machine).unwrap();
        println!("{machine:8}{:10}{}", "none", cycles(plain));
        for (name, inputs, spellings) in SPELLINGS {
            let with = |text| {
                plain.replacen("[add,", "[mine, add,", 1)
                    + &format!("operations: {{ mine: {{ in: [{inputs}], out: '{text}' }} }}")
            };
            println!("{machine:8}{name:10}{}", spellings.iter().map(|text| cycles(&with(text))).join(""));
        }
    }
}

pub fn balance(scratch: &Path) {
    println!("\nThe two hot loops of sum, as critical path / cycles of an iteration, and all its cycles\n");
    for (name, program, machine) in [
        ("one memory", "benches/workloads/sum.c", "wide"),
        ("five memories", "examples/banks.c", "examples/banks.yaml"),
    ] {
        for flags in [&["--no-balance"][..], &[]] {
            let run = run_workload(scratch, "sum", program, &[&["-m", machine], flags].concat());
            // They are by far the largest loops.
            let loops =
                run.report["loops"].as_array().unwrap().iter().filter(|it| it["operations"].as_u64() > Some(24));
            let cells = loops.map(|it| {
                format!(
                    "   line {}: {:>2} / {:>2}",
                    it["line"],
                    it["critical_path"].to_string(),
                    it["cycles"].to_string()
                )
            });
            println!("{name:15}{:14}{:>7}{}", flags.concat(), run.figure("cycles"), cells.unique().join(""));
        }
    }
}
