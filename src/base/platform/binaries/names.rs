//! Names the code in one binary, from its symbols and any debug info in its own file.
//!
//! A system library's separate debug info is left alone. It takes tens of megabytes to unpack, and
//! has inner names such as `_int_free`, where the caller knows `free`.

use std::ffi::CString;
use std::ops::Range;

use addr2line::Loader;
use object::elf::STT_GNU_IFUNC;
use object::{Object, ObjectSection, ObjectSymbol, ObjectSymbolTable, SymbolIndex, SymbolKind};

use super::elf::Bytes;
use crate::base::platform::code::{Binary, Frame};

/// The most bytes of code in a function that a library picks for the processor, such as `memcpy`.
/// Its symbol does not say.
const LONGEST_PICKED: u64 = 4 << 10;

pub(crate) struct Names {
    file: Bytes,
    bias: usize,
    /// In the order of their addresses, with one for each.
    symbols: Vec<Symbol>,
    debug_info: Option<Loader>,
}

struct Symbol {
    start: u64,
    length: u32,
    /// Where its name is in the file, which is not read until the name is wanted.
    name: Name,
}

#[derive(Clone, Copy)]
enum Name {
    Exported(u32),
    Own(u32),
}

impl Names {
    pub(crate) fn of(binary: &Binary) -> Option<Self> {
        let file = Bytes::of(binary)?;
        let elf = file.parse()?;
        let exported = elf.dynamic_symbols().map(|it| (Name::Exported(it.index().0 as u32), it));
        let own = elf.symbols().map(|it| (Name::Own(it.index().0 as u32), it));
        let mut symbols = Vec::new();
        for (name, symbol) in exported.chain(own) {
            let addresses = if symbol.elf_symbol().st_type() == STT_GNU_IFUNC {
                symbol.name().ok().and_then(|name| picked(name, binary))
            } else {
                let is_code = symbol.kind() == SymbolKind::Text && symbol.is_definition();
                is_code.then(|| symbol.address()..symbol.address().saturating_add(symbol.size()))
            };
            if let Some(Range { start, end }) = addresses.filter(|it| !it.is_empty()) {
                symbols.push(Symbol { start, length: (end - start) as u32, name });
            }
        }
        symbols.sort_by_key(|symbol| symbol.start);
        let has_debug_info = elf.section_by_name(".debug_info").is_some_and(|it| it.size() > 0);
        let debug_info = has_debug_info.then(|| Loader::new(&binary.path).ok()).flatten();
        Some(Self { bias: binary.bias, symbols, debug_info, file })
    }

    /// The function that holds an address, after those that were inlined there, innermost first. It
    /// is empty if there are no symbols.
    pub(crate) fn frames_at(&self, address: usize) -> Vec<Frame> {
        let address = address.wrapping_sub(self.bias) as u64;
        let mut frames = Vec::new();
        if let Some(Ok(mut found)) = self.debug_info.as_ref().map(|it| it.find_frames(address)) {
            while let Ok(Some(frame)) = found.next() {
                let function =
                    frame.function.and_then(|name| Some(name.demangle().ok()?.into_owned()));
                frames.push(Frame {
                    function: function.unwrap_or_default(),
                    file: frame.location.as_ref().and_then(|it| it.file).map(str::to_owned),
                    line: frame.location.and_then(|location| location.line),
                });
            }
        }
        // With line tables only, the debug info lacks the path of the function, and the symbol has it.
        if let Some(function) = self.symbol_at(address) {
            match frames.last_mut() {
                Some(outermost) if has_path(&outermost.function) => {}
                Some(outermost) => outermost.function = function,
                None => frames.push(Frame { function, file: None, line: None }),
            }
        }
        frames.retain(|frame| !frame.function.is_empty());
        frames
    }

    fn symbol_at(&self, address: u64) -> Option<String> {
        let before = &self.symbols[..self.symbols.partition_point(|it| it.start <= address)];
        let start = before.last().filter(|it| address - it.start < it.length.into())?.start;
        let elf = self.file.parse()?;
        let aliases = before.iter().rev().take_while(|symbol| symbol.start == start);
        let aliases = aliases.filter_map(|symbol| {
            let (table, index) = match symbol.name {
                Name::Exported(index) => (elf.dynamic_symbol_table()?, index),
                Name::Own(index) => (elf.symbol_table()?, index),
            };
            let symbol = table.symbol_by_index(SymbolIndex(index as usize)).ok()?;
            Some((symbol.name().ok()?, symbol.is_weak()))
        });
        // Of `__libc_free`, `cfree` and `free`, the last is the one that people know.
        let (name, _) =
            aliases.min_by_key(|&(name, is_weak)| (name.starts_with('_'), is_weak, name.len()))?;
        Some(addr2line::demangle_auto(name.into(), None).into_owned())
    }
}

/// Whether a name has its module in it, and not only in its type arguments.
fn has_path(name: &str) -> bool {
    name.starts_with('<') || name.split('<').next().is_some_and(|path| path.contains("::"))
}

/// Where in the file the code is that the loader has picked for a function.
fn picked(name: &str, binary: &Binary) -> Option<Range<u64>> {
    let name = CString::new(name).ok()?;
    // SAFETY: the name is a C string, and the result is only compared with addresses.
    let address = unsafe { libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr()) }.addr();
    let start = address.wrapping_sub(binary.bias) as u64;
    binary.addresses.contains(&address).then(|| start..start + LONGEST_PICKED)
}
