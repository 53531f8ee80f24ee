//! Random sequential programs that always finish, never fault, and print what they computed.

use fastrand::Rng;
use itertools::Itertools;

use super::machines::ARITHMETIC;

struct Generator<'a> {
    rng: &'a mut Rng,
    lines: Vec<String>,
    variables: usize,
    /// The numbers of arguments and of results of the functions written so far.
    functions: Vec<(usize, usize)>,
    results: usize,
    labels: usize,
}

pub fn program(rng: &mut Rng) -> String {
    let words = (0..16).map(|_| rng.i32(..).to_string()).join(", ");
    let lines = vec![format!("data table: i32[16] = {words}")];
    let mut generator = Generator { rng, lines, variables: 0, functions: Vec::new(), results: 0, labels: 0 };
    for _ in 0..generator.rng.usize(..3) {
        generator.function();
    }
    generator.main();
    generator.lines.join("\n")
}

impl Generator<'_> {
    fn variable(&mut self) -> String {
        format!("v{}", self.rng.usize(..self.variables))
    }

    fn value(&mut self) -> String {
        match self.rng.u8(..12) {
            0 => self.rng.i32(..).to_string(),
            1 => self.rng.i32(-3000..3000).to_string(),
            2 | 3 => self.rng.i32(-2..36).to_string(),
            _ => self.variable(),
        }
    }

    fn values(&mut self, count: usize) -> String {
        (0..count).map(|_| self.value()).join(", ")
    }

    fn guard(&mut self) -> String {
        format!("{}{} ", if self.rng.bool() { '?' } else { '!' }, self.variable())
    }

    fn maybe_guard(&mut self) -> String {
        if self.rng.u8(..6) == 0 { self.guard() } else { String::new() }
    }

    fn label(&mut self) -> String {
        self.labels += 1;
        format!("l{}", self.labels)
    }

    /// Gives the variables that are not arguments values that the compiler cannot know.
    fn declare(&mut self, arguments: usize) {
        self.variables = arguments.max(self.rng.usize(2..12));
        for index in arguments..self.variables {
            self.lines.push(format!("table + {} -> ld32_t; ld32_r -> v{index}", 4 * index));
        }
    }

    fn main(&mut self) {
        self.lines.push("function main() {".to_owned());
        self.declare(0);
        self.results = 1;
        let length = self.rng.usize(3..30);
        self.statements(length, 0);
        for index in 0..self.variables {
            self.lines.push(format!("v{index} -> stdout_t; table + {} -> st32_o; v{index} -> st32_t", 4 * index));
        }
        self.lines.push("return v0 }".to_owned());
    }

    /// Its first argument limits how deep it recurses.
    fn function(&mut self) {
        let (arguments, results) = (self.rng.usize(..6), self.rng.usize(..4));
        let name = format!("f{}", self.functions.len());
        self.lines
            .push(format!("function {name}(depth{}) {{", (0..arguments).map(|index| format!(", v{index}")).join("")));
        self.declare(arguments);
        self.results = results;
        let length = self.rng.usize(1..8);
        self.statements(length, 1);
        self.functions.push((arguments, results));
        if self.rng.bool() {
            self.lines.push("depth -> gt_o; 0 -> gt_t; depth -> sub_o; 1 -> sub_t".to_owned());
            self.call(self.functions.len() - 1, "?gt_r ", "sub_r");
        }
        let values = self.values(results);
        self.lines.push(format!("return {values} }}"));
    }

    fn call(&mut self, function: usize, guard: &str, depth: &str) {
        let (arguments, results) = self.functions[function];
        let arguments = (0..arguments).map(|_| format!(", {}", self.value())).join("");
        let results = if results == 0 {
            String::new()
        } else {
            format!(" -> ({})", (0..results).map(|_| self.variable()).join(", "))
        };
        self.lines.push(format!("{guard}f{function}({depth}{arguments}){results}"));
    }

    fn statements(&mut self, count: usize, nesting: usize) {
        (0..count).for_each(|_| self.statement(nesting));
    }

    fn statement(&mut self, nesting: usize) {
        let (guard, to, value, inner) = (self.maybe_guard(), self.variable(), self.value(), self.rng.usize(1..6));
        let line = match self.rng.u8(..24) {
            0 | 1 => format!("{guard}{value} -> {to}"),
            2 => format!("{guard}{value} -> stdout_t"),
            3 => format!("{guard}{value} -> tally_t; {guard}tally_r -> {to}"),
            4..=6 => {
                let (load, mask) = [("ld32", 60), ("ldu8", 63), ("ld16", 62)][self.rng.usize(..3)];
                format!("{}; {guard}add_r -> {load}_t; {}{load}_r -> {to}", self.address(mask), self.maybe_guard())
            }
            7 | 8 => {
                let (store, mask) = [("st32", 60), ("st8", 63)][self.rng.usize(..2)];
                format!("{}; add_r -> {store}_o; {guard}{value} -> {store}_t", self.address(mask))
            }
            9 if !self.functions.is_empty() => {
                let (function, depth) = (self.rng.usize(..self.functions.len()), self.rng.u8(..3).to_string());
                return self.call(function, &guard, &depth);
            }
            10 | 11 if nesting < 2 => {
                let (label, rounds) = (self.label(), self.rng.u8(1..5));
                self.lines.push(format!("{rounds} -> {label}_count\n{label}:"));
                self.statements(inner, nesting + 1);
                format!(
                    "{label}_count -> sub_o; 1 -> sub_t; sub_r -> {label}_count; sub_r -> gt_o; 0 -> gt_t; ?gt_r {label} -> jump"
                )
            }
            12 | 13 if nesting < 3 => {
                let (otherwise, end, guard) = (self.label(), self.label(), self.guard());
                self.lines.push(format!("{guard}{otherwise} -> jump"));
                self.statements(inner, nesting + 1);
                self.lines.push(format!("{end} -> jump\n{otherwise}:"));
                self.statements(inner / 2, nesting + 1);
                format!("{end}:")
            }
            14 if nesting > 0 && self.rng.u8(..3) == 0 => {
                format!("{}return {}", self.guard(), self.values(self.results))
            }
            _ => self.arithmetic(&guard, &to, &value),
        };
        self.lines.push(line);
    }

    /// Leaves an address inside the table in `add_r`.
    fn address(&mut self, mask: u8) -> String {
        format!("{} -> and_o; {mask} -> and_t; and_r -> add_o; table -> add_t", self.value())
    }

    fn arithmetic(&mut self, guard: &str, to: &str, a: &str) -> String {
        let (name, b) = (ARITHMETIC[self.rng.usize(..ARITHMETIC.len())], self.value());
        let result = format!("{}{name}_r -> {to}", self.maybe_guard());
        match name {
            "sxqw" => format!("{guard}{a} -> {name}_t; {result}"),
            "mac" => {
                format!("{a} -> mac.1; {b} -> mac.2; {guard}{} -> mac.3; {result}", self.value())
            }
            "addsub" => {
                format!("{a} -> addsub_o; {guard}{b} -> addsub_t; addsub.3 -> {to}; addsub.4 -> {}", self.variable())
            }
            "divu" | "mod" => format!("{b} -> ior_o; 1 -> ior_t; {a} -> {name}_o; {guard}ior_r -> {name}_t; {result}"),
            _ => format!("{}{a} -> {name}_o; {guard}{b} -> {name}_t; {result}", self.maybe_guard()),
        }
    }
}
