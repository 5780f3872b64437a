//! Names the functions at sampled addresses.

use rustc_hash::FxHashMap;

use crate::base::platform::sampling::code_at;
use crate::base::platform::{Code, Frame};
use crate::measure::{Sample, Samples};
use crate::profile::{Function, OTHER};

/// The name for the program's own code, if it has no symbol.
const UNNAMED: &str = "(no symbol)";
/// Only code that is made at run time has more addresses than this.
const MOST_ADDRESSES: usize = 200_000;

/// Each function here has no samples.
#[derive(Default)]
pub(super) struct Symbols {
    by_address: FxHashMap<usize, Function>,
    /// How many addresses in the program itself had a symbol, and how many had none.
    named: u64,
    unnamed: u64,
}

impl Symbols {
    /// Looks up the addresses that are new. The first time, this reads the program's debug info.
    pub(super) fn learn(&mut self, samples: &Samples) {
        for (Sample { address, .. }, _) in samples.iter() {
            let has_room = self.by_address.len() < MOST_ADDRESSES;
            if has_room && address != Sample::ELSEWHERE && !self.by_address.contains_key(&address) {
                let code = code_at(address);
                let count =
                    if code.frames.is_empty() { &mut self.unnamed } else { &mut self.named };
                *count += u64::from(code.library.is_none());
                self.by_address.insert(address, function_of(code));
            }
        }
    }

    pub(super) fn function_at(&self, address: usize) -> Function {
        let other = || Function { name: OTHER.to_owned(), ..Function::default() };
        self.by_address.get(&address).cloned().unwrap_or_else(other)
    }

    pub(super) fn is_program_stripped(&self) -> bool {
        self.unnamed > self.named
    }
}

/// The innermost function that is not the standard library's, or else the one that holds them all.
fn function_of(Code { mut frames, library }: Code) -> Function {
    let own = frames.iter().position(|frame| !is_standard(frame));
    frames.truncate(own.map_or(usize::MAX, |own| own + 1));
    let frame = frames.pop();
    let function = frame.as_ref().map(|frame| without_closures(&frame.function));
    let name = match (function, library) {
        (Some(function), Some(library)) => format!("{function} [{library}]"),
        (None, Some(library)) => format!("[{library}]"),
        (function, None) => function.unwrap_or(UNNAMED).to_owned(),
    };
    let (file, line) = frame.map_or((None, None), |frame| (frame.file, frame.line));
    Function { name, file, line, ..Function::default() }
}

/// Our allocator counts too, since it is inlined into any function that allocates.
fn is_standard(frame: &Frame) -> bool {
    let folders =
        ["/library/core/", "/library/alloc/", "/library/std/", "/library/stdarch/", "/rust/deps/"];
    let is_in_one = |file: &String| folders.iter().any(|folder| file.contains(folder));
    frame.file.as_ref().is_some_and(is_in_one)
        || frame.function.contains("timetree::measure::allocations")
}

/// A closure counts as the function that it is written in. The two manglings name it differently.
fn without_closures(mut name: &str) -> &str {
    while let Some((outer, last)) = name.rsplit_once("::")
        && last.trim_start_matches('{').starts_with("closure")
        && last.ends_with('}')
    {
        name = outer;
    }
    name
}

#[cfg(test)]
mod tests {
    use super::*;

    fn name(frames: &[(&str, &str)], library: Option<&str>) -> String {
        let frames = frames.iter().map(|&(function, file)| Frame {
            function: function.to_owned(),
            file: Some(file.to_owned()),
            line: Some(1),
        });
        function_of(Code { frames: frames.collect(), library: library.map(str::to_owned) }).name
    }

    #[test]
    fn the_name_is_that_of_the_innermost_function_outside_the_standard_library() {
        let add = ("core::num::wrapping_add", "/rustc/1a2b/library/core/src/num/mod.rs");
        let fold = ("core::iter::fold", "/rustc/1a2b/library/core/src/iter/mod.rs");
        let closure = ("app::hash::{{closure}}::{closure#1}", "src/hash.rs");
        assert_eq!(name(&[add, closure, fold, ("app::main", "src/main.rs")], None), "app::hash");
        assert_eq!(name(&[add, fold], None), "core::iter::fold");
    }

    #[test]
    fn a_shared_library_is_named_with_or_without_symbols() {
        assert_eq!(name(&[("malloc", "malloc.c")], Some("libc.so.6")), "malloc [libc.so.6]");
        assert_eq!([name(&[], Some("libz.so")), name(&[], None)], ["[libz.so]", UNNAMED]);
    }
}
