//! One page that works offline. Its markup, style and scripts are in `web/page`.

use std::io::{self, Write};

use crate::profile::{Diff, Profile};
use crate::report::grid::{Grid, write_critical_path};
use crate::report::render::html::{self, escape};
use crate::report::{Analysis, DiffView, Options, View, outside};

macro_rules! files {
    ($($name:literal),* $(,)?) => { [$(include_str!(concat!("../../web/page/", $name))),*] };
}

const CONTROLS: &str = include_str!("../../web/page/controls.html");
const TREE_AND_FLAME: &str = include_str!("../../web/page/tree.html");
const DETAIL: &str = include_str!("../../web/page/detail.html");
const STYLES: &[&str] = &files![
    "base.css",
    "tables.css",
    "items.css",
    "bars.css",
    "tree.css",
    "flame.css",
    "detail.css",
    "print.css",
];
/// The page has them as one script, so each comes after those that it imports, and no two of them
/// define the same name.
const MODULES: &[&str] = &files![
    "dom.js",
    "data.js",
    "address.js",
    "amounts.js",
    "search.js",
    "sorting.js",
    "tabs.js",
    "printing.js",
    "header.js",
    "columns.js",
    "table-columns.js",
    "tables.js",
    "bars.js",
    "views.js",
    "histogram.js",
    "detail.js",
    "overview.js",
    "folding.js",
    "tree-layout.js",
    "tree-lines.js",
    "tree.js",
    "tooltip.js",
    "flame-layout.js",
    "flame.js",
    "main.js",
];
/// The page can load nothing and send nothing.
const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'";

pub(super) fn write_profile(
    profile: &Profile,
    options: &Options,
    out: &mut dyn Write,
) -> io::Result<()> {
    let analysis = &Analysis::new(profile);
    let grid = Grid::of_profile(analysis, options);
    start(&grid, out)?;
    writeln!(out, "<h1>{}</h1>", escape(&grid.title))?;
    let host = profile.host.iter().map(|host| format!("On {}", escape(host)));
    let started =
        profile.started_at.iter().map(|at| format!("Started <time>{}</time>", escape(at)));
    writeln!(out, "<p class=faint>{}</p>", host.chain(started).collect::<Vec<_>>().join(" · "))?;
    let views = View::applying(analysis);
    writeln!(out, "<div class=side-by-side>")?;
    if views.contains(&View::Findings) {
        html::write(&View::Findings.document(analysis, options), out)?;
    }
    writeln!(out, "<div class=group>")?;
    html::write(&outside::document(analysis, options), out)?;
    writeln!(out, "</div></div>")?;
    write_critical_path(analysis, out)?;
    start_tabs(out)?;
    // A search of the list should find any name, however little time it has.
    let every_row = &options.clone().with_threshold(0.0);
    for view in views {
        match view {
            View::Findings => {}
            View::Pipeline => tree_and_flame(&grid, out)?,
            _ => {
                writeln!(out, "<section id={view} class=view hidden>")?;
                let options = if view == View::List { every_row } else { options };
                html::write(&view.document(analysis, options), out)?;
                writeln!(out, "</section>")?;
            }
        }
    }
    end(&grid, out)
}

pub(super) fn write_diff(diff: &Diff, options: &Options, out: &mut dyn Write) -> io::Result<()> {
    let view = &DiffView::new(diff);
    let grid = Grid::of_diff(view, options);
    start(&grid, out)?;
    html::write(&view.summary(options), out)?;
    start_tabs(out)?;
    tree_and_flame(&grid, out)?;
    end(&grid, out)
}

fn start(grid: &Grid, out: &mut dyn Write) -> io::Result<()> {
    writeln!(
        out,
        "<!doctype html>\n<html lang=en>\n<meta charset=utf-8>\n\
         <meta name=viewport content=\"width=device-width, initial-scale=1\">\n\
         <meta http-equiv=Content-Security-Policy content=\"{POLICY}\">\n\
         <title>{}</title>\n<style>\n{}</style>\n<header id=summary>",
        escape(&grid.title),
        STYLES.concat(),
    )
}

fn start_tabs(out: &mut dyn Write) -> io::Result<()> {
    writeln!(out, "</header>\n{CONTROLS}<main>")
}

fn tree_and_flame(grid: &Grid, out: &mut dyn Write) -> io::Result<()> {
    let notes: String =
        grid.notes.iter().map(|note| format!("<p class=faint>{}</p>", escape(note))).collect();
    write!(out, "{}", TREE_AND_FLAME.replace("<!-- notes -->", &notes))
}

fn end(grid: &Grid, out: &mut dyn Write) -> io::Result<()> {
    // In JSON a `<` can only be in a string, where this escape keeps it from ending the script.
    let data = serde_json::to_string(grid)?.replace('<', "\\u003c");
    writeln!(out, "{DETAIL}</main>\n<script id=data type=application/json>{data}</script>")?;
    writeln!(out, "<script type=module>")?;
    MODULES.iter().try_for_each(|module| write!(out, "{}", without_imports(module)))?;
    writeln!(out, "</script>")
}

/// The code of a module, whose imports all come first.
fn without_imports(module: &str) -> &str {
    let after_last_path = module.rsplit_once(".js\";");
    after_last_path.map_or(module, |(_, code)| code)
}
