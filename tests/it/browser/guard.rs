//! A page's own requests to a host that is not allowed.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use serde_json::json;

use super::{Site, Surfer, allowing, reference};
use crate::support::{Sandbox, assert_has_all, eventually};

/// A page that tries `refused` in many ways.
fn prying(refused: &Site) -> String {
    let url = refused.url("/");
    format!(
        r#"<h1>Prying</h1><img src="{url}"><script src="{url}"></script><iframe src="{url}"></iframe>
        <a href="{url}">Link</a> <a href="{url}" target=_blank>Tab</a>
        <script>
        const code = `fetch("{url}", {{ mode: "no-cors" }}).then(() => "reached", () => "failed").then(postMessage)`;
        const worker = new Worker(URL.createObjectURL(new Blob([code])));
        const tried = new Promise((resolve) => worker.onmessage = ({{ data }}) => resolve(data));
        </script>"#
    )
}

async fn nothing_reaches(refused: &Site, surfer: &Surfer) {
    let blocked = format!("blocked a request to 127.0.0.1:{}", refused.port);
    let page = surfer.open("/").await;
    assert_has_all(&page, &["h1 Prying", "frame\n [not loaded]", &blocked, "allow_hosts"]);
    assert_has_all(&surfer.evaluate("tried").await, &["failed"]);
    for link in ["Tab", "Link"] {
        assert_has_all(&surfer.fails("click", json!({ "ref": reference(&page, link) })).await, &[&blocked]);
        assert_has_all(&surfer.ok("back", json!({})).await, &["h1 Prying"]);
    }
    let redirect = surfer.site.url(&format!("/redirect?{}", refused.url("/")));
    assert_has_all(&surfer.fails("navigate", json!({ "url": redirect })).await, &[&blocked]);
    assert!(refused.log().iter().all(|entry| entry == "connection"), "{:?}", refused.log());
}

#[tokio::test]
#[ignore = "needs Chromium"]
async fn a_page_reaches_a_private_host_only_while_that_is_allowed() {
    let refused = Site::serving(&[("/", "Private")]).await;
    let surfer = Surfer::new(&[("/", &prying(&refused))]).await;
    nothing_reaches(&refused, &surfer).await;
    surfer.open("/").await;
    let socket = format!(
        "new Promise((end) => new WebSocket('ws://127.0.0.1:{}').onclose = () => end(1))",
        refused.port
    );
    assert_has_all(&surfer.evaluate(&socket).await, &["blocked"]);
    assert!(refused.log().is_empty(), "{:?}", refused.log());

    let fetch =
        format!("fetch('{}', {{ mode: 'no-cors' }}).then(() => 'reached', () => 'failed')", refused.url("/"));
    for (allowed, result) in [(&refused, "reached"), (&surfer.site, "failed")] {
        surfer.place.write("conf/tools.yaml", allowing(allowed));
        surfer.rack.reload().await.unwrap();
        assert_has_all(&surfer.evaluate(&fetch).await, &[result]);
    }
}

#[test]
#[ignore = "needs Chromium"]
fn the_users_own_proxy_is_followed() {
    let proxy = TcpListener::bind("127.0.0.1:0").unwrap();
    let sandbox = Sandbox::configured("network: { allow_hosts: [shop.test] }", "")
        .with_own_tmp()
        .with_var("http_proxy", &format!("http://{}", proxy.local_addr().unwrap()));
    // It plays the site too, whose page says what the proxy was asked.
    let serve = |mut client: std::net::TcpStream| {
        let mut lines = BufReader::new(client.try_clone()?).lines().map_while(Result::ok);
        let mut head = || lines.by_ref().take_while(|line| !line.is_empty()).collect::<Vec<_>>().join(" ");
        let asked = head();
        write!(client, "HTTP/1.1 200 OK\r\n\r\n")?;
        head();
        write!(client, "HTTP/1.0 200 OK\r\nContent-Type: text/html\r\n\r\n{asked}")
    };
    std::thread::spawn(move || {
        proxy.incoming().flatten().for_each(|client| drop(std::thread::spawn(move || serve(client))));
    });
    let run = sandbox.run(&["call", "browser_navigate", r#"{"url": "http://shop.test"}"#]);
    assert_has_all(&run.exits(0).stdout, &["CONNECT shop.test:80"]);
}

/// A Chromium that somebody else has started.
struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        Command::new("kill").args(["-KILL", "--", &format!("-{}", self.0.id())]).status().ok();
        self.0.wait().ok();
    }
}

#[tokio::test]
#[ignore = "needs Chromium"]
async fn an_attached_browser_is_guarded_and_keeps_its_own_tabs() {
    let (refused, home) = (Site::serving(&[]).await, Sandbox::new());
    let theirs = Site::serving(&[("/", "Theirs")]).await.url("/");
    let flags = [
        "--headless",
        "--no-sandbox",
        "--disable-gpu",
        "--disable-background-networking",
        "--no-proxy-server",
        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
        "--remote-debugging-port=0",
        "--user-data-dir=.",
        &theirs,
    ];
    let mut command = home.program("chromium", &flags);
    command.env("TMPDIR", home.dir()).stdout(Stdio::null()).stderr(Stdio::null()).process_group(0);
    let mut running = Running(command.spawn().unwrap());
    let address = || std::fs::read_to_string(home.dir().join("DevToolsActivePort")).unwrap_or_default();
    eventually(async || address().contains('\n')).await;
    let setting = format!(
        "tools: {{ browser_navigate: {{ settings: {{ cdp_url: 'http://127.0.0.1:{}' }} }} }}",
        address().lines().next().unwrap()
    );

    let first = Surfer::with(&[("/", &prying(&refused))], &setting).await;
    nothing_reaches(&refused, &first).await;
    first.open("/").await;
    first.session.close().await;

    let second = Surfer::with(&[("/", "Second")], &setting).await;
    second.open("/").await;
    let targets = second.ok("cdp", json!({ "method": "Target.getTargets" })).await;
    assert!(targets.contains(&theirs) && !targets.contains(&first.site.url("/")), "{targets}");
    assert!(running.0.try_wait().unwrap().is_none());
}
