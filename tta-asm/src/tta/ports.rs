//! Ports named through their operation: `add_o`, `add_t`, `add_r` and `mac.3`.

use adf::Diagnostic;

use crate::terms::no_operand;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Role {
    Operand,
    Trigger,
    Result,
    /// Counted from 1, inputs first.
    Number(usize),
}

/// The operation and the role in a name like `add_o` or `mac.3`. `jump` and `call` alone are
/// triggers.
pub(super) fn split(text: &str) -> Option<(&str, Role)> {
    if let Some((operation, number)) = text.split_once('.') {
        return Some((operation, Role::Number(number.parse().ok()?)));
    } else if text.eq_ignore_ascii_case("jump") || text.eq_ignore_ascii_case("call") {
        return Some((text, Role::Trigger));
    }
    match text.rsplit_once('_')? {
        (operation, "o" | "O") => Some((operation, Role::Operand)),
        (operation, "t" | "T") => Some((operation, Role::Trigger)),
        (operation, "r" | "R") => Some((operation, Role::Result)),
        _ => None,
    }
}

impl Role {
    /// The index of this role's operand, in an operation that input `trigger` starts.
    pub fn index(self, name: &str, inputs: usize, outputs: usize, trigger: usize) -> Result<usize, Diagnostic> {
        let numbered = |message: String, range: std::ops::Range<usize>| {
            let names: Vec<_> = range.map(|index| format!("`{name}.{}`", index + 1)).collect();
            Err(Diagnostic::new(message).help(format!("write {}", names.join(" or "))))
        };
        match self {
            Self::Trigger => Ok(trigger),
            Self::Operand if inputs == 2 => Ok(1 - trigger),
            Self::Operand if inputs == 1 => {
                Err(Diagnostic::new(format!("`{name}` has one input")).help(format!("write `{name}_t`")))
            }
            Self::Operand => numbered(format!("`{name}` has {inputs} inputs, so `_o` is ambiguous"), 0..inputs),
            Self::Result if outputs == 1 => Ok(inputs),
            Self::Result if outputs == 0 => Err(Diagnostic::new(format!("`{name}` has no result"))),
            Self::Result => {
                numbered(format!("`{name}` has {outputs} results, so `_r` is ambiguous"), inputs..inputs + outputs)
            }
            Self::Number(number) if (1..=inputs + outputs).contains(&number) => Ok(number - 1),
            Self::Number(_) => Err(no_operand(name, inputs + outputs)),
        }
    }
}
