//! What is known about a region before any move is placed: its values and the order of its steps.

use adf::{BusSet, Direction, Register, Width};
use cranelift_entity::{PrimaryMap, entity_impl};
use petgraph::visit::EdgeRef;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use tta_asm::{Constant, VariableId};

use crate::graph::{self, Kind};
use crate::{Operand, Region, Step, Target, Temp};

/// What one write of a temporary gives it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct ValueId(u32);
entity_impl!(ValueId, "value");

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Input {
    Value(ValueId),
    Constant(Constant),
}

pub(super) struct ValueInfo {
    /// Absent for the return address.
    pub temp: Option<Temp>,
    pub variable: Option<VariableId>,
    /// The register that it must be written to, if it has one.
    pub home: Option<Register>,
    /// The value that it replaces there.
    pub previous: Option<ValueId>,
    /// An upper bound on its significant bits.
    pub bits: Width,
    pub is_live_in: bool,
    pub is_live_out: bool,
    pub data_uses: u32,
    pub guard_uses: u32,
    /// The buses that lead to each of its first few uses.
    pub wanted: SmallVec<[BusSet; 2]>,
}

#[derive(Default)]
pub(super) struct Task {
    pub inputs: SmallVec<[Input; 2]>,
    pub guard: Option<(ValueId, bool)>,
    /// The value that a guarded copy may leave in place.
    pub kept: Option<ValueId>,
    pub outputs: SmallVec<[ValueId; 1]>,
    /// The longest path from any of its moves to the end of the region.
    pub height: i32,
    pub predecessors: u32,
    /// Each with the cycles from this trigger to that, where no value or register settles it.
    pub successors: SmallVec<[(usize, Option<i32>); 2]>,
    pub leads_to_jump: bool,
    /// How many values are live after it, if the steps run in the order given.
    pub demand: i32,
}

impl Task {
    /// Once for each use.
    pub fn used(&self) -> impl Iterator<Item = ValueId> {
        let data =
            self.inputs.iter().filter_map(|input| if let Input::Value(value) = input { Some(*value) } else { None });
        data.chain(self.kept).chain(self.guard.map(|(value, _)| value))
    }
}

pub(super) struct Plan {
    pub values: PrimaryMap<ValueId, ValueInfo>,
    /// One for each step.
    pub tasks: Vec<Task>,
    pub jump: Option<usize>,
    pub return_address: ValueId,
}

impl Plan {
    pub fn new(target: &Target, region: &Region) -> Self {
        let link = target.machine.return_address().map_or(target.word, |port| target.machine.ports[port].width);
        let mut values = PrimaryMap::new();
        let return_address = values.push(ValueInfo::new(region, None, link.min(target.word)));
        let jump = region.steps.last().filter(|step| step.is_control()).map(|_| region.steps.len() - 1);
        let mut plan = Self { values, tasks: Vec::new(), jump, return_address };

        let mut current = FxHashMap::default();
        for &temp in region.live_in {
            current.insert(
                temp,
                plan.values.push(ValueInfo { is_live_in: true, ..ValueInfo::new(region, Some(temp), target.word) }),
            );
        }
        region.steps.iter().for_each(|step| plan.add_task(target, region, step, &mut current));
        region.live_out.iter().for_each(|temp| plan.values[current[temp]].is_live_out = true);
        plan.add_order(target, region.steps);
        plan.add_demand(target);
        plan
    }

    fn add_task(&mut self, target: &Target, region: &Region, step: &Step, current: &mut FxHashMap<Temp, ValueId>) {
        const USES_THAT_STEER: usize = 4;
        let mut task = Task::default();
        for (index, operand) in step.inputs.iter().enumerate() {
            let value = match *operand {
                Operand::Temp(temp) => current[&temp],
                Operand::ReturnAddress => self.return_address,
                Operand::Constant(constant) => {
                    task.inputs.push(Input::Constant(constant));
                    continue;
                }
            };
            task.inputs.push(Input::Value(value));
            let info = &mut self.values[value];
            info.data_uses += 1;
            let home = || region.temps[step.outputs[0]].register(step.outputs[0]).expect("a copy goes to a register");
            info.wanted.extend((info.wanted.len() < USES_THAT_STEER).then(|| match step.action.operator() {
                Some(operator) => operator.input_buses(target.machine, index),
                None => target.file_buses(home().file, Direction::In),
            }));
        }
        task.guard = step.guard.map(|guard| (current[&guard.test], guard.inverted));
        task.guard.iter().for_each(|&(value, _)| self.values[value].guard_uses += 1);
        task.kept = step.kept().map(|temp| current[&temp]);
        task.kept.iter().for_each(|&value| self.values[value].data_uses += 1);

        for (index, &temp) in step.outputs.iter().enumerate() {
            let bits = step.action.operator().map_or(target.word, |operator| operator.result_bits[index]);
            let previous = current.insert(temp, self.values.next_key());
            task.outputs.push(self.values.push(ValueInfo { previous, ..ValueInfo::new(region, Some(temp), bits) }));
        }
        self.tasks.push(task);
    }

    /// Reads heights and the order of steps off the graph, whose nodes are in topological order.
    fn add_order(&mut self, target: &Target, steps: &[Step]) {
        let graph = graph::of_steps(steps);
        let mut heights = vec![0; graph.node_count()];
        for node in graph.node_indices().rev() {
            let step = graph[node];
            let is_jump = Some(step) == self.jump;
            let mut height = if is_jump { target.machine.delay_slots() as i32 + 1 } else { 1 };
            self.tasks[step].leads_to_jump |= is_jump;
            for edge in graph.edges(node) {
                let (next, dependence) = (graph[edge.target()], edge.weight());
                // A bypass takes the cycle in a register off the path.
                let latency = if dependence.kind == Kind::RegisterTrue { 0 } else { dependence.latency };
                height = height.max(latency + heights[edge.target().index()]);
                if next != step {
                    let is_between_triggers = matches!(dependence.kind, Kind::Memory | Kind::UnitState);
                    self.tasks[step].successors.push((next, is_between_triggers.then_some(dependence.latency)));
                    self.tasks[step].leads_to_jump |= self.tasks[next].leads_to_jump;
                    self.tasks[next].predecessors += 1;
                }
            }
            heights[node.index()] = height;
            self.tasks[step].height = self.tasks[step].height.max(height);
        }
    }

    fn add_demand(&mut self, target: &Target) {
        let mut uses: PrimaryMap<ValueId, u32> =
            self.values.values().map(|info| info.data_uses + info.guard_uses + u32::from(info.is_live_out)).collect();
        let mut live =
            self.values.values().filter(|info| info.is_live_in && info.takes_register(target)).count() as i32;
        for task in &mut self.tasks {
            for value in task.used() {
                uses[value] -= 1;
                live -= i32::from(uses[value] == 0 && self.values[value].takes_register(target));
            }
            live += task
                .outputs
                .iter()
                .filter(|&&value| uses[value] > 0 && self.values[value].takes_register(target))
                .count() as i32;
            task.demand = live;
        }
    }
}

impl ValueInfo {
    fn new(region: &Region, temp: Option<Temp>, bits: Width) -> Self {
        Self {
            temp,
            variable: temp.and_then(|temp| region.temps[temp].variable),
            home: temp.and_then(|temp| region.temps[temp].register(temp)),
            previous: None,
            bits,
            is_live_in: false,
            is_live_out: false,
            data_uses: 0,
            guard_uses: 0,
            wanted: SmallVec::new(),
        }
    }

    /// Whether it competes for the registers that are there to be assigned.
    pub fn takes_register(&self, target: &Target) -> bool {
        self.temp.is_some() && self.home.is_none_or(|home| target.is_assignable(home))
    }
}
