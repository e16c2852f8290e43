//! What a command may take of the machine, tried with small limits and small programs.

use std::fs::File;
use std::time::{Duration, SystemTime};

use serde_json::{Value, json};

use crate::support::{Run, Sandbox, assert_has, assert_has_all, reply, wait_until};

fn limited(tool: &str, limits: &str) -> Sandbox {
    Sandbox::configured(&format!("tools: {{ {tool}: {{ settings: {{ limits: {{ {limits} }} }} }} }}"), "")
}

fn call(sandbox: &Sandbox, tool: &str, arguments: Value) -> Run {
    sandbox.run(&["call", tool, &arguments.to_string(), "--yes"])
}

fn run(sandbox: &Sandbox, command: &str) -> Run {
    call(sandbox, "terminal", json!({ "command": command }))
}

/// Runs `calls` of `terminal` in one session, and gives what each said.
fn session(sandbox: &Sandbox, calls: &[Value]) -> Vec<String> {
    let replies: String = calls.iter().map(|call| reply(&[("terminal", call.clone())]).to_string()).collect();
    let answers = sandbox.pipe(&["exec", "--toolset", "all", "--yes"], replies).exits(0).json_lines();
    answers.iter().map(|messages| messages[0]["content"].as_str().unwrap().to_owned()).collect()
}

/// A command that holds `mib` of memory for a minute, since nothing reads what `dd` has to write.
fn holding(mib: u32) -> String {
    format!("dd if=/dev/zero bs={mib}M count=1 iflag=fullblock | sleep 60")
}

#[test]
fn a_command_that_takes_too_much_memory_is_killed_even_outside_its_group() {
    let sandbox = limited("terminal", "memory_mib: 40");
    let hold = holding(64);
    for command in [hold.clone(), format!("setsid -w sh -c '{hold}'"), format!("ulimit -x 9; {hold}")] {
        let said = run(&sandbox, &format!("echo begun; {command}")).exits(1).stdout;
        assert_has_all(&said, &["begun", "the limit is 40 MiB", "`limits.memory_mib`", "of `terminal`"]);
    }
}

#[test]
fn memory_that_forked_processes_share_counts_once() {
    let command = "printf -v kept %8000000s; for n in $(seq 30); do (sleep 2; :) & done; wait; echo done";
    assert_has(run(&limited("terminal", "memory_mib: 100"), command).exits(0).stdout, "done");
}

#[test]
#[ignore = "needs python3"]
fn a_script_has_limits_too_and_may_reserve_more_than_it_uses() {
    let sandbox = limited("execute_code", "memory_mib: 60, processes: 20");
    let script = |code: &str| {
        call(&sandbox, "execute_code", json!({ "code": format!("import mmap, threading, time\n{code}") }))
    };
    script("kept = mmap.mmap(-1, 1 << 30, flags=mmap.MAP_PRIVATE)\ntime.sleep(1)").exits(0);
    let said = script("kept = b'x' * (100 << 20)\ntime.sleep(60)").exits(1).stdout;
    assert_has_all(&said, &["the limit is 60 MiB", "of `execute_code`"]);
    let threads = "for _ in range(30): threading.Thread(target=time.sleep, args=[60]).start()";
    assert_has(script(threads).exits(1).stdout, "the limit is 20");
}

#[test]
fn a_command_that_starts_too_many_processes_is_killed() {
    let sandbox = limited("terminal", "processes: 10");
    run(&sandbox, "for n in $(seq 5); do sleep 1 & done; wait").exits(0);
    let said = run(&sandbox, "for n in $(seq 20); do sleep 60 & done; wait").exits(1).stdout;
    assert_has_all(&said, &["processes and threads, and the limit is 10", "`limits.processes`"]);
}

#[test]
fn a_sessions_commands_count_together_and_the_largest_is_killed() {
    let sandbox = limited("terminal", "memory_mib: 100");
    let large = format!("echo $$ > large; {}", holding(70));
    let wait = "until [ -s large ] && ! kill -0 $(cat large) 2>&-; do sleep 0.05; done; sleep 1";
    let said = session(
        &sandbox,
        &[
            json!({ "command": large, "background": true }),
            json!({ "command": holding(45), "background": true }),
            json!({ "command": wait }),
        ],
    )
    .concat();
    assert_has_all(&said, &["`echo $$ > large;", "was killed", "the limit is 100 MiB"]);
    assert_eq!(said.matches("was killed").count(), 1, "{said}");
}

#[test]
fn a_command_that_eats_into_a_disks_reserve_is_killed_and_an_idle_one_is_not() {
    // No disk has a petabyte free, so all of this one is its reserve.
    let sandbox = limited("terminal", "free_disk_mib: 1000000000");
    let fill = "for n in $(seq 100); do head -c 4M /dev/urandom >> large; sleep 0.1; done";
    let said = session(
        &sandbox,
        &[
            json!({ "command": "sleep 600", "background": true }),
            json!({ "command": fill }),
            json!({ "command": "rm large; echo tidied" }),
        ],
    );
    assert_has_all(&said[1], &["was filling up", "1000000000 MiB have to stay", "`limits.free_disk_mib`"]);
    assert_has(&said[2], "tidied");
    assert_eq!(said.concat().matches("was killed").count(), 1, "{said:?}");
}

#[test]
fn a_misspelt_limit_or_a_limit_of_nothing_is_an_error() {
    for limits in ["memory: 5", "processes: 0", "memory_mib: 0"] {
        limited("terminal", limits).run(&["check"]).exits(1);
    }
}

#[test]
fn the_caches_that_were_used_longest_ago_go_first_with_a_warning() {
    let sandbox = Sandbox::new().with_var("TOOLRACK_CACHE_MIB", "5");
    let all = sandbox.dir().with_file_name(".cache/toolrack");
    let names = ["000000000000000a", "000000000000000b", "000000000000000c", "not-a-project"];
    let bytes: Vec<_> =
        std::iter::repeat_with(|| getrandom::u64().unwrap().to_le_bytes()).take(1 << 18).collect();
    for (hour, name) in (1..).zip(names) {
        sandbox.write(all.join(name).join("session-0/file"), bytes.concat());
        let time = SystemTime::UNIX_EPOCH + Duration::from_secs(hour * 3600);
        File::open(all.join(name)).unwrap().set_modified(time).unwrap();
    }
    let in_use = File::open(all.join(names[0]).join("session-0")).unwrap();
    wait_until(|| in_use.try_lock().is_ok());

    let warned = run(&sandbox, "true").exits(0).stderr;
    assert_has_all(&warned, &[names[1], "the limit of 5 MiB", "TOOLRACK_CACHE_MIB"]);
    assert_eq!(names.map(|name| all.join(name).exists()), [true, false, true, true]);
}
