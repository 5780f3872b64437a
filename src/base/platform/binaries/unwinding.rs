//! Finds the calls that led to a sample, in a copy of the top of its stack.
//!
//! It follows the tables that the compiler writes for panics, and so needs no frame pointers.

use framehop::{
    CacheNative, ExplicitModuleSectionInfo, FrameAddress, MayAllocateDuringUnwind, Module,
    UnwindRegsNative, Unwinder as _, UnwinderNative,
};
use object::{Object, ObjectSection};

use super::elf::Bytes;
use crate::base::platform::code::{Binary, Callers, Registers, SpanFrame};

/// Only so many of the innermost calls are kept.
const MOST_CALLERS: usize = 128;

#[derive(Default)]
pub(crate) struct Unwinder {
    unwinder: UnwinderNative<Bytes, MayAllocateDuringUnwind>,
    cache: CacheNative<MayAllocateDuringUnwind>,
    /// The binaries that have been met, with whether their tables could be read.
    known: Vec<(Binary, bool)>,
}

impl Unwinder {
    /// Unwinds up to the frame of the `span`, or else to the start of the thread. `read` gives the
    /// word that was at an address of the stack, and `binary_at` what is loaded at one of code.
    pub(crate) fn callers<'a>(
        &mut self,
        registers: Registers,
        span: Option<SpanFrame>,
        read: &dyn Fn(usize) -> Option<u64>,
        binary_at: &dyn Fn(usize) -> Option<&'a Binary>,
    ) -> Callers {
        let (lowest, highest) = span.map_or((usize::MAX, usize::MAX), SpanFrame::range);
        let mut callers = Callers::default();
        let mut outer = 0_u8;
        let mut address = FrameAddress::InstructionPointer(registers.code as u64);
        let mut registers = native(registers);
        while callers.addresses.len() < MOST_CALLERS {
            let Some(binary) = binary_at(address.address_for_lookup() as usize) else {
                // The last return address leads to no code, so it was misread.
                callers.addresses.pop();
                break;
            };
            // The system's own code for reading clocks has no file, but keeps frame pointers.
            if !self.knows(binary) && binary.path.is_absolute() {
                break;
            }
            let mut top = 0;
            let mut read = |address: u64| {
                top = top.max(address as usize);
                read(address as usize).ok_or(())
            };
            let caller =
                self.unwinder.unwind_frame(address, &mut registers, &mut self.cache, &mut read);
            // The frame reaches up to its return address at least, even if that was not copied.
            let top = if caller.is_ok() { registers.sp() as usize } else { top };
            outer = outer.saturating_add((top > lowest).into());
            let caller = caller.map(|it| it.and_then(FrameAddress::from_return_address));
            match caller {
                Ok(Some(caller)) if top <= highest => address = caller,
                Err(_) if outer == 0 => break,
                _ => return Callers { outer: Some(outer), ..callers },
            }
            callers.addresses.push(address.address_for_lookup() as usize);
        }
        callers
    }

    /// Reads the binary's tables the first time, and says whether it has any.
    fn knows(&mut self, binary: &Binary) -> bool {
        if let Some((_, has_tables)) = self.known.iter().find(|(known, _)| known == binary) {
            return *has_tables;
        }
        let overlaps = |(known, _): &mut (Binary, bool)| {
            known.addresses.start < binary.addresses.end
                && binary.addresses.start < known.addresses.end
        };
        for (unloaded, _) in self.known.extract_if(.., overlaps) {
            self.unwinder.remove_module(unloaded.addresses.start as u64);
        }
        let has_tables = module(binary).map(|module| self.unwinder.add_module(module)).is_some();
        self.known.push((binary.clone(), has_tables));
        has_tables
    }
}

fn module(binary: &Binary) -> Option<Module<Bytes>> {
    let file = Bytes::of(binary)?;
    let elf = file.parse()?;
    let addresses =
        |name| elf.section_by_name(name).map(|it| it.address()..it.address() + it.size());
    let contents = |name| file.part(elf.section_by_name(name)?.file_range()?);
    let sections = ExplicitModuleSectionInfo {
        text_svma: addresses(".text"),
        got_svma: addresses(".got"),
        eh_frame_svma: addresses(".eh_frame"),
        eh_frame: Some(contents(".eh_frame")?),
        eh_frame_hdr_svma: addresses(".eh_frame_hdr"),
        eh_frame_hdr: contents(".eh_frame_hdr"),
        ..ExplicitModuleSectionInfo::default()
    };
    let addresses = binary.addresses.start as u64..binary.addresses.end as u64;
    Some(Module::new(String::new(), addresses, binary.bias as u64, sections))
}

#[cfg(target_arch = "x86_64")]
fn native(Registers { code, stack, frame, .. }: Registers) -> UnwindRegsNative {
    UnwindRegsNative::new(code as u64, stack as u64, frame as u64)
}

#[cfg(target_arch = "aarch64")]
fn native(Registers { stack, frame, link, .. }: Registers) -> UnwindRegsNative {
    // A return address may be signed in its upper bits, which are no part of an address.
    let mask = framehop::aarch64::PtrAuthMask(u64::MAX >> 16);
    UnwindRegsNative::new_with_ptr_auth_mask(mask, link as u64, stack as u64, frame as u64)
}
