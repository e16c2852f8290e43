//! A model's text in the middle of a query stops the load.

use super::{assert_clean, assert_found, declaring};

/// The keys of a tool, in which `@s` is a string, `@e` one with an `enum` and `@n` an integer.
fn keys(action: &str) -> String {
    let known = [("s", "{}"), ("e", "{ enum: [a] }"), ("n", "{ type: integer }")];
    let mut action = action.to_owned();
    let mut parameters = Vec::new();
    for (name, schema) in known {
        let mark = format!("@{name}");
        parameters.extend(action.contains(&mark).then(|| format!("{name}: {schema}")));
        action = action.replace(&mark, &format!("{{{{ {name} }}}}"));
    }
    format!("parameters: {{ {} }}, {action}", parameters.join(", "))
}

#[test]
fn a_string_inside_a_query_is_an_error_when_the_file_loads() {
    let url = "method: POST, url: 'https://a.example/'";
    for action in [
        r#"command: [psql, -c, "select * from t where name = '@s'"]"#,
        r#"command: [psql, -Atc, "table @s"]"#,
        r#"command: [psql, "--command=table @s"]"#,
        r#"command: [ionice, -c, "3", psql, -c, "table @s"]"#,
        r#"command: [docker, exec, db, mysql, "-ecall p('@s')"]"#,
        r#"command: [sqlite3, a.db, "pragma table_info(@s)"]"#,
        r#"command: [mongosh, --eval, "db.@s.find()"]"#,
        r#"command: [redis-cli, EVAL, "return '@s'", "0"]"#,
        r#"command: [runner, "delete from t where id = '@s'"]"#,
        r#"command: [psql], stdin: "table @s""#,
        r#"command: [jq, -r, --arg, a, b, ".@s", a.json]"#,
        r#"command: [timeout, "5", yq, eval, '.a | select(. == "@s")']"#,
        r#"command: [gh, pr, list, --jq, ".[].@s"]"#,
        r#"command: [gh, api, graphql, -f, 'query={ user(login: "@s") { id } }']"#,
        r#"command: [curl, -d, '{"q": "@s"}', "https://a.example"]"#,
        r#"command: [cat], stdin: '{"q": "@s"}'"#,
        r#"command: [sh], stdin: "echo @s""#,
        r#"command: [env, python3, "-"], stdin: "@s""#,
        r#"command: [ssh, host], stdin: "@s""#,
        &format!(r#"http: {{ {url}, body: {{ query: 'query {{ user(id: "@s") {{ name }} }}' }} }}"#),
        &format!(r#"http: {{ {url}, query: {{ q: "SELECT Id FROM Account WHERE Name = '@s'" }} }}"#),
        &format!(r#"http: {{ {url}, body: '{{"q": "@s"}}' }}"#),
    ] {
        let keys = keys(action);
        let run = declaring(&keys).run(&["list"]);
        assert!(run.code != 0 && run.stderr.contains("shell-injection"), "{keys}: {}", run.stderr);
    }
    assert_found(&keys(r#"command: [jq, ".@s"]"#), "error shell-injection", "--arg");
}

#[test]
fn a_value_that_is_bound_listed_a_number_or_the_whole_query_is_allowed() {
    let url = "method: POST, url: 'https://a.example/'";
    for action in [
        r#"command: [psql, -c, "select * from @e where id = @n"]"#,
        r#"command: [psql, "--dbname=app_@s", -c, "@s"]"#,
        r#"command: [psql, "--command=@s"]"#,
        r#"command: [psql, -v, "name=Dear @s"], stdin: "select * from t where name = :'name'""#,
        r#"command: [sqlite3, "data/@s.db", "select 1"]"#,
        r#"command: [redis-cli, GET, "user @s"]"#,
        r#"command: [jq, --arg, k, "id-@s", ".[$k]", "data/@s.json"]"#,
        r#"command: [jq, "@s"]"#,
        r#"command: [grep, psql, "logs of @s"]"#,
        r#"command: [sh, -c, cat], stdin: "Dear @s""#,
        r#"command: [ssh, host, cat], stdin: "@s""#,
        &format!(r#"http: {{ {url}, body: {{ text: "Select a plan from @s" }} }}"#),
        &format!(
            r#"http: {{ {url}, body: {{ query: "query($a: ID) {{ u(id: $a) }}", variables: {{ a: "@s" }} }} }}"#
        ),
    ] {
        assert_clean(&keys(action));
    }
}
