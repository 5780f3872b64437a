//! One page that works offline. Its style and scripts are in `web/`.

use std::io::{self, Write};

use crate::profile::{Diff, Profile};
use crate::report::grid::Grid;
use crate::report::table::html::escape;
use crate::report::{DiffView, Markup, Options, View};

const STYLE: &str = include_str!("../../web/page.css");
const TREE_AND_FLAME: &str = include_str!("../../web/panels.html");
const SCRIPTS: [&str; 3] = [
    include_str!("../../web/shell.js"),
    include_str!("../../web/tree.js"),
    include_str!("../../web/flame.js"),
];
/// The page can load nothing and send nothing.
const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'";

pub(super) fn write_profile(
    profile: &Profile,
    options: &Options,
    out: &mut dyn Write,
) -> io::Result<()> {
    let (grid, options) =
        (Grid::of_profile(profile), &Options { markup: Markup::Html, ..options.clone() });
    let views: Vec<_> = View::fitting(profile).filter(|&view| view != View::Pipeline).collect();
    start(&grid, out)?;
    writeln!(out, "<h1>{}</h1>", escape(&grid.title))?;
    let host = profile.host.iter().map(|host| format!("On {host}"));
    let origin: Vec<_> =
        host.chain(profile.started_at.iter().map(|start| format!("Started {start}"))).collect();
    writeln!(out, "<p class=faint>{}</p>", escape(&origin.join(" · ")))?;
    if views.contains(&View::Findings) {
        View::Findings.write(profile, options, &mut *out)?;
    }
    panels(&grid, out)?;
    for view in views.into_iter().filter(|&view| view != View::Findings) {
        writeln!(out, "<section id={view} data-title={view} tabindex=0>")?;
        view.write(profile, options, &mut *out)?;
        writeln!(out, "</section>")?;
    }
    end(&grid, out)
}

pub(super) fn write_diff(diff: &Diff, options: &Options, out: &mut dyn Write) -> io::Result<()> {
    let grid = Grid::of_diff(diff);
    start(&grid, out)?;
    DiffView(diff).write_summary(&Options { markup: Markup::Html, ..options.clone() }, out)?;
    panels(&grid, out)?;
    end(&grid, out)
}

fn start(grid: &Grid, out: &mut dyn Write) -> io::Result<()> {
    writeln!(
        out,
        "<!doctype html>\n<html lang=en>\n<meta charset=utf-8>\n\
         <meta name=viewport content=\"width=device-width, initial-scale=1\">\n\
         <meta http-equiv=Content-Security-Policy content=\"{POLICY}\">\n\
         <title>{}</title>\n<style>\n{STYLE}</style>\n<header>",
        escape(&grid.title)
    )
}

fn panels(grid: &Grid, out: &mut dyn Write) -> io::Result<()> {
    let notes: String =
        grid.notes.iter().map(|note| format!("<p class=faint>{}</p>", escape(note))).collect();
    writeln!(out, "</header>\n{}", TREE_AND_FLAME.replace("<!-- notes -->", &notes))
}

fn end(grid: &Grid, out: &mut dyn Write) -> io::Result<()> {
    // In JSON a `<` can only be in a string, where this escape keeps it from ending the script.
    let data = serde_json::to_string(grid)?.replace('<', "\\u003c");
    writeln!(out, "<script id=data type=application/json>{data}</script>")?;
    SCRIPTS.iter().try_for_each(|script| writeln!(out, "<script type=module>\n{script}</script>"))
}
