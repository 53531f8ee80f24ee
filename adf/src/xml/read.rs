//! Reads `.adf` into a description. Only what is particular to the XML is checked here.

use std::collections::BTreeMap;

use itertools::Itertools;
use roxmltree::{Document, Node};
use serde::de::{DeserializeOwned, IntoDeserializer, value};

use super::FLAGS;
use crate::description::{
    self, Cycles, Description, Holds, Named, OneOrMany, Op, Path, PortKind, Report, ShortOr, Text,
};
use crate::operation::ByteOrder;
use crate::{Diagnostic, Diagnostics, Direction, Width, parse_integer};

/// The children that each element may have. Those not listed here have none.
const SCHEMA: &[(&str, &str)] = &[
    (
        "adf",
        "trigger-invalidates-old-results always-write-back-results fu-ordered little-endian bitness64 \
      bus socket bridge function-unit register-file address-space global-control-unit immediate-unit \
      template immediate-slot ota-format",
    ),
    ("bus", "width guard segment short-immediate"),
    ("guard", "always-true always-false simple-expr inverted-expr and-expr or-expr"),
    ("simple-expr inverted-expr", "bool unit"),
    ("bool", "name index"),
    ("unit", "name port"),
    ("segment", "writes-to"),
    ("short-immediate", "extension width"),
    ("socket bridge", "reads-from writes-to"),
    ("reads-from writes-to", "bus segment"),
    ("function-unit", "port operation address-space"),
    ("port special-port", "connects-to width triggers sets-opcode no-register"),
    ("operation ctrl-operation", "name bind pipeline"),
    ("pipeline", "resource reads writes"),
    ("resource reads writes", "start-cycle cycles"),
    ("register-file", "type size width max-reads max-writes guard-latency port zero-register"),
    ("address-space", "width min-address max-address shared-memory numerical-id"),
    ("global-control-unit", "port special-port return-address ctrl-operation address-space delay-slots guard-latency"),
    ("immediate-unit", "type size width max-reads max-writes guard-latency latency extension port template"),
    ("template", "slot"),
    ("slot", "name width"),
];
/// Elements whose content has no effect on execution.
const SKIPPED: [&str; 3] = ["and-expr", "or-expr", "ota-format"];

pub(crate) fn read(text: &str) -> Result<(Description, Report<'_>), Diagnostics> {
    let document = Document::parse(text)
        .map_err(|error| Diagnostic::new(format!("invalid XML: {error}")).at_line(error.pos().row))?;
    let root = document.root_element();
    if !root.has_tag_name("adf") {
        return Err(Diagnostic::new("the root element is not `adf`").at(head(root)).into());
    }
    let mut reader = Reader { report: Report::new(text), machine: Description::default(), sockets: Named::new() };
    reader.check_elements(root, 0);
    reader.machine(root);
    Ok((reader.machine, reader.report))
}

struct Reader<'a> {
    report: Report<'a>,
    machine: Description,
    sockets: Named<Socket>,
}

struct Socket {
    /// Absent if it reaches no bus.
    direction: Option<Direction>,
    buses: Vec<String>,
    /// Selectors of the ports on it.
    users: Vec<String>,
}

fn children<'a, 'x>(node: Node<'a, 'x>, tags: &'static str) -> impl Iterator<Item = Node<'a, 'x>> {
    node.children().filter(move |child| tags.split(' ').contains(&child.tag_name().name()))
}

fn child<'a, 'x>(node: Node<'a, 'x>, tags: &'static str) -> Option<Node<'a, 'x>> {
    children(node, tags).next()
}

fn text(node: Node) -> String {
    node.children().filter(Node::is_text).filter_map(|part| part.text()).join("").trim().to_owned()
}

fn child_text(node: Node, tag: &'static str) -> Option<String> {
    child(node, tag).map(text).filter(|text| !text.is_empty())
}

fn name(node: Node) -> String {
    node.attribute("name").unwrap_or_default().to_owned()
}

fn head(node: Node) -> std::ops::Range<usize> {
    node.range().start..node.range().start + 1 + node.tag_name().name().len()
}

fn is_true(node: Node) -> bool {
    ["true", "1"].contains(&text(node).as_str())
}

impl Reader<'_> {
    fn error(&mut self, node: Node, error: Diagnostic) {
        self.report.diagnostics.push(error.at(head(node)));
    }

    fn check_elements(&mut self, node: Node, depth: usize) {
        const DEEPEST: usize = 8;
        let tag = node.tag_name().name();
        let allowed = SCHEMA.iter().find(|(parents, _)| parents.split(' ').contains(&tag)).map_or("", |entry| entry.1);
        for child in node.children().filter(Node::is_element) {
            let name = child.tag_name().name();
            if depth > DEEPEST || !allowed.split_whitespace().contains(&name) {
                self.error(child, Diagnostic::unknown("element", name, allowed.split_whitespace()));
            } else if !SKIPPED.contains(&name) {
                self.check_elements(child, depth + 1);
            }
        }
    }

    /// A child that must be there, and is read by `parse`.
    fn required<T>(&mut self, node: Node, tag: &'static str, parse: impl Fn(&str) -> Result<T, String>) -> Option<T> {
        let Some(element) = child(node, tag) else {
            let error = Diagnostic::new(format!("`{}` lacks `<{tag}>`", node.tag_name().name()));
            self.error(node, error);
            return None;
        };
        parse(&text(element)).map_err(|message| self.error(element, Diagnostic::new(message))).ok()
    }

    fn number<T: TryFrom<i128>>(&mut self, node: Node, tag: &'static str) -> Option<T> {
        self.required(node, tag, number)
    }

    fn optional_number(&mut self, node: Node, tag: &'static str) -> Option<u32> {
        child(node, tag).and_then(|_| self.number(node, tag))
    }

    fn width(&mut self, node: Node) -> Option<Width> {
        self.required(node, "width", |text| Width::try_from(number::<u32>(text)?))
    }

    fn keyword<T: DeserializeOwned>(&mut self, node: Node, tag: &'static str) -> Option<T> {
        self.required(node, tag, |text| {
            T::deserialize(text.into_deserializer()).map_err(|error: value::Error| error.to_string())
        })
    }

    /// Reads the children called `tags` by their names, and notes where each lies under `path`.
    fn named<T>(
        &mut self,
        node: Node,
        tags: &'static str,
        path: &Path,
        read: impl Fn(&mut Self, Node, &Path) -> T,
    ) -> Named<T> {
        let mut all = Named::new();
        for element in children(node, tags) {
            let path = path.join(name(element));
            self.report.locate(&path, head(element));
            if all.insert(name(element), read(self, element, &path)).is_some() {
                self.error(element, Diagnostic::new(format!("`{}` appears twice", name(element))).help("rename one"));
            }
        }
        all
    }

    fn machine(&mut self, root: Node) {
        self.machine.flags =
            FLAGS.iter().filter(|(tag, _)| child(root, tag).is_some()).map(|&(_, flag)| flag).collect();
        self.machine.byte_order = child(root, "little-endian").is_none().then_some(ByteOrder::Big);
        self.machine.buses = self.named(root, "bus", &"buses".into(), Self::bus);
        self.sockets = self.named(root, "socket", &"socket".into(), Self::socket);
        self.machine.bridges = self.named(root, "bridge", &"bridges".into(), |_, node, _| description::Bridge {
            from: child_text(node, "reads-from").unwrap_or_default(),
            to: child_text(node, "writes-to").unwrap_or_default(),
        });
        self.machine.units = self.named(root, "function-unit", &"units".into(), Self::unit);
        self.machine.control = Some(match child(root, "global-control-unit") {
            Some(node) => ShortOr::Full(self.control(node)),
            None => ShortOr::Short(false),
        });
        self.machine.registers = self.named(root, "register-file", &"registers".into(), Self::file);
        self.machine.immediates = self.named(root, "immediate-unit", &"immediates".into(), Self::file);
        self.machine.memories = Some(self.named(root, "address-space", &"memories".into(), Self::memory));
        self.machine.immediate_slots = children(root, "immediate-slot").map(name).collect();
        self.machine.empty_template = Some(child(root, "template").is_some());
        children(root, "immediate-unit").for_each(|unit| self.templates(unit));
        let users = self.sockets.values().filter(|socket| socket.direction.is_some()).map(|socket| &socket.users);
        self.machine.shared_sockets = users.filter(|users| users.len() > 1).cloned().collect();
    }

    fn bus(&mut self, node: Node, path: &Path) -> description::Bus {
        let mut guards = Vec::new();
        for expression in children(node, "guard").filter_map(|guard| child(guard, "simple-expr inverted-expr")) {
            let polarity = if expression.has_tag_name("simple-expr") { '?' } else { '!' };
            let term = child(expression, "bool unit").unwrap_or(expression);
            let part = |tags| child_text(term, tags).unwrap_or_default();
            self.report.locate(&path.join("guards").join(guards.len()), head(term));
            guards.push(format!("{polarity}{}.{}", part("name"), part("index port")));
        }
        let immediate = self.required(node, "short-immediate", |_| Ok(())).and(child(node, "short-immediate"));
        description::Bus {
            width: self.width(node),
            immediate: immediate.and_then(|node| self.number(node, "width")),
            extension: immediate.and_then(|node| self.keyword(node, "extension")),
            guards: Some(OneOrMany(guards)),
        }
    }

    fn socket(&mut self, node: Node, _: &Path) -> Socket {
        let direction = match (child(node, "reads-from"), child(node, "writes-to")) {
            (Some(_), Some(_)) => {
                self.error(node, Diagnostic::new("a socket either reads from buses or writes to them"));
                None
            }
            (reads, writes) => reads.map(|_| Direction::In).or(writes.map(|_| Direction::Out)),
        };
        let mut buses = Vec::new();
        for link in children(node, "reads-from writes-to") {
            let bus = child_text(link, "bus").unwrap_or_default();
            if self.machine.buses.contains_key(&bus) {
                buses.push(bus);
            } else {
                self.error(link, Diagnostic::unknown("bus", &bus, self.machine.buses.keys()));
            }
        }
        Socket { direction, buses, users: Vec::new() }
    }

    /// Records the buses of a port, and gives its kind: it faces its sockets, or the way given
    /// if it has none.
    fn connect(&mut self, port: Node, unconnected: Direction) -> PortKind {
        let owner = port.parent_element().map(name).unwrap_or_default();
        let selector = |direction: Direction| format!("{owner}.{}.{}", name(port), direction.name());
        let mut sides = BTreeMap::new();
        for link in children(port, "connects-to") {
            let Some(socket) = self.sockets.get_mut(&text(link)) else {
                self.error(link, Diagnostic::unknown("socket", &text(link), self.sockets.keys()));
                continue;
            };
            let Some(direction) = socket.direction else { continue };
            socket.users.push(selector(direction));
            if sides.insert(direction, socket.buses.clone()).is_some() {
                self.error(link, Diagnostic::new("a port has at most one socket in each direction"));
            }
        }
        if sides.is_empty() {
            sides.insert(unconnected, Vec::new());
        }
        let kind = match sides.keys().collect_vec()[..] {
            [_, _] => PortKind::InOut,
            [Direction::Out] => PortKind::Out,
            _ => PortKind::In,
        };
        for (direction, buses) in sides {
            self.report.locate(&Path::from("sockets").join(selector(direction)), head(port));
            self.machine.sockets.insert(selector(direction), OneOrMany(buses));
        }
        kind
    }

    fn unit(&mut self, node: Node, path: &Path) -> description::Unit {
        let mut ops = Vec::new();
        for (index, operation) in children(node, "operation ctrl-operation").enumerate() {
            self.report.locate(&path.join("ops").join(index), head(operation));
            let name = child_text(operation, "name").unwrap_or_default();
            ops.push((name, self.operation(operation)));
        }
        let is_result = |port: &String| ops.iter().flat_map(|(_, op)| &op.outputs).any(|ports| ports.0.contains(port));
        let ports = self.named(node, "port special-port", &path.join("ports"), |reader, port, _| {
            let need = if is_result(&name(port)) { Direction::Out } else { Direction::In };
            let kind = reader.connect(port, need);
            let triggers = child(port, "triggers").is_some();
            if triggers && kind != PortKind::In || !triggers && child(port, "sets-opcode").is_some() {
                reader.error(port, Diagnostic::new("the port that sets the opcode must trigger, and be an input only"));
            }
            ShortOr::Full(description::Port {
                kind: if triggers { PortKind::Trigger } else { kind },
                width: reader.width(port),
                no_register: Some(child(port, "no-register").is_some()),
            })
        });
        description::Unit {
            ops: Some(ops.into_iter().map(|op| ShortOr::Full(Named::from([op]))).collect()),
            ports: Some(ports),
            memory: child_text(node, "address-space"),
            ..Default::default()
        }
    }

    fn control(&mut self, node: Node) -> description::Unit {
        let path = Path::from("control");
        self.report.locate(&path, head(node));
        description::Unit {
            name: Some(name(node)),
            delay_slots: self.number(node, "delay-slots"),
            guard_latency: self.number(node, "guard-latency"),
            return_address: child_text(node, "return-address"),
            ..self.unit(node, &path)
        }
    }

    /// The operands that the pipeline writes are the results.
    fn operation(&mut self, node: Node) -> Op {
        let binds = children(node, "bind").map(|bind| (name(bind), text(bind)));
        let binds = binds.sorted_by_key(|(number, _)| number.parse::<usize>().ok()).collect_vec();
        if !binds.iter().map(|(number, _)| number.parse().ok()).eq((1..=binds.len()).map(Some)) {
            self.error(node, Diagnostic::new("operands must be bound once each, counting from 1"));
        }
        let mut holds: Holds = binds.iter().map(|(number, _)| (Text(number.clone()), OneOrMany::default())).collect();
        let mut latencies = BTreeMap::new();
        for entry in children(node, "pipeline").flat_map(|pipeline| children(pipeline, "resource reads writes")) {
            let (start, count) = (self.number::<u16>(entry, "start-cycle"), self.number::<u16>(entry, "cycles"));
            let Some((start, count)) = start.zip(count).filter(|&(_, count)| count > 0) else {
                continue;
            };
            let cycles = u32::from(start)..u32::from(start) + u32::from(count);
            if entry.has_tag_name("writes") {
                let latency = latencies.entry(name(entry)).or_insert(0);
                *latency = cycles.end.max(*latency);
            }
            holds.entry(Text(name(entry))).or_default().0.push(Cycles(cycles));
        }
        let (outputs, inputs): (Vec<_>, Vec<_>) = binds.iter().partition(|(number, _)| latencies.contains_key(number));
        if inputs.iter().copied().ne(binds.iter().take(inputs.len())) {
            self.error(node, Diagnostic::new("results must be numbered after the inputs, and each needs a `writes`"));
        }
        let ports = |binds: &[&(String, String)]| Some(binds.iter().map(|(_, port)| port.clone()).collect());
        let latency = outputs.iter().map(|(number, _)| latencies[number]).collect();
        Op {
            inputs: ports(&inputs),
            outputs: ports(&outputs),
            latency: Some(latency).filter(|_| !outputs.is_empty()),
            holds: Some(holds),
        }
    }

    fn file(&mut self, node: Node, path: &Path) -> description::File {
        let is_immediate = node.has_tag_name("immediate-unit");
        let need = if is_immediate { Direction::Out } else { Direction::In };
        if self.optional_number(node, "latency").is_some_and(|latency| latency != 1) {
            self.error(node, Diagnostic::new("the latency of an immediate unit must be 1"));
        }
        description::File {
            size: self.number(node, "size").or(Some(1)),
            width: self.width(node),
            ports: Some(self.named(node, "port", &path.join("ports"), |reader, port, _| reader.connect(port, need))),
            guard_latency: self.optional_number(node, "guard-latency"),
            zero_register: child(node, "zero-register").map(is_true),
            usage: self.keyword(node, "type"),
            extension: if is_immediate { self.keyword(node, "extension") } else { None },
            ..Default::default()
        }
    }

    fn templates(&mut self, unit: Node) {
        for template in children(unit, "template") {
            self.report.locate(&Path::from("templates").join(name(template)), head(template));
            let slot = |slot| Some((child_text(slot, "name").unwrap_or_default(), self.number(slot, "width")?));
            let slots: Named<u32> = children(template, "slot").filter_map(slot).collect();
            let fields = self.machine.templates.entry(name(template)).or_default();
            fields.extend((!slots.is_empty()).then(|| (name(unit), slots)));
        }
    }

    fn memory(&mut self, node: Node, _: &Path) -> description::Memory {
        let id = |id| number(&text(id)).map_err(|message| self.error(id, Diagnostic::new(message))).ok();
        description::Memory {
            ids: children(node, "numerical-id").filter_map(id).collect(),
            cell: self.width(node),
            first: self.number(node, "min-address"),
            last: self.number(node, "max-address"),
            shared: child(node, "shared-memory").map(is_true),
        }
    }
}

fn number<T: TryFrom<i128>>(text: &str) -> Result<T, String> {
    let number = parse_integer(text).and_then(|number| T::try_from(number).ok());
    number.ok_or_else(|| format!("`{text}` is not a whole number in the range of this element"))
}
