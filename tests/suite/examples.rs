//! The examples, on every built-in machine, against results that are worked out without the toolchain.

#[path = "../../benches/speed/kernels.rs"]
mod kernels;

use adf::{BUILT_IN_MACHINES, Library};
use itertools::{Itertools, iproduct};
use tta_sim::{Engine, Simulator, Status};

use crate::support::{Outcome, assemble, lift, path, read, tta};

fn check(example: &str, arguments: &str, expected: &str) {
    for ((machine, _), options) in
        iproduct!(BUILT_IN_MACHINES, ["--engine jit", "--regs 5 --engine interp", "--no-bypass --no-reorg"])
    {
        let command = format!("tta run examples/{example}.tta -m {machine} --verify {options} {arguments}");
        let (status, stdout, stderr) = tta(&path(""), &command);
        assert!(status == 0 && (stdout + &stderr).lines().any(|line| line == expected), "{command}\n{stderr}");
    }
}

#[test]
fn fir() {
    check("fir", "--set passes=3", &kernels::fir(3).iter().join(" "));
}

#[test]
fn crc32() {
    assert_eq!(kernels::crc32(1), 0x414f_a339, "the published check value");
    check("crc32", "--set copies=2", &format!("{:08x}", kernels::crc32(2)));
}

#[test]
fn matmul() {
    check("matmul", "--set exponent=4 --dump power", &format!("power = {}", kernels::matmul(4).iter().join(", ")));
}

#[test]
fn sort() {
    assert!(kernels::sort(2).is_sorted());
    check("sort", "--set rounds=2 --dump numbers", &format!("numbers = {}", kernels::sort(2).iter().join(", ")));
}

#[test]
fn gcd() {
    fn euclid(a: u32, b: u32) -> u32 {
        if b == 0 { a } else { euclid(b, a % b) }
    }
    let numbers = [1071, 462, 4_000_000_000, 1_250_000, 17, 5, 0, 9, 2_178_309, 46_368];
    let divisors = numbers.iter().tuples().map(|(&a, &b)| euclid(a, b)).join(", ");
    check(
        "gcd",
        &format!("--set pairs={} --dump divisors", numbers.iter().join(",")),
        &format!("divisors = {divisors}"),
    );
}

#[test]
fn cordic() {
    let command = "tta run examples/cordic.tta -m examples/cordic.yaml --verify --dump sines --dump cosines";
    let (status, _, stderr) = tta(&path(""), command);
    assert_eq!(status, 0, "{stderr}");
    for (line, function) in stderr.lines().zip([f64::sin, f64::cos]) {
        let values = line.split_once(" = ").unwrap().1.split(", ").map(|value| value.parse::<f64>().unwrap() / 65536.0);
        for (value, degrees) in values.zip_eq([0f64, 30.0, 45.0, 60.0, -30.0]) {
            assert!((value - function(degrees.to_radians())).abs() < 1e-4, "{line}");
        }
    }
}

#[test]
fn the_listing_sinks_its_result_write() {
    let machine = adf::built_in_machine("guzma", &Library::default()).unwrap();
    let before = assemble(&machine, &read("examples/listing.tta"));
    for bypass in [false, true] {
        let after = tta_reorg::reorganize_program(&machine, &before, bypass).program;
        let writes = |instruction: &tta_asm::Instruction| {
            instruction.moves.iter().any(|it| after.show_move(&machine, it) == "ALU.r -> r.3")
        };
        assert!(after.instructions.iter().position(writes).unwrap() >= 3);
        assert_eq!(after.instructions.len(), before.instructions.len());
    }
}

/// Long enough for the JIT to translate from a profile, with and without a limit to watch.
#[test]
fn the_engines_agree_on_long_runs_and_at_any_limit() {
    let machine = adf::built_in_machine("clustered", &Library::default()).unwrap();
    for (example, knob, count) in [("fir", "passes", 400), ("sort", "rounds", 250), ("matmul", "exponent", 400)] {
        let module = lift(&machine, &read(&format!("examples/{example}.tta")));
        let program = tta_compile::compile(&machine, &module, &Default::default()).unwrap().program;
        let knob = program.data.values().find(|datum| datum.names == [knob]).unwrap();
        let run = |engine, limits: &[Option<u64>]| {
            let (mut simulator, mut output) = (Simulator::new(&machine, &program, engine), Vec::new());
            simulator.write_memory(knob.space, knob.address, u32::to_le_bytes(count).map(u32::from).to_vec());
            let outcome = |&limit: &Option<u64>| {
                let status = simulator.run(limit, &mut output).unwrap();
                Outcome::of(&machine, &program, &simulator, status, output.clone())
            };
            (limits.iter().map(outcome).collect_vec(), simulator.translated_cycles())
        };
        for limits in [&[None][..], &[Some(1_500_001), Some(1_500_002), Some(1_777_777), None]] {
            let (expected, _) = run(Engine::Interpreter, limits);
            assert_eq!(expected.last().unwrap().status, Status::Finished);
            for engine in [Engine::Auto, Engine::Jit] {
                let (outcomes, translated) = run(engine, limits);
                assert!(translated > 0 && outcomes == expected, "{example} on {engine:?}");
            }
        }
    }
}
