//! Random machines, as YAML. Each is wired so that it can run any program, however awkwardly.

use fastrand::Rng;
use itertools::Itertools;

pub const ARITHMETIC: [&str; 19] = [
    "add", "sub", "and", "ior", "xor", "shl", "shr", "shru", "eq", "gt", "gtu", "mul", "divu", "mod", "min", "sxqw",
    "mac", "addsub", "mix",
];
const CUSTOM: &str = r#"
operations:
  mix:
    in: [a, b]
    tables: { odd: [3, 5, 7, -11] }
    do: let r = a; for i in 0..3 { if b[i] { r = rotl(r, 5) ^ odd[a >>> i & 7]; } }
    out: r
  tally: { in: [a], state: { total: 20 }, do: "let old = total; total = total * 3 + a", out: old }
"#;

struct Wiring {
    buses: usize,
    is_sparse: bool,
    /// The bus that each register file is sure to reach.
    homes: Vec<usize>,
    rules: Vec<String>,
}

impl Wiring {
    fn connect(&mut self, rng: &mut Rng, selector: &str, sure: &[usize]) {
        if self.is_sparse {
            let buses = (0..self.buses).filter(|bus| sure.contains(bus) || rng.u8(..5) == 0);
            self.rules.push(format!("  {selector}: [{}]", buses.map(|bus| format!("B{bus}")).join(", ")));
        }
    }

    /// Each port gets the bus of some register file.
    fn connect_ports(&mut self, rng: &mut Rng, unit: &str, ports: impl IntoIterator<Item = String>) {
        for port in ports {
            let home = self.homes[rng.usize(..self.homes.len())];
            self.connect(rng, &format!("{unit}.{port}"), &[home]);
        }
    }
}

fn pick<T: Copy>(rng: &mut Rng, items: &[T]) -> T {
    items[rng.usize(..items.len())]
}

fn one_in(rng: &mut Rng, times: u8, text: &str) -> String {
    if rng.u8(..times) == 0 { text.to_owned() } else { String::new() }
}

pub fn machine(rng: &mut Rng) -> String {
    let (buses, files) = (rng.usize(1..=6), rng.usize(1..=3));
    let homes = (0..files).map(|_| rng.usize(..buses)).collect_vec();
    let mut wiring = Wiring { buses, is_sparse: rng.bool(), homes: homes.clone(), rules: Vec::new() };
    let is_big_endian = rng.u8(..4) == 0;
    let mut lines = vec![format!("byte_order: {}", if is_big_endian { "big" } else { "little" })];
    let bitness = one_in(rng, 10, "bitness64");
    let word = if bitness.is_empty() { 32 } else { 64 };
    lines.push(format!("width: {word}"));
    let flags =
        [one_in(rng, 16, "trigger-invalidates-old-results"), one_in(rng, 16, "always-write-back-results"), bitness];
    lines.push(format!("flags: [{}]", flags.iter().filter(|flag| !flag.is_empty()).join(", ")));

    let (guards, branches) = match rng.u8(..16) {
        0 => ("[R0.1]", ""),
        1 => ("[U0.out1]", ""),
        2 => ("[]", pick(rng, &[", bnz1, bz1", ", bnz", ", beq"])),
        3 => ("['?P.0']", ""),
        _ => ("[P]", ""),
    };
    let has_long_immediates = rng.bool();
    lines.push("buses:".to_owned());
    for bus in 0..buses {
        let must_carry_addresses = !has_long_immediates && bus == homes[0];
        let immediate = if must_carry_addresses { pick(rng, &[15, 16, 32]) } else { pick(rng, &[0, 4, 8, 12, 32]) };
        let width = if homes.contains(&bus) || immediate > 8 {
            pick(rng, &[word, word, 64])
        } else {
            pick(rng, &[word, word, 32, 8])
        };
        let guards = if homes.contains(&bus) || rng.bool() { guards } else { "[]" };
        lines.push(format!(
            "  B{bus}: {{ width: {width}, immediate: {immediate}, extension: {}, guards: {guards} }}",
            pick(rng, &["sign", "zero"])
        ));
    }

    lines.push("registers:".to_owned());
    for (file, &home) in homes.iter().enumerate() {
        let (size, zero) = (pick(rng, &[5, 5, 6, 8, 16]), one_in(rng, 10, ", zero_register: true"));
        let ports = match rng.u8(..8) {
            0 if file > 0 => "ports: { both: inout }".to_owned(),
            _ => format!("reads: {}, writes: {}", rng.u8(1..=3), rng.u8(1..=2)),
        };
        lines.push(format!("  R{file}: {{ size: {size}, {ports}{zero} }}"));
        // Each file reaches the next, which makes routes of several copies.
        wiring.connect(rng, &format!("R{file}"), &[home, homes[(file + 1).min(files - 1)]]);
    }
    lines.push(format!("  P: {{ size: {}, width: 1, guard_latency: {} }}", rng.u8(1..=3), pick(rng, &[0, 0, 0, 1, 2])));
    wiring.connect_ports(rng, "P", ["w0".to_owned()]);
    if has_long_immediates {
        lines.push(format!(
            "immediates: {{ IU: {{ size: {}, extension: {} }} }}",
            rng.u8(1..=2),
            pick(rng, &["sign", "zero"])
        ));
        let slots = (0..buses).rev().take(rng.usize(..3)).map(|bus| format!("B{bus}: 8, ")).join("");
        lines.push("immediate_slots: [X]".to_owned());
        lines.push(format!(
            "templates: {{ short: {{ IU: {{ X: 7 }} }}, long: {{ IU: {{ {slots}X: {} }} }} }}",
            pick(rng, &[16, 32])
        ));
        wiring.connect_ports(rng, "IU", ["r0".to_owned()]);
    }

    lines.push("units:".to_owned());
    let count = rng.usize(1..=3);
    let mut units = vec![Vec::new(); count];
    for name in ARITHMETIC {
        let sure = if name == "and" { 0 } else { rng.usize(..count) };
        (0..count).filter(|&unit| unit == sure || rng.u8(..3) == 0).for_each(|unit| units[unit].push(name));
    }
    units[0].push("tally");
    units[0].extend(["add64", "sub64", "and64", "shl64"].iter().filter(|_| word == 64));
    let memory =
        if is_big_endian { ["ldw", "ldqu", "ldh", "stw", "stq"] } else { ["ld32", "ldu8", "ld16", "st32", "st8"] };
    units.extend((0..rng.usize(1..=2)).map(|_| memory.to_vec()));
    units[count].extend(["ld64", "st64"].iter().filter(|_| word == 64));
    if rng.u8(..6) == 0 {
        units[count].extend(["ald32", "ast32"]);
    }
    units[rng.usize(..=count)].push("stdout");
    for (index, operations) in units.iter().enumerate().filter(|(_, operations)| !operations.is_empty()) {
        lines.push(format!("  U{index}: {}", unit(rng, operations)));
        wiring.connect_ports(rng, &format!("U{index}"), ["in1t", "in2", "in3", "out1", "out2"].map(str::to_owned));
    }
    lines.push(format!(
        "control: {{ delay_slots: {}, guard_latency: {}, ops: [jump, call{branches}] }}",
        rng.u8(0..=5),
        pick(rng, &[1, 1, 1, 2])
    ));
    wiring.connect_ports(rng, "gcu", ["in", "out"].map(str::to_owned));
    lines.push(format!(
        "memories: {{ data: {{ first: {}, last: {} }} }}",
        pick(rng, &[0, 0, 66]),
        pick(rng, &[0x3fffu32, 30_001, u32::MAX])
    ));
    lines.push("sockets:".to_owned());
    lines.extend(wiring.rules);
    if !wiring.is_sparse {
        lines.push(one_in(rng, 4, &format!("shared_sockets: [[U0.in2, U{count}.in2], [U0.out1, R0.r0]]")));
    }
    lines.join("\n") + CUSTOM
}

fn unit(rng: &mut Rng, operations: &[&str]) -> String {
    let usual = pick(rng, &[1, 1, 2, 3]);
    let mut entry = |&name: &&str| {
        let latency = rng.u32(1..=5);
        match rng.u8(..12) {
            0 | 1 => format!("{name}: {{ latency: {latency} }}"),
            2 => format!("{name}: {{ latency: {latency}, holds: {{ core: {}..{} }} }}", rng.u32(..2), latency + 1),
            3 if name == "addsub" => {
                format!("{name}: {{ latency: [{latency}, {}] }}", rng.u32(1..=4))
            }
            4 if ["add", "mul", "st32"].contains(&name) => {
                format!("{name}: {{ holds: {{ {}: 0..2 }} }}", rng.u8(1..=2))
            }
            _ => name.to_owned(),
        }
    };
    let operations = operations.iter().map(&mut entry).join(", ");
    let mut port = |kind| format!("{{ kind: {kind}{} }}", one_in(rng, 50, ", no_register: true"));
    let ports = format!("in1t: trigger, in2: {}, in3: in, out1: {}, out2: out", port("in"), port("out"));
    format!(
        "{{ ops: [{operations}], latency: {usual}, trigger: {}, ports: {{ {ports} }} }}",
        pick(rng, &["first", "last"])
    )
}
