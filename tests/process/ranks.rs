//! One file for each process, and what the `timetree` command makes of it.

use std::fs;

use tracing::info_span;
use tracing_timetree::Profile;

use crate::child::Outcome;
use crate::{Case, case};

fn prints_its_id() {
    let _guard = tracing_timetree::init();
    info_span!("work").in_scope(|| print!("{}", std::process::id()));
}

/// The name of the only file, and the profile in it.
fn only_file(outcome: &Outcome) -> (String, Profile) {
    let files: Vec<_> = fs::read_dir(&outcome.folder).unwrap().flatten().collect();
    let [file] = &files[..] else { panic!("{files:?}") };
    (file.file_name().into_string().unwrap(), Profile::load(file.path()).unwrap())
}

pub(crate) const CASES: &[Case] = &[
    case("a_file_is_named_for_its_process", prints_its_id, |child| {
        let child = child.env("TIMETREE_OUTPUT", "{host}-{ PID }-{rank}.json");
        let outcome = child.env("PMI_RANK", "7").run();
        let (name, profile) = only_file(&outcome);
        assert_eq!(name, format!("{}-{}-7.json", profile.host.unwrap(), outcome.stdout));
        assert!(profile.program.unwrap().starts_with("process") && outcome.stderr.is_empty());
        let start = humantime::parse_rfc3339(&profile.started_at.unwrap()).unwrap();
        assert!(start.elapsed().unwrap().as_secs() < 600 && profile.available_cores > Some(0));
    }),
    case("the_rank_is_the_innermost_launchers", prints_its_id, |child| {
        let slurm = child.env("TIMETREE_OUTPUT", "{rank}.json").env("SLURM_PROCID", "1");
        let launchers = [
            (slurm.clone(), 1),
            (slurm.env("OMPI_COMM_WORLD_RANK", "2"), 2),
            (slurm.env("PMI_RANK", "3"), 3),
            (slurm.env("PMIX_RANK", "1").env("RANK", "4").env("LOCAL_RANK", "0"), 4),
            (slurm.env("FLUX_TASK_RANK", "0").env("PMI_RANK", "5"), 5),
        ];
        for (child, rank) in launchers {
            let (name, profile) = only_file(&child.run());
            assert_eq!((name, profile.rank), (format!("{rank}.json"), Some(rank)));
        }
    }),
    case("a_batch_scripts_rank_hides_no_launchers", prints_its_id, |child| {
        let child = child.env("TIMETREE_OUTPUT", "{rank}.json");
        let batch = child.env("SLURM_JOB_ID", "77").env("SLURM_PROCID", "0");
        for variable in ["PMI_ID", "PALS_RANKID", "MV2_COMM_WORLD_RANK", "FLUX_TASK_RANK"] {
            assert_eq!(only_file(&batch.env(variable, "3").run()).0, "3.json", "{variable}");
        }
        assert_eq!(only_file(&batch.env("SLURM_STEP_ID", "0").run()).0, "0.json");
        // The processes of an unknown launcher must not all write to `0.json`.
        let outcome = batch.run();
        assert_eq!(only_file(&outcome).0, format!("{}.json", outcome.stdout));
    }),
    case("with_no_launcher_files_still_stay_apart", prints_its_id, |child| {
        let outcome = child.env("TIMETREE_OUTPUT", "{rank}-{job}.json").run();
        assert_eq!(only_file(&outcome).0, format!("{}-{{job}}.json", outcome.stdout));
        let [rank, job] = outcome.warnings()[..] else { panic!("{}", outcome.stderr) };
        assert!(rank.contains("no launcher") && job.contains("`{job}`"));
    }),
    #[cfg(feature = "cli")]
    case("the_command_prints_what_the_program_did", command::two_threads, command::same_text),
    #[cfg(feature = "cli")]
    Case { is_ignored: true, ..case("mpirun_with_a_slow_rank", command::solver, command::mpirun) },
];

#[cfg(feature = "cli")]
mod command {
    use std::process::Command;
    use std::thread::{scope, sleep};
    use std::time::Duration;

    use super::*;
    use crate::child::Child;

    fn timetree(outcome: &Outcome, arguments: &str) -> String {
        let mut command = Command::new(env!("CARGO_BIN_EXE_timetree"));
        let output =
            command.args(arguments.split(' ')).current_dir(&outcome.folder).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap()
    }

    pub(super) fn two_threads() {
        let _guard = tracing_timetree::init();
        let job = || info_span!("job").in_scope(|| sleep(Duration::from_millis(30)));
        info_span!("phase").in_scope(|| scope(|scope| _ = [scope.spawn(job), scope.spawn(job)]));
    }

    pub(super) fn same_text(child: Child) {
        let outcome = child.saving().run();
        assert_eq!(timetree(&outcome, "report run.json"), outcome.stderr);
        let views = "list,category,threads,layers,tuning,latency,findings";
        let outcome = child.saving().env("TIMETREE_REPORT", &format!("{views},sort=self")).run();
        let arguments = format!("report run.json --view {views} --sort self");
        assert_eq!(timetree(&outcome, &arguments), outcome.stderr);
    }

    pub(super) fn solver() {
        let _guard = tracing_timetree::init();
        let is_slow = std::env::var("OMPI_COMM_WORLD_RANK").unwrap() == "2";
        let time = Duration::from_millis(if is_slow { 1000 } else { 20 });
        info_span!("solve").in_scope(|| sleep(time));
    }

    pub(super) fn mpirun(child: Child) {
        let launcher = &["mpirun", "--allow-run-as-root", "--oversubscribe", "-np", "4"];
        let outcome = child.under(launcher).env("TIMETREE_OUTPUT", "{rank}.json").run();
        timetree(&outcome, "merge 0.json 1.json 2.json 3.json --output run.json");
        let (merged, report) = (outcome.profile(), timetree(&outcome, "report run.json"));
        let (solve, spread) = (&merged.rows[0], merged.rows[0].spread.as_ref().unwrap());
        assert_eq!(
            (solve.calls, solve.wall_ns, solve.user_ns),
            (4, spread.max_ns, spread.total_ns)
        );
        assert!(
            report.contains("4 ranks side by side") && report.contains("on rank 2,"),
            "{report}"
        );
    }
}
