//! What is done to each function.

use std::collections::HashMap;

use tracing::instrument;

use crate::ir::{Binary, Function, Op, Value};

pub type Pass = fn(&mut Function);

pub const PIPELINE: [(&str, Pass); 3] = [
    ("fold constants", fold_constants),
    ("number values", number_values),
    ("remove dead code", remove_dead_code),
];

fn fold_constants(function: &mut Function) {
    rewrite(function, |ops, _, op| {
        let Op::Binary(kind, a, b) = op else { return Err(op) };
        match (kind, ops[a], ops[b]) {
            (_, Op::Number(a), Op::Number(b)) => Err(Op::Number(kind.apply(a, b))),
            (Binary::Add | Binary::Sub, _, Op::Number(0)) | (Binary::Mul, _, Op::Number(1)) => {
                Ok(a)
            }
            (Binary::Add, Op::Number(0), _) | (Binary::Mul, Op::Number(1), _) => Ok(b),
            _ => Err(op),
        }
    });
}

fn number_values(function: &mut Function) {
    let mut seen = HashMap::new();
    rewrite(function, |ops, _, op| match *seen.entry(op).or_insert(ops.len()) {
        earlier if earlier < ops.len() => Ok(earlier),
        _ => Err(op),
    });
}

fn remove_dead_code(function: &mut Function) {
    let mut live = vec![false; function.ops.len()];
    live[function.result] = true;
    for (value, op) in function.ops.iter().enumerate().rev() {
        if live[value] {
            op.operands().for_each(|operand| live[operand] = true);
        }
    }
    rewrite(function, |_, value, op| if live[value] { Err(op) } else { Ok(0) });
}

/// Rebuilds a function. For each operation, `choose` gives an earlier value to use in its
/// place, or else the operation to add.
fn rewrite(function: &mut Function, mut choose: impl FnMut(&[Op], Value, Op) -> Result<Value, Op>) {
    let (mut ops, mut renamed) = (Vec::new(), Vec::new());
    for (value, op) in function.ops.iter().enumerate() {
        renamed.push(choose(&ops, value, op.map(|operand| renamed[operand])).unwrap_or_else(
            |op| {
                ops.push(op);
                ops.len() - 1
            },
        ));
    }
    (function.ops, function.result) = (ops, renamed[function.result]);
}

/// The register of each value, reusing one as soon as its value is dead.
#[instrument(name = "allocate registers", skip_all)]
pub fn allocate_registers(function: &Function) -> Vec<usize> {
    let mut last_use = vec![0; function.ops.len()];
    for (value, op) in function.ops.iter().enumerate() {
        op.operands().for_each(|operand| last_use[operand] = value);
    }
    last_use[function.result] = usize::MAX;

    let mut busy_until: Vec<usize> = Vec::new();
    let allocate = |(value, &until)| {
        let register =
            busy_until.iter().position(|&until| until <= value).unwrap_or(busy_until.len());
        busy_until.resize(busy_until.len().max(register + 1), 0);
        busy_until[register] = until;
        register
    };
    last_use.iter().enumerate().map(allocate).collect()
}
