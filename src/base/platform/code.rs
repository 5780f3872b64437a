//! What is known of the code at one address.

#[derive(Debug, Default)]
pub(crate) struct Code {
    /// The function that holds it, after those that were inlined there, innermost first. It is
    /// empty if there are no symbols.
    pub frames: Vec<Frame>,
    /// The shared library that holds it, unless it is in the program itself.
    pub library: Option<String>,
}

#[derive(Debug)]
pub(crate) struct Frame {
    pub function: String,
    pub file: Option<String>,
    pub line: Option<u32>,
}
