//! Names the functions at sampled addresses.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::function_names::{is_standard, known_name};
use crate::base::platform::Frame;
use crate::base::platform::binaries::Names;
use crate::measure::{Code, Samples};

/// The name for code that has no symbol, and is in no library.
const UNNAMED: &str = "(no symbol)";

/// A function at an address, as a profile names it.
#[derive(Clone, Debug)]
pub(super) struct Symbol {
    pub name: Arc<str>,
    pub file: Option<Arc<str>>,
    pub line: Option<u32>,
    /// The index of its library, if all that is known of that is the names of its functions.
    pub bare_library: Option<usize>,
}

/// The functions at each address that has been sampled. There are only so many addresses in the
/// binaries, and all code that is made at run time counts as one.
#[derive(Default)]
pub(super) struct Symbols {
    by_code: FxHashMap<Code, Box<[Symbol]>>,
    /// By the index of their binary. They are absent if its file could not be read.
    names: FxHashMap<usize, Option<Names>>,
    texts: FxHashSet<Arc<str>>,
    /// How many addresses in the program itself had a symbol, and how many had none.
    named: u64,
    unnamed: u64,
}

impl Symbols {
    /// Looks up the addresses that are new. The first time, this reads the program's debug info.
    pub(super) fn learn(&mut self, samples: &Samples) {
        for &code in samples.iter().flat_map(|(sample, _)| &*sample.stack.code) {
            if self.by_code.contains_key(&code) {
                continue;
            }
            let binary =
                code.binary().and_then(|index| Some((index, samples.binaries.get(index)?)));
            let names = binary.and_then(|(index, binary)| {
                self.names.entry(index).or_insert_with(|| Names::of(binary)).as_ref()
            });
            let frames = names.map(|names| names.frames_at(code.address())).unwrap_or_default();
            let library =
                binary.and_then(|(index, binary)| Some((index, binary.library.as_deref()?)));
            if binary.is_some() && library.is_none() {
                *if frames.is_empty() { &mut self.unnamed } else { &mut self.named } += 1;
            }
            let symbols = self.symbols_of(&frames, library);
            self.by_code.insert(code, symbols);
        }
        // Once a library is unloaded its file may be overwritten, and could then not be read safely.
        self.names
            .retain(|&index, _| samples.binaries.get(index).is_none_or(|it| it.library.is_none()));
    }

    /// The function that holds the code, and then those that were inlined there. It is never empty
    /// for code that has been learnt.
    pub(super) fn at(&self, code: Code) -> &[Symbol] {
        self.by_code.get(&code).map_or(&[], |symbols| symbols)
    }

    pub(super) fn is_program_stripped(&self) -> bool {
        self.unnamed > self.named
    }

    /// Names an address, given the functions that were inlined there, innermost first. The standard
    /// library's are left out, unless all are in it. The outermost then stands for them.
    fn symbols_of(&mut self, frames: &[Frame], library: Option<(usize, &str)>) -> Box<[Symbol]> {
        let named = frames.iter().rev().filter_map(|frame| Some((known_name(frame)?, frame)));
        let mut named: Vec<_> = named.collect();
        match named.iter().all(|(_, frame)| is_standard(frame)) {
            true => named.truncate(1),
            false => named.retain(|(_, frame)| !is_standard(frame)),
        }
        let mut symbol = |name: Option<&str>, frame: Option<&Frame>| {
            let file = frame.and_then(|frame| frame.file.as_deref());
            let name = match (name, library) {
                (Some(name), Some((_, library))) => format!("{name} [{library}]"),
                (None, Some((_, library))) => format!("[{library}]"),
                (name, None) => name.unwrap_or(UNNAMED).to_owned(),
            };
            Symbol {
                name: self.shared(&name),
                file: file.map(|file| self.shared(file)),
                line: frame.and_then(|frame| frame.line),
                bare_library: library.map(|(index, _)| index).filter(|_| file.is_none()),
            }
        };
        if named.is_empty() {
            return [symbol(None, None)].into();
        }
        named.iter().map(|(name, frame)| symbol(Some(name), Some(frame))).collect()
    }

    fn shared(&mut self, text: &str) -> Arc<str> {
        let shared = self.texts.get(text).cloned().unwrap_or_else(|| text.into());
        self.texts.insert(Arc::clone(&shared));
        shared
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn names(frames: &[(&str, &str)], library: Option<&str>) -> String {
        let frames = frames.iter().map(|&(function, file)| Frame {
            function: function.to_owned(),
            file: Some(file.to_owned()),
            line: Some(1),
        });
        let library = library.map(|name| (0, name));
        let symbols = Symbols::default().symbols_of(&Vec::from_iter(frames), library);
        symbols.iter().map(|symbol| &*symbol.name).collect::<Vec<_>>().join(" > ")
    }

    #[test]
    fn inlined_functions_of_the_standard_library_are_left_out() {
        let add = ("core::num::wrapping_add", "/rustc/1a2b/library/core/src/num/mod.rs");
        let fold = ("core::iter::fold", "/rustc/1a2b/library/core/src/iter/mod.rs");
        let closure = ("app::hash::{{closure}}::{closure#1}", "src/hash.rs");
        let main = ("app::main", "src/main.rs");
        assert_eq!(names(&[add, closure, fold, main], None), "app::main > app::hash");
        assert_eq!(names(&[add, fold], None), "core::iter::fold");
    }

    #[test]
    fn a_shared_library_is_named_with_or_without_symbols() {
        assert_eq!(names(&[("malloc", "malloc.c")], Some("libc.so.6")), "malloc [libc.so.6]");
        assert_eq!([names(&[], Some("libz.so")), names(&[], None)], ["[libz.so]", UNNAMED]);
    }
}
