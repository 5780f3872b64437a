//! The crate's modules import in one direction, and its files never import each other in a circle.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use syn::visit::{self, Visit};
use syn::{ItemMod, ItemUse, UseTree, Visibility};

/// A module may import only from those before it. `docs/architecture.md` has the same list.
const ORDER: [&str; 15] = [
    "base", "profile", "tree", "span", "place", "path", "measure", "record", "collect", "gpu",
    "report", "export", "session", "adapter", "config",
];

/// A path from the crate's root, such as `["record", "stack"]`.
type Names = Vec<String>;

/// What one file refers to.
#[derive(Default)]
struct Source {
    module: Names,
    imports: Vec<Names>,
    /// The names that the file only passes on, each with its origin.
    exports: BTreeMap<String, Names>,
}

impl Source {
    /// `path` as seen from the crate's root. A path into another crate leads nowhere.
    fn absolute(&self, path: &[String]) -> Names {
        let ups = path.iter().take_while(|name| *name == "super").count();
        match path[0].as_str() {
            "crate" => path[1..].to_vec(),
            "self" => [&self.module, &path[1..]].concat(),
            _ => [&self.module[..self.module.len() - ups], &path[ups..]].concat(),
        }
    }

    fn add_use(&mut self, mut path: Names, tree: &UseTree, is_export: bool) {
        let name = match tree {
            UseTree::Path(step) => {
                path.push(step.ident.to_string());
                return self.add_use(path, &step.tree, is_export);
            }
            UseTree::Group(group) => {
                return group
                    .items
                    .iter()
                    .for_each(|item| self.add_use(path.clone(), item, is_export));
            }
            UseTree::Name(name) => name.ident.to_string(),
            UseTree::Rename(name) => name.ident.to_string(),
            UseTree::Glob(_) => "*".to_owned(),
        };
        path.push(name.clone());
        let path = self.absolute(&path);
        if is_export {
            self.exports.insert(name, path.clone());
        }
        // Passing on a name from the module's own files is not a use of it.
        if !is_export || !path.starts_with(&self.module) {
            self.imports.push(path);
        }
    }
}

impl Visit<'_> for Source {
    fn visit_item_use(&mut self, item: &ItemUse) {
        self.add_use(Vec::new(), &item.tree, !matches!(item.vis, Visibility::Inherited));
    }

    fn visit_path(&mut self, path: &syn::Path) {
        let names: Names = path.segments.iter().map(|segment| segment.ident.to_string()).collect();
        if names.len() > 1 && ["crate", "super"].contains(&names[0].as_str()) {
            self.imports.push(self.absolute(&names));
        }
        visit::visit_path(self, path);
    }

    /// Modules inside a file are tests, or plain data.
    fn visit_item_mod(&mut self, _: &ItemMod) {}
}

struct Crate(BTreeMap<Names, Source>);

impl Crate {
    fn of(files: impl IntoIterator<Item = (Names, String)>) -> Self {
        let sources = files.into_iter().map(|(module, text)| {
            let mut source = Source { module: module.clone(), ..Source::default() };
            source.visit_file(&syn::parse_file(&text).unwrap());
            (module, source)
        });
        Self(sources.collect())
    }

    /// The file that defines `path`, following exports.
    fn file_of(&self, path: &[String]) -> &Source {
        let file = (0..=path.len()).rev().find_map(|length| self.0.get(&path[..length])).unwrap();
        let origin = path.get(file.module.len()).and_then(|name| file.exports.get(name));
        origin.filter(|origin| *origin != path).map_or(file, |origin| self.file_of(origin))
    }

    fn edges(&self) -> BTreeSet<(&Names, &Names)> {
        let edges = self.0.values().flat_map(|source| {
            source.imports.iter().map(|path| (&source.module, &self.file_of(path).module))
        });
        edges.filter(|(from, to)| from != to).collect()
    }

    fn against_the_order(&self) -> Vec<String> {
        let rank = |module: &Names| {
            let Some(top) = module.first() else { return usize::MAX };
            let rank = ORDER.iter().position(|name| name == top);
            rank.unwrap_or_else(|| panic!("`{top}` has no place in the order"))
        };
        self.edges().into_iter().filter(|(from, to)| rank(to) > rank(from)).map(describe).collect()
    }

    /// The imports that are left once every file at either end of a chain has been taken away.
    fn in_circles(&self) -> Vec<String> {
        let mut edges = self.edges();
        loop {
            let (importing, imported): (BTreeSet<_>, BTreeSet<_>) = edges.iter().copied().unzip();
            let before = edges.len();
            edges.retain(|(from, to)| imported.contains(from) && importing.contains(to));
            if edges.len() == before {
                return edges.into_iter().map(describe).collect();
            }
        }
    }
}

fn describe((from, to): (&Names, &Names)) -> String {
    format!("{} imports {}", from.join("::"), to.join("::"))
}

fn library_files(folder: &Path, module: &[String]) -> Vec<(Names, String)> {
    let files = fs::read_dir(folder).unwrap().flat_map(|entry| {
        let path = entry.unwrap().path();
        let name = path.file_stem().unwrap().to_str().unwrap();
        let inner = [module, &[name.to_owned()]].concat();
        match name {
            "bin" | "tests" => Vec::new(),
            _ if path.is_dir() => library_files(&path, &inner),
            "lib" | "mod" => vec![(module.to_vec(), fs::read_to_string(&path).unwrap())],
            _ => vec![(inner, fs::read_to_string(&path).unwrap())],
        }
    });
    files.collect()
}

#[test]
fn the_library_keeps_the_order_and_has_no_circle() {
    let library = Crate::of(library_files(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src"), &[]));
    assert!(library.edges().len() > library.0.len(), "few imports were found");
    assert_eq!(library.against_the_order(), [""; 0]);
    assert_eq!(library.in_circles(), [""; 0]);
}

#[test]
fn both_faults_are_found_even_behind_exports() {
    let files = [
        ("", "pub use crate::report::View;"),
        ("report", "pub use view::View;"),
        ("report view", "use crate::record::{Recorder, stack::Frame};"),
        ("record", "pub(crate) use stack::Recorder;"),
        ("record stack", "fn show(_: crate::View) {}"),
    ];
    let faulty = Crate::of(files.map(|(module, text)| {
        (module.split_whitespace().map(str::to_owned).collect(), text.to_owned())
    }));
    let [up, down] = ["record::stack imports report::view", "report::view imports record::stack"];
    assert_eq!(faulty.against_the_order(), [up]);
    assert_eq!(faulty.in_circles(), [up, down]);
}
