//! Straight-line functions of one argument, in single-assignment form.

use std::collections::HashMap;

use tracing::instrument;

/// The index of the operation that computes a value.
pub type Value = usize;

pub struct Function {
    pub id: u32,
    pub ops: Vec<Op>,
    pub result: Value,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Op {
    Argument,
    Number(i64),
    Binary(Binary, Value, Value),
    Call(u32, Value),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Binary {
    Add,
    Sub,
    Mul,
}

impl Binary {
    pub fn apply(self, a: i64, b: i64) -> i64 {
        match self {
            Self::Add => a.wrapping_add(b),
            Self::Sub => a.wrapping_sub(b),
            Self::Mul => a.wrapping_mul(b),
        }
    }
}

impl Op {
    /// The same operation, on other values.
    pub fn map(self, mut new: impl FnMut(Value) -> Value) -> Self {
        match self {
            Self::Binary(kind, a, b) => Self::Binary(kind, new(a), new(b)),
            Self::Call(callee, a) => Self::Call(callee, new(a)),
            other => other,
        }
    }

    pub fn operands(self) -> impl Iterator<Item = Value> {
        let operands = match self {
            Self::Binary(_, a, b) => [Some(a), Some(b)],
            Self::Call(_, a) => [Some(a), None],
            _ => [None, None],
        };
        operands.into_iter().flatten()
    }
}

impl Function {
    pub fn callees(&self) -> impl Iterator<Item = u32> {
        self.ops
            .iter()
            .filter_map(|op| if let Op::Call(callee, _) = op { Some(*callee) } else { None })
    }
}

/// What the last function returns for 7.
#[instrument(name = "interpret", skip_all)]
pub fn run(module: &[Function]) -> i64 {
    let by_id = module.iter().map(|function| (function.id, function)).collect();
    module.last().map_or(0, |entry| call(&by_id, entry, 7))
}

fn call(module: &HashMap<u32, &Function>, function: &Function, argument: i64) -> i64 {
    let mut values = Vec::with_capacity(function.ops.len());
    for op in &function.ops {
        values.push(match *op {
            Op::Argument => argument,
            Op::Number(number) => number,
            Op::Binary(kind, a, b) => kind.apply(values[a], values[b]),
            Op::Call(callee, a) => call(module, module[&callee], values[a]),
        });
    }
    values[function.result]
}
