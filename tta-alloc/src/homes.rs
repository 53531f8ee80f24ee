//! Chooses the register file of each temporary that outlives a result port.
//!
//! The busiest choose first. Each goes where its reads and writes take the fewest copies, and among
//! such files to the emptiest, which spreads the traffic over their ports.

use adf::{BusSet, Direction, FileId};
use cranelift_entity::SecondaryMap;
use itertools::Itertools;
use rustc_hash::FxHashSet;
use tta_sched::{Home, Target, Temp};

use crate::code::{BlockId, Function, Uses, Work};
use crate::convention::Convention;
use crate::liveness::Liveness;

/// The buses at the far end of a read (`Out`) or a write (`In`), and how often it happens.
type Contact = (Direction, BusSet, f64);

pub(crate) fn assign_homes(
    convention: &Convention,
    function: &mut Function,
    liveness: &Liveness,
    homeless: &FxHashSet<Temp>,
) {
    let target = &convention.target;
    let temps =
        function.temps.keys().filter(|temp| !function.is_fixed(*temp) && !homeless.contains(temp)).collect_vec();
    if let Ok(only) = target.routes.files().exactly_one() {
        return temps.into_iter().for_each(|temp| function.temps[temp].home = Home::File(only));
    }

    let (contacts, traffic) = (contacts(convention, function), function.traffic());
    let mut blocks = SecondaryMap::<Temp, Vec<BlockId>>::new();
    for id in function.blocks.keys() {
        liveness.live_in[id].union(&liveness.live_out[id]).for_each(|&temp| blocks[temp].push(id));
    }
    let mut tenants = SecondaryMap::<BlockId, SecondaryMap<FileId, usize>>::new();
    for temp in temps.into_iter().sorted_by(|&a, &b| traffic[b].total_cmp(&traffic[a])) {
        let cost = |file: FileId| {
            let (taken, size) = (
                blocks[temp].iter().map(|&block| tenants[block][file]).max().unwrap_or(0),
                target.registers[file].len(),
            );
            // One register stays free for values that pass through.
            let crowding = (taken + 2).saturating_sub(size);
            let copies: f64 = contacts[temp]
                .iter()
                .map(|&(direction, buses, weight)| weight * detour(target, file, direction, buses))
                .sum();
            (crowding, copies as u64, taken * 1024 / size)
        };
        let file = target.routes.files().min_by_key(|&file| cost(file)).expect("a target has a register file");
        blocks[temp].iter().for_each(|&block| tenants[block][file] += 1);
        function.temps[temp].home = Home::File(file);
    }
}

/// A route of one bus costs a little too, since everything else may want that bus.
fn detour(target: &Target, file: FileId, direction: Direction, far: BusSet) -> f64 {
    const NO_ROUTE: u32 = 100;
    let (near, far) = (target.file_buses(file, direction), far & target.carrying(target.word));
    let stops =
        if direction == Direction::Out { target.routes.stops(near, far) } else { target.routes.stops(far, near) };
    f64::from(4 * stops.unwrap_or(NO_ROUTE)) + f64::from((near & far).len() == 1)
}

fn contacts(convention: &Convention, function: &Function) -> SecondaryMap<Temp, Vec<Contact>> {
    let machine = convention.target.machine;
    let mut contacts = SecondaryMap::<Temp, Vec<Contact>>::new();
    for block in function.blocks.values() {
        for step in &block.steps {
            let operator = match (&step.action, &convention.frames) {
                (Work::Machine(action), _) => action.operator(),
                (Work::Load(_), Some(frames)) => Some(&frames.load),
                _ => None,
            };
            let Some(operator) = operator else {
                // A copy is cheapest within a file, and fixed registers are all in the main one.
                if let Some((Some(from), to)) = step.as_copy().map(|(from, to)| (from.temp(), to)) {
                    let main = |direction| convention.target.file_buses(convention.target.main_file(), direction);
                    contacts[to]
                        .extend(function.is_fixed(from).then(|| (Direction::In, main(Direction::Out), block.weight())));
                    contacts[from]
                        .extend(function.is_fixed(to).then(|| (Direction::Out, main(Direction::In), block.weight())));
                }
                continue;
            };
            for (index, temp) in
                step.inputs.iter().enumerate().filter_map(|(index, input)| Some((index, input.temp()?)))
            {
                contacts[temp].push((Direction::Out, operator.input_buses(machine, index), block.weight()));
            }
            for (index, &temp) in step.outputs.iter().enumerate() {
                contacts[temp].push((Direction::In, operator.output_buses(machine, index), block.weight()));
            }
        }
    }
    contacts
}
