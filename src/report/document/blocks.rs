//! The parts of a document, from top to bottom.

use super::item::Item;
use super::table::{Table, Tone};

/// A sentence in a ranking, and the row of the tree that it is about.
pub(crate) type Remark = (Option<usize>, String);

/// One part of a document. In headings, sentences and remarks, names are in backticks.
pub(crate) enum Block {
    Heading {
        text: String,
        /// What the table under it is sorted by. This is apart from the text because the HTML
        /// page leaves it out: its reader can sort the table again.
        order: Option<String>,
    },
    Sentence(String, Tone),
    /// An empty line, in a markup that does not space its parts by itself.
    Gap,
    Table(Table),
    Item(Item),
    /// Numbered sentences under a title.
    Ranking(&'static str, Vec<Remark>),
    /// Blocks that make sense only together, so a search keeps or hides them as one.
    Group(Document),
}

#[derive(Default)]
#[must_use]
pub(crate) struct Document {
    pub blocks: Vec<Block>,
}

impl Document {
    /// A document that starts with this heading.
    pub(crate) fn titled(heading: impl Into<String>) -> Self {
        let mut document = Self::default();
        document.heading(heading);
        document
    }

    pub(crate) fn push(&mut self, block: Block) {
        self.blocks.push(block);
    }

    pub(crate) fn heading(&mut self, text: impl Into<String>) {
        self.push(Block::Heading { text: text.into(), order: None });
    }

    pub(crate) fn sentence(&mut self, text: impl Into<String>) {
        self.push(Block::Sentence(text.into(), Tone::Plain));
    }

    /// Sets what follows apart from what is there already, if anything is.
    pub(crate) fn gap(&mut self) {
        if !self.blocks.is_empty() {
            self.push(Block::Gap);
        }
    }

    pub(crate) fn table(&mut self, table: Table) {
        self.blocks.extend([Block::Gap, Block::Table(table)]);
    }

    /// Adds notes below a table, if there are any.
    pub(crate) fn notes(&mut self, notes: impl IntoIterator<Item = String>) {
        let mut notes = notes.into_iter().peekable();
        if notes.peek().is_some() {
            self.push(Block::Gap);
        }
        self.blocks.extend(notes.map(|note| Block::Sentence(note, Tone::Faint)));
    }

    pub(crate) fn append(&mut self, other: Self) {
        self.blocks.extend(other.blocks);
    }
}
