//! The figures of a run, as a summary to read and as JSON.

use std::time::Duration;

use adf::{Machine, Storage, counted};
use itertools::Itertools;
use serde::Serialize;
use serde_json::{Map, Value, json};
use tta_sim::Simulator;

use crate::inputs::Loaded;

#[derive(Serialize)]
pub struct Report {
    /// `finished`, `fault` or `limit`.
    status: &'static str,
    exit_code: i64,
    cycles: u64,
    instructions: usize,
    moves: u64,
    operations: u64,
    bypassed: u64,
    bus_moves: Map<String, Value>,
    spills: u64,
    rf_reads: u64,
    rf_writes: u64,
    gpr_used: usize,
    peak_gpr: usize,
    mean_gpr: f64,
    registers: Map<String, Value>,
    loops: Vec<Value>,
    jit_cycles: u64,
    compile_seconds: f64,
    simulate_seconds: f64,
}

impl Report {
    pub fn new(
        machine: &Machine,
        loaded: &Loaded,
        simulator: &Simulator,
        status: &'static str,
        simulate_time: Duration,
    ) -> Self {
        let statistics = simulator.statistics();
        let files = machine.files.keys().filter(|&file| machine.files[file].immediate.is_none());
        let registers = files.flat_map(|file| machine.registers(file)).map(Storage::Register);
        Self {
            status,
            exit_code: simulator.exit_code(),
            cycles: statistics.cycles,
            instructions: loaded.program.instructions.len(),
            moves: statistics.moves,
            operations: statistics.operations,
            bypassed: statistics.bypassed,
            bus_moves: statistics
                .bus_moves
                .iter()
                .map(|(bus, &moves)| (machine.buses[bus].name.clone(), moves.into()))
                .collect(),
            spills: statistics.spills,
            rf_reads: statistics.rf_reads,
            rf_writes: statistics.rf_writes,
            gpr_used: statistics.gpr_used,
            mean_gpr: statistics.mean_gpr,
            peak_gpr: statistics.peak_gpr,
            registers: registers
                .map(|register| (machine.name_of(register), simulator.value(register).into()))
                .collect(),
            loops: loops(loaded),
            jit_cycles: simulator.translated_cycles(),
            compile_seconds: loaded.compile_time.as_secs_f64(),
            simulate_seconds: simulate_time.as_secs_f64(),
        }
    }

    pub fn summary(&self) -> String {
        let percent = |part: u64, whole: f64| format!("{:.0}%", 100.0 * part as f64 / whole.max(1.0));
        let slots = self.cycles as f64 * self.bus_moves.len() as f64;
        let lines = [
            ("cycles", format!("{} in a program of {}", self.cycles, counted(self.instructions, "instruction"))),
            ("bus use", format!("{} of the slots, for {} moves", percent(self.moves, slots), self.moves)),
            ("bypassed", format!("{} of the moves", percent(self.bypassed, self.moves as f64))),
            ("register traffic", format!("{} reads, {} writes", self.rf_reads, self.rf_writes)),
            ("peak pressure", format!("{} live, of {} registers used", self.peak_gpr, self.gpr_used)),
        ];
        lines.iter().map(|(name, figures)| format!("{name:<18}{figures}")).join("\n")
    }
}

pub fn loops(loaded: &Loaded) -> Vec<Value> {
    let figures = |it: &tta_compile::Loop| {
        json!({
            "function": it.function,
            "file": loaded.program.sources.get(it.line.file as usize),
            "line": it.line.number,
            "operations": it.operations,
            "critical_path": it.critical_path,
            "cycles": it.cycles,
        })
    };
    loaded.loops.iter().map(figures).collect()
}

pub fn to_json(figures: &impl Serialize) -> Vec<u8> {
    (serde_json::to_string_pretty(figures).expect("figures are plain data") + "\n").into_bytes()
}
