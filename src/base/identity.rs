//! Which process this is, for its profiles and the names of its files.

use std::env;
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::thread::available_parallelism;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use super::platform;
use super::warn::warn;

/// Where launchers put the rank, innermost launcher first: `srun` or `flux run` may start `mpirun`
/// or `torchrun`, whose processes inherit its variable.
const RANK_VARIABLES: [&str; 8] = [
    "OMPI_COMM_WORLD_RANK",
    "MV2_COMM_WORLD_RANK",
    "PMI_RANK",
    "PMI_ID",
    "PMIX_RANK",
    "PALS_RANKID",
    "FLUX_TASK_RANK",
    "RANK",
];

/// Read once, since an exit handler is no place to read the environment.
#[derive(Clone)]
pub(crate) struct Identity {
    pub program: Option<String>,
    pub host: Option<String>,
    pub rank: Option<u32>,
    pub started: SystemTime,
    /// As the thread that builds the layer sees it. Another may be pinned to one core.
    pub cores: Option<u32>,
}

impl Identity {
    pub(crate) fn now() -> Self {
        let executable = env::current_exe().unwrap_or_default();
        Self {
            program: executable.file_stem().map(|name| name.to_string_lossy().into_owned()),
            host: platform::host_name(),
            rank: rank(),
            started: platform::date(),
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
            "pid" => platform::process_id().to_string(),
            "host" => self.host.clone().unwrap_or_default(),
            "rank" => self
                .rank
                .unwrap_or_else(|| {
                    warn("no launcher has set a rank, so {rank} in the output is the process id");
                    platform::process_id()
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

fn rank() -> Option<u32> {
    let is_set = |name| env::var_os(name).is_some();
    let number = |name| env::var(name).ok()?.trim().parse().ok();
    // `RANK` is a common word, so it goes first only beside another of torchrun's variables.
    let torchrun = is_set("LOCAL_RANK").then_some("RANK");
    // Slurm gives a batch script the rank 0, and every process that the script starts inherits it.
    // Only `srun` makes a step, whose processes have ranks of their own.
    let is_batch_script = is_set("SLURM_JOB_ID") && !is_set("SLURM_STEP_ID");
    let slurm = || number("SLURM_PROCID").filter(|&rank| rank > 0 || !is_batch_script);
    torchrun.into_iter().chain(RANK_VARIABLES).find_map(number).or_else(slurm)
}

/// The moment that comes `nanos` after `start`, in RFC 3339.
///
/// Absent if the system's date is before 1970 or after 9999.
pub(crate) fn timestamp(start: SystemTime, nanos: u64) -> Option<String> {
    let time = start.checked_add(Duration::from_nanos(nanos))?;
    time.duration_since(UNIX_EPOCH).ok()?;
    let mut text = String::new();
    write!(text, "{}", humantime::format_rfc3339_millis(time)).ok()?;
    Some(text)
}
