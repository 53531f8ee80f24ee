//! Programs with the results that OpenASIP's simulator gave, and the reference machines.

use adf::{Library, Machine};
use itertools::Itertools;
use serde_json::Value;
use tta_sim::Status;

use crate::support::{check_printing, read, simulate, through_both_formats};

fn cases() -> Vec<(Value, Machine, String)> {
    let file = |name: &Value| read(&format!("tests/data/conformance/{}", name.as_str().unwrap()));
    let cases: Vec<Value> = serde_json::from_str(&file(&"expected.json".into())).unwrap();
    assert_eq!(cases.len(), 41);
    let load = |case: Value| {
        let (machine, program) =
            (Machine::from_adf(&file(&case["machine"]), &Library::default()).unwrap(), file(&case["program"]));
        (case, machine, program)
    };
    cases.into_iter().map(load).collect()
}

fn check(case: &Value, machine: &Machine, program: &tta_asm::Program) {
    let (name, (outcome, simulator)) = (&case["program"], simulate(machine, program, None));
    if let Some(error) = case["error"].as_str() {
        let Status::Faulted(fault) = outcome.status else { panic!("{name} should fail: {error}") };
        assert!(error.ends_with(&format!("faults in cycle {}", fault.cycle)), "{name}: {fault:?}");
        return;
    }
    assert_eq!(outcome.status, Status::Finished, "{name}");
    assert_eq!(outcome.statistics.cycles, case["cycles"], "{name}");
    assert_eq!(simulator.translated_cycles(), case["cycles"], "{name} should run as translated code");
    assert_eq!(outcome.output.iter().map(|byte| format!("{byte:02x}")).join(""), case["stdout_hex"], "{name}");
    for (register, value) in case["registers"].as_object().unwrap() {
        assert_eq!(outcome.value(register), *value, "{name}: {register}");
    }
}

#[test]
fn both_engines_agree_with_openasip_before_and_after_conversion() {
    for (case, machine, text) in cases() {
        for machine in [through_both_formats(&machine), machine] {
            match tta_asm::read_tceasm(&machine, &text) {
                Ok(program) => {
                    check(&case, &machine, &program);
                    check_printing(&machine, &program);
                }
                Err(errors) => {
                    let is_expected =
                        case["error"].as_str().is_some_and(|error| error.ends_with("refused before the run"));
                    assert!(is_expected, "{}: {errors}", case["program"]);
                }
            }
        }
    }
}

#[test]
fn reorganizing_keeps_the_results() {
    let mut reorganized = 0;
    for (case, machine, text) in cases().into_iter().filter(|(case, ..)| case["error"].is_null()) {
        let program = tta_asm::read_tceasm(&machine, &text).unwrap();
        let done = tta_reorg::reorganize_program(&machine, &program, true);
        check(&case, &machine, &done.program);
        reorganized += usize::from(done.wild_jump.is_none());
    }
    assert!(reorganized >= 30, "only {reorganized} programs could be reorganized");
}

#[test]
fn the_built_in_machines_are_the_reference_machines() {
    for name in ["tiny", "small", "starved", "clustered", "wide"] {
        let reference =
            Machine::from_adf(&read(&format!("tests/data/reference/{name}.adf")), &Library::default()).unwrap();
        let built_in = adf::built_in_machine(name, &Library::default()).unwrap();
        assert_eq!(built_in.to_adf(), reference.to_adf(), "{name}");
        through_both_formats(&built_in);
    }
    assert!(read("machines/small.yaml").lines().count() < 45);
}
