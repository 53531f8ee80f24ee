//! A rough model of when the instructions of a block run, for choosing between forms of it.

use adf::UnitId;
use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;
use tta_ir::{Action, Instruction, Module, Operand, OperationId, ValueId};
use tta_sched::Target;

pub struct Timing {
    buses: u32,
    speeds: SecondaryMap<OperationId, Speed>,
}

#[derive(Clone, Default)]
struct Speed {
    latency: u32,
    units: Vec<UnitId>,
}

/// Takes instructions in turn. Each starts when its inputs are there, and when the buses and its
/// units have got through the work before it.
pub(crate) struct Clock<'a> {
    timing: &'a Timing,
    pub arrivals: FxHashMap<ValueId, u32>,
    moves: u32,
    triggers: FxHashMap<&'a [UnitId], u32>,
    /// Whether buses and units count, or only dependences.
    is_limited: bool,
    pub end: u32,
}

impl Timing {
    pub fn new(target: &Target, module: &Module) -> Self {
        let mut speeds = SecondaryMap::new();
        for (id, operation) in &module.operations {
            if let Ok(operator) = target.operator(operation) {
                speeds[id] = Speed {
                    latency: operator.latencies.iter().copied().max().unwrap_or(1),
                    units: operator.units().collect(),
                };
            }
        }
        Self { buses: target.machine.buses.len() as u32, speeds }
    }

    /// The cycles that `instructions` would take with any number of buses and units.
    pub fn critical_path(&self, instructions: &[Instruction]) -> u32 {
        let mut clock = Clock { is_limited: false, ..self.clock() };
        instructions.iter().for_each(|instruction| clock.run(instruction, 0));
        clock.end
    }

    pub(crate) fn latency(&self, operation: OperationId) -> u32 {
        self.speeds[operation].latency
    }

    pub(crate) fn units(&self, action: Action) -> &[UnitId] {
        if let Action::Operation(id) = action { &self.speeds[id].units } else { &[] }
    }

    pub(crate) fn clock(&self) -> Clock<'_> {
        Clock {
            timing: self,
            arrivals: FxHashMap::default(),
            moves: 0,
            triggers: FxHashMap::default(),
            is_limited: true,
            end: 0,
        }
    }
}

impl Clock<'_> {
    pub fn arrival(&self, operand: Operand) -> u32 {
        operand.value().and_then(|value| self.arrivals.get(&value)).copied().unwrap_or(0)
    }

    /// Counts the buses and the unit that `instruction` takes, and gives the first cycle that has room for it.
    pub fn reserve(&mut self, instruction: &Instruction, saves: u32) -> u32 {
        let units = self.timing.units(instruction.action);
        let triggers = self.triggers.entry(units).or_default();
        let unit_is_free = triggers.checked_div(units.len() as u32).unwrap_or(0);
        *triggers += 1;
        self.moves += instruction.operands().count().max(1) as u32 + saves;
        if self.is_limited { unit_is_free.max((self.moves - 1) / self.timing.buses) } else { 0 }
    }

    /// `saves` of its results go through a register.
    pub fn run(&mut self, instruction: &Instruction, saves: u32) {
        let room = self.reserve(instruction, saves);
        let start = instruction.operands().map(|operand| self.arrival(operand)).fold(room, u32::max);
        let finish = start + if let Action::Operation(id) = instruction.action { self.timing.latency(id) } else { 1 };
        self.arrivals.extend(instruction.outputs.iter().map(|&output| (output, finish)));
        self.end = self.end.max(finish);
    }
}
