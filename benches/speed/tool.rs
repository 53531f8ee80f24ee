//! Runs the `tta` binary and other programs, and times them.

use std::fs::{self, File};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

use itertools::Itertools;
use serde_json::Value;
use wait4::Wait4;

pub const ROOT: &str = env!("CARGO_MANIFEST_DIR");
/// Each time is the shortest of this many.
pub const REPEATS: usize = 3;

pub fn read(relative: &str) -> String {
    fs::read_to_string(Path::new(ROOT).join(relative)).unwrap()
}

pub fn geometric_mean(values: impl Iterator<Item = f64>) -> f64 {
    let (sum, count) = values.fold((0.0, 0.0), |(sum, count), value| (sum + value.ln(), count + 1.0));
    (sum / count).exp()
}

pub fn workload_names() -> Vec<String> {
    read("benches/openasip.csv").lines().skip(1).map(|row| row.split(',').next().unwrap().to_owned()).unique().collect()
}

/// Runs `program`, which is the workload `name` in some form, and checks what it prints.
pub fn run_workload(scratch: &Path, name: &str, program: &str, flags: &[&str]) -> Run {
    let run = tta(scratch, &[&["run", program], flags].concat());
    assert!(run.printed.starts_with(&read(&format!("benches/workloads/{name}.expected"))), "{name} {flags:?}");
    run
}

pub struct Run {
    pub report: Value,
    pub printed: String,
    pub megabytes: f64,
}

impl Run {
    pub fn figure(&self, name: &str) -> f64 {
        self.report[name].as_f64().unwrap()
    }
}

pub fn tta(scratch: &Path, arguments: &[&str]) -> Run {
    let (report, log) = (scratch.join("report.json"), scratch.join("log"));
    let file = File::create(&log).unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_tta"));
    command
        .current_dir(ROOT)
        .args(arguments)
        .arg("--report")
        .arg(&report)
        .stdout(file.try_clone().unwrap())
        .stderr(file);
    let usage = command.spawn().unwrap().wait4().unwrap();
    let printed = fs::read_to_string(log).unwrap();
    assert!(usage.status.success(), "{printed}");
    Run {
        report: serde_json::from_slice(&fs::read(report).unwrap()).unwrap(),
        printed,
        megabytes: usage.rusage.maxrss as f64 / 1e6,
    }
}

pub fn fastest(scratch: &Path, arguments: &[&str], figure: &str) -> (f64, Run) {
    let runs = (0..REPEATS).map(|_| tta(scratch, arguments)).map(|run| (run.figure(figure), run));
    runs.min_by(|a, b| a.0.total_cmp(&b.0)).unwrap()
}

/// What a command prints, and the seconds that it takes from start to end.
pub fn timed(program: impl AsRef<Path>, arguments: &[&str]) -> (String, f64) {
    let run = || {
        let start = Instant::now();
        let output =
            Command::new(program.as_ref()).current_dir(ROOT).args(arguments).stderr(Stdio::inherit()).output().unwrap();
        assert!(output.status.success(), "{arguments:?}");
        (String::from_utf8(output.stdout).unwrap(), start.elapsed().as_secs_f64())
    };
    (0..REPEATS).map(|_| run()).min_by(|a, b| a.1.total_cmp(&b.1)).unwrap()
}
