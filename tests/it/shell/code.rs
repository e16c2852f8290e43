use serde_json::json;
use toolrack::{Answer, ApprovalRequest, Outcome, Status};

use super::{Desk, first_line};
use crate::support::assert_ends;

const UNASKED: &str = "tools: { execute_code: { approval: allow } }";

impl Desk {
    async fn script(&self, code: &str) -> Outcome {
        self.call("execute_code", json!({ "code": code })).await
    }
}

#[tokio::test]
#[ignore = "needs python3"]
async fn a_script_calls_tools_and_only_what_it_prints_comes_back() {
    let desk = Desk::new(UNASKED).await;
    desk.place.write("a.txt", "alpha\nbeta\n").write("json.py", "raise SystemExit(9)");
    let code = "import pathlib, tools
from hermes_tools import write_file
text = tools.read_file(path='a.txt')
write_file(pathlib.Path('b.txt'), 'é' * 100_000)
print(text.splitlines()[1], __name__)";
    assert_eq!(desk.script(code).await.content(), "2|beta __main__\n");
    assert_eq!(desk.place.read("b.txt"), "é".repeat(100_000));
    assert_eq!(desk.script("pass").await.content(), "[the script printed nothing]");
}

#[tokio::test]
#[ignore = "needs python3"]
async fn a_script_needs_approval_by_default_and_so_do_its_calls_that_would() {
    assert_eq!(Desk::new("").await.script("print(1)").await.status(), Status::Denied);

    let only_scripts = async |request: ApprovalRequest| match request.tool() {
        "execute_code" => Answer::Once,
        tool => Answer::No(format!("not {tool}")),
    };
    let desk =
        Desk::with("tools: { read_file: { approval: ask } }", |session| session.approver(only_scripts)).await;
    let code = "import tools\ntry: tools.read_file('a')\nexcept tools.ToolError as error: print(error.status, error)";
    assert_eq!(desk.script(code).await.content(), "denied Error: the call is denied: not read_file\n");
}

#[tokio::test]
#[ignore = "needs python3"]
async fn a_disabled_tool_stays_disabled_and_no_script_starts_another() {
    let desk = Desk::with(UNASKED, |session| session.toolsets(["code_execution"])).await;
    let code = "import tools
for name in ['read_file', 'terminal', 'execute_code', 'nothing']:
    try: getattr(tools, name)()
    except tools.ToolError as error: print(error.kind)";
    assert_eq!(desk.script(code).await.content(), "not_offered\nnot_offered\nnot_offered\nunknown_tool\n");
}

#[tokio::test]
#[ignore = "needs python3"]
async fn a_failure_shows_the_scripts_own_lines() {
    let desk = Desk::new(UNASKED).await;
    let outcome = desk.script("import tools\nprint('before')\ntools.read_file(path='missing')").await;
    let content = outcome.content();
    assert!(
        content.starts_with("before\nTraceback")
            && content.contains("line 3, in <module>\n    tools.read_file("),
        "{content}"
    );
    assert!(
        !content.contains("<string>") && content.ends_with("Error: the script exited with code 1"),
        "{content}"
    );
    assert!(desk.script("def (").await.content().contains("SyntaxError"));
}

#[tokio::test]
#[ignore = "needs python3"]
async fn calls_time_and_output_have_limits() {
    let limits = "{ approval: allow, timeout: 5s, max_output: 400, settings: { max_calls: 8 } }";
    let desk = Desk::new(&format!("tools: {{ execute_code: {limits} }}")).await;
    let code = "import tools, concurrent.futures as f
def echo(n):
    try: return tools.terminal(f'echo {n}').split()[0] == str(n)
    except tools.ToolError: return False
print(sum(f.ThreadPoolExecutor(4).map(echo, range(10))))";
    assert_eq!(
        desk.script(code).await.content(),
        "8\n[a script may make 8 tool calls, so 2 of its calls did not run]"
    );
    assert!(desk.script("print('x' * 9999)").await.content().contains("9600 of 10000 bytes left out"));

    let outcome =
        desk.script("import os, tools\nprint(os.getpid())\ntools.terminal('echo $$ >inner; sleep 90')").await;
    assert_eq!(outcome.status(), Status::Timeout);
    assert_ends(first_line(outcome.content()));
    assert_ends(&desk.place.read("inner"));
}

#[tokio::test]
#[ignore = "needs python3"]
async fn a_script_gets_its_own_calls_results_whole_and_what_it_prints_of_untrusted_ones_is_marked() {
    let desk =
        Desk::new("tools: { execute_code: { approval: allow }, read_file: { untrusted: true } }").await;
    let code = "import signal, tools
def stop(*_): raise TimeoutError
signal.signal(signal.SIGALRM, stop)
try: tools.terminal('kill -ALRM %d; sleep 0.2; echo first' % __import__('os').getpid())
except TimeoutError: print(len(tools.terminal('seq 100000').splitlines()))";
    assert_eq!(desk.script(code).await.content(), "100001\n");

    desk.place.write("a.txt", "one\n");
    let outcome = desk
        .script("import tools; tools.patch('a.txt', 'one', '1'); print(tools.read_file('a.txt')[:3])")
        .await;
    assert!(
        outcome.content().starts_with("<untrusted") && outcome.content().contains("\n1|1\n"),
        "{}",
        outcome.content()
    );
}

#[tokio::test]
#[ignore = "needs python3"]
async fn a_script_gets_a_commands_value_without_the_note_on_its_stderr() {
    let tools = "tools:
  execute_code: { approval: allow }
  rows: { description: Lists., read_only: true, command: [sh, -c, 'echo [1,2]; echo 2 rows skipped >&2'] }";
    let desk = Desk::new(tools).await;
    assert!(desk.ok("rows", json!({})).await.contains("2 rows skipped"));
    assert_eq!(desk.script("import tools\nprint(repr(tools.rows()))").await.content(), "'[1,2]\\n'\n");
}
