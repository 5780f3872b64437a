//! The manual is complete, and its links work both in the repository and in the API docs.
//!
//! A link from a chapter to another file is a reference, such as `[waits][why.md#waits]`, so that
//! `docs/rustdoc-links.txt` can point it elsewhere for rustdoc. To add one, write an ordinary link
//! and run `UPDATE_EXPECT=1 cargo test --test manual`. That converts it, and writes its definitions.

use std::collections::BTreeSet;
use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};

use expect_test::expect_file;
use pulldown_cmark::{BrokenLink, Event, LinkType, Options, Parser, Tag};

fn in_repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

fn read(path: &Path) -> String {
    fs::read_to_string(path).unwrap()
}

fn chapters() -> Vec<PathBuf> {
    let files = fs::read_dir(in_repository("docs")).unwrap().map(|entry| entry.unwrap().path());
    files.filter(|path| path.extension().is_some_and(|extension| extension == "md")).collect()
}

struct Link {
    target: String,
    is_inline: bool,
    /// Where the whole link is in the text.
    range: Range<usize>,
}

/// The links that stay within the repository. A reference with no definition leads to its label.
fn local_links(text: &str) -> Vec<Link> {
    let define = |link: BrokenLink<'_>| {
        let is_reference = link.link_type == LinkType::Reference;
        is_reference.then(|| (link.reference.to_string().into(), "".into()))
    };
    let parser = Parser::new_with_broken_link_callback(text, Options::ENABLE_TABLES, Some(define));
    let mut links = Vec::new();
    for (event, range) in parser.into_offset_iter() {
        if let Event::Start(Tag::Link { link_type, dest_url, .. }) = event
            && !dest_url.contains("://")
        {
            let is_inline = link_type == LinkType::Inline;
            links.push(Link { target: dest_url.to_string(), is_inline, range });
        }
    }
    links
}

fn links_to_other_files(text: &str) -> Vec<Link> {
    local_links(text).into_iter().filter(|link| !link.target.starts_with('#')).collect()
}

/// The anchors that GitHub and rustdoc make from the headings of `text`.
fn anchors(text: &str) -> Vec<String> {
    let headings = Parser::new(text).into_offset_iter().filter_map(|(event, range)| {
        matches!(event, Event::Start(Tag::Heading { .. })).then(|| &text[range])
    });
    let anchor = |heading: &str| {
        let words = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
        words.replace(|letter: char| !letter.is_alphanumeric() && !"-_".contains(letter), "")
    };
    headings.map(anchor).collect()
}

/// A chapter with a reference for each link to another file, and their definitions at its end.
fn with_references(chapter: &str) -> String {
    let is_definition = |line: &str| line.starts_with('[') && line.contains("]: ");
    let lines: Vec<_> = chapter.lines().filter(|line| !is_definition(line)).collect();
    let mut text = lines.join("\n").trim_end().to_owned() + "\n";

    let links = links_to_other_files(&text);
    for Link { target, range, .. } in links.iter().filter(|link| link.is_inline) {
        let start = range.end - format!("({target})").len();
        text.replace_range(start..range.end, &format!("[{target}]"));
    }

    let targets: BTreeSet<_> = links.iter().map(|link| &link.target).collect();
    if !targets.is_empty() {
        text.push('\n');
    }
    text.extend(targets.iter().map(|target| format!("[{target}]: {target}\n")));
    text
}

/// The module in `src/manual.rs` that shows a chapter.
fn module_of(file: &str) -> String {
    match file.trim_end_matches(".md") {
        "async" => "async_code".to_owned(),
        name => name.replace('-', "_"),
    }
}

/// Where a chapter's link leads in the API docs.
fn in_api_docs(target: &str) -> String {
    if let Some(path) = target.strip_prefix("../examples/") {
        let example = path.split(['/', '.']).next().unwrap();
        let heading = format!("\"## {example}\"");
        assert!(read(&in_repository("src/manual.rs")).contains(&heading), "{example} is not shown");
        return format!("crate::manual::examples#{example}");
    }
    if target.starts_with("../src/report/findings") {
        return "crate::report::findings()".to_owned();
    }
    assert!(!target.contains('/'), "the API docs have no page for {target}");
    match target.split_once('#') {
        Some((file, anchor)) => format!("crate::manual::{}#{anchor}", module_of(file)),
        None => format!("crate::manual::{}", module_of(target)),
    }
}

// This is one test, since `UPDATE_EXPECT` makes the first check rewrite what the second reads.
#[test]
fn every_link_works_in_the_repository_and_in_the_api_docs() {
    check_references_and_definitions();
    check_files_and_headings_exist();
}

fn check_files_and_headings_exist() {
    for page in chapters().into_iter().chain([in_repository("README.md")]) {
        for Link { target, .. } in local_links(&read(&page)) {
            let (file, anchor) = target.split_once('#').unwrap_or((&target, ""));
            let file = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            let has_anchor = || anchors(&read(&file)).iter().any(|known| known == anchor);
            let exists = file.exists() && (anchor.is_empty() || has_anchor());
            assert!(exists, "{} has a broken link to {target}", page.display());
        }
    }
}

fn check_references_and_definitions() {
    let mut targets = BTreeSet::new();
    for chapter in chapters() {
        let text = with_references(&read(&chapter));
        targets.extend(links_to_other_files(&text).into_iter().map(|link| link.target));
        expect_file![chapter].assert_eq(&text);
    }
    let define = |target: &String| format!("[{target}]: {}\n", in_api_docs(target));
    let definitions: String = targets.iter().map(define).collect();
    expect_file![in_repository("docs/rustdoc-links.txt")].assert_eq(&definitions);
}

#[test]
fn every_chapter_is_in_the_api_docs_and_in_both_tables_of_contents() {
    for chapter in chapters() {
        let file = chapter.file_name().unwrap().to_str().unwrap();
        let module = module_of(file);
        for (path, mention) in [
            ("src/manual.rs", format!("{module}: \"{file}\"")),
            ("src/lib.rs", format!("(manual::{module})")),
            ("README.md", format!("(docs/{file})")),
        ] {
            assert!(read(&in_repository(path)).contains(&mention), "{path} lacks {mention}");
        }
    }
}

#[test]
fn the_manual_lists_the_features_of_the_crate() {
    let manifest = read(&in_repository("Cargo.toml"));
    let section = manifest.lines().skip_while(|line| *line != "[features]");
    let lines = section.take_while(|line| !line.is_empty()).filter(|line| !line.starts_with('#'));
    let features: BTreeSet<_> = lines.filter_map(|line| Some(line.split_once(" = ")?.0)).collect();

    let settings = read(&in_repository("docs/settings.md"));
    let table = settings.lines().skip_while(|line| *line != "| Feature | Adds |").skip(2);
    let first_cells = table.map_while(|line| line.split('|').nth(1));
    let names = first_cells.flat_map(|cell| cell.split(','));
    let listed: BTreeSet<_> = names.map(|name| name.trim().trim_matches('`')).collect();
    assert!(!listed.is_empty());
    assert_eq!(listed, features);
}
