//! The macros that call operations by name from C.
//!
//! Each becomes an `asm` statement with a text of ours, which gives LLVM its inputs, its results and
//! whether it can be moved or dropped.

use adf::Machine;
use adf::operation::{Behaviour, Context, Definition, Node, Primitive};
use itertools::Itertools;

/// Starts the text. The operation follows, and then a unit or nothing.
const MARK: &str = "tta.operation ";

/// The operation and the unit that the text of an `asm` names, if it is one of ours.
pub(crate) fn parse(text: &str) -> Option<(&str, Option<&str>)> {
    let (name, unit) = text.strip_prefix(MARK)?.split_once(' ')?;
    Some((name, Some(unit).filter(|unit| !unit.is_empty())))
}

pub(crate) fn header(machine: &Machine) -> String {
    let is_spellable = |name: &&str| name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    let names = machine.library.names().unique().filter(is_spellable);
    // Only what the machine has is worth elaborating. The rest is there to be refused by name.
    let text = |name: &str| {
        let definition = machine.library.get(name)?;
        let behaviour = machine.units_with(name).next().and_then(|_| definition.elaborate(&Context::default()).ok());
        Some(macros(name, definition, behaviour.as_ref()))
    };
    names.filter_map(text).join("")
}

fn macros(name: &str, definition: &Definition, behaviour: Option<&Behaviour>) -> String {
    let (inputs, outputs, upper) = (0..definition.input_count(), 0..definition.output_count(), name.to_uppercase());
    let parameters =
        inputs.clone().map(|at| format!("i{at}")).chain(outputs.clone().map(|at| format!("o{at}"))).join(",");
    let statement = match behaviour {
        None => format!("__asm__ volatile(\"{MARK}{name} \" u)"),
        Some(behaviour) => {
            let input =
                |at| format!("\"r\"({}(i{at}))", if reads_float(behaviour, at) { "(float)" } else { "__TTA_INPUT" });
            let declare = |at| {
                format!(
                    "{} __tta_{at};",
                    if gives_float(behaviour, at) { "float".to_owned() } else { format!("__TTA_RESULT(o{at})") }
                )
            };
            let results = outputs.clone().map(|at| format!("\"=r\"(__tta_{at})")).join(",");
            let (kind, clobbers) = match (behaviour.is_pure(), behaviour.uses_memory()) {
                (true, _) => ("", ""),
                (_, uses_memory) => ("volatile", if uses_memory { "\"memory\"" } else { "" }),
            };
            let assignments = outputs.clone().map(|at| format!("(o{at})=(__TTA_TYPE(o{at}))__tta_{at};")).join("");
            let (declarations, inputs) = (outputs.map(declare).join(""), inputs.map(input).join(","));
            format!(
                "do{{{declarations}__asm__ {kind}(\"{MARK}{name} \" u:{results}:{inputs}:{clobbers});{assignments}}}while(0)"
            )
        }
    };
    format!(
        "#define _OAFU_{upper}(u,{parameters}) {statement}\n#define _OA_{upper}({parameters}) _OAFU_{upper}(\"\",{parameters})\n\
         #define _TCEFU_{upper} _OAFU_{upper}\n#define _TCE_{upper} _OA_{upper}\n"
    )
}

fn reads_float(behaviour: &Behaviour, input: usize) -> bool {
    behaviour.any(|node| {
        matches!(*node, Node::Apply { primitive, a, b, .. } if primitive.reads_floats() && [a, b].iter().any(|&it| is_input(behaviour, it, input)))
    })
}

/// A port that is wider than the operation is cut to its width first.
fn is_input(behaviour: &Behaviour, node: adf::operation::NodeId, input: usize) -> bool {
    match behaviour.nodes[node] {
        Node::Apply { primitive: Primitive::And, a, b, .. }
            if behaviour.nodes[b] == Node::Constant(u32::MAX.into()) =>
        {
            is_input(behaviour, a, input)
        }
        ref other => *other == Node::Input(input),
    }
}

fn gives_float(behaviour: &Behaviour, output: usize) -> bool {
    use Primitive::*;
    let node = &behaviour.nodes[behaviour.outputs[output]];
    matches!(
        node,
        Node::Apply {
            primitive: FloatAdd | FloatSub | FloatMul | FloatDiv | FloatSqrt | SignedToFloat | UnsignedToFloat,
            ..
        }
    )
}
