//! Two servers behind nginx.

use std::net::{SocketAddr, TcpListener, TcpStream};
use std::process::Child;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use serde_json::json;

use super::http::Served;
use super::http::client::{Client, LEGACY, MODERN};
use crate::support::{Sandbox, wait_until};

/// It takes long enough for a stop to find calls under way.
const TOOLS: &str = r#"tools:
  record:
    description: Notes a number.
    read_only: true
    parameters: { n: { type: integer } }
    command: [sh, -c, 'sleep 0.05; echo "$0" >> calls; printf %s "$0"', '{{ n }}']
"#;

struct Nginx(Child);

impl Nginx {
    /// Runs it with the manual's configuration, as one process that writes only to the sandbox.
    fn start(sandbox: &Sandbox, replicas: [SocketAddr; 2]) -> (Self, SocketAddr) {
        let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
        let (_, example) = include_str!("../../../docs/serving-http.md").split_once("```nginx\n").unwrap();
        let sites = (example.split_once("```").unwrap().0)
            .replace("127.0.0.1:8081", &replicas[0].to_string())
            .replace("127.0.0.1:8082", &replicas[1].to_string())
            .replace("127.0.0.1:8080", &address.to_string());
        assert_eq!(sites.matches("127.0.0.1:").count(), 3);
        let folders = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
            .map(|kind| format!("{kind}_temp_path {kind};"));
        let http = format!("http {{ access_log off; {} {sites} }}", folders.concat());
        sandbox.write(
            "nginx.conf",
            format!("daemon off; master_process off; pid nginx.pid; events {{}} {http}"),
        );

        let program =
            if std::path::Path::new("/usr/sbin/nginx").exists() { "/usr/sbin/nginx" } else { "nginx" };
        let flags =
            ["-p", sandbox.dir().to_str().unwrap(), "-c", "nginx.conf", "-e", "nginx.log"].map(str::to_owned);
        let mut nginx = Self(sandbox.program(program, &[]).args(flags).spawn().expect("nginx is installed"));
        wait_until(|| {
            assert!(nginx.0.try_wait().unwrap().is_none(), "{}", sandbox.read("nginx.log"));
            TcpStream::connect(address).is_ok()
        });
        (nginx, address)
    }
}

impl Drop for Nginx {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).ok();
    }
}

/// Ends the load even if the test fails.
struct Running<'a>(&'a AtomicBool);

impl Drop for Running<'_> {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

#[test]
#[ignore = "needs nginx"]
fn stopping_one_of_two_replicas_under_load_loses_no_call_and_repeats_none() {
    let sandbox = Sandbox::configured(TOOLS, "");
    let [leaving, staying] = [(); 2].map(|()| Served::start(&sandbox, &["--stateless"]));
    let (_nginx, address) = Nginx::start(&sandbox, [leaving.address, staying.address]);
    let served =
        |replica: &Served| replica.metric(r#"toolrack_calls_total{tool="record",status="ok"}"#).unwrap_or(0);

    let (sent, is_over) = (AtomicU64::new(0), AtomicBool::new(false));
    std::thread::scope(|scope| {
        let _running = Running(&is_over);
        for version in [MODERN, LEGACY].repeat(8) {
            let (client, sent, is_over) = (Client::new(address).speaking(version), &sent, &is_over);
            scope.spawn(move || {
                while !is_over.load(Ordering::Relaxed) {
                    let n = sent.fetch_add(1, Ordering::Relaxed);
                    assert_eq!(client.call("record", json!({ "n": n })), n.to_string());
                }
            });
        }
        wait_until(|| served(&leaving) >= 100 && served(&staying) >= 100);
        leaving.terminate();
        leaving.finish();
        let so_far = served(&staying);
        wait_until(|| served(&staying) >= so_far + 100);
    });

    let mut recorded: Vec<u64> = sandbox.read("calls").lines().map(|line| line.parse().unwrap()).collect();
    recorded.sort_unstable();
    assert_eq!(recorded, (0..sent.into_inner()).collect::<Vec<_>>());
}
