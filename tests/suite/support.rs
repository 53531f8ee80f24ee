//! What several groups of tests do alike.

use std::path::{Path, PathBuf};

use adf::{Library, Machine, Storage};
use itertools::{Itertools, iproduct};
use rayon::prelude::*;
use serde_json::Value;
use tta_asm::{Code, Program};
use tta_ir::Module;
use tta_sim::{Engine, InFlight, Simulator, Statistics, Status};

pub const REFERENCE_MACHINES: [&str; 5] = ["tiny", "small", "starved", "clustered", "wide"];

/// The oldest and the newest of the supported clangs that are installed.
pub fn clangs() -> [String; 2] {
    let names = (16..=22).map(|version| format!("clang-{version}"));
    let found: Vec<_> =
        names.filter(|name| std::process::Command::new(name).arg("--version").output().is_ok()).collect();
    [found.first(), found.last()].map(|name| name.map_or("clang".to_owned(), String::clone))
}

pub fn path(relative: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(relative)
}

pub fn read(relative: &str) -> String {
    std::fs::read_to_string(path(relative)).unwrap_or_else(|error| panic!("{relative}: {error}"))
}

/// Both conversions, each of which must keep the machine as it is.
pub fn through_both_formats(machine: &Machine) -> Machine {
    let yaml = machine.to_yaml();
    let from_yaml = Machine::from_yaml(&yaml, &Library::default()).unwrap_or_else(|errors| panic!("{errors}\n{yaml}"));
    assert!(from_yaml == *machine, "YAML changed the machine:\n{yaml}");
    let mut library = Library::default();
    machine.library.to_yaml().into_iter().for_each(|text| library.add_yaml(&text).unwrap());
    let from_adf = Machine::from_adf(&from_yaml.to_adf(), &library).unwrap_or_else(|errors| panic!("{errors}\n{yaml}"));
    assert_eq!(from_adf.to_adf(), machine.to_adf());
    // `.adf` has no place for the name.
    assert_eq!(from_adf.to_yaml(), yaml.strip_prefix("name:").map_or(&*yaml, |rest| rest.split_once('\n').unwrap().1));
    from_adf
}

pub fn lift(machine: &Machine, text: &str) -> Module {
    match tta_asm::read_tta(machine, text) {
        Ok(Code::Sequential(program)) => tta_ir::lift(machine, &program).unwrap(),
        other => panic!("{other:?}\n{text}"),
    }
}

pub fn assemble(machine: &Machine, text: &str) -> Program {
    match tta_asm::read_tta(machine, text) {
        Ok(Code::Scheduled(program)) => program,
        other => panic!("{other:?}\n{text}"),
    }
}

/// Both text forms must read back as the program that was printed.
pub fn check_printing(machine: &Machine, program: &Program) {
    let program = Program { sources: vec!["source file.tta".to_owned()], ..program.clone() };
    let text = tta_asm::write_tta(machine, &program);
    assert!(assemble(machine, &text) == program, "reading back changed:\n{text}");
    let text = tta_asm::write_tceasm(machine, &program).unwrap();
    assert!(tta_asm::read_tceasm(machine, &text).is_ok_and(|back| back == program), "reading back changed:\n{text}");
}

/// Everything that can be seen of a run.
#[derive(Debug, PartialEq)]
pub struct Outcome {
    pub status: Status,
    pub output: Vec<u8>,
    pub pc: usize,
    pub storage: Vec<(String, u64)>,
    pub in_flight: Vec<InFlight>,
    pub data: Vec<u32>,
    pub statistics: Statistics,
}

impl Outcome {
    pub fn of(machine: &Machine, program: &Program, simulator: &Simulator, status: Status, output: Vec<u8>) -> Self {
        let registers = machine.files.keys().flat_map(|file| machine.registers(file)).map(Storage::Register);
        let storage = registers.chain(machine.ports.keys().map(Storage::Port));
        let data =
            program.data.values().filter(|datum| machine.spaces[datum.space].contains(datum.address, datum.size));
        Self {
            status,
            output,
            pc: simulator.pc(),
            storage: storage.map(|storage| (machine.name_of(storage), simulator.value(storage))).collect(),
            in_flight: simulator.in_flight(),
            data: data
                .flat_map(|datum| {
                    (0..datum.size).map(|offset| simulator.read_memory(datum.space, datum.address + offset))
                })
                .collect(),
            statistics: simulator.statistics(),
        }
    }

    pub fn value(&self, name: &str) -> u64 {
        self.storage.iter().find(|(known, _)| known == name).unwrap_or_else(|| panic!("no {name}")).1
    }
}

/// Runs on both engines and a cycle at a time, which must all agree. The simulator is the JIT's.
pub fn simulate<'a>(machine: &'a Machine, program: &'a Program, limit: Option<u64>) -> (Outcome, Simulator<'a>) {
    let [interpreted, translated] = [Engine::Interpreter, Engine::Jit].map(|engine| {
        let (mut simulator, mut output) = (Simulator::new(machine, program, engine), Vec::new());
        let status = simulator.run(limit, &mut output).unwrap();
        (Outcome::of(machine, program, &simulator, status, output), simulator)
    });
    assert_eq!(interpreted.0, translated.0, "the engines disagree on:\n{}", tta_asm::write_tta(machine, program));
    let (mut stepper, mut output) = (Simulator::new(machine, program, Engine::Interpreter), Vec::new());
    let mut status = stepper.run(Some(0), &mut output).unwrap();
    while status == Status::Paused && Some(stepper.cycle()) != limit {
        status = stepper.step(&mut output).unwrap();
    }
    assert_eq!(Outcome::of(machine, program, &stepper, status, output), translated.0, "stepping disagrees");
    translated
}

/// Runs a command line that starts with `tta`, and gives its exit status and both its outputs.
pub fn tta(folder: &Path, command: &str) -> (i32, String, String) {
    let arguments = command.split_whitespace().skip(1);
    let output =
        std::process::Command::new(env!("CARGO_BIN_EXE_tta")).current_dir(folder).args(arguments).output().unwrap();
    let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
    (output.status.code().unwrap(), text(&output.stdout), text(&output.stderr))
}

/// What a run prints, and its report.
pub fn run(folder: &Path, arguments: &str) -> (String, Value) {
    let (status, stdout, stderr) = tta(folder, &format!("tta run {arguments} --report report.json"));
    assert_eq!(status, 0, "{arguments}\n{stderr}");
    (stdout, serde_json::from_slice(&std::fs::read(folder.join("report.json")).unwrap()).unwrap())
}

/// The C files in `folder`, without their ending.
pub fn programs(folder: &str) -> Vec<String> {
    let names = std::fs::read_dir(path(folder)).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
    names.filter_map(|name| Some(format!("{folder}/{}", name.strip_suffix(".c")?))).sorted().collect()
}

/// The clangs take turns, so that each sees every program and every machine.
pub fn check_programs(folder: &str, machines: &[&str], flags: &str) {
    let (programs, clangs) = (programs(folder), clangs());
    assert!(!programs.is_empty());
    iproduct!(programs.iter().enumerate(), machines.iter().enumerate()).par_bridge().for_each(
        |((row, program), (column, machine))| {
            let command = format!("tta run {program}.c -m {machine} --clang {} {flags}", clangs[(row + column) % 2]);
            let (status, stdout, stderr) = tta(&path(""), &command);
            assert_eq!((status, stdout), (0, read(&format!("{program}.expected"))), "{command}\n{stderr}");
        },
    );
}

/// A temporary folder with copies of `files`.
pub fn folder_with(files: &[&str]) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    files.iter().for_each(|file| {
        _ = std::fs::copy(path(file), folder.path().join(Path::new(file).file_name().unwrap())).unwrap()
    });
    folder
}
