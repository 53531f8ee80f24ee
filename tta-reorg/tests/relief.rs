//! Each way to free a register, in a block that has one too few.

use adf::{Library, Machine, Register, Storage, Width};
use itertools::Itertools;
use tta_asm::{Code, Move, Program};
use tta_reorg::{Budget, Frame, Reason, Surroundings};
use tta_sched::Target;

const MACHINE: &str = "
buses: { B0: { immediate: 8 }, B1: { immediate: 8 }, B2: { immediate: 8 }, B3: { immediate: 8 } }
registers: { r: { size: 8, reads: 3, writes: 2 }, s: { size: 2 } }
units:
  A: { ops: [add] }
  M: { ops: [ld32, st32] }
  I: { ops: [stdin] }
  O: { ops: [stdout] }
";

/// What the block may use besides one register of `r`.
#[derive(Default)]
struct Means {
    other_file: bool,
    relay: bool,
    frame: bool,
}

/// The registers of `text` become virtual. Gives the reasons, if the block came to fit.
fn relieve(text: &str, means: Means) -> Option<Vec<Reason>> {
    let machine = Machine::from_yaml(MACHINE, &Library::default()).unwrap();
    let Code::Scheduled(Program { mut instructions, .. }) = tta_asm::read_tta(&machine, text).unwrap() else {
        panic!()
    };
    let registers = instructions.iter_mut().flat_map(|it| &mut it.moves).flat_map(Move::registers_mut);
    registers.for_each(|register| *register = Register::new_virtual(register.file, register.index));

    let mut target = Target::new(&machine, Width::WORD, None, false).unwrap();
    let pointer = target.reserve().unwrap();
    let opcode = |name| machine.units.keys().find_map(|unit| machine.opcode(unit, name)).unwrap();
    let (load, store, add) = (opcode("ld32"), opcode("st32"), Some(opcode("add")));
    let frame = Frame { pointer, has_prologue: false, first_offset: 4, slot_size: 4, load, store, add };
    let budget = Budget {
        target: &target,
        limit: &|file| usize::from(machine.files[file].name == "r" || means.other_file),
        live_out: &[],
        first_free: 3,
        relay: add.filter(|_| means.relay),
        frame: means.frame.then_some(frame),
    };
    let is_live_out = &|storage| Some(storage == Storage::Register(pointer));
    let (length, surroundings) = (instructions.len(), Surroundings { is_live_out, overhang: &|_| 0 });
    let done = tta_reorg::reorganize(&machine, instructions, &surroundings, true, Some(&budget));
    assert_eq!((done.instructions.len(), done.excess[0]), (length, 1));
    (done.excess[1] == 0).then(|| done.changes.iter().map(|change| change.reason).collect_vec())
}

/// `r1` is written by `source` and printed at once. It is needed again only after `r2` has come and
/// gone. Input is copied to output all the while, so that little can sink.
fn crowded(source: &str) -> String {
    let echo = "I.stdin.2 -> O.stdout.1; 0 -> I.stdin.1\n";
    let echoes = echo.repeat(4);
    format!(
        "scheduled\n{source}\nr1 -> O.stdout.1; 0 -> I.stdin.1\n{echoes}\
         I.stdin.2 -> r2; 0 -> I.stdin.1\n{echo}r2 -> O.stdout.1; 0 -> I.stdin.1\n{echoes}r1 -> O.stdout.1\n"
    )
}

const READ: &str = "0 -> I.stdin.1\nI.stdin.2 -> r1";

#[test]
fn what_was_read_cannot_be_had_again() {
    assert_eq!(relieve(&crowded(READ), Means::default()), None);
}

#[test]
fn a_sum_is_computed_again() {
    let sum = "3 -> A.add.2; 4 -> A.add.1\nA.add.3 -> r1; 5 -> A.add.1\n9 -> O.stdout.1\nA.add.3 -> O.stdout.1";
    assert!(relieve(&crowded(sum), Means::default()).unwrap().contains(&Reason::Recomputed));
}

#[test]
fn a_value_is_parked_in_another_file_or_an_idle_unit_before_it_is_spilled() {
    for other_file in [false, true] {
        let reasons = relieve(&crowded(READ), Means { other_file, relay: !other_file, frame: true }).unwrap();
        assert!(reasons.contains(&Reason::Parked) && !reasons.contains(&Reason::Spilled));
    }
}

#[test]
fn a_spill_takes_empty_slots() {
    assert!(relieve(&crowded(READ), Means { frame: true, ..Means::default() }).unwrap().contains(&Reason::Spilled));
}
