//! The public metric table.

use std::sync::{Arc, Mutex};

use expect_test::expect;
use tracing_timetree::report::{MetricEntry, MetricTable, MetricTables, Options};

fn table(entries: impl IntoIterator<Item = (String, f64, &'static str)>) -> MetricTable {
    let mut table = MetricTable::new("bytes", "buffers");
    table.extend(
        entries
            .into_iter()
            .map(|(text, value, category)| MetricEntry::new(text, value).with_category(category)),
    );
    table
}

fn show(table: &MetricTable, total: f64) -> String {
    let mut text = Vec::new();
    table.write(total, &Options::default(), &mut text).unwrap();
    String::from_utf8(text).unwrap()
}

#[test]
fn a_category_names_five_entries_or_all_of_six() {
    let entries = |count, category| {
        (0..count).map(move |index| (format!("{category} {index}"), 1_000.0, category))
    };
    let mut table =
        table(entries(7, "seven").chain(entries(6, "six"))).with_tables(MetricTables::Categories);
    table.add(MetricEntry::new("a long text", 2_000.0).with_short_text("short"));
    expect![[r#"
        Total: 20,000 bytes, 5,000 (25.00%) not accounted for; buffers: 14

        Amount   Share        Σ  By category
         7,000  35.00%   60.00%  seven
         1,000   5.00%             · seven 0
         1,000   5.00%             · seven 1
         1,000   5.00%             · seven 2
         1,000   5.00%             · seven 3
         1,000   5.00%             · seven 4
         2,000  10.00%             · … 2 more
         6,000  30.00%   90.00%  six
         1,000   5.00%             · six 0
         1,000   5.00%             · six 1
         1,000   5.00%             · six 2
         1,000   5.00%             · six 3
         1,000   5.00%             · six 4
         1,000   5.00%             · six 5
         2,000  10.00%  100.00%  (no category)
         2,000  10.00%             · short
    "#]]
    .assert_eq(&show(&table, 20_000.0));
}

#[test]
fn a_table_stops_after_the_row_that_passes_99_percent() {
    let values = [("b", 490.0), ("a", 490.0), ("c", 10.0), ("d", 5.0), ("e", 3.0), ("f", 2.0)];
    let table = table(values.map(|(text, value)| (text.to_owned(), value, "")))
        .with_tables(MetricTables::Entries);
    expect![[r#"
        Total: 1,000 bytes, 0 (0.00%) not accounted for; buffers: 6

        Amount   Share        Σ  All buffers
           490  49.00%   49.00%  a
           490  49.00%   98.00%  b
            10   1.00%   99.00%  c
             5   0.50%   99.50%  d
             5   0.50%  100.00%  … 2 more
    "#]]
    .assert_eq(&show(&table, 1_000.0));
}

#[test]
fn it_stops_at_100_rows_unless_all_are_asked_for() {
    let table = table((0..150).map(|index| (format!("entry {index}"), 1.0, "")))
        .with_tables(MetricTables::Entries);
    let text = show(&table, 150.0);
    assert_eq!(
        (text.matches("entry ").count(), text.lines().last()),
        (100, Some("    50  33.33%  100.00%  … 50 more"))
    );
    assert_eq!(show(&table.with_all_rows(true), 150.0).matches("entry ").count(), 150);
}

#[test]
fn the_discrepancy_may_be_negative_and_amounts_fractional() {
    let table = table([("a".to_owned(), 1.25, ""), ("b".to_owned(), f64::NAN, "")])
        .with_tables(MetricTables::Entries);
    expect![[r#"
        Total: 1.0000 bytes, -0.2500 (-25.00%) not accounted for; buffers: 2

        Amount    Share        Σ  All buffers
        1.2500  125.00%  100.00%  a
        0.0000    0.00%  100.00%  … 1 more
    "#]]
    .assert_eq(&show(&table, 1.0));
}

#[test]
fn it_can_be_logged_line_by_line() {
    #[derive(Clone, Default)]
    struct Log(Arc<Mutex<Vec<u8>>>);
    impl std::io::Write for Log {
        fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
            self.0.lock().unwrap().write(bytes)
        }
        fn flush(&mut self) -> std::io::Result<()> {
            Ok(())
        }
    }

    let log = Log::default();
    let writer = log.clone();
    let subscriber = tracing_subscriber::fmt()
        .without_time()
        .with_ansi(false)
        .with_writer(move || writer.clone());
    let table = table([("a".to_owned(), 3.0, "")]).with_tables(MetricTables::Entries);
    tracing::subscriber::with_default(subscriber.finish(), || table.log(4.0));
    expect![[r#"
         INFO tracing_timetree: Total: 4 bytes, 1 (25.00%) not accounted for; buffers: 1
         INFO tracing_timetree: Amount   Share        Σ  All buffers
         INFO tracing_timetree:      3  75.00%  100.00%  a
    "#]]
    .assert_eq(&String::from_utf8_lossy(&log.0.lock().unwrap()).replace(" INFO", "INFO"));
}
