//! A small compiler, timed: `cargo run --release -p compiler`.
//!
//! It makes up a program, compiles it for a register machine, and checks that optimising did
//! not change what the program computes. Try `TIMETREE_REPORT=pipeline,list,category,threads`.

mod ir;
mod passes;
mod syntax;

use std::collections::{HashMap, HashSet};
use std::fmt::Write;

use rayon::prelude::*;
use tracing::{info_span, instrument};

use crate::ir::{Function, Op};

fn main() {
    let _guard = tracing_timetree::init();

    let source = syntax::make_up_program(if cfg!(debug_assertions) { 200 } else { 3_000 });
    let (module, assembly) = compile(&source);
    let result = check(&source, &module);
    println!(
        "{} functions, {} lines of assembly, result {result}",
        module.len(),
        assembly.lines().count()
    );
}

#[instrument(skip_all)]
fn compile(source: &str) -> (Vec<Function>, String) {
    let mut module = syntax::parse(source);
    analyse(&mut module);
    optimise(&mut module);
    let assembly = emit(&module);
    (module, assembly)
}

/// Drops the functions that the last one, which is the entry point, never reaches.
#[instrument(skip_all, fields(timing.category = "analysis"))]
fn analyse(module: &mut Vec<Function>) {
    let calls: HashMap<u32, Vec<u32>> = info_span!("call graph").in_scope(|| {
        module.iter().map(|function| (function.id, function.callees().collect())).collect()
    });

    let _span = info_span!("reachability").entered();
    let mut pending: Vec<u32> = module.last().map(|entry| entry.id).into_iter().collect();
    let mut reached = HashSet::new();
    while let Some(function) = pending.pop() {
        if reached.insert(function) {
            pending.extend(&calls[&function]);
        }
    }
    module.retain(|function| reached.contains(&function.id));
}

/// The spans on rayon's threads name no parent. They land here because this thread is here.
#[instrument(skip_all, fields(timing.category = "optimisation"))]
fn optimise(module: &mut [Function]) {
    module.par_iter_mut().for_each(|function| {
        let _span = info_span!("function").entered();
        for (name, pass) in passes::PIPELINE {
            info_span!("pass", timing.name = name).in_scope(|| pass(function));
        }
    });
}

#[instrument(skip_all, fields(timing.category = "back end"))]
fn emit(module: &[Function]) -> String {
    let registers: Vec<_> = module.par_iter().map(passes::allocate_registers).collect();

    let _span = info_span!("write assembly").entered();
    let mut text = String::new();
    for (function, registers) in module.iter().zip(registers) {
        let register = |value: usize| registers[value];
        let _ = writeln!(text, "f{}:", function.id);
        for (value, op) in function.ops.iter().enumerate() {
            let to = register(value);
            let _ = match *op {
                Op::Argument => writeln!(text, "  arg r{to}"),
                Op::Number(number) => writeln!(text, "  mov r{to}, {number}"),
                Op::Binary(kind, a, b) => {
                    writeln!(text, "  {kind:?} r{to}, r{}, r{}", register(a), register(b))
                }
                Op::Call(callee, a) => writeln!(text, "  call r{to}, f{callee}, r{}", register(a)),
            };
        }
        let _ = writeln!(text, "  ret r{}", register(function.result));
    }
    text
}

#[instrument(skip_all, fields(timing.category = "checking"))]
fn check(source: &str, optimised: &[Function]) -> i64 {
    let expected = ir::run(&syntax::parse(source));
    assert_eq!(ir::run(optimised), expected, "optimising changed the result");
    expected
}

/// To time these, try `timetree run -- cargo test -p compiler`.
#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn optimising_keeps_the_result() {
        let _guard = tracing_timetree::init();
        let source = syntax::make_up_program(20);
        assert_eq!(ir::run(&compile(&source).0), ir::run(&syntax::parse(&source)));
    }

    #[test]
    fn every_function_is_emitted() {
        let _guard = tracing_timetree::init();
        let (module, assembly) = compile(&syntax::make_up_program(20));
        assert_eq!(assembly.matches("  ret ").count(), module.len());
    }
}
