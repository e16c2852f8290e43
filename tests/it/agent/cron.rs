//! `cronjob` and its runners. Time is given to them, so nothing here waits for it.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, UNIX_EPOCH};

use rustix::process::Signal;
use serde_json::{Value, json};
use toolrack::cron::{Clock, RunStatus, Runner};
use toolrack::{Format, Rack, Session, Tool};

use super::mock::{Mock, Scripted};
use crate::support::{Run, Sandbox, signal, wait_until};

const TOOLS: &str = "
tools:
  mark: { description: Mark., toolset: marks, parameters: { file: { type: string } }, command: [sh, -c, 'echo x >> \"$0\"; echo marked', '{{ file }}'] }
  slow: { description: Slow., command: [sh, -c, 'echo x >> slow; while kill -0 $PPID; do sleep 0.1; done'] }
";

fn cronjob(sandbox: &Sandbox, arguments: Value, flags: &[&str]) -> Run {
    sandbox.run(&[&["call", "cronjob", &arguments.to_string(), "--yes"], flags].concat())
}

fn marking(name: &str, schedule: &str) -> Value {
    json!({ "action": "create", "name": name, "schedule": schedule, "tool": "mark", "arguments": { "file": name } })
}

/// Long after any job that a test makes is due.
fn tick(sandbox: &Sandbox, day: u32, flags: &[&str]) -> Run {
    sandbox.run(&[&["cron", "tick", &format!("--now=2200-01-{day:02}T00:00Z")], flags].concat())
}

fn log(sandbox: &Sandbox, field: &str) -> Vec<Value> {
    sandbox
        .run(&["cron", "log", "--json"])
        .exits(0)
        .json()
        .as_array()
        .unwrap()
        .iter()
        .map(|run| run[field].clone())
        .collect()
}

#[test]
fn creating_a_job_asks_and_shows_three_runs_and_that_no_runner_is_there() {
    let sandbox = Sandbox::configured(TOOLS, "").with_var("TZ", "Asia/Tokyo");
    let job = marking("daily", "0 9 * * MON");
    assert_eq!(
        sandbox.run(&["call", "cronjob", &job.to_string(), "--json"]).exits(1).json()["status"],
        "denied"
    );
    let created = cronjob(&sandbox, job, &[]).exits(0).stdout;
    assert!(
        created.matches("T09:00:00+09:00").count() == 3 && created.contains("No runner has been seen yet"),
        "{created}"
    );
    sandbox.run(&["cron", "tick"]).exits(0);
    let listed = sandbox.run(&["call", "cronjob", r#"{"action": "list"}"#]).exits(0).stdout;
    assert!(listed.contains("\"daily\": active") && !listed.contains("No runner"), "{listed}");
    assert!(
        sandbox
            .run(&["cron", "list"])
            .exits(0)
            .stdout
            .contains("daily: `0 9 * * MON` in Asia/Tokyo; next Mon")
    );
}

#[test]
fn missed_runs_collapse_into_one_and_many_runners_fire_each_job_once() {
    let sandbox = Sandbox::configured(TOOLS, "");
    let calls: Vec<_> =
        (0..20).map(|number| ("cronjob", marking(&format!("job{number}"), "every 1m"))).collect();
    sandbox.pipe(&["exec", "--yes", "--toolset", "all"], crate::support::reply(&calls).to_string()).exits(0);
    std::thread::scope(|threads| {
        (0..4).for_each(|_| drop(threads.spawn(|| tick(&sandbox, 1, &[]).exits(0))))
    });
    assert!((0..20).all(|number| sandbox.read(format!("job{number}")) == "x\n"));
    tick(&sandbox, 2, &[]).exits(0).says("ok: ");
    assert_eq!(sandbox.read("job7"), "x\nx\n");
    assert_eq!(sandbox.run(&["cron", "log", "job7"]).exits(0).stdout.matches("  marked\n").count(), 2);
}

#[test]
fn a_run_cut_by_a_crash_is_recorded_as_such_and_is_not_repeated() {
    let sandbox = Sandbox::configured(TOOLS, "");
    cronjob(&sandbox, json!({ "action": "create", "schedule": "0m", "tool": "slow" }), &[]).exits(0);
    let mut runner = sandbox.command(&["cron", "run"]).spawn().unwrap();
    wait_until(|| sandbox.dir().join("slow").exists());
    assert_eq!(log(&sandbox, "status"), ["running"]);
    assert!(
        cronjob(&sandbox, json!({ "action": "run", "job_id": "slow" }), &[])
            .exits(1)
            .stdout
            .contains("running already")
    );
    runner.kill().unwrap();
    runner.wait().unwrap();
    tick(&sandbox, 1, &[]).exits(0);
    assert_eq!((log(&sandbox, "status"), &*sandbox.read("slow")), (vec![json!("interrupted")], "x\n"));
}

#[test]
fn a_runner_that_is_stopped_or_runs_out_of_time_records_that() {
    let sandbox = Sandbox::configured(TOOLS, "");
    let mut runner = sandbox.command(&["cron", "run"]).spawn().unwrap();
    cronjob(&sandbox, json!({ "action": "create", "schedule": "0m", "tool": "slow" }), &[]).exits(0);
    wait_until(|| sandbox.dir().join("slow").exists());
    signal(&runner, Signal::TERM);
    assert_eq!(runner.wait().unwrap().code(), Some(143));
    cronjob(&sandbox, json!({ "action": "update", "job_id": "slow", "schedule": "1h" }), &[]).exits(0);
    tick(&sandbox, 1, &["--timeout=200ms"]).exits(1);
    assert_eq!(log(&sandbox, "status"), ["cancelled", "timeout"]);
}

#[test]
fn a_prompt_gets_a_fresh_agent_with_its_inputs_at_most_its_makers_tools_and_nobody_to_ask() {
    let sandbox = Sandbox::configured(&format!("{TOOLS}  write_file: {{ approval: ask }}"), "");
    sandbox.write("it's.sh", "echo 3 degrees");
    let write = Scripted::calls(&[("a", "write_file", json!({ "path": "out", "content": "x" }))]);
    let mock = Mock::script(Format::OpenAi, vec![write, Scripted::text("It is cold.")]);
    let chosen = ["--toolset=file,terminal,marks,cronjob", "--disable=patch,process"];
    cronjob(&sandbox, marking("first", "1m"), &chosen).exits(0);
    let job = json!({ "action": "create", "schedule": "1h", "prompt": "Report.", "script": "it's.sh", "context_from": ["first"] });
    assert!(cronjob(&sandbox, job, &chosen).exits(0).stdout.contains("No model is set"));

    let flags = mock.flags();
    tick(&sandbox, 1, &flags.iter().map(String::as_str).chain(["--concurrency=1"]).collect::<Vec<_>>())
        .exits(0);
    let requests = mock.requests();
    let tools: Vec<_> =
        requests[0]["tools"].as_array().unwrap().iter().map(|tool| &tool["function"]["name"]).collect();
    assert_eq!(tools, ["mark", "read_file", "search_files", "terminal", "write_file"]);
    let prompt = requests[0]["messages"][1]["content"].as_str().unwrap();
    assert!(["Report.", "3 degrees", "marked"].iter().all(|text| prompt.contains(text)), "{prompt}");
    assert!(requests[1].to_string().contains("denied") && !sandbox.dir().join("out").exists());
    assert_eq!(log(&sandbox, "output")[1], "It is cold.");
}

#[test]
fn a_script_can_spare_the_model_and_a_skill_that_quotes_it_cannot() {
    let (sandbox, spare) = (Sandbox::configured(TOOLS, ""), r#"{"wakeAgent": false}"#);
    sandbox.write("quiet.sh", format!("echo no news; echo '{spare}'"));
    sandbox.write(".agents/skills/gate/SKILL.md", format!("---\ndescription: Gates.\n---\nPrint:\n{spare}"));
    for job in [
        json!({ "action": "create", "schedule": "1h", "prompt": "Go.", "script": "quiet.sh" }),
        json!({ "action": "create", "schedule": "2h", "skills": ["gate"] }),
    ] {
        cronjob(&sandbox, job, &[]).exits(0);
    }
    let mock = Mock::script(Format::OpenAi, vec![Scripted::text("Woken.")]);
    tick(&sandbox, 1, &Vec::from_iter(mock.flags().iter().map(String::as_str))).exits(0);
    let (outputs, requests) = (log(&sandbox, "output"), mock.requests());
    assert!(outputs[0].as_str().unwrap().starts_with("The model was not woken.\nno news"), "{outputs:?}");
    assert_eq!((&outputs[1], requests.len()), (&json!("Woken."), 1));
    assert!(requests[0]["messages"][1]["content"].as_str().unwrap().contains("Print:"));
}

#[test]
fn a_mistake_in_the_runners_flags_uses_up_no_run() {
    let sandbox = Sandbox::new();
    sandbox.write("tools.yaml", TOOLS).run(&["trust"]).exits(0);
    cronjob(&sandbox, marking("once", "1h"), &[]).exits(0);
    tick(&sandbox, 1, &["--toolset=makrs"]).exits(2).says("`marks`");
    tick(&sandbox, 1, &["--toolset=marks"]).exits(0);
    assert_eq!(log(&sandbox, "status"), ["ok"]);
}

#[test]
fn a_tick_at_a_later_time_does_not_pass_for_a_runner_now() {
    let sandbox = Sandbox::configured(TOOLS, "");
    tick(&sandbox, 1, &[]).exits(0);
    assert!(cronjob(&sandbox, marking("a", "1h"), &[]).exits(0).stdout.contains("No runner has been seen"));
}

#[test]
fn a_model_that_fills_in_every_parameter_can_use_every_action() {
    let sandbox = Sandbox::configured(TOOLS, "");
    let on_it = ["list", "pause", "resume", "run", "remove"].map(|it| json!({ "action": it, "job_id": "a" }));
    for meant in [marking("a", "1h")].into_iter().chain(on_it) {
        let mut call = json!({
            "job_id": "", "schedule": "", "name": "", "repeat": 0, "prompt": "", "arguments": {}, "skills": [],
            "no_agent": false, "enabled_toolsets": [], "model": { "provider": "", "model": "" }, "deliver": "local",
        });
        call.as_object_mut().unwrap().extend(meant.as_object().unwrap().clone());
        cronjob(&sandbox, call, &[]).exits(0);
    }
    assert_eq!(sandbox.read("a"), "x\n");
}

#[test]
fn an_update_leaves_a_job_in_its_folder_and_says_what_its_task_has() {
    let sandbox = Sandbox::new();
    sandbox.write("one/sub/a.sh", "").write("two/.keep", "");
    let from = |folder: &str, call: Value| {
        let mut command = sandbox.command(&["call", "cronjob", &call.to_string(), "--yes", "--json"]);
        command.current_dir(sandbox.dir().join(folder)).env("TOOLRACK_HOME", sandbox.dir().join("data"));
        Run::from(command.output().unwrap()).json()
    };
    from(
        "one",
        json!({ "action": "create", "name": "a", "schedule": "1h", "prompt": "Go.", "workdir": "sub" }),
    );
    let change = json!({ "action": "update", "job_id": "a", "script": "a.sh", "no_agent": true });
    assert!(from("two", change.clone())["content"].as_str().unwrap().contains("update it from there"));
    let updated = from("one/sub", change);
    assert!(updated["structured"]["job"]["folder"].as_str().unwrap().ends_with("one/sub"), "{updated}");
    let said = updated["content"].as_str().unwrap();
    assert!(said.contains("`script`") && !said.contains("`prompt`"), "{said}");
}

#[test]
fn a_job_runs_under_its_projects_configuration_while_that_is_trusted() {
    let sandbox = Sandbox::new();
    sandbox.write("tools.yaml", TOOLS).write("elsewhere/.keep", "");
    sandbox.run(&["trust"]).exits(0);
    cronjob(&sandbox, marking("here", "@daily"), &[]).exits(0);
    let from_elsewhere = |now: &str| {
        Run::from(
            sandbox
                .command(&["cron", "tick", now])
                .current_dir(sandbox.dir().join("elsewhere"))
                .output()
                .unwrap(),
        )
    };
    from_elsewhere("--now=2200-01-01T00:00Z").exits(0);
    sandbox.run(&["trust", "--revoke"]).exits(0);
    from_elsewhere("--now=2200-02-01T00:00Z").exits(1);
    assert_eq!(sandbox.read("here"), "x\n");
    assert!(log(&sandbox, "output")[1].as_str().unwrap().contains("trust"));
}

#[test]
fn a_job_that_could_never_work_is_refused_with_the_reason() {
    let sandbox = Sandbox::configured(TOOLS, "");
    sandbox.write("a.sh", "");
    for (more, why) in [
        (json!({}), "give `prompt`"),
        (json!({ "tool": "mrak" }), "did you mean `mark`"),
        (json!({ "tool": "mark" }), "file"),
        (json!({ "tool": "cronjob", "arguments": { "action": "list" } }), "does not get that tool"),
        (json!({ "tool": "slow", "enabled_toolsets": ["file"] }), "does not get that tool"),
        (json!({ "tool": "slow", "prompt": "Go." }), "that one call"),
        (json!({ "script": "a.sh", "no_agent": true, "prompt": "Go." }), "the whole job"),
        (json!({ "script": "a.sh" }), "`script` and `no_agent`"),
        (json!({ "prompt": "Go.", "repeat": 3 }), "a single run"),
        (json!({ "prompt": "Go.", "job_id": "old" }), "with `update`"),
        (json!({ "prompt": "Go.", "skills": ["gone"] }), "no skill `gone`"),
        (json!({ "prompt": "Go.", "enabled_toolsets": ["fiel"] }), "did you mean `file`"),
        (json!({ "prompt": "Go.", "deliver": "telegram" }), "only to its log"),
        (json!({ "prompt": "Go.", "script": "gone.py" }), "no file `gone.py`"),
        (json!({ "prompt": "Go.", "workdir": "gone" }), "no folder"),
        (json!({ "prompt": "Go.", "context_from": ["gone"] }), "no job `gone`"),
        (json!({ "prompt": "Go.", "timezone": "Mars" }), "no time zone"),
        (json!({ "prompt": "Go.", "model": { "provider": "acme", "model": "m" } }), "anthropic"),
    ] {
        let mut job = json!({ "action": "create", "schedule": "1h" });
        job.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        let refusal = cronjob(&sandbox, job, &[]).exits(1).stdout;
        assert!(refusal.contains(why), "{more}: {refusal}");
    }
    assert_eq!(sandbox.run(&["cron", "list", "--json"]).json(), json!([]));
}

#[test]
fn with_no_room_on_the_disk_a_tick_says_so_and_the_job_waits() {
    let sandbox = Sandbox::configured(TOOLS, "");
    cronjob(&sandbox, marking("a", "0m"), &[]).exits(0);
    let script = r#"trap '' XFSZ; ulimit -f 1; exec "$0" cron tick"#;
    let limited = sandbox.program("sh", &["-c", script, env!("CARGO_BIN_EXE_toolrack")]).output();
    Run::from(limited.unwrap()).exits(2).says("jobs.db: File too large");
    tick(&sandbox, 1, &[]).exits(0);
    assert_eq!(sandbox.read("a"), "x\n");
}

#[test]
fn a_newer_store_is_refused_untouched() {
    let sandbox = Sandbox::configured(TOOLS, "").with_var("TOOLRACK_HOME", "data");
    cronjob(&sandbox, marking("a", "1h"), &[]).exits(0);
    let mut bytes = std::fs::read(sandbox.dir().join("data/jobs.db")).unwrap();
    // The last byte of SQLite's `user_version`.
    bytes[63] = 2;
    sandbox.write("data/jobs.db", &bytes);
    tick(&sandbox, 1, &[]).exits(2).says("newer toolrack");
    assert_eq!(std::fs::read(sandbox.dir().join("data/jobs.db")).unwrap(), bytes);
}

/// A rack whose clock a test sets, with a tool that says whose key it has.
struct Office {
    rack: Rack,
    now: Arc<AtomicU64>,
    _data: Sandbox,
}

impl Office {
    async fn at(time: &str) -> Self {
        let (data, now) = (Sandbox::new(), Arc::new(AtomicU64::new(0)));
        let whose = Tool::new("whose", "Say.", json!({ "type": "object" }), async |_, ctx| {
            Ok(format!("{:?} {:?}", ctx.scope(), ctx.var("TENANT")))
        });
        let time_now = Arc::clone(&now);
        let clock = Clock::new(move || UNIX_EPOCH + Duration::from_secs(time_now.load(Ordering::Relaxed)));
        let rack = data.rack().tool(whose).data_dir(data.dir()).state(clock).build().await.unwrap();
        let office = Self { rack, now, _data: data };
        office.set(time);
        office
    }

    fn set(&self, time: &str) {
        let time = humantime::parse_rfc3339(&format!("2027-{time}:00Z")).unwrap();
        self.now.store(time.duration_since(UNIX_EPOCH).unwrap().as_secs(), Ordering::Relaxed);
    }

    async fn tick(&self, time: &str) -> usize {
        self.set(time);
        Runner::new(self.rack.clone()).tick().await.unwrap()
    }

    async fn session(&self, scope: &str) -> Session {
        self.rack
            .session()
            .scope(scope)
            .toolsets(["cronjob", "default"])
            .assume_yes(true)
            .open()
            .await
            .unwrap()
    }
}

async fn act(session: &Session, arguments: Value) -> String {
    session.call("cronjob", &arguments.to_string()).await.content().to_owned()
}

#[tokio::test]
async fn a_job_keeps_its_local_time_when_the_clocks_change() {
    let office = Office::at("03-13T14:00").await;
    let job = json!({ "action": "create", "schedule": "15 7 * * *", "timezone": "America/Chicago", "tool": "whose" });
    assert!(act(&office.session("ada").await, job).await.contains("Sun 2027-03-14T07:15:00-05:00"));
    assert_eq!(
        [
            office.tick("03-14T12:14").await,
            office.tick("03-14T12:15").await,
            office.tick("03-14T13:15").await
        ],
        [0, 1, 0]
    );
}

#[tokio::test]
async fn a_job_is_paused_resumed_run_updated_and_removed() {
    let office = Office::at("01-01T00:00").await;
    let session = office.session("ada").await;
    let on_it = async |action: &str| act(&session, json!({ "action": action, "job_id": "whose" })).await;
    act(&session, json!({ "action": "create", "schedule": "every 1h", "repeat": 2, "tool": "whose", "timezone": "UTC" })).await;
    assert!(on_it("pause").await.contains("paused"));
    assert_eq!(office.tick("01-01T05:30").await, 0);
    assert!(
        on_it("resume")
            .await
            .ends_with("Next runs: Fri 2027-01-01T06:00:00+00:00; Fri 2027-01-01T07:00:00+00:00")
    );
    assert!(on_it("run").await.contains("ended as ok"));
    assert_eq!(
        [
            office.tick("01-01T06:00").await,
            office.tick("01-01T09:00").await,
            office.tick("01-01T10:00").await
        ],
        [1, 1, 0]
    );
    let shown = on_it("list").await;
    assert!(shown.contains("done") && shown.matches("Some(\"ada\")").count() == 3, "{shown}");

    office.set("01-01T10:30");
    let updated = act(&session, json!({ "action": "update", "job_id": "whose", "repeat": 3 })).await;
    assert!(
        updated.contains("T11:00") && updated.contains("No runner has been seen for 30 minutes"),
        "{updated}"
    );
    assert!(on_it("remove").await.starts_with("Removed") && on_it("list").await.contains("no job"));
    assert_eq!(office.tick("01-02T00:00").await, 0);
}

#[tokio::test]
async fn a_job_stays_in_its_scope_and_the_host_gives_it_that_scopes_variables() {
    let office = Office::at("01-01T00:00").await;
    let created = office
        .session("ada")
        .await
        .call("cronjob", r#"{"action": "create", "schedule": "1h", "tool": "whose"}"#)
        .await;
    let (id, other) = (&created.structured().unwrap()["job"]["job_id"], office.session("bo").await);
    assert_eq!(act(&other, json!({ "action": "list" })).await, "There are no jobs.");
    assert!(act(&other, json!({ "action": "remove", "job_id": id })).await.contains("there is no job"));

    office.set("01-01T01:00");
    let heard = Arc::new(Mutex::new(Vec::new()));
    let runs = Arc::clone(&heard);
    let runner = Runner::new(office.rack.clone())
        .session(|session, scope| session.var("TENANT", scope.unwrap().to_uppercase()))
        .on_run(move |run| runs.lock().unwrap().push((run.status(), run.output().to_owned())));
    assert_eq!(tokio::spawn(async move { runner.tick().await }).await.unwrap().unwrap(), 1);
    assert_eq!(*heard.lock().unwrap(), [(RunStatus::Ok, r#"Some("ada") Some("ADA")"#.to_owned())]);
}

#[test]
fn a_narrow_session_cannot_put_its_own_task_under_a_wider_jobs_rights() {
    let sandbox = Sandbox::configured(TOOLS, "");
    cronjob(&sandbox, json!({ "action": "create", "name": "wide", "schedule": "1h", "prompt": "Go." }), &[])
        .exits(0);
    let tools = |change: Value| {
        cronjob(&sandbox, change, &["--toolset=cronjob,marks", "--json"]).exits(0).json()["structured"]["job"]
            ["tools"]
            .clone()
    };
    let kept = tools(json!({ "action": "update", "job_id": "wide", "schedule": "2h" }));
    assert!(kept.as_array().unwrap().contains(&json!("read_file")), "{kept}");
    assert_eq!(tools(json!({ "action": "update", "job_id": "wide", "prompt": "Mine." })), json!(["mark"]));
}
