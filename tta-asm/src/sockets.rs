//! Finds a port and a socket for both ends of every move in an instruction.

use adf::{BusSet, Direction, Machine, PortId, Socket, Storage};
use smallvec::SmallVec;

use crate::{Conflict, Move};

/// Ends the search on machines whose ports are wired to defeat it.
const MOST_STEPS: u32 = 10_000;

#[derive(Clone, Copy)]
struct End<'a> {
    transport: &'a Move,
    storage: Storage,
    direction: Direction,
    buses: BusSet,
}

struct Search<'a> {
    machine: &'a Machine,
    ends: SmallVec<[End<'a>; 16]>,
    /// The choice for each end so far.
    taken: SmallVec<[(PortId, Socket); 16]>,
    /// The furthest end that found nothing.
    stuck: usize,
    steps: u32,
}

/// Each move may use any of the buses given with it.
pub(crate) fn check<'a>(machine: &'a Machine, moves: impl Iterator<Item = (&'a Move, BusSet)>) -> Result<(), Conflict> {
    let mut ends = SmallVec::<[End; 16]>::new();
    for (transport, buses) in moves {
        let source = transport.source.storage().map(|storage| (storage, Direction::Out));
        for (storage, direction) in source.into_iter().chain([(transport.destination.storage(machine), Direction::In)])
        {
            // A unit's port with a socket of its own can clash with nothing.
            let is_alone = |port| machine.ports[port].socket(direction).is_some_and(|socket| !socket.is_shared);
            if !storage.port().is_some_and(is_alone) {
                ends.push(End { transport, storage, direction, buses });
            }
        }
    }
    // Keeping each file's ends together stops one file's failure from retrying another's choices.
    ends.sort_unstable_by_key(|end| (end.storage.register().map(|register| register.file), end.direction));
    let mut search = Search { machine, ends, taken: SmallVec::new(), stuck: 0, steps: 0 };
    if search.extend() {
        return Ok(());
    }
    let End { storage, direction, .. } = search.ends[search.stuck];
    Err(match storage {
        Storage::Register(register) => Conflict::FilePorts(register.file, direction),
        Storage::Port(_) => Conflict::SharedSocket(storage),
    })
}

impl Search<'_> {
    fn extend(&mut self) -> bool {
        let machine = self.machine;
        let Some(&end) = self.ends.get(self.taken.len()) else { return true };
        self.stuck = self.stuck.max(self.taken.len());
        let ports = match &end.storage {
            Storage::Register(register) => &machine.files[register.file].ports[..],
            Storage::Port(port) => std::slice::from_ref(port),
        };
        // Idle ports with the same wiring are interchangeable, so one of them is enough to try.
        let mut tried = SmallVec::<[BusSet; 4]>::new();
        for &port in ports {
            let Some(socket) = machine.ports[port].socket(end.direction) else { continue };
            if !socket.buses.meets(end.buses) || !self.is_open(&end, port, socket) {
                continue;
            }
            let is_plain = !socket.is_shared && !machine.ports[port].is_two_way();
            if is_plain && self.taken.iter().all(|&(other, _)| other != port) {
                if tried.contains(&socket.buses) {
                    continue;
                }
                tried.push(socket.buses);
            }
            self.steps += 1;
            self.taken.push((port, socket));
            if self.steps <= MOST_STEPS && self.extend() {
                return true;
            }
            self.taken.pop();
        }
        false
    }

    fn is_open(&self, end: &End, port: PortId, socket: Socket) -> bool {
        self.taken.iter().zip(&self.ends).all(|(&(other_port, other_socket), other)| {
            if other_socket.id != socket.id {
                // A register file's two-way port has one address, and goes one way at a time.
                return other_port != port || end.storage.port().is_some();
            }
            let same_value = end.transport.source == other.transport.source;
            let same_address = end.storage == other.storage || other_port != port;
            end.transport.excludes(other.transport) || same_value && same_address
        })
    }
}
