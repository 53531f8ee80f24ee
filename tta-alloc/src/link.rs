//! Lays the functions out one after another, and gives every label its address and its name.

use std::collections::BTreeSet;
use std::ops::Range;

use adf::{Diagnostic, Storage, Width};
use cranelift_entity::{EntityRef, PrimaryMap, SecondaryMap};
use rustc_hash::{FxHashMap, FxHashSet};
use tta_asm::{Constant, EXIT_PROCEDURES, Instruction, Label, Program, Symbol, check_instruction};
use tta_ir::{FunctionId, Module};

use crate::code::{BlockId, Exit, Function};
use crate::convention::{Convention, Refusal};
use crate::lower::Labels;

/// A function with the finished code of each block.
pub struct Scheduled {
    pub function: Function,
    pub code: PrimaryMap<BlockId, Vec<Instruction>>,
    pub frame_slots: u32,
}

pub struct Linked {
    pub program: Program,
    /// Where each function's blocks went, in order. The checker needs it, but does not trust it.
    pub spans: Vec<(FunctionId, Vec<Span>)>,
    pub frame_slots: SecondaryMap<FunctionId, u32>,
}

#[derive(Clone, Debug)]
pub struct Span {
    pub addresses: Range<usize>,
    /// The block of the IR that starts here, if one does.
    pub begins: Option<tta_ir::BlockId>,
    /// The index of the span that it may jump to. Empty spans share an address, so that cannot tell.
    pub target: Option<usize>,
}

/// Also tells `module` where its functions lie.
pub fn link(
    convention: &Convention,
    labels: &Labels,
    module: &mut Module,
    functions: Vec<Scheduled>,
) -> Result<Linked, Refusal> {
    let mut program = Program {
        sources: module.sources.clone(),
        stack: convention.frames.as_ref().map(|frames| frames.stack),
        exit_code: convention.registers.first().copied().filter(|_| module.functions[module.entry].results > 0),
        ..Program::default()
    };
    let reserved = module.data.values().flat_map(|datum| datum.names.clone()).chain(EXIT_PROCEDURES.map(str::to_owned));
    let mut names = Names(reserved.collect());
    // In the order of the ids that `labels` gave out.
    let (mut places, mut spans) = (Vec::new(), Vec::new());
    let frame_slots = functions.iter().map(|it| (it.function.id, it.frame_slots)).collect();
    for Scheduled { function, code, .. } in functions {
        let source = &module.functions[function.id];
        let name = names.unique(source.name.clone());
        program.procedures.push(Label { name: name.clone(), address: program.instructions.len() });
        let mut blocks = Vec::new();
        for ((id, block), instructions) in
            function.blocks.iter().zip(code.into_iter().map(|(_, instructions)| instructions))
        {
            let start = program.instructions.len();
            // Removing a copy can leave a block's first cycles empty.
            program
                .instructions
                .extend(instructions.into_iter().skip_while(|it| it.moves.is_empty() && it.immediates.is_empty()));
            let label = block
                .begins
                .and_then(|begins| source.blocks[begins].label.clone())
                .unwrap_or_else(|| id.index().to_string());
            places.push(Label {
                name: if id.index() == 0 { name.clone() } else { names.unique(format!("{name}_{label}")) },
                address: start,
            });
            let target = if let Exit::Jump(target) | Exit::Branch(_, target) | Exit::BranchBy(.., target) = block.exit {
                Some(target.index())
            } else {
                None
            };
            blocks.push(Span { addresses: start..program.instructions.len(), begins: block.begins, target });
        }
        spans.push((function.id, blocks));
    }
    places.push(Label { name: EXIT_PROCEDURES[0].to_owned(), address: program.instructions.len() });

    let addresses: Vec<_> = spans.iter().map(|(id, blocks)| (*id, blocks[0].addresses.start as u64)).collect();
    module.place_functions(convention.target.machine, &addresses);
    program.data = module.data.clone();
    resolve_labels(&mut program, places);
    number_variables(&mut program, module);
    check_size(convention, labels, &program)?;
    Ok(Linked { program, frame_slots, spans })
}

struct Names(FxHashSet<String>);

impl Names {
    fn unique(&mut self, mut name: String) -> String {
        while !self.0.insert(name.clone()) {
            name.push('_');
        }
        name
    }
}

/// Keeps the labels that something refers to. The last place is the end of the program.
fn resolve_labels(program: &mut Program, places: Vec<Label>) {
    let place = |constant: &Constant| {
        if let Some(Symbol::Code(label)) = constant.symbol { Some(label.index()) } else { None }
    };
    let used: BTreeSet<usize> =
        program.instructions.iter_mut().flat_map(Instruction::constants_mut).filter_map(|it| place(it)).collect();
    // Every block is followed by an instruction or by the exit, so that `.tceasm` can label it.
    if used.iter().any(|&index| places[index].address == program.instructions.len()) {
        program.procedures.extend(places.last().cloned());
        program.instructions.push(Instruction::default());
    }
    let ids: FxHashMap<usize, _> =
        used.into_iter().map(|index| (index, program.labels.push(places[index].clone()))).collect();
    for constant in program.instructions.iter_mut().flat_map(Instruction::constants_mut) {
        if let Some(index) = place(constant) {
            *constant = Constant { value: places[index].address as i64, symbol: Some(Symbol::Code(ids[&index])) };
        }
    }
    program.procedures.retain(|procedure| procedure.address < program.instructions.len());
}

/// In the order in which they appear, as they would be after printing and reading back.
fn number_variables(program: &mut Program, module: &Module) {
    let mut ids = FxHashMap::default();
    for variable in
        program.instructions.iter_mut().flat_map(|it| &mut it.moves).filter_map(|it| it.origin.variable.as_mut())
    {
        *variable =
            *ids.entry(*variable).or_insert_with(|| program.variables.push(module.variables[*variable].clone()));
    }
}

fn check_size(convention: &Convention, labels: &Labels, program: &Program) -> Result<(), Refusal> {
    let (machine, length) = (convention.target.machine, program.instructions.len() as u64);
    let has_calls = program.moves().any(|transport| transport.is_call(machine));
    let jumps = program
        .moves()
        .filter(|transport| transport.destination.opcode().is_some_and(|it| machine.is_control_unit(it.unit)));
    let ports = jumps
        .map(|jump| jump.destination.storage(machine))
        .chain(machine.return_address().filter(|_| has_calls).map(Storage::Port));
    let memory = machine.code_space().map(|space| machine.spaces[space].last);
    let last = ports
        .map(|port| machine.width_of(port).min(convention.target.word).mask())
        .chain(memory)
        .min()
        .unwrap_or(u64::MAX);
    if length.saturating_sub(1) > last {
        let error =
            Diagnostic::new(format!("the program has {length} instructions, but the machine can address {}", last + 1));
        return Err(error.help("enlarge the instruction memory, and the control unit's ports with it").into());
    }
    let needed = Width::of(length.saturating_sub(1));
    // On a narrow bus or in a narrow immediate unit a label can be legal and still be cut.
    let is_uniform = machine.buses.values().all(|bus| bus.width > needed)
        && machine.files.values().all(|file| file.immediate.is_none() || file.width > needed);
    let happens_to_fit =
        || is_uniform && program.instructions.iter().all(|instruction| check_instruction(machine, instruction).is_ok());
    if needed <= labels.bits || program.labels.is_empty() || happens_to_fit() {
        Ok(())
    } else {
        Err(Refusal::WiderLabels(needed))
    }
}
