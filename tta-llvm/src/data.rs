//! Lays out the variables, the heap and the stack.
//!
//! Small variables come first, so that their addresses fit short immediates. The heap follows
//! them, and the stack grows down towards it.

use std::ops::Range;

use adf::{Diagnostic, Machine, SpaceId, Width};
use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};
use tta_asm::{Data, Datum, DatumId, Element};

use crate::lines::Lines;
use crate::link::{Linker, Reach, Symbol};
use crate::runtime::HEAP;
use crate::syntax::{Kind, Linkage, Type};
use crate::{Options, alignment, identifier};

/// Of the heap and the stack. It is also the default start of the data, which keeps it clear of address 0.
const ALIGNMENT: u64 = 8;
/// The first address that a pointer cannot hold, with room for a pointer past the last object.
const END_OF_POINTERS: u64 = (1 << 32) - ALIGNMENT;

#[derive(Default)]
pub(crate) struct Memory {
    /// With nothing in it yet.
    pub data: Data,
    pub variables: FxHashMap<Symbol, DatumId>,
    pub heap: Option<DatumId>,
    pub stack: Range<u64>,
}

/// The memory that `address_space(id)` selects.
pub(crate) fn space(machine: &Machine, id: u32) -> Result<SpaceId, Diagnostic> {
    let named = machine.spaces.keys().find(|&space| machine.spaces[space].ids.contains(&id));
    let space = if id == 0 { machine.default_space() } else { named }.ok_or_else(|| match id {
        0 => Diagnostic::new("the machine has no data memory").help("give it a unit that loads and stores"),
        _ => {
            Diagnostic::new(format!("no memory of the machine has the id {id}")).help(format!("give one `ids: [{id}]`"))
        }
    })?;
    let described = &machine.spaces[space];
    (described.cell == Width::BYTE).then_some(space).ok_or_else(|| {
        Diagnostic::new(format!("C needs a memory of bytes, and `{}` has {}-bit units", described.name, described.cell))
            .help("make its addressable unit 8 bits")
    })
}

struct Variable {
    symbol: Symbol,
    name: String,
    space: SpaceId,
    size: u64,
    alignment: u64,
    element: Option<Element>,
}

pub(crate) fn lay_out(
    machine: &Machine,
    linker: &Linker,
    reach: &Reach,
    options: &Options,
    lines: &mut Lines,
) -> Result<Memory, Diagnostic> {
    let (mut memory, variables) = (Memory::default(), variables(machine, linker, reach, lines)?);
    for (id, described) in &machine.spaces {
        let is_default = Some(id) == machine.default_space();
        let (start, end) =
            (options.data_start.filter(|_| is_default), described.last.saturating_add(1).min(END_OF_POINTERS));
        let inside = |option: &str, address: u64| {
            (described.first..=described.last.saturating_add(1))
                .contains(&address)
                .then_some(address.min(end))
                .ok_or_else(|| {
                    let (name, first, last) = (&described.name, described.first, described.last);
                    Diagnostic::new(format!(
                        "`{option} {address:#x}` is outside `{name}`, which spans {first:#x} to {last:#x}"
                    ))
                })
        };
        let start = Some(start.map_or(Ok(described.first), |it| inside("--data-start", it))?)
            .filter(|&it| it > 0)
            .unwrap_or(ALIGNMENT);
        let top = options.stack_top.filter(|_| is_default).map_or(Ok(end), |it| inside("--stack-top", it))? / ALIGNMENT
            * ALIGNMENT;
        // A stack that starts at or below the data has what lies under it.
        let (stack_is_below, mut next) = (top <= start, start);
        let room = if stack_is_below { end } else { top }.saturating_sub(start);
        let mut place = |name: &str, size: u64, alignment: u64, element: Option<Element>| {
            let address = next.next_multiple_of(alignment::at_least(alignment, size));
            next = address + size;
            let fits = |element: &Element| {
                [address, size].iter().all(|it| it.is_multiple_of(element.access(machine, id).cells.into()))
            };
            let element = element.filter(fits).unwrap_or(Element::Unsigned(Width::BYTE));
            (
                memory.data.push(Datum {
                    names: vec![name.to_owned()],
                    space: id,
                    address,
                    size,
                    element,
                    cells: Vec::new(),
                }),
                next,
            )
        };
        let mut used = 0;
        for variable in variables.iter().filter(|variable| variable.space == id) {
            let (datum, next) = place(&variable.name, variable.size, variable.alignment, variable.element);
            memory.variables.insert(variable.symbol, datum);
            used = next - start;
        }
        if is_default && reach.uses_heap {
            let free = room.saturating_sub(used + ALIGNMENT);
            let size =
                options.heap_size.unwrap_or(if stack_is_below { free } else { free / 4 * 3 }).min(END_OF_POINTERS);
            let (datum, next) = place(HEAP[0], (size / ALIGNMENT).max(1) * ALIGNMENT, ALIGNMENT, None);
            (memory.heap, used) = (Some(datum), next - start);
        }
        if used > room {
            let error =
                Diagnostic::new(format!("the data takes {used} bytes, but `{}` has room for {room}", described.name));
            return Err(error.help("enlarge the memory, or make the program's arrays smaller"));
        } else if is_default {
            memory.stack = if stack_is_below { described.first.max(1).min(top) } else { start + used }..top;
        }
    }
    Ok(memory)
}

/// Smallest first. A `static` whose name is not the only one gets the number of its file after it.
fn variables(
    machine: &Machine,
    linker: &Linker,
    reach: &Reach,
    lines: &mut Lines,
) -> Result<Vec<Variable>, Diagnostic> {
    let (mut taken, mut variables) = (FxHashSet::default(), Vec::new());
    let counts = reach.symbols.iter().map(|&symbol| identifier(&linker.get(symbol).1.name)).counts();
    for &symbol in reach.symbols.iter().sorted_by_key(|&&symbol| linker.get(symbol).1.linkage == Linkage::Internal) {
        let (object, item) = linker.get(symbol);
        let Kind::Variable { value, space: id, alignment } = &item.kind else { continue };
        let space =
            space(machine, *id).map_err(|error| error.at_line(lines.of(object, item.place).unwrap_or_default()))?;
        let stem = identifier(&item.name);
        let plain = (counts[&stem] == 1 || item.linkage != Linkage::Internal).then(|| stem.clone());
        let mut names = plain.into_iter().chain((object.index + 1..).map(|number| format!("{stem}_{number}")));
        let name = names.find(|name| taken.insert(name.clone())).expect("there is no end of numbers");
        let element =
            item.place.debug.and_then(|debug| object.unit.metadata.element(debug)).or_else(|| element(&value.ty));
        variables.push(Variable {
            symbol,
            name,
            space,
            size: object.unit.layout.size(&value.ty).max(1),
            alignment: *alignment,
            element,
        });
    }
    variables.sort_by_key(|variable| variable.size);
    Ok(variables)
}

/// Without debug information, integers are taken to be signed.
fn element(ty: &Type) -> Option<Element> {
    match *ty {
        Type::Integer(bits @ (8 | 16 | 32 | 64)) => Some(Element::Signed(Width::clamped(bits))),
        Type::Float(bits) => Some(Element::Float(Width::clamped(bits))),
        Type::Array(ref array) => element(&array.element),
        _ => None,
    }
}
