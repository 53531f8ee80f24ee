//! An elaborated operation, and what can be learnt from it.

use std::sync::Arc;

use cranelift_entity::{EntityRef, PrimaryMap, SecondaryMap, entity_impl};
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::Primitive;
use crate::Width;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct NodeId(u32);
entity_impl!(NodeId, "n");

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ByteOrder {
    #[default]
    Little,
    Big,
}

/// The shape of a load or store. Its address must be a multiple of `cells`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Access {
    /// How many addressable units it moves.
    pub cells: u8,
    pub order: ByteOrder,
}

impl Access {
    /// The same access, in the one way to write it: a single cell has no order.
    pub fn normal(self) -> Self {
        if self.cells == 1 { Self { cells: 1, order: ByteOrder::Little } } else { self }
    }

    /// How far up in the value the cell at `offset` lies, in bits.
    pub fn shift(self, offset: u8, cell: Width) -> u32 {
        let place = match self.order {
            ByteOrder::Little => offset,
            ByteOrder::Big => self.cells - 1 - offset,
        };
        u32::from(place) * cell.bits()
    }

    /// The value that the cells make, given a way to read the one at each offset.
    pub fn join(self, cell: Width, read: impl Fn(u64) -> u32) -> u64 {
        let part = |offset: u8| u64::from(read(offset.into())).unbounded_shl(self.shift(offset, cell));
        (0..self.cells).fold(0, |value, offset| value | part(offset))
    }

    /// The cells of `value`, from the lowest address.
    pub fn split(self, cell: Width, value: u64) -> impl Iterator<Item = u32> {
        (0..self.cells).map(move |offset| cell.cut(value.unbounded_shr(self.shift(offset, cell))) as u32)
    }
}

/// Why an operation refused to run.
#[derive(Clone, Debug, PartialEq, Eq, Hash, thiserror::Error)]
#[error("{0}")]
pub struct Trap(pub Arc<str>);

/// One step of an operation. `when` and `test` are always 0 or 1.
///
/// Loads and state reads see what was there before the operation, whatever it stores.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Node {
    Constant(u64),
    Input(usize),
    Apply {
        primitive: Primitive,
        width: Width,
        a: NodeId,
        b: NodeId,
    },
    Select {
        test: NodeId,
        then: NodeId,
        otherwise: NodeId,
    },
    /// An index past the end gives 0.
    Lookup {
        table: Arc<[u64]>,
        index: NodeId,
    },
    /// The number of the trigger cycle.
    Cycle,
    /// The address of the instruction that holds the trigger.
    ProgramCounter,
    /// Operations of one unit share the state that they give the same name.
    State(Arc<str>),
    Load {
        when: NodeId,
        access: Access,
        address: NodeId,
    },
    /// The next byte of the input, or all ones after its end. `turn` keeps two of them apart.
    Receive {
        when: NodeId,
        turn: usize,
    },
    Trap {
        when: NodeId,
        trap: Trap,
    },
    SetState {
        name: Arc<str>,
        value: NodeId,
    },
    Store {
        when: NodeId,
        access: Access,
        address: NodeId,
        value: NodeId,
    },
    Output {
        when: NodeId,
        byte: NodeId,
    },
    /// `link` makes it a call.
    Jump {
        when: NodeId,
        target: NodeId,
        link: bool,
    },
    /// After the delay slots, runs the next `length` instructions `count` times.
    Repeat {
        when: NodeId,
        count: NodeId,
        length: NodeId,
    },
}

impl Node {
    pub(super) fn arguments_mut(&mut self) -> SmallVec<[&mut NodeId; 3]> {
        use Node::*;
        match self {
            Constant(_) | Input(_) | Cycle | ProgramCounter | State(_) => SmallVec::new(),
            Lookup { index: a, .. } | Receive { when: a, .. } | Trap { when: a, .. } | SetState { value: a, .. } => {
                SmallVec::from_iter([a])
            }
            Apply { a, b, .. }
            | Load { when: a, address: b, .. }
            | Output { when: a, byte: b }
            | Jump { when: a, target: b, .. } => SmallVec::from_iter([a, b]),
            Select { test: a, then: b, otherwise: c }
            | Store { when: a, address: b, value: c, .. }
            | Repeat { when: a, count: b, length: c } => SmallVec::from([a, b, c]),
        }
    }

    pub fn arguments(&self) -> SmallVec<[NodeId; 3]> {
        self.clone().arguments_mut().into_iter().map(|argument| *argument).collect()
    }

    /// Whether it matters even if nothing uses its value.
    pub fn has_effect(&self) -> bool {
        use Node::*;
        matches!(self, Load { .. } | Receive { .. } | Trap { .. } | SetState { .. } | Store { .. } | Output { .. })
            || self.is_control()
    }

    pub fn is_control(&self) -> bool {
        matches!(self, Node::Jump { .. } | Node::Repeat { .. })
    }
}

/// Everything outside an operation's ports that [`Behaviour::run`] can touch.
pub trait Environment {
    type Error: From<Trap>;

    fn load(&mut self, access: Access, address: u64) -> Result<u64, Self::Error>;
    fn store(&mut self, access: Access, address: u64, value: u64) -> Result<(), Self::Error>;
    fn state(&mut self, name: &Arc<str>) -> &mut u64;
    fn output(&mut self, byte: u8);
    /// The next byte of the input, if there is one.
    fn receive(&mut self) -> Option<u8>;
    fn cycle(&self) -> u64;
    fn jump(&mut self, target: u64) -> Result<(), Self::Error>;
}

#[derive(Clone, Debug, PartialEq)]
pub struct Behaviour {
    /// Arguments come before their users, and everything that reads before anything that writes.
    pub nodes: PrimaryMap<NodeId, Node>,
    /// An upper bound on the significant bits of each node.
    pub bits: PrimaryMap<NodeId, Width>,
    pub inputs: usize,
    pub outputs: Vec<NodeId>,
}

impl Behaviour {
    pub fn any(&self, test: impl FnMut(&Node) -> bool) -> bool {
        self.nodes.values().any(test)
    }

    pub fn loads(&self) -> bool {
        self.any(|node| matches!(node, Node::Load { .. }))
    }

    pub fn stores(&self) -> bool {
        self.any(|node| matches!(node, Node::Store { .. }))
    }

    pub fn uses_memory(&self) -> bool {
        self.loads() || self.stores()
    }

    pub fn prints(&self) -> bool {
        self.any(|node| matches!(node, Node::Output { .. }))
    }

    /// Whether it prints, takes input or reads the clock, all of which keep their order.
    pub fn meets_the_world(&self) -> bool {
        self.any(|node| matches!(node, Node::Output { .. } | Node::Receive { .. } | Node::Cycle))
    }

    pub fn is_control(&self) -> bool {
        self.any(|node| node.is_control() || *node == Node::ProgramCounter)
    }

    /// The names of the unit state that it reads or writes.
    pub fn state(&self) -> impl Iterator<Item = &Arc<str>> {
        self.nodes.values().filter_map(|node| match node {
            Node::State(name) | Node::SetState { name, .. } => Some(name),
            _ => None,
        })
    }

    /// Whether its results depend on its inputs alone, and nothing else comes of running it.
    pub fn is_pure(&self) -> bool {
        !self.any(|node| node.has_effect() || matches!(node, Node::State(_) | Node::Cycle | Node::ProgramCounter))
    }

    /// A primitive that looks for the sign of an input above the top of the input's port.
    pub fn misreads_narrow_input(&self) -> Option<Primitive> {
        self.nodes.values().find_map(|node| {
            let &Node::Apply { primitive, width, a, b } = node else { return None };
            let is_narrow = |node: NodeId| matches!(self.nodes[node], Node::Input(_)) && self.bits[node] < width;
            (primitive.reads_signs() && (is_narrow(a) || is_narrow(b) && primitive != Primitive::ShrSigned))
                .then_some(primitive)
        })
    }

    /// How many low bits of each input matter, if addresses have `address` bits and memory cells
    /// have `cell`.
    pub fn demanded_bits(&self, address: Width, cell: Width) -> Vec<Width> {
        use Primitive::*;
        let mut demand = SecondaryMap::with_default(Width::BIT);
        let mut inputs = vec![Width::BIT; self.inputs];
        self.outputs.iter().for_each(|&output| demand[output] = Width::MAX);
        for (id, node) in self.nodes.iter().rev() {
            let wanted = demand[id].min(self.bits[id]);
            // A computed address can carry out of the narrow bits, and land outside the space.
            let of_address = |node| {
                if matches!(self.nodes[node], Node::Input(_)) { address } else { Width::MAX }
            };
            let mut need = |node: NodeId, bits: Width| demand[node] = demand[node].max(bits);
            match *node {
                Node::Input(index) => inputs[index] = wanted,
                Node::Apply { primitive: Add | Sub | Mul | And | Or | Xor, a, b, .. }
                | Node::Select { then: a, otherwise: b, .. } => {
                    need(a, wanted);
                    need(b, wanted);
                }
                Node::Load { address, .. } | Node::Jump { target: address, .. } => need(address, of_address(address)),
                Node::Store { access, address, value, .. } => {
                    need(address, of_address(address));
                    need(value, Width::clamped(u32::from(access.cells) * cell.bits()));
                }
                Node::Output { byte, .. } => need(byte, Width::BYTE),
                _ => node.arguments().into_iter().for_each(|node| need(node, Width::MAX)),
            }
        }
        inputs
    }

    /// Runs it outside a machine, where there is no program counter.
    pub fn run<E: Environment>(&self, inputs: &[u64], environment: &mut E) -> Result<SmallVec<[u64; 2]>, E::Error> {
        let mut values = SmallVec::<[u64; 16]>::new();
        for (id, node) in &self.nodes {
            let value = |node: &NodeId| values[node.index()];
            let mut result = 0;
            match node {
                Node::Constant(constant) => result = *constant,
                Node::Input(index) => result = self.bits[id].cut(inputs[*index]),
                Node::Apply { primitive, width, a, b } => {
                    result = primitive.apply(*width, value(a), value(b));
                }
                Node::Select { test, then, otherwise } => {
                    result = value(if value(test) != 0 { then } else { otherwise });
                }
                Node::Lookup { table, index } => result = lookup(table, value(index)),
                Node::Cycle => result = self.bits[id].cut(environment.cycle()),
                Node::State(name) => result = self.bits[id].cut(*environment.state(name)),
                Node::SetState { name, value: new } => *environment.state(name) = value(new),
                Node::Load { when, .. }
                | Node::Receive { when, .. }
                | Node::Trap { when, .. }
                | Node::Store { when, .. }
                | Node::Output { when, .. }
                | Node::Jump { when, .. }
                    if value(when) == 0 => {}
                Node::Load { access, address, .. } => {
                    result = environment.load(*access, value(address))?;
                }
                Node::Receive { .. } => result = self.bits[id].cut(environment.receive().map_or(u64::MAX, u64::from)),
                Node::Trap { trap, .. } => return Err(trap.clone().into()),
                Node::Store { access, address, value: stored, .. } => {
                    environment.store(*access, value(address), value(stored))?;
                }
                Node::Output { byte, .. } => environment.output(value(byte) as u8),
                Node::Jump { target, .. } => environment.jump(value(target))?,
                Node::ProgramCounter | Node::Repeat { .. } => {
                    return Err(Trap("this operation needs scheduled code".into()).into());
                }
            }
            values.push(result);
        }
        Ok(self.outputs.iter().map(|output| values[output.index()]).collect())
    }
}

/// The value of a [`Node::Lookup`].
pub fn lookup(table: &[u64], index: u64) -> u64 {
    usize::try_from(index).ok().and_then(|index| table.get(index)).copied().unwrap_or(0)
}
