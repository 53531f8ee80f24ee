//! Built-in operations: known answers, and agreement of the engines with the definitions.

use adf::operation::Context;
use adf::{Library, Machine, Width};
use fastrand::Rng;
use itertools::Itertools;
use tta_ir::Interpreter;

use crate::support::{assemble, lift, read, simulate};

/// One unit with `name`, on ports of `width` bits.
fn machine(name: &str, width: u32) -> Machine {
    let yaml = format!(
        "{{ flags: [bitness64], width: 64, buses: {{ B0: {{}} }}, registers: {{ R: {{ size: 256 }} }}, \
           units: {{ U: {{ ops: [{name}], trigger: last, width: {width} }}, M: {{ ops: [st64], trigger: last }} }} }}"
    );
    Machine::from_yaml(&yaml, &Library::default()).unwrap()
}

#[test]
fn known_answers() {
    for line in read("tests/data/operations.txt").lines().filter(|line| !line.starts_with('#')) {
        let (call, expected) = line.split_once(" = ").unwrap();
        let (name, inputs) = call.split_once(' ').unwrap();
        let inputs = inputs.split(' ').zip(1..).map(|(input, number)| format!("{input} -> {name}.{number}")).join("; ");
        let machine = machine(name, 64);
        let module = lift(&machine, &format!("data r: u64\n{inputs}; r -> st64_o; {name}_r -> st64_t"));
        let mut reference = Interpreter::new(&machine, &module);
        reference.run(None).unwrap();
        let datum = module.data.values().next().unwrap();
        let found = (0..8)
            .rev()
            .fold(0, |value, at| value << 8 | u64::from(reference.memories[datum.space].get(datum.address + at)));
        assert_eq!(Some(i128::from(found)), adf::parse_integer(expected), "{line}: got {found:#x}");
    }
}

/// The inputs come from registers that the JIT cannot see into, because a jump lies in between.
#[test]
fn both_engines_compute_every_pure_operation_alike() {
    const ROUNDS: usize = 24;
    let (library, mut rng) = (Library::default(), Rng::with_seed(1));
    let floats = [0.0, -0.0, 1.5, -2.5, 3e9, 1e19, f64::INFINITY, f64::NAN];
    let floats = floats.iter().flat_map(|&value| [value.to_bits(), (value as f32).to_bits().into()]);
    let edges = [0, 1, 2, 31, 32, 33, 64, 65, 1 << 31, u32::MAX.into(), 1 << 63, u64::MAX]
        .into_iter()
        .chain(floats)
        .collect_vec();
    for (name, width) in library.names().cartesian_product([64, 13]) {
        let behaviour = library
            .get(name)
            .unwrap()
            .elaborate(&Context { ports: vec![Width::clamped(width)], ..Context::default() })
            .unwrap();
        let is_illegal = behaviour.misreads_narrow_input().is_some_and(|primitive| primitive.reads_floats());
        let divides = ["div", "mod", "rem"].iter().any(|stem| name.starts_with(stem));
        if !(behaviour.is_pure() || divides) || behaviour.outputs.len() != 1 || is_illegal {
            continue;
        }
        let mut value = || if rng.bool() { *rng.choice(&edges).unwrap() } else { rng.u64(..) >> rng.u8(..64) };
        let inputs = std::iter::repeat_with(&mut value)
            .filter(|value| !divides || value & 0xfff != 0)
            .take(ROUNDS * behaviour.inputs)
            .collect_vec();
        let loads = inputs.iter().enumerate().map(|(index, value)| format!("{value} -> r{index}\n")).join("");
        let round = |round: usize| {
            let operands = (0..behaviour.inputs)
                .map(|input| format!("r{} -> U.{name}.{}\n", round * behaviour.inputs + input, input + 1));
            format!("{}U.out1 -> r{}\n", operands.collect::<String>(), 100 + round)
        };
        let machine = machine(name, width);
        let program = assemble(
            &machine,
            &format!("scheduled\n{loads}on -> jump\n...\n...\n...\non:\n{}", (0..ROUNDS).map(round).join("")),
        );
        let (outcome, _) = simulate(&machine, &program, None);
        assert_eq!(outcome.status, tta_sim::Status::Finished, "{name}");
    }
}
