//! Turns guards into branches, for machines that cannot guard the moves in question.

use cranelift_entity::PrimaryMap;
use smallvec::SmallVec;

use crate::{Action, Block, Edge, Function, Instruction, Operand, Terminator, ValueId};

pub fn replace_guards_with_branches(function: &mut Function) {
    let mut order = Vec::new();
    for id in function.blocks.keys() {
        let (terminator, line) = (function.blocks[id].terminator.clone(), function.blocks[id].line);
        let mut current = id;
        order.push(id);
        for instruction in std::mem::take(&mut function.blocks[id].instructions) {
            let Some(guard) = instruction.guard else {
                function.blocks[current].instructions.push(instruction);
                continue;
            };
            let (line, parameters) = (instruction.line, instruction.outputs.to_vec());
            let join = function.blocks.push(Block { parameters, ..Block::new(Terminator::Return(Vec::new()), line) });
            let (body, [held, failed]) = arms(instruction, &mut function.values);
            let taken = Block {
                instructions: body,
                ..Block::new(Terminator::Jump(Edge { target: join, arguments: held }), line)
            };
            let taken = function.blocks.push(taken);
            function.blocks[current].terminator =
                guard.branch(Edge::to(taken), Edge { target: join, arguments: failed });
            function.blocks[current].line = line;
            order.extend([taken, join]);
            current = join;
        }
        (function.blocks[current].terminator, function.blocks[current].line) = (terminator, line);
    }
    function.arrange(&order);
}

/// What runs if the guard holds, and the outputs if it holds and if it fails.
fn arms<T: Copy>(
    instruction: Instruction,
    values: &mut PrimaryMap<ValueId, T>,
) -> (Vec<Instruction>, [Vec<Operand>; 2]) {
    if instruction.action == Action::Select {
        return (Vec::new(), [vec![instruction.inputs[0]], vec![instruction.inputs[1]]]);
    }
    let outputs: SmallVec<_> = instruction.outputs.iter().map(|&output| values.push(values[output])).collect();
    let results = [outputs.iter().copied().map(Operand::Value).collect(), vec![Operand::ZERO; outputs.len()]];
    (vec![Instruction { outputs, guard: None, ..instruction }], results)
}
