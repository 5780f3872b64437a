//! The error of whatever has no I/O to fail in.

use std::borrow::Cow;
use std::{fmt, io};

/// An error quotes at most this many characters from each end of a value.
const QUOTED_END: usize = 80;

/// A request that cannot be met, such as an unknown name or a sum that overflows. It prints as
/// one line that names the cause.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error(pub(crate) String);

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

impl std::error::Error for Error {}

impl From<Error> for io::Error {
    fn from(error: Error) -> Self {
        Self::new(io::ErrorKind::InvalidInput, error)
    }
}

/// `text` without its middle, if it is too long to repeat in a message.
pub(crate) fn excerpt(text: &str) -> Cow<'_, str> {
    let mut starts = text.char_indices().map(|(start, _)| start);
    match (starts.nth(QUOTED_END), starts.nth_back(QUOTED_END - 1)) {
        (Some(head), Some(tail)) => format!("{}…{}", &text[..head], &text[tail..]).into(),
        _ => text.into(),
    }
}

/// The choice that `name` stands for, in any case and with any spaces around it.
pub(crate) fn choose<T: Copy>(kind: &str, name: &str, choices: &[(&str, T)]) -> Result<T, Error> {
    let found = choices.iter().find(|choice| choice.0.eq_ignore_ascii_case(name.trim()));
    found.map(|choice| choice.1).ok_or_else(|| {
        let names: Vec<_> = choices.iter().map(|choice| choice.0).collect();
        Error(format!("unknown {kind} `{}`: use one of {}", excerpt(name), names.join(", ")))
    })
}
