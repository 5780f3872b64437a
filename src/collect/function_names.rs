//! Turns the names in symbols and debug info into those that a reader knows.

use crate::base::platform::Frame;

const STANDARD_CRATES: [&str; 3] = ["core", "alloc", "std"];
const STANDARD_FOLDERS: [&str; 5] =
    ["/library/core/", "/library/alloc/", "/library/std/", "/library/stdarch/", "/rust/deps/"];

/// The path of the function, with no type arguments. A closure counts as the function that it is
/// written in, and has no name if the frame does not say which that is.
///
/// Type arguments are left out since they are long, and can be wrong: the linker keeps only one of
/// several functions that compile to the same code.
pub(super) fn known_name(frame: &Frame) -> Option<String> {
    let path = plain_path(&frame.function);
    let is_name = |segment: &&str| !segment.is_empty() && !segment.starts_with('{');
    let segments: Vec<_> = path.split("::").filter(is_name).collect();
    // With line tables only, an inlined function has no path, but its file says where it is.
    let module = frame.file.as_deref().filter(|_| segments.len() == 1).and_then(module_of);
    let name = module.iter().map(String::as_str).chain(segments).collect::<Vec<_>>().join("::");
    Some(name).filter(|name| !name.is_empty())
}

/// Whether a frame is the standard library's. Our allocator is treated as part of that, since it is
/// inlined into any function that allocates.
pub(super) fn is_standard(frame: &Frame) -> bool {
    let is_in_one = |file: &String| {
        STANDARD_FOLDERS.iter().any(|folder| file.contains(folder))
            || file.ends_with("/src/measure/allocations.rs")
    };
    frame.file.as_ref().is_some_and(is_in_one)
        || frame.function.contains("timetree::measure::allocations")
}

/// Turns `<app::List<T> as core::Drop>::drop` into `app::List::drop`.
fn plain_path(name: &str) -> String {
    let Some(qualified) = name.strip_prefix('<') else { return without_arguments(name) };
    let (inside, rest) = split_at_depth(qualified, ">").unwrap_or((qualified, ""));
    let (of_type, of_trait) = split_at_depth(inside, " as ").unwrap_or((inside, ""));
    let of_type = of_type
        .trim_start_matches(['&', '*'])
        .trim_start_matches("mut ")
        .trim_start_matches("dyn ");
    let [of_type, of_trait] = [of_type, of_trait].map(plain_path);
    // The type says most, unless it is a mere `T` or `[u8]`, or only the trait is from outside `std`.
    let rank = |path: &str| match path.split_once("::") {
        Some((first, _)) if first.chars().all(|c| c.is_alphanumeric() || c == '_') => {
            1 + u8::from(!STANDARD_CRATES.contains(&first))
        }
        _ => 0,
    };
    let owner = if rank(&of_trait) > rank(&of_type) { of_trait } else { of_type };
    owner + &without_arguments(rest)
}

fn without_arguments(mut name: &str) -> String {
    let mut plain = String::new();
    while let Some((before, arguments)) = name.split_once('<') {
        plain.push_str(before);
        name = split_at_depth(arguments, ">").map_or("", |(_, after)| after);
    }
    plain + name
}

/// Splits at the first `separator` that is in no angle brackets, and is no part of an arrow.
fn split_at_depth<'a>(text: &'a str, separator: &str) -> Option<(&'a str, &'a str)> {
    let mut depth = 0_usize;
    for (index, character) in text.char_indices() {
        let (before, rest) = text.split_at(index);
        match character {
            '>' if before.ends_with('-') => {}
            _ if depth == 0 && rest.starts_with(separator) => {
                return Some((before, &rest[separator.len()..]));
            }
            '<' => depth += 1,
            '>' => depth = depth.saturating_sub(1),
            _ => {}
        }
    }
    None
}

/// The module that a Rust file usually holds, such as `rust_stemmers::snowball` for
/// `…/rust-stemmers-1.2.0/src/snowball/mod.rs`.
fn module_of(file: &str) -> Option<String> {
    let path = file.strip_suffix(".rs")?;
    let Some((package, module)) = path.rsplit_once("/src/") else {
        return path.rsplit('/').find(|name| *name != "main").map(|name| name.replace('-', "_"));
    };
    let folder = package.rsplit('/').next()?;
    let is_version =
        |word: &&str| word.starts_with(|c: char| c.is_ascii_digit()) && word.contains('.');
    let words: Vec<_> = folder.split('-').take_while(|word| !is_version(word)).collect();
    let modules = module.split('/').filter(|name| !["lib", "main", "mod"].contains(name));
    Some(modules.fold(words.join("_"), |path, module| format!("{path}::{module}")))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn name(function: &str, file: &str) -> Option<String> {
        known_name(&Frame {
            function: function.to_owned(),
            file: Some(file.to_owned()),
            line: None,
        })
    }

    #[test]
    fn names_are_plain_paths() {
        for (symbol, known) in [
            ("app::hash::{{closure}}::{closure#1}", "app::hash"),
            ("app::main::{{closure}}::step", "app::main::step"),
            ("app::Map<K,V>::get", "app::Map::get"),
            ("app::run::<fn(u8) -> alloc::vec::Vec<u8>>::{closure#0}", "app::run"),
            ("<app::List<T> as core::ops::Drop>::drop", "app::List::drop"),
            ("<&mut app::List<T> as core::fmt::Debug>::fmt", "app::List::fmt"),
            ("<alloc::vec::Vec<T> as app::Encode>::encode", "app::Encode::encode"),
            ("<[T] as app::Encode>::encode", "app::Encode::encode"),
            ("<<app::A as app::B>::C as core::D>::run", "app::A::C::run"),
            ("<app::Map<u8>>::get", "app::Map::get"),
            ("core::slice::<impl [T]>::sort", "core::slice::sort"),
        ] {
            assert_eq!(name(symbol, "").as_deref(), Some(known));
        }
    }

    #[test]
    fn a_name_from_line_tables_gets_the_module_of_its_file() {
        let stemmer = "/c/registry/src/index/rust-stemmers-1.2.0/src/snowball/snowball_env.rs";
        assert_eq!(
            name("find_among_b<rust_stemmers::french::Context>", stemmer).unwrap(),
            "rust_stemmers::snowball::snowball_env::find_among_b"
        );
        let chars = "/rustc/1a2b/library/core/src/str/mod.rs";
        assert_eq!(name("next<char>", chars).unwrap(), "core::str::next");
        assert_eq!(name("hash", "/app/examples/indexer.rs").unwrap(), "indexer::hash");
        assert_eq!(name("deflate", "/zlib/src/deflate.c").unwrap(), "deflate");
        assert_eq!(name("{closure#0}<u8>", stemmer), None);
    }
}
