//! Which process this is, for its profiles and the names of its files.

use std::env;
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::thread::available_parallelism;
use std::time::{SystemTime, UNIX_EPOCH};

use super::platform;
use super::warn::warn;

/// Where launchers put the rank, innermost launcher first: `srun` may start `mpirun` or
/// `torchrun`, whose processes inherit its variable.
const RANK_VARIABLES: [&str; 5] =
    ["OMPI_COMM_WORLD_RANK", "PMI_RANK", "PMIX_RANK", "RANK", "SLURM_PROCID"];

/// Read once, since an exit handler is no place to read the environment.
#[derive(Clone)]
pub(crate) struct Identity {
    pub program: Option<String>,
    pub host: Option<String>,
    pub rank: Option<u32>,
    pub started_at: Option<String>,
    /// As the thread that builds the layer sees it. Another may be pinned to one core.
    pub cores: Option<u32>,
}

impl Identity {
    pub(crate) fn now() -> Self {
        let executable = env::current_exe().unwrap_or_default();
        // `RANK` is a common word, so it goes first only beside another of torchrun's variables.
        let torchrun = env::var_os("LOCAL_RANK").map(|_| "RANK");
        let mut variables = torchrun.into_iter().chain(RANK_VARIABLES);
        Self {
            program: executable.file_stem().map(|name| name.to_string_lossy().into_owned()),
            host: platform::host_name(),
            rank: variables.find_map(|name| env::var(name).ok()?.trim().parse().ok()),
            started_at: timestamp(SystemTime::now()),
            cores: available_parallelism().ok().and_then(|cores| cores.get().try_into().ok()),
        }
    }

    /// `path` with `{pid}`, `{host}` and `{rank}` filled in.
    pub(crate) fn fill_in(&self, path: &Path) -> PathBuf {
        let Some(mut rest) = path.to_str() else { return path.to_owned() };
        let mut filled = String::new();
        while let Some((before, after)) = rest.split_once('{')
            && let Some((key, after)) = after.split_once('}')
        {
            filled.extend([before, &self.value(key)]);
            rest = after;
        }
        (filled + rest).into()
    }

    fn value(&self, key: &str) -> String {
        match key.trim().to_ascii_lowercase().as_str() {
            "pid" => std::process::id().to_string(),
            "host" => self.host.clone().unwrap_or_default(),
            "rank" => self
                .rank
                .unwrap_or_else(|| {
                    warn("no launcher has set a rank, so {rank} in the output is the process id");
                    std::process::id()
                })
                .to_string(),
            _ => {
                warn(format_args!(
                    "`{{{key}}}` in the output stays as it is: use {{pid}}, {{host}} or {{rank}}"
                ));
                format!("{{{key}}}")
            }
        }
    }
}

/// Absent if the system's date is before 1970 or after 9999.
fn timestamp(time: SystemTime) -> Option<String> {
    time.duration_since(UNIX_EPOCH).ok()?;
    let mut text = String::new();
    write!(text, "{}", humantime::format_rfc3339_millis(time)).ok()?;
    Some(text)
}
