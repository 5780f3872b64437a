//! The critical path as one bar, at the top of the page.

use std::io::{self, Write};

use crate::profile::PathOf;
use crate::report::analysis::Analysis;
use crate::report::render::html::escape;
use crate::report::text::share;

/// What has less than this percentage of the path shares the last part of the bar.
const LEAST_SHARE: f64 = 2.0;

/// Writes nothing unless the path says more than the self times do. Rows are in the tree's order, and
/// threads in no span follow them.
pub(crate) fn write_critical_path(analysis: &Analysis<'_>, out: &mut dyn Write) -> io::Result<()> {
    let Some(path) = analysis.path.as_ref().filter(|path| path.says_more_than_self_time()) else {
        return Ok(());
    };
    let rows = analysis.tree.depth_first().map(|index| {
        let row = &analysis.rows[index];
        (Some(index), row.name.clone(), row.critical_ns)
    });
    let threads =
        analysis.profile.outside.iter().map(|each| (None, each.label(), each.critical_ns));
    let title =
        if path.of == PathOf::Run { "Critical path" } else { "Critical path of all requests" };
    write!(out, "<div id=path><h2>{title}</h2><div>")?;
    let mut rest = 100.0;
    for (row, name, critical) in rows.chain(threads) {
        let percent = share(critical.unwrap_or(0) as f64, path.whole as f64);
        if percent >= LEAST_SHARE {
            rest -= percent;
            write_part(out, row, &name, percent)?;
        }
    }
    if rest >= LEAST_SHARE {
        write_part(out, None, "smaller rows", rest)?;
    }
    writeln!(out, "</div></div>")
}

fn write_part(out: &mut dyn Write, row: Option<usize>, name: &str, percent: f64) -> io::Result<()> {
    let link = row.map(|row| format!(" href='#view=tree&amp;row={row}'")).unwrap_or_default();
    let name = escape(name);
    let title = name.replace('"', "&quot;");
    write!(out, "<a{link} style=flex:{percent:.1} title=\"{title}\">")?;
    write!(out, "<b>{percent:.0}%</b> <bdi>{name}</bdi></a>")
}
