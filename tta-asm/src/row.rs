//! An instruction that is being filled: the one answer to "can this move go in this cycle?".
//!
//! Buses stay open to change. A new move may push others to different buses, within the options
//! that each came with.

use adf::{BusId, BusSet, Machine};
use smallvec::SmallVec;

use crate::legality::{check_writes, template_buses};
use crate::{Conflict, Instruction, LongImmediate, Move, sockets};

#[derive(Clone, Debug, Default)]
pub struct Row {
    instruction: Instruction,
    /// The buses that each move could use.
    options: Vec<BusSet>,
}

/// A way to add something to a row, which [`Row::commit`] carries out.
#[derive(Debug)]
pub struct Fit {
    addition: Addition,
    seats: Seats,
}

#[derive(Debug)]
enum Addition {
    Move(Move, BusSet),
    Immediate(LongImmediate),
}

/// The bus of each move, while it has one.
type Seats = SmallVec<[Option<BusId>; 16]>;

impl Row {
    /// A legal instruction, whose moves may change to the buses that `options` gives.
    pub fn new(instruction: Instruction, options: impl Fn(&Move) -> BusSet) -> Self {
        Self { options: instruction.moves.iter().map(options).collect(), instruction }
    }

    pub fn moves(&self) -> &[Move] {
        &self.instruction.moves
    }

    pub fn immediates(&self) -> &[LongImmediate] {
        &self.instruction.immediates
    }

    pub fn is_empty(&self) -> bool {
        self.moves().is_empty() && self.immediates().is_empty()
    }

    pub fn is_full(&self, machine: &Machine) -> bool {
        self.moves().len() >= machine.buses.len()
    }

    pub fn into_instruction(mut self) -> Instruction {
        self.instruction.moves.sort_by_key(|transport| transport.bus);
        self.instruction
    }

    /// How `transport` could join on one of `options`, which must all connect its ends.
    pub fn fit(&self, machine: &Machine, transport: Move, options: BusSet) -> Result<Fit, Conflict> {
        if options.is_empty() {
            return Err(Conflict::NoRoute);
        } else if self.is_full(machine) {
            return Err(Conflict::BusesTaken);
        }
        check_writes(machine, self.moves(), &transport)?;
        let seats = self.seat(machine, Some((&transport, options)), self.immediates())?;
        Ok(Fit { addition: Addition::Move(transport, options), seats })
    }

    pub fn fit_immediate(&self, machine: &Machine, immediate: LongImmediate) -> Result<Fit, Conflict> {
        let immediates: SmallVec<[_; 2]> = self.immediates().iter().copied().chain([immediate]).collect();
        Ok(Fit { addition: Addition::Immediate(immediate), seats: self.seat(machine, None, &immediates)? })
    }

    pub fn commit(&mut self, fit: Fit) {
        match fit.addition {
            Addition::Move(transport, options) => {
                self.instruction.moves.push(transport);
                self.options.push(options);
            }
            Addition::Immediate(immediate) => self.instruction.immediates.push(immediate),
        }
        for (transport, seat) in self.instruction.moves.iter_mut().zip(fit.seats) {
            transport.bus = seat.expect("a fit seats every move");
        }
    }

    /// Takes out the move that equals `transport` in all but its bus, and tells whether there was one.
    pub fn remove(&mut self, transport: &Move) -> bool {
        let index = self.moves().iter().position(|other| *other == Move { bus: other.bus, ..*transport });
        index.map(|index| (self.instruction.moves.remove(index), self.options.remove(index))).is_some()
    }

    /// What is left is sure to have a template only if that is nothing, and the machine has an empty one.
    pub fn remove_immediate(&mut self, immediate: LongImmediate) -> bool {
        self.instruction.immediates.extract_if(.., |other| *other == immediate).count() > 0
    }

    fn seat(
        &self,
        machine: &Machine,
        new: Option<(&Move, BusSet)>,
        immediates: &[LongImmediate],
    ) -> Result<Seats, Conflict> {
        let moves: SmallVec<[_; 16]> = self.moves().iter().zip(self.options.iter().copied()).chain(new).collect();
        let mut result = Err(Conflict::NoTemplate);
        for blocked in template_buses(machine, immediates) {
            let kept = self.moves().iter().map(|transport| Some(transport.bus).filter(|&bus| !blocked.contains(bus)));
            let seats = kept.chain(new.map(|_| None)).collect();
            let seating = Seating { machine, moves: &moves, blocked };
            result = (0..moves.len()).try_fold(seats, |seats, index| seating.seat(seats, index));
            if result.is_ok() {
                break;
            }
        }
        result
    }
}

/// Bipartite matching of moves to buses, by augmenting paths.
struct Seating<'a> {
    machine: &'a Machine,
    moves: &'a [(&'a Move, BusSet)],
    blocked: BusSet,
}

impl Seating<'_> {
    /// Gives a bus to the move at `index` if it lacks one, trying idle buses first.
    fn seat(&self, seats: Seats, index: usize) -> Result<Seats, Conflict> {
        if seats[index].is_some() {
            return Ok(seats);
        }
        let options = self.moves[index].1 - self.blocked;
        let busy: BusSet = seats.iter().flatten().copied().collect();
        if (self.machine.all_buses() - self.blocked - busy).is_empty() {
            return Err(Conflict::BusesTaken);
        }
        let mut conflict = Conflict::BusesTaken;
        for bus in (options - busy).iter().chain((options & busy).iter()) {
            let mut trial = seats.clone();
            if !self.take(&mut trial, index, bus, &mut self.blocked.clone()) {
                continue;
            }
            let seated = self.moves.iter().zip(&trial).filter_map(|(&(it, _), bus)| Some((it, BusSet::only((*bus)?))));
            let Err(lack) = sockets::check(self.machine, seated) else { return Ok(trial) };
            if conflict == Conflict::BusesTaken {
                // If the ports fall short on every bus at once, no choice of bus will help.
                sockets::check(self.machine, self.moves.iter().copied())?;
            }
            conflict = lack;
        }
        Err(conflict)
    }

    /// Seats a move on `bus`, passing its holder on to another that is not `closed`.
    fn take(&self, seats: &mut Seats, index: usize, bus: BusId, closed: &mut BusSet) -> bool {
        *closed = *closed | BusSet::only(bus);
        if let Some(holder) = seats.iter().position(|&seat| seat == Some(bus)) {
            let mut others = (self.moves[holder].1 - *closed).iter();
            if !others.any(|other| !closed.contains(other) && self.take(seats, holder, other, closed)) {
                return false;
            }
        }
        seats[index] = Some(bus);
        true
    }
}
