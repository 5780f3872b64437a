//! A real Prometheus scrapes the `server` example.

use std::io::{BufRead, BufReader};
use std::net::TcpListener;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        _ = (self.0.kill(), self.0.wait());
    }
}

#[test]
#[ignore = "needs Prometheus"]
fn it_reads_calls_and_latencies() {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["run", "--quiet", "--example", "server", "--", "5", "stay"]);
    cargo.env_remove("TIMETREE").stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut server = Running(cargo.spawn().unwrap());
    let mut lines = BufReader::new(server.0.stdout.as_mut().unwrap()).lines().map(Result::unwrap);
    let address =
        |line: String| Some(line.strip_prefix("Serving http://")?.replace("/metrics", ""));
    let target = lines.find_map(address).unwrap();

    let folder = tempfile::tempdir().unwrap();
    let job = format!(
        "{{job_name: server, scrape_interval: 1s, static_configs: [{{targets: ['{target}']}}]}}"
    );
    std::fs::write(folder.path().join("config.yml"), format!("scrape_configs: [{job}]")).unwrap();
    let own = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let mut prometheus = Command::new("prometheus");
    prometheus.args(["--config.file=config.yml", "--storage.tsdb.path=data", "--log.level=warn"]);
    prometheus.arg(format!("--web.listen-address={own}")).current_dir(&folder);
    let _prometheus = Running(prometheus.spawn().unwrap());

    let agent: ureq::Agent = ureq::Agent::config_builder().proxy(None).build().into();
    let try_query = |query: &str| -> Option<f64> {
        let request = agent.get(format!("http://{own}/api/v1/query")).query("query", query);
        let text = request.call().ok()?.body_mut().read_to_string().ok()?;
        text.parse::<serde_json::Value>().ok()?["data"]["result"][0]["value"][1]
            .as_str()?
            .parse()
            .ok()
    };
    let (start, wait) = (Instant::now(), r#"{span="request{route=/wait}"}"#);
    while try_query("up") != Some(1.0) && start.elapsed() < Duration::from_secs(60) {
        std::thread::sleep(Duration::from_millis(200));
    }
    assert_eq!(try_query(&format!("timetree_calls_total{wait}")), Some(20.0));
    // The route sleeps for 10 ms.
    let median =
        try_query(&format!("histogram_quantile(0.5, timetree_latency_seconds_bucket{wait})"));
    assert!(median >= Some(0.01), "{median:?}");
}
