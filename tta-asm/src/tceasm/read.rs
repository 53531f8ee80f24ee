//! Assembles `.tceasm` in two passes: one for the addresses of labels, one for everything else.

use adf::operation::Access;
use adf::{BusId, Diagnostic, Diagnostics, Location, Machine, SpaceId, Width};
use itertools::Itertools;
use pest::Parser;
use pest::iterators::Pair;
use rustc_hash::{FxHashMap, FxHashSet};

use super::RETURN_ANNOTATION;
use crate::notes::{self, NoteReader};
use crate::terms::{self, Symbols, Term};
use crate::{
    Constant, Datum, DatumId, Element, Instruction, Label, Move, Origin, Program, Role, Source, check_instruction,
};

#[derive(pest_derive::Parser)]
#[grammar = "tceasm/grammar.pest"]
struct Grammar;

type Node<'a> = Pair<'a, Rule>;

/// The program comes back legal for `machine`.
pub fn read_tceasm(machine: &Machine, text: &str) -> Result<Program, Diagnostics> {
    let mut assembler = Assembler {
        machine,
        program: Program::default(),
        symbols: Symbols::default(),
        notes: NoteReader::default(),
        errors: Diagnostics::default(),
    };
    for (line, note) in (1..).zip(text.lines()).filter_map(|(line, text)| Some((line, text.strip_prefix(notes::MARK)?)))
    {
        let result = assembler.notes.header(machine, &mut assembler.program, note);
        assembler.errors.keep(result.map_err(|error| error.at_line(line)));
    }

    let mut layout = Layout::default();
    for statement in statements(text) {
        let result =
            statement.and_then(|it| layout.add(machine, &mut assembler.program, &it).map_err(|error| it.locate(error)));
        assembler.errors.keep(result);
        if assembler.errors.is_full() {
            break;
        }
    }
    assembler.errors.clone().or(())?;
    if layout.area.is_none() {
        return Err(Diagnostic::new("there is nothing to run").help("a program starts with `CODE ;`").into());
    }
    layout.data.sort_by_key(|(datum, _)| (datum.space, datum.address));
    assembler.program.data = layout.data.iter().map(|(datum, _)| datum.clone()).collect();
    assembler.symbols = Symbols::new(&assembler.program.labels, &assembler.program.data);

    // Parsing again costs less than keeping the syntax of a million instructions.
    let data_at: FxHashMap<_, _> =
        layout.data.iter().map(|&(_, start)| start).zip(assembler.program.data.keys()).collect();
    for statement in statements(text).flatten() {
        let result = match statement.node.as_rule() {
            Rule::instruction => assembler.instruction(&statement),
            Rule::data => assembler.data(data_at[&statement.start], &statement.node),
            Rule::global => assembler.named(&child(&statement.node, Rule::name)).map(drop),
            _ => Ok(()),
        };
        assembler.errors.keep(result.map_err(|error| statement.locate(error)));
        if assembler.errors.is_full() {
            break;
        }
    }
    assembler.errors.or(assembler.program)
}

/// A parsed statement, whose spans count from `start`.
struct Statement<'a> {
    node: Node<'a>,
    start: usize,
    /// The line that holds `start`.
    line: u32,
    /// The `#@` comment after its semicolon.
    note: Option<&'a str>,
}

impl Statement<'_> {
    fn locate(&self, error: Diagnostic) -> Diagnostic {
        let error = if error.location == Location::WholeFile { error.at_pair(&self.node) } else { error };
        shift(error, self.start)
    }
}

fn shift(error: Diagnostic, by: usize) -> Diagnostic {
    match error.location.clone() {
        Location::Bytes(bytes) => error.at(bytes.start + by..bytes.end + by),
        _ => error,
    }
}

fn statements(text: &str) -> impl Iterator<Item = Result<Statement<'_>, Diagnostic>> {
    let (mut start, mut line) = (0, 1);
    std::iter::from_fn(move || {
        let rest = &text[start..];
        let (result, length) = match Grammar::parse(Rule::statement, rest) {
            Ok(mut nodes) => {
                let (node, semicolon) = nodes.next_tuple()?;
                let end = semicolon.as_span().end();
                let note = rest[end..]
                    .trim_start_matches([' ', '\t'])
                    .strip_prefix(notes::MARK)
                    .and_then(|note| note.lines().next());
                (Ok(Statement { node, start, line, note }), end)
            }
            Err(error) => {
                let error = Diagnostic::from_pest(error);
                let Location::Bytes(at) = error.location.clone() else { return None };
                (Err(shift(error, start)), rest[at.start..].find(';').map_or(rest.len(), |end| at.start + end + 1))
            }
        };
        line += rest[..length].matches('\n').count() as u32;
        start += length;
        Some(result)
    })
}

fn children<'a>(node: &Node<'a>, rule: Rule) -> impl Iterator<Item = Node<'a>> + use<'a> {
    node.clone().into_inner().filter(move |child| child.as_rule() == rule)
}

fn child<'a>(node: &Node<'a>, rule: Rule) -> Node<'a> {
    children(node, rule).next().expect("the grammar requires it")
}

fn literal(node: &Node) -> Result<i128, Diagnostic> {
    adf::parse_integer(node.as_str()).ok_or_else(|| Diagnostic::new("not a number of at most 64 bits").at_pair(node))
}

fn address(node: &Node) -> Result<u64, Diagnostic> {
    literal(node)?.try_into().map_err(|_| Diagnostic::new("this cannot be negative").at_pair(node))
}

#[derive(Default)]
struct Layout {
    instructions: usize,
    area: Option<Area>,
    next_address: FxHashMap<SpaceId, u64>,
    names: FxHashSet<String>,
    /// Each with the start of its statement.
    data: Vec<(Datum, usize)>,
}

#[derive(Clone, Copy)]
enum Area {
    Code,
    Data(SpaceId),
}

impl Layout {
    fn add(&mut self, machine: &Machine, program: &mut Program, statement: &Statement) -> Result<(), Diagnostic> {
        let node = &statement.node;
        let name = |node: &Node| child(node, Rule::name).as_str().to_owned();
        let names = children(node, Rule::label).map(|label| name(&label)).collect_vec();
        if let Some(name) = names.iter().find(|&name| !self.names.insert(name.clone())) {
            return Err(Diagnostic::new(format!("`{name}` is defined twice")).help("rename one of them"));
        }
        match (node.as_rule(), self.area) {
            (Rule::code_area, _) => self.area = Some(Area::Code),
            (Rule::data_area, _) => {
                let space = machine.find_space(&name(node))?;
                self.area = Some(Area::Data(space));
                let next = self.next_address.entry(space).or_insert(0);
                let start = children(node, Rule::literal).next().map_or(Ok(*next), |start| address(&start))?;
                if start < std::mem::replace(next, start) {
                    return Err(Diagnostic::new("this area starts before the last one of its space ends")
                        .help("list data in address order"));
                }
            }
            (Rule::procedure, _) => program.procedures.push(Label { name: name(node), address: self.instructions }),
            (Rule::instruction, Some(Area::Code)) => {
                names.into_iter().for_each(|name| _ = program.labels.push(Label { name, address: self.instructions }));
                self.instructions += 1;
            }
            (Rule::data, Some(Area::Data(space))) => {
                let size = address(&child(node, Rule::literal))?;
                let next = self.next_address.entry(space).or_insert(0);
                let end = next
                    .checked_add(size)
                    .filter(|_| size > 0)
                    .ok_or_else(|| Diagnostic::new("`DA` needs a size that is above 0 and fits in memory"))?;
                let is_whole = |element: &Element| size.is_multiple_of(element.access(machine, space).cells.into());
                let element =
                    statement.note.and_then(|note| note.trim().parse().ok()).filter(is_whole).unwrap_or(Element::Cell);
                let address = std::mem::replace(next, end);
                self.data.push((Datum { names, space, address, size, element, cells: Vec::new() }, statement.start));
            }
            (Rule::instruction, _) => {
                self.area = Some(Area::Code);
                return Err(Diagnostic::new("an instruction outside a code area").help("put `CODE ;` before it"));
            }
            (Rule::data, _) => {
                return Err(Diagnostic::new("data outside a data area").help("put `DATA space ;` before it"));
            }
            _ => {}
        }
        Ok(())
    }
}

struct Assembler<'a> {
    machine: &'a Machine,
    program: Program,
    symbols: Symbols,
    notes: NoteReader,
    errors: Diagnostics,
}

impl Assembler<'_> {
    fn instruction(&mut self, statement: &Statement) -> Result<(), Diagnostic> {
        let machine = self.machine;
        let mut instruction = Instruction::default();
        let slots = statement
            .node
            .clone()
            .into_inner()
            .filter(|it| matches!(it.as_rule(), Rule::transport | Rule::empty_slot))
            .collect_vec();
        if slots.len() > machine.buses.len() {
            let error =
                Diagnostic::new(format!("{} slots, but the machine has {} buses", slots.len(), machine.buses.len()));
            return Err(error.help("check that the program was written for this machine"));
        }
        for (bus, slot) in machine.buses.keys().zip(&slots).filter(|(_, slot)| slot.as_rule() == Rule::transport) {
            instruction.moves.push(self.transport(slot, bus, statement.line + slot.line_col().0 as u32 - 1)?);
        }
        for node in children(&statement.node, Rule::long_immediate) {
            let constant = self.value(&child(&node, Rule::value))?;
            let register = child(&node, Rule::term);
            instruction.immediates.push(
                self.term(&register)?.long_immediate(machine, constant).map_err(|error| error.at_pair(&register))?,
            );
        }
        check_instruction(machine, &instruction).map_err(|(conflict, culprit)| {
            let error = conflict.explain(machine, culprit.as_ref());
            culprit.map_or(error.clone(), |culprit| error.at_pair(&slots[culprit.bus.as_u32() as usize]))
        })?;
        self.notes.origins(&mut self.program, &mut instruction.moves, statement.note);
        self.program.instructions.push(instruction);
        Ok(())
    }

    fn transport(&self, node: &Node, bus: BusId, line: u32) -> Result<Move, Diagnostic> {
        let guard = |guard: Node| Ok(self.term(&child(&guard, Rule::term))?.guard(guard.as_str().starts_with('!')));
        let guard = children(node, Rule::guard).next().map(guard).transpose()?;
        let ends = node.clone().into_inner().filter(|end| matches!(end.as_rule(), Rule::term | Rule::value));
        let (source, destination) = ends.collect_tuple().expect("a move has two ends");
        let source = match source.as_rule() {
            Rule::term => Source::Storage(self.term(&source)?.storage),
            _ => Source::Constant(self.value(&source)?),
        };
        let destination =
            self.term(&destination)?.destination(self.machine).map_err(|error| error.at_pair(&destination))?;
        let returns =
            children(node, Rule::annotation).any(|note| literal(&child(&note, Rule::literal)) == Ok(RETURN_ANNOTATION));
        let role = if returns { Role::Returns } else { Role::Plain };
        Ok(Move { bus, guard, source, destination, origin: Origin { line: line.into(), variable: None, role } })
    }

    fn term(&self, node: &Node) -> Result<Term, Diagnostic> {
        Term::parse(self.machine, node.as_str()).map_err(|error| error.at_pair(node))
    }

    fn named(&self, name: &Node) -> Result<Constant, Diagnostic> {
        self.symbols
            .get(name.as_str())
            .ok_or_else(|| Diagnostic::unknown("label", name.as_str(), self.symbols.names()).at_pair(name))
    }

    fn value(&self, node: &Node) -> Result<Constant, Diagnostic> {
        let stated = children(node, Rule::literal).next().map(|it| literal(&it)).transpose()?.map(|value| value as i64);
        let Some(name) = children(node, Rule::name).next() else {
            return Ok(stated.unwrap_or_default().into());
        };
        let mut constant = self.named(&name)?;
        if let Some(offset) = children(node, Rule::offset).next() {
            let sign = if offset.as_str().starts_with('-') { -1 } else { 1 };
            constant =
                terms::offset(&self.program.data, constant, (sign * literal(&child(&offset, Rule::literal))?) as i64);
        }
        match stated {
            Some(stated) if stated != constant.value => {
                Err(Diagnostic::new(format!("this is {}, not {stated}", constant.value)).at_pair(node))
            }
            _ => Ok(constant),
        }
    }

    fn data(&mut self, id: DatumId, node: &Node) -> Result<(), Diagnostic> {
        let datum = &self.program.data[id];
        let space = &self.machine.spaces[datum.space];
        let mut cells = Vec::new();
        for field in children(node, Rule::field) {
            cells.extend(self.field(&field, space.cell)?);
        }
        if cells.len() as u64 > datum.size {
            return Err(Diagnostic::new(format!(
                "the fields take {} units, but `DA` reserves {}",
                cells.len(),
                datum.size
            )));
        } else if !cells.is_empty() && !space.contains(datum.address, datum.size) {
            let error = Diagnostic::new(format!(
                "this data lies outside `{}`, which spans {:#x} to {:#x}",
                space.name, space.first, space.last
            ));
            return Err(error.help("give the `DATA` area an address inside it"));
        }
        self.program.data[id].set_cells(cells);
        Ok(())
    }

    /// Without a size, a field takes the fewest units that hold it.
    fn field(&self, field: &Node, cell: Width) -> Result<Vec<u32>, Diagnostic> {
        let node = child(field, Rule::value);
        let (value, is_signed) = (self.value(&node)?.value, node.as_str().starts_with(['-', '+']));
        let magnitude = |value: i64| 64 - value.leading_zeros();
        let bits =
            if is_signed { 1 + magnitude(if value < 0 { !value } else { value }) } else { magnitude(value).max(1) };
        let fewest = bits.div_ceil(cell.bits());
        let size = children(field, Rule::size)
            .next()
            .map_or(Ok(fewest.into()), |size| address(&child(&size, Rule::decimal)))?;
        let cells = u8::try_from(size).ok().filter(|&size| u32::from(size) >= fewest).ok_or_else(|| {
            Diagnostic::new(format!("this value needs a size from {fewest} to {}", u8::MAX)).at_pair(field)
        })?;
        let access = Access { cells, order: self.machine.byte_order };
        let value = if is_signed { i128::from(value) } else { i128::from(value as u64) };
        Ok((0..cells).map(|offset| cell.cut(value.unbounded_shr(access.shift(offset, cell)) as u64) as u32).collect())
    }
}
