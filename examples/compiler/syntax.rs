//! The source language: `fn 3 { a = ( x * 2 ) ; b = call 1 a ; return ( a + b ) }`.

use std::collections::HashMap;
use std::fmt::Write;

use tracing::{info_span, instrument};

use crate::ir::{Binary, Function, Op, Value};

/// Functions that call each other as a binary tree, whose root is the last, and a tenth as
/// many again that nothing calls.
#[instrument(skip_all, fields(timing.category = "checking"))]
pub fn make_up_program(functions: u32) -> String {
    let mut random = fastrand::Rng::with_seed(1);
    let mut source = String::new();
    for id in (1..=functions + functions / 10).rev() {
        let _ = write!(source, "fn {id} {{ v0 = x ;");
        let variables = random.usize(20..120);
        for variable in 1..variables {
            let _ = write!(source, " v{variable} = {} ;", expression(&mut random, variable, 2));
        }
        let callees = [2 * id, 2 * id + 1].into_iter().filter(|&callee| callee <= functions);
        let last = format!("v{}", variables - 1);
        let sum =
            callees.fold(last.clone(), |sum, callee| format!("( {sum} + call {callee} {last} )"));
        let _ = writeln!(source, " return {sum} }}");
    }
    source
}

fn expression(random: &mut fastrand::Rng, variables: usize, depth: u32) -> String {
    match depth {
        0 if random.bool() => random.i64(0..4).to_string(),
        0 => format!("v{}", random.usize(variables.saturating_sub(6)..variables)),
        _ => {
            let [a, b] = [(); 2].map(|()| expression(random, variables, depth - 1));
            format!("( {a} {} {b} )", ["+", "+", "-", "*"][random.usize(0..4)])
        }
    }
}

#[instrument(skip_all, fields(timing.category = "front end"))]
pub fn parse(source: &str) -> Vec<Function> {
    let tokens: Vec<&str> =
        info_span!("lex").in_scope(|| source.split_ascii_whitespace().collect());
    let _span = info_span!("lower").entered();
    let functions = tokens.split_inclusive(|&token| token == "}");
    functions
        .map(|tokens| {
            Parser { tokens: tokens.iter(), ops: Vec::new(), names: HashMap::new() }.function()
        })
        .collect()
}

struct Parser<'a> {
    tokens: std::slice::Iter<'a, &'a str>,
    ops: Vec<Op>,
    names: HashMap<&'a str, Value>,
}

impl<'a> Parser<'a> {
    fn function(mut self) -> Function {
        self.expect("fn");
        let id = self.next().parse().expect("a function's number");
        self.expect("{");
        let argument = self.push(Op::Argument);
        self.names.insert("x", argument);
        loop {
            let name = self.next();
            if name == "return" {
                return Function { id, result: self.expression(), ops: self.ops };
            }
            self.expect("=");
            let value = self.expression();
            self.names.insert(name, value);
            self.expect(";");
        }
    }

    fn expression(&mut self) -> Value {
        let op = match self.next() {
            "(" => {
                let a = self.expression();
                let kind = match self.next() {
                    "+" => Binary::Add,
                    "-" => Binary::Sub,
                    _ => Binary::Mul,
                };
                let op = Op::Binary(kind, a, self.expression());
                self.expect(")");
                op
            }
            "call" => {
                Op::Call(self.next().parse().expect("a function's number"), self.expression())
            }
            token => match token.parse() {
                Ok(number) => Op::Number(number),
                Err(_) => return self.names[token],
            },
        };
        self.push(op)
    }

    fn push(&mut self, op: Op) -> Value {
        self.ops.push(op);
        self.ops.len() - 1
    }

    fn next(&mut self) -> &'a str {
        self.tokens.next().expect("more of the function")
    }

    fn expect(&mut self, token: &str) {
        assert_eq!(self.next(), token);
    }
}
