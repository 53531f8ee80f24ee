//! Where the jumps of a finished program can land.

use std::collections::BTreeSet;

use adf::operation::{Access, Behaviour, Node, NodeId, Primitive};
use adf::{Machine, PortId, Storage, Width};
use itertools::{Itertools, iproduct};
use rustc_hash::{FxHashMap, FxHashSet};
use tta_asm::{Instruction, Move, Program, Role, Source};

/// What is known of the target of a jump.
#[derive(Default)]
pub(crate) struct Targets {
    pub constants: BTreeSet<usize>,
    /// It may be what a call left as its return address.
    pub returns: bool,
    /// It may have been kept in memory, and so be any address that the program mentions.
    pub is_stored: bool,
    /// It may come from arithmetic, and so be any address at all.
    pub is_computed: bool,
}

pub(crate) struct Landings<'a> {
    machine: &'a Machine,
    program: &'a Program,
    /// Every label, every place after a jump's delay slots, and every number in the code or the
    /// data that could be an address.
    pub mentioned: BTreeSet<usize>,
    writes: FxHashMap<Storage, FxHashSet<Source>>,
    /// The result ports of everything that the program runs but plain loads.
    computing: FxHashSet<PortId>,
}

impl<'a> Landings<'a> {
    pub fn new(machine: &'a Machine, program: &'a Program) -> Self {
        let mut mentioned: BTreeSet<usize> =
            program.labels.values().chain(&program.procedures).map(|label| label.address).collect();
        let (mut all_writes, mut computing) = (FxHashMap::<_, FxHashSet<_>>::default(), FxHashSet::default());
        for (address, instruction) in program.instructions.iter().enumerate() {
            for (storage, source, _) in writes(machine, instruction) {
                all_writes.entry(storage).or_default().insert(source);
                mentioned.extend(if let Source::Constant(constant) = source {
                    Some(constant.value as usize)
                } else {
                    None
                });
            }
            for operation in
                instruction.moves.iter().filter_map(|it| it.destination.opcode()).map(|it| machine.operation(it))
            {
                let has = |test: fn(&Behaviour) -> bool| operation.behaviour().is_some_and(test);
                mentioned.extend(has(Behaviour::is_control).then_some(address + machine.delay_slots() as usize + 1));
                let only_loads = has(Behaviour::loads) && machine.library.is_standard(&operation.name);
                computing.extend(operation.outputs.iter().filter(|_| !only_loads).map(|output| output.port));
            }
        }
        for datum in program.data.values() {
            let cell = machine.spaces[datum.space].cell;
            for (start, cells) in iproduct!(0..datum.cells.len(), [1, 2, 4]) {
                let read = |offset: u64| datum.cells.get(start + offset as usize).copied().unwrap_or(0);
                mentioned.insert(Access { cells, order: machine.byte_order }.join(cell, read) as usize);
            }
        }
        mentioned.retain(|&address| address <= program.instructions.len());
        Self { machine, program, mentioned, writes: all_writes, computing }
    }

    pub fn of(&self, address: usize, jump: &Move) -> Targets {
        let (mut targets, machine) = (Targets::default(), self.machine);
        match (target_port(machine, jump), jump.origin.role) {
            (None, _) => targets.is_computed = true,
            (_, Role::Returns) => targets.returns = true,
            (_, Role::CallsPointer) => targets.constants.extend(self.program.procedures.iter().map(|it| it.address)),
            (Some(port), _) if port == jump.destination.storage(machine) => {
                self.trace(jump.source, Some(address), &mut targets, &mut FxHashSet::default())
            }
            // An operand can be written in the cycle of its trigger.
            (Some(port), _) => {
                self.trace_storage(port, Some((address, address + 1)), &mut targets, &mut FxHashSet::default())
            }
        }
        targets
    }

    /// Adds what `source` can hold at an address, or else anywhere.
    fn trace(&self, source: Source, address: Option<usize>, targets: &mut Targets, seen: &mut FxHashSet<Storage>) {
        match source {
            Source::Constant(constant) => _ = targets.constants.insert(constant.value as usize),
            Source::Storage(link @ Storage::Port(port)) if Some(port) == self.machine.return_address() => {
                // What is put back there from memory or from a register is taken to be a return address too.
                targets.returns = true;
                let is_restored = |source: &&Source| {
                    source.register().is_some_and(|it| self.machine.files[it.file].is_general())
                        || source.port().is_some_and(|it| !self.computing.contains(&it))
                };
                let others = self
                    .writes
                    .get(&link)
                    .filter(|_| seen.insert(link))
                    .into_iter()
                    .flatten()
                    .filter(|source| !is_restored(source));
                others.for_each(|&source| self.trace(source, None, targets, seen));
            }
            Source::Storage(Storage::Port(port)) if self.computing.contains(&port) => targets.is_computed = true,
            Source::Storage(Storage::Port(_)) => targets.is_stored = true,
            Source::Storage(register) => {
                self.trace_storage(register, address.map(|address| (address, address)), targets, seen)
            }
        }
    }

    /// Follows a register or an operand port back to its last write before the second address, as
    /// long as nothing can have jumped in on the way to the first. Otherwise any write may be the one.
    fn trace_storage(
        &self,
        storage: Storage,
        from: Option<(usize, usize)>,
        targets: &mut Targets,
        seen: &mut FxHashSet<Storage>,
    ) {
        if let Some((address, end)) = from {
            let first = self.mentioned.range(..=address).next_back().copied().unwrap_or(0);
            let write = |at: usize| {
                Some((at, writes(self.machine, &self.program.instructions[at]).find(|write| write.0 == storage)?))
            };
            if let Some((at, (_, source, true))) = (first..end).rev().find_map(write) {
                return self.trace(source, Some(at), targets, seen);
            }
        }
        if seen.insert(storage) {
            // Everything starts as 0.
            targets.constants.insert(0);
            self.writes.get(&storage).into_iter().flatten().for_each(|&source| self.trace(source, None, targets, seen));
        }
    }
}

/// Each destination with its source, and whether the write is sure to happen.
fn writes(machine: &Machine, instruction: &Instruction) -> impl Iterator<Item = (Storage, Source, bool)> {
    let moves = instruction.moves.iter().map(|it| (it.destination.storage(machine), it.source, it.guard.is_none()));
    moves.chain(
        instruction.immediates.iter().map(|it| (Storage::Register(it.register), Source::Constant(it.constant), true)),
    )
}

/// The port whose value is the absolute target of `jump`, if one is.
fn target_port(machine: &Machine, jump: &Move) -> Option<Storage> {
    let operation = machine.operation(jump.destination.opcode()?);
    let nodes = &operation.behaviour()?.nodes;
    // A port that is wider than the operation is cut to its width first.
    let uncut = |node: NodeId| match nodes[node] {
        Node::Apply { primitive: Primitive::And, a, b, .. } if nodes[b] == Node::Constant(Width::WORD.mask()) => a,
        _ => node,
    };
    match nodes.values().filter(|node| node.is_control()).exactly_one().ok()? {
        &Node::Jump { target, .. } if let Node::Input(index) = nodes[uncut(target)] => {
            Some(Storage::Port(operation.inputs[index]))
        }
        _ => None,
    }
}
