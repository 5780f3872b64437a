//! The command line.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use clap::{ArgGroup, Args, Parser, Subcommand, ValueHint};
use clap_complete::Shell;
use tracing_timetree::report::{Options, Order, Sort, View};
use tracing_timetree::{Error, Format, Metric, Profile};

use crate::values::{
    COLUMNS, FORMATS, METRICS, Named, VIEWS, duration, levels, percentage, runs, share,
};

const FOR_ONE_VIEW: &str = "For one view";

/// Profile and compare programs that use tracing-timetree
#[derive(Parser)]
#[command(
    name = "timetree",
    version,
    max_term_width = 100,
    after_help = "\
To begin:
  timetree run -- ./my-program                  where the time went
  timetree run --open -- cargo test             the same in a browser, for every process
  timetree run -o run.json -- ./my-program      keep the profile
  timetree report run.json --view why           what the largest rows did with their time
  timetree diff --run ./before ./after          whether a change helped

A FILE of - is standard input, and a profile may be up to 1 GiB.
The exit status is 0 for success, 1 for a regression and 2 for an error. That of run is the program's."
)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Run a program with timing on, and report on all of its processes
    #[command(after_help = "\
The report goes to stderr. The TIMETREE variables that you have set still count.

Examples:
  timetree run -- ./my-program input.txt
  timetree run --output run.html --output run.trace -- cargo test --release
  TIMETREE=debug timetree run --runs 5 -- ./my-program")]
    Run(RunArgs),
    /// Show a profile, or convert it to another format
    #[command(after_help = "\
Examples:
  timetree report run.json --view list --sort self
  timetree report run.json --focus prove/commit --depth 2
  timetree report run.json --output run.html")]
    Report(ReportArgs),
    /// Compare runs, and fail on a regression
    #[command(
        override_usage = "timetree diff [OPTIONS] <BASE> <NEW>\n       \
                          timetree diff [OPTIONS] --base <FILE>... --new <FILE>...\n       \
                          timetree diff [OPTIONS] --run <BASE COMMAND> <NEW COMMAND>",
        after_help = "\
With --run, the commands run in turns until the verdict is clear. With files, give five runs a side, so
that a change can be told from noise. On a shared machine, gate on --metric cpu, which is far steadier
than wall time.

Examples:
  timetree diff --run './before input.txt' './after input.txt' --fail-over 10%
  timetree diff before.json after.json
  timetree diff --base base-*.json --new new-*.json --metric cpu --fail-over 10% -o comment.md"
    )]
    Diff(DiffArgs),
    /// Add up the profiles of repeated runs, or of several processes
    #[command(after_help = "\
If every process has a rank of its own, wall time is the longest of theirs. Otherwise it is the sum.

Examples:
  timetree merge rank-*.json --output all.json
  timetree report all.json --view ranks")]
    Merge(MergeArgs),
    /// Print the completion script for a shell
    #[command(after_help = "Example:\n  source <(timetree completions bash)")]
    Completions {
        /// The shell
        #[arg(ignore_case = true)]
        shell: Shell,
    },
}

#[derive(Args)]
pub struct RunArgs {
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "PROGRAM", value_hint = ValueHint::CommandWithArguments)]
    pub command: Vec<OsString>,
    /// Run it this many times, and add the profiles up
    #[arg(short, long, value_name = "N", default_value = "1", value_parser = runs)]
    pub runs: u64,
    /// Also write to this file: .trace for a timeline, or any format of `timetree report`
    #[arg(short, long = "output", value_name = "PATH", value_hint = ValueHint::FilePath)]
    pub outputs: Vec<PathBuf>,
    /// Show the report as a page in the browser
    #[arg(long)]
    pub open: bool,
    /// Views, separated by commas [default: the tree, the findings, and others that the profile calls for]
    #[arg(short, long = "view", visible_alias = "views", value_name = "VIEW", value_delimiter = ',', value_parser = Named::<View>::new(VIEWS))]
    pub views: Vec<View>,
}

#[derive(Args)]
pub struct ReportArgs {
    /// The profile
    #[arg(value_hint = ValueHint::FilePath)]
    pub file: PathBuf,
    /// Views, separated by commas [default: the tree, the findings, and others that the profile calls for]
    #[arg(short, long = "view", visible_alias = "views", value_name = "VIEW", value_delimiter = ',', value_parser = Named::<View>::new(VIEWS))]
    pub views: Vec<View>,
    /// Order the list, and siblings in a tree, by this column
    #[arg(short, long, value_name = "COLUMN", value_parser = Named::<Sort>::new(COLUMNS))]
    sort: Option<Sort>,
    #[command(flatten)]
    pub part: Part,
    /// Write to this file, not to stdout: .txt, .md, .html, .json, .csv, .folded, .prom or .pb.gz
    #[arg(short, long = "output", value_name = "PATH", value_hint = ValueHint::FilePath)]
    pub outputs: Vec<PathBuf>,
    /// The format on stdout
    #[arg(long, default_value = "text", conflicts_with = "outputs", value_parser = Named::<Format>::new(FORMATS))]
    pub format: Format,
    /// Rank the category view by the timing.count fields with this name
    #[arg(long, value_name = "NAME", help_heading = FOR_ONE_VIEW)]
    count: Option<String>,
    /// Order the tuning view by time, as first seen, or by a field
    #[arg(long, value_name = "time|seen|FIELD", help_heading = FOR_ONE_VIEW)]
    order: Option<Order>,
}

#[derive(Args)]
#[command(group = ArgGroup::new("sides").required(true).args(["pair", "base", "commands"]))]
pub struct DiffArgs {
    /// One run a side
    #[arg(value_names = ["BASE", "NEW"], num_args = 2, action = clap::ArgAction::Set, conflicts_with = "new", value_hint = ValueHint::FilePath)]
    pair: Vec<PathBuf>,
    /// Runs from before the change
    #[arg(long, value_name = "FILE", num_args = 1.., requires = "new", value_hint = ValueHint::FilePath)]
    base: Vec<PathBuf>,
    /// Runs from after it
    #[arg(long, value_name = "FILE", num_args = 1.., requires = "base", value_hint = ValueHint::FilePath)]
    new: Vec<PathBuf>,
    /// Run these two shell commands in turns, and compare them
    #[arg(long = "run", value_names = ["BASE COMMAND", "NEW COMMAND"], num_args = 2, action = clap::ArgAction::Set, conflicts_with = "new", value_hint = ValueHint::CommandString)]
    pub commands: Vec<String>,
    /// Run each this many times after its warm-up [default: until the verdict is clear]
    #[arg(long, value_name = "N", conflicts_with_all = ["pair", "base"], value_parser = runs)]
    pub runs: Option<u64>,
    /// Start no further round after this long, even if the verdict is not clear [default: 5m, or five rounds]
    #[arg(long, value_name = "TIME", conflicts_with_all = ["pair", "base", "runs"], value_parser = duration)]
    pub budget: Option<Duration>,
    /// The figure to compare
    #[arg(short, long, default_value_t, value_parser = Named::<Metric>::new(METRICS))]
    pub metric: Metric,
    /// Exit with 1 if a row or the total grows by over this much plus its noise
    #[arg(long, value_name = "PERCENT", value_parser = percentage)]
    pub fail_over: Option<f64>,
    /// Spare from --fail-over the rows that are under this share of the run
    #[arg(long, value_name = "PERCENT", default_value = "1%", value_parser = share)]
    pub min_share: f64,
    #[command(flatten)]
    pub part: Part,
    /// Also write to this file: .txt, .md or .html
    #[arg(short, long = "output", value_name = "PATH", value_hint = ValueHint::FilePath)]
    pub outputs: Vec<PathBuf>,
    /// The format on stdout
    #[arg(long, default_value = "text", value_parser = Named::<Format>::new(&FORMATS[..3]))]
    pub format: Format,
}

#[derive(Args)]
pub struct MergeArgs {
    /// The profiles, which may be merged ones
    #[arg(required = true, value_name = "FILE", value_hint = ValueHint::FilePath)]
    pub files: Vec<PathBuf>,
    /// Write to this file: .json, or any other format of `timetree report`
    #[arg(short, long = "output", required = true, value_name = "PATH", value_hint = ValueHint::FilePath)]
    pub outputs: Vec<PathBuf>,
}

/// How much of the tree to show.
#[derive(Args)]
pub struct Part {
    /// Fold rows under this share of the time in spans; 0 shows every row [default: 0.5%]
    #[arg(short, long, value_name = "PERCENT", value_parser = share)]
    threshold: Option<f64>,
    /// Keep this many levels of the tree
    #[arg(short, long, value_name = "LEVELS", value_parser = levels)]
    depth: Option<usize>,
    /// Keep one subtree: a row's name, or as much of its path as is needed, such as prove/commit
    #[arg(short, long, value_name = "ROW")]
    pub focus: Option<String>,
}

impl ReportArgs {
    pub fn options(&self) -> Options {
        let options = self.sort.into_iter().fold(self.part.options(), Options::with_sort);
        let options = self.count.iter().fold(options, Options::with_count);
        self.order.clone().into_iter().fold(options, Options::with_order)
    }
}

impl DiffArgs {
    /// The files of the base and of the new side.
    pub fn sides(&self) -> [&[PathBuf]; 2] {
        self.pair.split_at_checked(1).map_or([&self.base, &self.new], Into::into)
    }
}

impl Part {
    pub fn options(&self) -> Options {
        self.threshold.into_iter().fold(Options::default(), Options::with_threshold)
    }

    pub fn of(&self, mut profile: Profile) -> Result<Profile, Error> {
        if let Some(path) = &self.focus {
            profile = profile.focus(path)?;
        }
        Ok(self.to_depth(profile))
    }

    pub fn to_depth(&self, profile: Profile) -> Profile {
        self.depth.map(|levels| profile.to_depth(levels)).unwrap_or(profile)
    }
}
