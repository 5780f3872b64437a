//! Writes to a standard stream on Windows without the standard library's lock.

use std::fs::File;
use std::io::{self, Write};
use std::mem::ManuallyDrop;
use std::os::windows::io::{AsRawHandle, FromRawHandle, RawHandle};

use windows_sys::Win32::System::Console::{GetConsoleMode, WriteConsoleW};

/// Older consoles refuse a very long write.
const MOST_UNITS: usize = 4096;

/// A writer to a standard stream that does not need the lock, which another thread may hold for good.
pub(crate) fn unlocked(stream: impl AsRawHandle) -> io::Result<impl Write> {
    let handle = stream.as_raw_handle();
    // SAFETY: the pointer is valid for a write, and any other kind of handle is only an error.
    let is_console = unsafe { GetConsoleMode(handle, &mut 0) } != 0;
    Ok(Unlocked { handle, is_console, unfinished: Vec::new() })
}

struct Unlocked {
    /// Null in a program that has no such stream, as one with only windows has not.
    handle: RawHandle,
    is_console: bool,
    /// The start of a character whose other bytes will come with the next write.
    unfinished: Vec<u8>,
}

impl Write for Unlocked {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.is_console {
            self.write_to_console(bytes)?;
        } else if !self.handle.is_null() {
            // SAFETY: the handle is the stream's, and is only borrowed, since the file is never dropped.
            return ManuallyDrop::new(unsafe { File::from_raw_handle(self.handle) }).write(bytes);
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Unlocked {
    /// A console would read bytes in its own code page, so it is given UTF-16.
    fn write_to_console(&mut self, bytes: &[u8]) -> io::Result<()> {
        let units = to_utf16(&mut self.unfinished, bytes);
        let mut rest = &units[..];
        while !rest.is_empty() {
            let mut length = rest.len().min(MOST_UNITS);
            let splits_a_pair =
                rest.get(length).is_some_and(|next| (0xDC00..0xE000).contains(next));
            length -= usize::from(splits_a_pair);
            let mut written = 0;
            // SAFETY: `rest` has that many units, and `written` is valid for a write.
            let status = unsafe {
                WriteConsoleW(
                    self.handle,
                    rest.as_ptr(),
                    length as u32,
                    &mut written,
                    std::ptr::null(),
                )
            };
            if status == 0 || written == 0 {
                return Err(io::Error::last_os_error());
            }
            rest = rest.get(written as usize..).unwrap_or_default();
        }
        Ok(())
    }
}

/// Converts `unfinished` and then `bytes`, and leaves any incomplete last character in `unfinished`.
fn to_utf16(unfinished: &mut Vec<u8>, bytes: &[u8]) -> Vec<u16> {
    let mut text = std::mem::take(unfinished);
    text.extend(bytes);
    let tail = text.utf8_chunks().last().map_or(&[][..], |chunk| chunk.invalid());
    if str::from_utf8(tail).is_err_and(|error| error.error_len().is_none()) {
        *unfinished = text.split_off(text.len() - tail.len());
    }
    String::from_utf8_lossy(&text).encode_utf16().collect()
}

#[cfg(test)]
mod tests {
    use super::to_utf16;

    #[test]
    fn a_text_for_the_console_may_be_cut_anywhere() {
        let text = "5 µs ▏🦀";
        for cut in 0..=text.len() {
            let (first, second) = text.as_bytes().split_at(cut);
            let mut unfinished = Vec::new();
            let units = [first, second].map(|part| to_utf16(&mut unfinished, part)).concat();
            assert_eq!(String::from_utf16(&units).unwrap(), text);
        }
    }
}
