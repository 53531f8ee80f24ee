//! The figures of a run, derived from the counts of jumps and guards that the engines keep.

use adf::{BusId, Machine, Register};
use cranelift_entity::{EntityRef, PrimaryMap};
use rustc_hash::FxHashSet;
use tta_asm::{Move, Program, Role};

use crate::decode::Decoded;
use crate::pressure;
use crate::profile::Profile;
use crate::state::State;

/// Moves are counted when they run, so a squashed one adds nothing. The `rf_` and `gpr` figures
/// leave out flag and immediate registers.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Statistics {
    pub cycles: u64,
    pub moves: u64,
    pub bus_moves: PrimaryMap<BusId, u64>,
    pub operations: u64,
    /// Moves that took a result straight to a unit.
    pub bypassed: u64,
    /// Stores and loads that the compiler added because values found no register.
    pub spills: u64,
    pub rf_reads: u64,
    pub rf_writes: u64,
    /// Distinct registers touched.
    pub gpr_used: usize,
    /// The most registers live at any instruction that ran, over the edges that the run took.
    pub peak_gpr: usize,
    /// The same, averaged over the cycles.
    pub mean_gpr: f64,
}

impl Statistics {
    pub(crate) fn gather(
        machine: &Machine,
        program: &Program,
        decoded: &Decoded,
        state: &State,
        profile: &Profile,
    ) -> Self {
        let flow = profile.flow(state.pc);
        let runs = |address: usize, transport: &Move| {
            let Some(guard) = transport.guard else { return flow.executed[address] };
            let squashes = |guard| Some(state.slots[decoded.squashes.get(&(address, guard))?.index()]);
            let opposite = || squashes(guard.opposite()).expect("one of the two is counted");
            squashes(guard).map_or_else(opposite, |squashes| flow.executed[address] - squashes)
        };
        let is_general = |register: &Register| machine.files[register.file].is_general();

        let mut all =
            Self { cycles: state.cycle, bus_moves: machine.buses.keys().map(|_| 0).collect(), ..Self::default() };
        let mut touched = FxHashSet::default();
        for (address, instruction) in program.instructions.iter().enumerate() {
            for (transport, count) in
                instruction.moves.iter().map(|it| (it, runs(address, it))).filter(|&(_, count)| count > 0)
            {
                let count_if = |holds: bool| if holds { count } else { 0 };
                let written = transport.destination.register().filter(is_general);
                all.moves += count;
                all.bus_moves[transport.bus] += count;
                all.operations += count_if(transport.destination.opcode().is_some());
                all.bypassed += count_if(transport.is_bypass(machine));
                all.spills += count_if(transport.origin.role == Role::Spill);
                all.rf_reads += count_if(transport.source.register().filter(is_general).is_some());
                all.rf_writes += count_if(written.is_some());
                touched.extend(transport.reads().filter(is_general).chain(written));
            }
        }
        all.gpr_used = touched.len();
        touched.retain(|&register| !machine.is_zero_register(register));
        let live = pressure::live_counts(program, profile, &flow, &touched, runs);
        all.peak_gpr = live.iter().copied().max().unwrap_or(0);
        all.mean_gpr = live.iter().zip(&flow.executed).map(|(&live, &runs)| live as f64 * runs as f64).sum::<f64>()
            / all.cycles.max(1) as f64;
        all
    }
}
