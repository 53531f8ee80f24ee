//! The small steps that instructions are made of.

use adf::operation::{Access, Primitive};
use adf::{SpaceId, Width};

use super::Slot;

/// A `test` is always 0 or 1.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Step {
    Copy {
        to: Slot,
        from: Slot,
    },
    Select {
        to: Slot,
        test: Slot,
        then: Slot,
        otherwise: Slot,
    },
    Apply {
        primitive: Primitive,
        width: Width,
        to: Slot,
        a: Slot,
        b: Slot,
    },
    Lookup {
        to: Slot,
        table: u32,
        index: Slot,
    },
    Cycle {
        to: Slot,
    },
    Load {
        to: Slot,
        space: SpaceId,
        access: Access,
        address: Slot,
    },
    Store {
        from: Slot,
        space: SpaceId,
        access: Access,
        address: Slot,
    },
    Output {
        from: Slot,
    },
    /// The next byte of the input, or all ones after its end.
    Receive {
        to: Slot,
    },
    Trap {
        test: Slot,
    },
    /// The next `steps` run only if `test` is 1.
    When {
        test: Slot,
        steps: u32,
    },
    /// Adds 1 if `test` equals `when`.
    Count {
        counter: Slot,
        test: Slot,
        when: bool,
    },
    /// Lands at the end of the cycle that is `delay` ahead.
    Post {
        to: Slot,
        from: Slot,
        delay: u16,
    },
    /// Faults if a post to `slot` lands from `soonest` to `latest` cycles ahead.
    Forbid {
        slot: Slot,
        soonest: u16,
        latest: u16,
    },
    /// Ends the run after this cycle.
    End,
}

impl Step {
    pub fn inputs(self) -> impl Iterator<Item = Slot> {
        use Step::*;
        let slots = match self {
            Select { test, then, otherwise, .. } => [Some(test), Some(then), Some(otherwise)],
            Apply { a, b, .. } | Store { address: a, from: b, .. } => [Some(a), Some(b), None],
            Copy { from: a, .. } | Output { from: a } | Post { from: a, .. } => [Some(a), None, None],
            Lookup { index: a, .. } | Load { address: a, .. } => [Some(a), None, None],
            Trap { test } | When { test, .. } | Count { test, .. } => [Some(test), None, None],
            Cycle { .. } | Receive { .. } | Forbid { .. } | End => [None; 3],
        };
        slots.into_iter().flatten()
    }

    /// The slot that it sets at once.
    pub fn result(self) -> Option<Slot> {
        use Step::*;
        match self {
            Copy { to, .. } | Select { to, .. } | Apply { to, .. } => Some(to),
            Lookup { to, .. } | Cycle { to } | Receive { to } | Load { to, .. } => Some(to),
            _ => None,
        }
    }
}
