//! `machine list`, `new`, `show` and `convert`.

use std::path::Path;

use adf::{
    BUILT_IN_MACHINES, BusSet, Diagnostic, Direction, Extension, Machine, Operation, Resource, Storage, counted,
};
use anyhow::{Result, ensure};
use itertools::Itertools;

use crate::Exit;
use crate::arguments::{MachineCommand, Operations};
use crate::diagnostics::{printable, say};
use crate::files::{self, Files};
use crate::inputs::{MachineFormat, built_in, load_library, load_machine, operations_beside};

pub(crate) fn machine(command: &MachineCommand) -> Result<Exit> {
    match command {
        MachineCommand::List => {
            files::print(&BUILT_IN_MACHINES.iter().map(|&(name, text)| list_entry(name, text)).join(""))
        }
        MachineCommand::New { file, output, from } => new(file.as_deref().or(output.as_deref()), from),
        MachineCommand::Show { named, choice } => {
            let machine =
                load_machine(&mut Files::default(), named.as_ref().unwrap_or(&choice.machine), &choice.operations)?;
            files::print(&printable(&describe(&machine)))
        }
        MachineCommand::Convert { input, output, operations } => convert(input, output, operations),
    }?;
    Ok(Exit::Success)
}

fn list_entry(name: &str, text: &str) -> String {
    let summary = text.lines().next().unwrap_or_default().trim_start_matches("# ");
    format!("{name:<11}{summary}{}\n", if name == adf::DEFAULT_MACHINE { " The default." } else { "" })
}

fn new(path: Option<&Path>, from: &str) -> Result<()> {
    let text = built_in(from)?.text;
    let Some(path) = path else { return files::print(&text) };
    ensure!(
        MachineFormat::of(path)? == MachineFormat::Yaml,
        "a new machine is YAML; `tta machine convert` makes `.adf`"
    );
    if path.exists() {
        return Err(Diagnostic::new(format!("`{}` exists already", path.display()))
            .help("choose another name, or remove it")
            .into());
    }
    let unnamed = text.split_inclusive('\n').filter(|line| !line.starts_with("name:")).join("");
    Files::default().write(path, unnamed.as_bytes())
}

fn convert(input: &Path, output: &Path, operations: &Operations) -> Result<()> {
    let (mut files, format) = (Files::default(), MachineFormat::of(output)?);
    let machine = load_machine(&mut files, input, operations)?;
    if format == MachineFormat::Yaml {
        return files.write(output, machine.to_yaml().as_bytes());
    }
    files.check_output(output)?;
    let beside = operations_beside(output);
    let existing = beside.exists().then(|| load_library(&mut Files::default(), [beside.clone()].into_iter()).ok());
    match machine.library.to_yaml() {
        _ if existing.as_ref().is_some_and(|library| library.as_ref() == Some(&machine.library)) => {}
        Some(definitions) => {
            files.write(&beside, definitions.as_bytes())?;
            say(&printable(&format!(
                "`.adf` holds no behaviour, so the custom operations are in `{}`",
                beside.display()
            )));
        }
        None => ensure!(
            existing.is_none(),
            "`{}` would change the meaning of the new file; remove it first",
            beside.display()
        ),
    }
    files.write(output, machine.to_adf().as_bytes())
}

fn describe(machine: &Machine) -> String {
    let bus_names = |buses: BusSet| buses.iter().map(|bus| &machine.buses[bus].name).join(" ");
    let extension = |extension| if extension == Extension::Sign { "signed" } else { "unsigned" };
    let buses = machine.buses.iter().map(|(id, bus)| {
        let guards = machine.guards.values().filter(|buses| buses.contains(id)).count();
        (
            &bus.name,
            format!(
                "{} bits, {}-bit {} immediate, {guards} guards",
                bus.width,
                bus.immediate,
                extension(bus.extension)
            ),
        )
    });
    let files = machine.files.iter().map(|(id, file)| {
        let ports = |direction| machine.port_count(id, direction);
        let writers = file
            .immediate
            .map_or(counted(ports(Direction::In), "write port"), |it| format!("{} long immediates", extension(it)));
        (
            &file.name,
            format!(
                "{} × {}, {}, {writers}",
                file.size,
                counted(file.width.bits(), "bit"),
                counted(ports(Direction::Out), "read port")
            ),
        )
    });
    let templates = machine.templates.iter().map(|template| {
        let field = |field: &adf::Field| {
            format!(
                "{} bits for {} from {}",
                field.bits(),
                machine.files[field.file].name,
                field.slots.iter().map(|slot| &slot.0).join(" ")
            )
        };
        (&template.name, template.fields.iter().map(field).join("; "))
    });
    let units = machine.units.iter().flat_map(|(id, unit)| {
        let groups = unit.operations.iter().chunk_by(|operation| timing(machine, operation));
        let groups = groups
            .into_iter()
            .map(|(timing, group)| format!("{}{timing}", group.map(|operation| &operation.name).join(" ")))
            .collect_vec();
        let delay = machine.is_control_unit(id).then(|| counted(machine.delay_slots(), "delay slot"));
        let ports = format!("ports {}", unit.ports.iter().map(|&port| &machine.ports[port].name).join(" "));
        [ports].into_iter().chain(groups).chain(delay).map(|line| (&unit.name, line))
    });
    let memories = machine
        .spaces
        .values()
        .map(|space| (&space.name, format!("{:#x} to {:#x}, in {}-bit units", space.first, space.last, space.cell)));
    let sockets = machine.ports.iter().flat_map(|(id, port)| {
        let partial = Direction::BOTH
            .into_iter()
            .filter(|&direction| port.socket(direction).is_some_and(|it| it.buses != machine.all_buses()));
        partial.map(move |direction| {
            (machine.name_of(Storage::Port(id)), format!("{}: {}", direction.name(), bus_names(port.buses(direction))))
        })
    });
    let title = format!(
        "{}, {}-endian\n",
        machine.name.as_deref().unwrap_or("A machine"),
        format!("{:?}", machine.byte_order).to_lowercase()
    );
    [
        title,
        section("Buses", buses),
        section("Registers", files),
        section("Templates", templates),
        section("Units", units),
        section("Memories", memories),
        section("Ports that do not reach every bus", sockets),
    ]
    .concat()
}

fn timing(machine: &Machine, operation: &Operation) -> String {
    let latencies = operation.outputs.iter().map(|output| output.latency).join(", ");
    let holds = operation.holds.iter().filter_map(|hold| match &hold.resource {
        Resource::Named(name) => Some(format!("holds {name} {:?}", hold.cycles)),
        Resource::Port(port) => {
            (hold.cycles.len() > 1).then(|| format!("holds {} {:?}", machine.ports[*port].name, hold.cycles))
        }
    });
    let latency = (!latencies.is_empty()).then(|| format!("latency {latencies}"));
    let facts = latency
        .into_iter()
        .chain(holds)
        .chain(operation.meaning.is_none().then(|| "no behaviour".to_owned()))
        .join("; ");
    if facts.is_empty() { facts } else { format!(" ({facts})") }
}

/// A heading over named lines. A name that repeats is shown once.
fn section(heading: &str, lines: impl Iterator<Item = (impl AsRef<str>, String)>) -> String {
    let lines = lines.collect_vec();
    let Some(width) = lines.iter().map(|(name, _)| name.as_ref().len()).max() else {
        return String::new();
    };
    let line = |(index, (name, text)): (usize, &(_, String))| {
        let name: &str = AsRef::as_ref(name);
        let is_repeat = index > 0 && lines[index - 1].0.as_ref() == name;
        format!("  {:width$}  {text}\n", if is_repeat { "" } else { name })
    };
    format!("\n{heading}\n{}", lines.iter().enumerate().map(line).join(""))
}
