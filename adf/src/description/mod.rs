//! A machine as its file says it: names unresolved, defaults unfilled, nothing checked.
//!
//! These types are the YAML format. The `.adf` reader fills them in too, so that validation is
//! written once.

mod emit;
mod forms;
mod report;
mod yaml;

pub(crate) use emit::write_yaml;
pub(crate) use forms::{Cycles, OneOrMany, ShortOr, Text};
use indexmap::IndexMap;
pub(crate) use report::{Path, Report, is_name};
use serde::{Deserialize, Serialize};
pub(crate) use yaml::read_yaml;

use crate::operation::{ByteOrder, Definition};
use crate::{Extension, Flag, Usage, Width};

pub(crate) type Named<T> = IndexMap<String, T>;

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Description {
    pub name: Option<Text>,
    pub width: Option<Width>,
    pub byte_order: Option<ByteOrder>,
    pub flags: Vec<Flag>,
    pub buses: Named<Bus>,
    pub registers: Named<File>,
    pub immediates: Named<File>,
    pub immediate_slots: Vec<String>,
    /// Template, then immediate unit, then slot, with the bits that the slot gives.
    pub templates: Named<Named<Named<u32>>>,
    pub empty_template: Option<bool>,
    pub units: Named<Unit>,
    /// `false` for a machine without a control unit.
    pub control: Option<ShortOr<bool, Unit>>,
    pub sockets: Named<OneOrMany<String>>,
    pub shared_sockets: Vec<Vec<String>>,
    pub bridges: Named<Bridge>,
    pub memories: Option<Named<Memory>>,
    pub operations: Named<Definition>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Bus {
    pub width: Option<Width>,
    pub immediate: Option<u32>,
    pub extension: Option<Extension>,
    pub guards: Option<OneOrMany<String>>,
}

/// A register file or an immediate unit.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct File {
    pub size: Option<u32>,
    pub width: Option<Width>,
    pub reads: Option<u32>,
    pub writes: Option<u32>,
    pub ports: Option<Named<PortKind>>,
    pub guards: Option<bool>,
    pub guard_latency: Option<u32>,
    pub zero_register: Option<bool>,
    pub usage: Option<Usage>,
    pub extension: Option<Extension>,
}

/// A function unit or the control unit.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Unit {
    pub name: Option<String>,
    pub delay_slots: Option<u32>,
    pub guard_latency: Option<u32>,
    pub return_address: Option<String>,
    pub ops: Option<OneOrMany<OpEntry>>,
    pub latency: Option<OneOrMany<u32>>,
    pub holds: Option<Holds>,
    pub trigger: Option<Trigger>,
    pub memory: Option<String>,
    pub width: Option<Width>,
    pub ports: Option<Named<ShortOr<PortKind, Port>>>,
}

/// `add`, or `mul: { latency: 3 }`.
pub(crate) type OpEntry = ShortOr<String, Named<Op>>;

/// Keyed by the name of a resource, or by the number of an operand for its port.
pub(crate) type Holds = IndexMap<Text, OneOrMany<Cycles>>;

/// What sets one operation apart from the others of its unit.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "settings such as `{ latency: 3 }`")]
pub(crate) struct Op {
    #[serde(rename = "in")]
    pub inputs: Option<OneOrMany<String>>,
    #[serde(rename = "out")]
    pub outputs: Option<OneOrMany<String>>,
    pub latency: Option<OneOrMany<u32>>,
    pub holds: Option<Holds>,
}

/// Which input of each operation goes to the trigger port.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Trigger {
    First,
    Last,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum PortKind {
    Trigger,
    #[default]
    In,
    Out,
    InOut,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Port {
    pub kind: PortKind,
    pub width: Option<Width>,
    pub no_register: Option<bool>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Bridge {
    pub from: String,
    pub to: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Memory {
    pub cell: Option<Width>,
    pub first: Option<u64>,
    pub last: Option<u64>,
    pub ids: OneOrMany<u32>,
    pub shared: Option<bool>,
}
