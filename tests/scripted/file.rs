//! The profile file.

use std::fs;

use expect_test::expect;
use tracing_timetree::{Diff, Merger, Metric, Profile};

use crate::stage::{Stage, play};

/// Only the keys that every writer has to give, and some that no reader knows.
const MINIMAL: &str = r#"{"format": "timetree", "version": 1, "elapsed_ns": 100, "later": {"a": 1}, "rows": [
  {"name": "prove", "parent": null, "calls": 1, "enters": 1, "wall_ns": 90, "user_ns": 95, "self_ns": 5, "later": []},
  {"name": "commit", "parent": 0, "calls": 2, "enters": 2, "wall_ns": 80, "user_ns": 90, "self_ns": 90}
]}"#;

fn read(text: &str) -> Result<Profile, String> {
    Profile::read_json(text.as_bytes()).map_err(|error| error.to_string())
}

#[test]
fn the_keys_of_version_1() {
    let mut profile = play("main computes; main enter p; a run w 20; main exit p; +1");
    (profile.program, profile.available_cores) = (Some("prover".to_owned()), Some(2));
    (profile.host, profile.rank) = (Some("node7".to_owned()), Some(3));
    profile.started_at = Some("2026-03-01T09:30:00.250Z".to_owned());
    let mut json = Vec::new();
    profile.write_json(&mut json).unwrap();
    expect![[r#"
        {"format":"timetree","version":1,"program":"prover","host":"node7","rank":3,"started_at":"2026-03-01T09:30:00.250Z","available_cores":2,"elapsed_ns":21000000,"rest_ns":1000000,"process":{"cpu_ns":21000000},"outside":[{"thread":"main","cpu_ns":1000000}],"rows":[
        {"name":"p","parent":null,"calls":1,"enters":1,"wall_ns":20000000,"user_ns":40000000,"self_ns":20000000,"cpu_ns":20000000,"idle_ns":0,"cores":1.0,"drops":0,"unpolled_ns":0,"extent_ns":[0,20000000],"inferred":false,"detached":false,"open":false,"target":"app","category":"app","file":"src/app.rs","line":1,"durations":{"total_ns":20000000,"min_ns":20000000,"max_ns":20000000,"buckets":[[19922944,1]]},"balance":{"longest_ns":20000000,"even_ns":20000000},"threads":[
        {"name":"a","count":1,"busy_ns":20000000,"longest_ns":20000000}],"self_blocked_ns":0,"self_queued_ns":0,"self_blocks":0},
        {"name":"w","parent":0,"calls":1,"enters":1,"wall_ns":20000000,"user_ns":20000000,"self_ns":20000000,"cpu_ns":0,"idle_ns":0,"cores":1.0,"drops":0,"unpolled_ns":0,"extent_ns":[0,20000000],"inferred":true,"detached":false,"open":false,"target":"app","category":"app","file":"src/app.rs","line":1,"durations":{"total_ns":20000000,"min_ns":20000000,"max_ns":20000000,"buckets":[[19922944,1]]},"self_blocked_ns":20000000,"self_queued_ns":0,"self_blocks":1}]}
    "#]].assert_eq(&String::from_utf8(json).unwrap().replace("{\"name\"", "\n{\"name\""));
}

#[test]
fn unknown_keys_are_ignored_and_optional_ones_derived() {
    let profile = read(MINIMAL).unwrap();
    assert_eq!((profile.rest_ns, profile.find(["prove", "commit"]).unwrap().calls), (10, 2));
}

#[test]
fn a_byte_order_mark_and_crlf_change_nothing() {
    assert_eq!(
        read(&format!("\u{feff}{}\r\n", MINIMAL.replace('\n', "\r\n"))).unwrap(),
        read(MINIMAL).unwrap()
    );
}

#[test]
fn a_bad_file_is_refused_with_the_cause() {
    let damaged = [
        (r#""version": 1"#, r#""version": 2"#),
        (r#""version": 1"#, r#""version": "1""#),
        (r#""parent": 0"#, r#""parent": 1"#),
        (r#""parent": 0,"#, ""),
        (r#""calls": 2"#, r#""calls": -2"#),
        (r#""wall_ns": 80"#, r#""wall_ns": 99999999999999999999"#),
    ];
    let others = [" \n", &MINIMAL[..100], "[1]", "7", r#"{"samples": []}"#, "Timing: prover"]
        .map(str::to_owned);
    let files = others.into_iter().chain(damaged.map(|(good, bad)| MINIMAL.replace(good, bad)));
    // Only some versions of serde_json write the sign of an exponent.
    let error = |file: String| read(&file).unwrap_err().replace("1e+20", "1e20") + "\n";
    expect![[r#"
        the profile is empty
        the profile is cut off: EOF while parsing a string at line 2 column 15
        not a timetree profile: invalid length 1, expected a timetree profile at line 1 column 3
        not a timetree profile: invalid type: integer `7`, expected a timetree profile at line 1 column 1
        not a timetree profile: it lacks "format": "timetree"
        not a timetree profile: expected value at line 1 column 1
        the profile is version 2, and this tracing-timetree reads up to version 1
        the profile has no valid "version"
        the profile is damaged: the parent of row 1 is 1, which does not come before it
        the profile is damaged: missing field `parent` at line 3 column 91
        the profile is damaged: invalid value: integer `-2`, expected u64 at line 3 column 45
        the profile is damaged: invalid type: floating point `1e20`, expected u64 at line 3 column 90
    "#]].assert_eq(&files.map(error).collect::<String>());
}

#[test]
fn saving_replaces_the_file_and_leaves_nothing_else() {
    let folder = tempfile::tempdir().unwrap();
    let (path, old) = (folder.path().join("run.json"), folder.path().join("old.json"));
    fs::write(&path, "old").unwrap();
    fs::hard_link(&path, &old).unwrap();

    let profile = play("main run a 1");
    profile.save(&path).unwrap();
    assert_eq!(Profile::load(&path).unwrap(), profile);
    assert_eq!(fs::read_to_string(old).unwrap(), "old", "the file was written in place");
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 2);
}

#[cfg(unix)]
#[test]
fn saving_keeps_a_link_and_the_files_permissions() {
    use std::os::unix::fs::{PermissionsExt, symlink};

    let folder = tempfile::tempdir().unwrap();
    let (link, file) = (folder.path().join("latest.json"), folder.path().join("run.json"));
    fs::write(&file, "old").unwrap();
    fs::set_permissions(&file, fs::Permissions::from_mode(0o640)).unwrap();
    symlink(&file, &link).unwrap();

    Profile::default().save(&link).unwrap();
    assert!(link.is_symlink() && Profile::load(&file).is_ok());
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o640);
}

#[test]
fn errors_name_the_file() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("missing/run.json");
    for error in [Profile::load(&path).unwrap_err(), Profile::default().save(&path).unwrap_err()] {
        assert!(error.to_string().starts_with(path.to_str().unwrap()), "{error}");
    }
}

#[test]
fn an_error_quotes_only_the_ends_of_a_huge_value() {
    let huge = "é".repeat(500_000);
    let errors = [
        read(&MINIMAL.replace(r#""calls": 2"#, &format!(r#""calls": "{huge}""#))).unwrap_err(),
        read(&format!("\"{huge}\"")).unwrap_err(),
        huge.parse::<Metric>().unwrap_err().to_string(),
        tracing_timetree::Format::of_path(&huge).unwrap_err().to_string(),
        read(MINIMAL).unwrap().focus(&huge).unwrap_err().to_string(),
        Profile::load(&huge).unwrap_err().to_string(),
    ];
    for error in &errors {
        assert!(error.contains("é…é") && error.chars().count() < 400, "{error:.500}");
    }
    assert!(errors[0].contains("expected u64 at line 3"), "{}", errors[0]);
}

#[test]
fn a_profile_starts_when_the_one_before_it_was_taken() {
    let mut stage = Stage::new(|builder| builder);
    let first = stage.play("main run a 5000").take();
    let peek = stage.play("main run b 300").snapshot();
    let second = stage.play("+700").take();
    let profiles = [first, peek, second, stage.take()];
    let starts = profiles.map(|it| humantime::parse_rfc3339(&it.started_at.unwrap()).unwrap());
    let millis = starts.map(|start| start.duration_since(starts[0]).unwrap().as_millis());
    assert_eq!(millis, [0, 5000, 5000, 6000]);
}

#[test]
fn unread_threads_survive_a_save_and_a_merge_and_are_reported() {
    let whole = play("main run a 1");
    let mut partial = whole.clone();
    partial.unread_threads = 1;
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("run.json");
    partial.save(&path).unwrap();
    assert!(fs::read_to_string(&path).unwrap().contains(r#""unread_threads":1,"#));

    let loaded = Profile::load(&path).unwrap();
    let mut merger = Merger::default();
    [&loaded, &whole, &loaded].into_iter().for_each(|run| merger.add("run", run).unwrap());
    let note = "Incomplete: 2 threads could not be read in time, so some calls are missing.";
    assert!(merger.finish().to_string().contains(note));
    assert!(!whole.to_string().contains("Incomplete"));
    let diff = Diff::new(&[whole], &[loaded], Metric::Wall).unwrap();
    assert!(diff.to_string().contains("threads that could not be read in time"));
}
