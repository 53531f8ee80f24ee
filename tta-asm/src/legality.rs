//! Whether a machine can encode and carry out an instruction.
//!
//! What depends on earlier cycles or on the values of guards is the simulator's to catch.

use adf::{BusId, BusSet, Diagnostic, Direction, FileId, Machine, Opcode, Storage, Template};
use itertools::Itertools;

use crate::{Instruction, LongImmediate, Move, Source, sockets};

/// Why a move or a long immediate cannot be in an instruction.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Conflict {
    /// No bus joins its ends and offers its guard and its constant.
    NoRoute,
    /// Its own bus does not, though another might.
    WrongBus(BusId),
    BusesTaken,
    FilePorts(FileId, Direction),
    SharedSocket(Storage),
    WrittenTwice(Storage),
    NoTemplate,
    NoBehaviour(Opcode),
    /// Float arithmetic on ports narrower than its floats.
    NarrowFloat(Opcode),
    /// A constant jump target that the control unit's port would cut.
    TargetTooWide,
}

/// The buses that join the ends of a move and offer its guard and its constant.
pub fn connecting_buses(machine: &Machine, transport: &Move) -> BusSet {
    let mut buses = machine.buses_at(transport.destination.storage(machine), Direction::In);
    if let Some(guard) = transport.guard {
        buses = buses & machine.guard_buses(guard);
    }
    match transport.source {
        Source::Storage(storage) => buses & machine.buses_at(storage, Direction::Out),
        Source::Constant(constant) => buses.filter(|bus| machine.buses[bus].encodes(constant.value)),
    }
}

/// The buses that each template for exactly these long immediates takes.
pub(crate) fn template_buses(machine: &Machine, immediates: &[LongImmediate]) -> impl Iterator<Item = BusSet> {
    let fits = move |template: &&Template| {
        template.fields.len() == immediates.len()
            && template.fields.iter().all(|field| {
                let file = &machine.files[field.file];
                let encodes = |value| file.immediate.is_some_and(|it| it.encodes(value, field.bits(), file.width));
                immediates.iter().any(|it| it.register.file == field.file && encodes(it.constant.value))
            })
    };
    let empty = (immediates.is_empty() && machine.empty_template).then_some(BusSet::EMPTY);
    empty.into_iter().chain(machine.templates.iter().filter(fits).map(|template| template.buses))
}

/// Two writes to one place are a conflict if one cannot run without the other.
pub(crate) fn check_writes(machine: &Machine, others: &[Move], transport: &Move) -> Result<(), Conflict> {
    let storage = transport.destination.storage(machine);
    let clashes = |other: &Move| other.guard == transport.guard && other.destination.storage(machine) == storage;
    if others.iter().any(clashes) { Err(Conflict::WrittenTwice(storage)) } else { Ok(()) }
}

/// The first conflict in an instruction whose buses are chosen, with the move that it is about.
pub fn check_instruction(machine: &Machine, instruction: &Instruction) -> Result<(), (Conflict, Option<Move>)> {
    let mut used = BusSet::EMPTY;
    for (index, transport) in instruction.moves.iter().enumerate() {
        let check = || {
            check_move(machine, transport)?;
            check_writes(machine, &instruction.moves[..index], transport)?;
            if used.contains(transport.bus) { Err(Conflict::BusesTaken) } else { Ok(()) }
        };
        check().map_err(|conflict| (conflict, Some(*transport)))?;
        used = used | BusSet::only(transport.bus);
    }
    let seated = instruction.moves.iter().map(|transport| (transport, BusSet::only(transport.bus)));
    sockets::check(machine, seated).map_err(|conflict| (conflict, None))?;
    if template_buses(machine, &instruction.immediates).any(|buses| !buses.meets(used)) {
        Ok(())
    } else {
        Err((Conflict::NoTemplate, None))
    }
}

fn check_move(machine: &Machine, transport: &Move) -> Result<(), Conflict> {
    if !connecting_buses(machine, transport).contains(transport.bus) {
        return Err(Conflict::WrongBus(transport.bus));
    }
    let Some(opcode) = transport.destination.opcode() else { return Ok(()) };
    let operation = machine.operation(opcode);
    let behaviour = operation.behaviour().ok_or(Conflict::NoBehaviour(opcode))?;
    if behaviour.misreads_narrow_input().is_some_and(|primitive| primitive.reads_floats()) {
        return Err(Conflict::NarrowFloat(opcode));
    }
    let port = machine.width_of(transport.destination.storage(machine));
    match transport.source {
        Source::Constant(target) if behaviour.is_control() && !port.holds(target.value) => Err(Conflict::TargetTooWide),
        _ => Ok(()),
    }
}

impl Conflict {
    /// The cause and the remedy. `transport` is the move that met the conflict, if one did.
    pub fn explain(self, machine: &Machine, transport: Option<&Move>) -> Diagnostic {
        let names = |buses: BusSet| buses.iter().map(|bus| &machine.buses[bus].name).join(", ");
        match (self, transport) {
            (Self::WrongBus(bus), Some(transport)) => {
                let obstacle = obstacle(machine, transport, BusSet::only(bus));
                let error = Diagnostic::new(format!("bus `{}` does not {obstacle}", machine.buses[bus].name));
                match connecting_buses(machine, transport) {
                    BusSet::EMPTY => error.help(no_route_help(transport)),
                    buses => error.help(format!("the move can use {}", names(buses))),
                }
            }
            (Self::NoRoute, Some(transport)) => {
                let obstacle = obstacle(machine, transport, machine.all_buses());
                Diagnostic::new(format!("no bus can {obstacle}")).help(no_route_help(transport))
            }
            (Self::NoRoute | Self::WrongBus(_) | Self::BusesTaken, _) => {
                Diagnostic::new("the moves of this instruction need more buses than they can reach")
                    .help("move one of them to another cycle")
            }
            (Self::FilePorts(file, direction), _) => {
                let kind = if direction == Direction::In { "write" } else { "read" };
                Diagnostic::new(format!("`{}` has too few {kind} ports for this instruction", machine.files[file].name))
                    .help(format!("move a {kind} to another cycle, or add a port"))
            }
            (Self::SharedSocket(storage), _) => {
                Diagnostic::new(format!("`{}` shares its socket with another port in use", machine.name_of(storage)))
                    .help("move one of the two moves to another cycle")
            }
            (Self::WrittenTwice(storage), _) => {
                Diagnostic::new(format!("two moves write `{}` in one cycle", machine.name_of(storage)))
                    .help("move one to another cycle or unit, or give them opposite guards")
            }
            (Self::NoTemplate, _) => Diagnostic::new("no instruction template fits these long immediates and moves")
                .help("a template must write exactly these units, with enough bits, and its buses carry no move"),
            (Self::NoBehaviour(opcode), _) => no_behaviour(&machine.operation(opcode).name),
            (Self::NarrowFloat(opcode), _) => {
                let (operation, unit) = (&machine.operation(opcode).name, &machine.units[opcode.unit].name);
                Diagnostic::new(format!("the ports of `{unit}` are too narrow for the floats of `{operation}`"))
                    .help("raise the unit's `width`")
            }
            (Self::TargetTooWide, _) => Diagnostic::new("the jump target is wider than the control unit's port"),
        }
    }
}

pub(crate) fn no_behaviour(name: &str) -> Diagnostic {
    Diagnostic::new(format!("the machine has `{name}`, but nothing says what it does"))
        .help("define it under `operations` in a YAML file, and pass that with `--ops`")
}

/// The first thing that keeps a move off all of `buses`, to follow "cannot".
fn obstacle(machine: &Machine, transport: &Move, buses: BusSet) -> String {
    let destination = transport.destination.storage(machine);
    let target = machine.name_of(destination);
    let unguarded = connecting_buses(machine, &Move { guard: None, ..*transport });
    match (transport.source, transport.guard) {
        _ if !machine.buses_at(destination, Direction::In).meets(buses) => {
            format!("reach `{target}`")
        }
        (_, Some(guard)) if unguarded.meets(buses) => {
            format!("guard this move with `{}`", machine.guard_name(guard))
        }
        (Source::Storage(source), _) => format!("join `{}` to `{target}`", machine.name_of(source)),
        (Source::Constant(constant), _) => {
            format!("carry the constant {} to `{target}`", constant.value)
        }
    }
}

fn no_route_help(transport: &Move) -> &'static str {
    match transport.source {
        Source::Constant(_) => "use a long immediate or a register, or change the machine",
        Source::Storage(_) => "go through a register, or add the connection to the machine",
    }
}
