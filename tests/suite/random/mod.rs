//! Seeded properties of random programs on random machines.
//!
//! `TTA_CASES` sets how many cases run, and `TTA_SEED` the first seed. A failure prints its seed,
//! and with one case the machine and the program are printed too.

mod machines;
mod programs;

use std::panic::{AssertUnwindSafe, catch_unwind};

use adf::{Library, Machine, Register, Storage};
use fastrand::Rng;
use itertools::Itertools;
use rayon::prelude::*;
use tta_asm::{Destination, Move, Program, Source, check_instruction};
use tta_compile::{Compiled, Error, Options, Order};
use tta_ir::{Interpreter, Module};
use tta_sim::Status;

use crate::support::{check_printing, lift, simulate, through_both_formats};

struct Case {
    rng: Rng,
    machine: Machine,
    module: Module,
    options: Options,
}

/// Runs `property` on every case, and counts the words that it returns.
fn tally(default_cases: u64, property: impl Fn(&mut Case) -> Vec<String> + Sync) -> impl Fn(&str) -> f64 {
    let setting = |name, default| std::env::var(name).map_or(default, |text| text.parse().unwrap());
    let (first, cases) = (setting("TTA_SEED", 0), setting("TTA_CASES", default_cases));
    let run = |seed| {
        let mut rng = Rng::with_seed(seed);
        let (machine, program) = (machines::machine(&mut rng), programs::program(&mut rng));
        let options = Options {
            balance: true,
            registers: (rng.u8(..8) == 0).then(|| rng.usize(6..12)),
            bypass: rng.u8(..8) > 0,
            order: [Order::AllocateFirst, Order::ScheduleFirst, Order::OnDemand]
                .get(rng.usize(..8))
                .copied()
                .unwrap_or(Order::Reorganize),
        };
        if cases == 1 {
            println!("{machine}\n---\n{program}\n---\n{options:?}");
        }
        let machine = Machine::from_yaml(&machine, &Library::default()).unwrap();
        property(&mut Case { rng, module: lift(&machine, &program), machine, options })
    };
    let results: Vec<_> = (first..first + cases)
        .into_par_iter()
        .map(|seed| catch_unwind(AssertUnwindSafe(|| (seed, run(seed)))).map_err(|_| seed))
        .collect();
    let (words, failures): (Vec<_>, Vec<_>) = results.into_iter().partition_result();
    let words = words.into_iter().flat_map(|(seed, words)| words.into_iter().map(move |word| (word, seed)));
    let seeds = words.into_group_map();
    for (word, seeds) in seeds.iter().sorted() {
        println!("{:>7}  {word} (first at seed {})", seeds.len(), seeds[0]);
    }
    assert!(failures.is_empty(), "of {cases} cases, these seeds failed: {failures:?}");
    move |word| seeds.get(word).map_or(0, Vec::len) as f64 / cases as f64
}

impl Case {
    fn compile(&self) -> Result<Compiled, String> {
        tta_compile::compile(&self.machine, &self.module, &self.options).map_err(|error| match error {
            Error::Refused(cause) => cause.message.replace(|c: char| c.is_ascii_digit(), ""),
            Error::Defect(defect) => panic!("{defect:?}"),
        })
    }

    /// How `program` differs from the reference interpreter, on both engines alike.
    fn run(&self, program: &Program) -> Result<tta_sim::Statistics, String> {
        let (outcome, simulator) = simulate(&self.machine, program, Some(300_000));
        if outcome.status != Status::Finished {
            return Err(format!("{:?}", outcome.status));
        }
        tta::verify::compare(
            &self.machine,
            program,
            &simulator,
            &outcome.output,
            &mut Interpreter::new(&self.machine, &self.module),
        )?;
        Ok(outcome.statistics)
    }
}

fn words(facts: &[(&str, bool)]) -> Vec<String> {
    facts.iter().filter(|(_, holds)| *holds).map(|&(word, _)| word.to_owned()).collect()
}

#[test]
fn compiled_programs_agree_with_the_reference_on_both_engines() {
    let share = tally(400, |case| {
        through_both_formats(&case.machine);
        let Compiled { program, notes, .. } = match case.compile() {
            Ok(compiled) => compiled,
            Err(cause) => {
                // Such an operand must come in its trigger's cycle, which one bus cannot do.
                let is_unlatched = case.machine.ports.values().any(|port| port.no_register && port.input.is_some());
                let cause =
                    if is_unlatched && cause.contains("no way") { "an operand port has no register" } else { &cause };
                return vec!["refused".to_owned(), format!("refused: {cause}")];
            }
        };
        let statistics = case.run(&program).unwrap();
        assert!(case.options.registers.is_none_or(|limit| statistics.gpr_used <= limit));
        assert!(case.options.bypass || statistics.bypassed == 0);
        check_printing(&case.machine, &program);
        words(&[
            ("agreed", true),
            ("bypassed", statistics.bypassed > 0),
            ("spilled", notes.spills > 0),
            ("routed copies", notes.routed_copies > 0),
            ("used long immediates", program.instructions.iter().any(|it| !it.immediates.is_empty())),
        ])
    });
    assert!(share("refused") < 0.05);
    for feature in ["bypassed", "spilled", "routed copies", "used long immediates"] {
        assert!(share(feature) > 0.2, "too few cases {feature}");
    }
}

#[test]
fn reorganizing_scheduled_code_keeps_its_cycles_and_results() {
    let share = tally(150, |case| {
        case.options = Options { bypass: case.rng.bool(), order: Order::OnDemand, ..case.options };
        let Ok(Compiled { program, .. }) = case.compile() else { return Vec::new() };
        let reorganized = tta_reorg::reorganize_program(&case.machine, &program, true);
        let (changes, reorganized) = (reorganized.changes, reorganized.program);
        let (before, after) = (case.run(&program).unwrap(), case.run(&reorganized).unwrap());
        assert!(
            reorganized.instructions.iter().all(|instruction| check_instruction(&case.machine, instruction).is_ok())
        );
        assert_eq!((after.cycles, reorganized.instructions.len()), (before.cycles, program.instructions.len()));
        assert!(
            after.rf_reads <= before.rf_reads
                && after.rf_writes <= before.rf_writes
                && after.peak_gpr <= before.peak_gpr
        );
        assert!(after.mean_gpr <= before.mean_gpr);
        let reasons = changes.iter().map(|change| change.reason).unique().map(|reason| reason.to_string());
        reasons
            .chain(words(&[
                ("fewer reads", after.rf_reads < before.rf_reads),
                ("lower peak", after.peak_gpr < before.peak_gpr),
            ]))
            .collect()
    });
    assert!(share("fewer reads") > 0.3);
}

/// A corruption that the checker passes must be harmless. The engines must also agree on the
/// faults and the wild jumps that the others lead to.
#[test]
fn corrupted_schedules_are_caught_by_the_checker() {
    const CORRUPTIONS: usize = 4;
    let share = tally(150, |case| {
        let Ok(compiled) = case.compile() else { return Vec::new() };
        let mut verdict = |_| {
            let program = std::iter::repeat_with(|| corrupt(&mut case.rng, &case.machine, &compiled.program))
                .flatten()
                .next()
                .unwrap();
            match (tta_compile::check(&case.machine, &program, &compiled.certificate), case.run(&program)) {
                (Ok(()), Err(difference)) => {
                    panic!("the checker missed: {difference}\n{}", tta_asm::write_tta(&case.machine, &program))
                }
                (Ok(()), Ok(_)) => "harmless",
                (Err(_), Ok(_)) => "caught, though this run did not show it",
                (Err(_), Err(_)) => "caught",
            }
        };
        (0..CORRUPTIONS).map(&mut verdict).map(str::to_owned).collect()
    });
    assert!(share("caught") > 0.3 * CORRUPTIONS as f64 && share("harmless") < 0.2 * CORRUPTIONS as f64);
}

/// One random change to one move, if it leaves a different program that is still legal.
fn corrupt(rng: &mut Rng, machine: &Machine, original: &Program) -> Option<Program> {
    let mut program = original.clone();
    let mut address = rng.usize(..program.instructions.len());
    let moves = &mut program.instructions[address].moves;
    let mut transport: Move = moves.remove(rng.choice(0..moves.len())?);
    let kind = rng.u8(..7);
    let mut another = |storage: &mut Storage| {
        let file = storage.register()?.file;
        *storage = Storage::Register(Register { file, index: rng.u32(..machine.files[file].size) });
        Some(())
    };
    match (kind, &mut transport.source, &mut transport.destination) {
        (0, ..) => return Some(program),
        (1, _, Destination::Storage(storage)) | (2, Source::Storage(storage), _) => another(storage)?,
        (2 | 3, Source::Constant(constant), _) => *constant = (constant.value ^ 1 << rng.u8(..4)).into(),
        (3 | 4, _, Destination::Trigger(opcode)) => *opcode = rng.choice(machine.opcodes(opcode.unit).collect_vec())?,
        _ if transport.guard.is_some() && rng.bool() => {
            transport.guard = transport.guard.filter(|_| rng.bool()).map(|guard| guard.opposite())
        }
        _ => address = address.checked_add_signed(if rng.bool() { 1 } else { -1 })?,
    }
    let instruction = program.instructions.get_mut(address)?;
    instruction.moves.push(transport);
    instruction.moves.sort_by_key(|transport| transport.bus);
    (check_instruction(machine, instruction).is_ok() && program != *original).then_some(program)
}
