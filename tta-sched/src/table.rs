//! The reservation table: which buses, sockets, ports and pipelines each cycle has given out.

use adf::{BusSet, Machine, Opcode};
use tta_asm::{Conflict, Fit, Instruction, LongImmediate, Move, Row};

/// Counted from the start of a region.
pub type Cycle = u32;

/// Why something cannot go in a cycle.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Obstacle {
    Instruction(Conflict),
    /// It would collide with this operation, triggered in that cycle.
    Pipeline(Opcode, Cycle),
}

pub struct Table<'a> {
    machine: &'a Machine,
    rows: Vec<Row>,
    /// Stands for every row past the last.
    blank: Row,
}

impl<'a> Table<'a> {
    pub fn new(machine: &'a Machine, rows: Vec<Row>) -> Self {
        Self { machine, rows, blank: Row::default() }
    }

    pub fn row(&self, cycle: Cycle) -> &Row {
        self.rows.get(cycle as usize).unwrap_or(&self.blank)
    }

    pub fn row_mut(&mut self, cycle: Cycle) -> &mut Row {
        if self.rows.len() <= cycle as usize {
            self.rows.resize_with(cycle as usize + 1, Row::default);
        }
        &mut self.rows[cycle as usize]
    }

    pub fn is_full(&self, cycle: Cycle) -> bool {
        self.row(cycle).is_full(self.machine)
    }

    /// How `transport` could go in `cycle`, on one of the buses in `options`.
    pub fn fit(&self, cycle: Cycle, transport: Move, options: BusSet) -> Result<Fit, Obstacle> {
        transport.destination.opcode().map_or(Ok(()), |opcode| self.pipeline(cycle, opcode))?;
        self.row(cycle).fit(self.machine, transport, options).map_err(Obstacle::Instruction)
    }

    pub fn fit_immediate(&self, cycle: Cycle, immediate: LongImmediate) -> Result<Fit, Obstacle> {
        self.row(cycle).fit_immediate(self.machine, immediate).map_err(Obstacle::Instruction)
    }

    /// Whether the unit can take `opcode` in `cycle`, between the operations before and after.
    pub fn pipeline(&self, cycle: Cycle, opcode: Opcode) -> Result<(), Obstacle> {
        let machine = self.machine;
        let distance = machine.units[opcode.unit].safe_distance;
        for near in (cycle + 1).saturating_sub(distance)..cycle + distance {
            let triggers = self.row(near).moves().iter().filter_map(|transport| transport.destination.opcode());
            for other in triggers.filter(|other| other.unit == opcode.unit) {
                let (first, second) = if near < cycle { (other, opcode) } else { (opcode, other) };
                let mut collisions = machine.operation(first).collisions(machine.operation(second));
                if near == cycle || collisions.any(|(distances, _)| distances.contains(&near.abs_diff(cycle))) {
                    return Err(Obstacle::Pipeline(other, near));
                }
            }
        }
        Ok(())
    }

    /// The cycles until every move is made and every operation has left its unit.
    pub fn length(&self) -> Cycle {
        let busy =
            |transport: &Move| transport.destination.opcode().map_or(1, |opcode| self.machine.busy_cycles(opcode));
        let rows = (0..).zip(&self.rows).filter(|(_, row)| !row.is_empty());
        rows.map(|(cycle, row)| cycle + row.moves().iter().map(busy).max().unwrap_or(1)).max().unwrap_or(0)
    }

    pub fn into_instructions(mut self, length: Cycle) -> Vec<Instruction> {
        self.rows.resize_with(length as usize, Row::default);
        self.rows.into_iter().map(Row::into_instruction).collect()
    }
}
