//! Finds the names in a sentence, which are in backticks.

/// The pieces of a sentence, each with whether it is a name. If names with backticks of their own
/// leave that in doubt, it is all one piece.
pub(super) fn pieces(sentence: &str) -> impl Iterator<Item = (&str, bool)> {
    let is_clear = sentence.matches('`').count().is_multiple_of(2) && !sentence.contains("``");
    sentence.split(move |c| is_clear && c == '`').zip([false, true].into_iter().cycle())
}
