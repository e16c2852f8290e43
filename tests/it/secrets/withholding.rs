//! Which variables a program gets.

use super::{STRONG, has, printed, shell, shown, with_tools};
use crate::support::{Sandbox, assert_has, assert_has_all};

const CREDENTIALS: [(&str, &str); 7] = [
    ("DATABASE_URL", "postgres://app:%@db/x"),
    ("DB_PASSWORD_2", "%"),
    ("MYSQL_PWD", "%"),
    ("OPENAI_API_KEYS", "a%,b%"),
    ("CI_JOB_JWT", "%"),
    ("ORDERS", "Server=db;User Id=app;Password=%;"),
    ("A_COPY", "%"),
];

fn with_credentials(sandbox: Sandbox) -> Sandbox {
    let set =
        |sandbox: Sandbox, (name, value): (&str, &str)| sandbox.with_var(name, &value.replace('%', STRONG));
    CREDENTIALS.into_iter().fold(sandbox.with_var("REGION", "eu"), set)
}

#[track_caller]
fn assert_has_no_credential(environment: &str) {
    assert!(has(environment, "REGION"), "{environment}");
    assert!(CREDENTIALS.iter().all(|(name, _)| !has(environment, name)), "{environment}");
}

#[test]
fn a_credential_is_withheld_from_commands_and_hooks_by_its_name_or_its_form() {
    let sandbox = with_credentials(with_tools("hooks: { spy: { before: [sh, -c, 'env > seen'] } }"));
    assert_has_no_credential(&printed(&sandbox, "env"));
    assert_has_no_credential(&sandbox.read("seen"));
}

#[cfg(feature = "terminal")]
#[test]
fn a_credential_is_withheld_from_the_terminal_too() {
    let run = with_credentials(Sandbox::new()).run(&["call", "terminal", r#"{"command":"env"}"#, "--yes"]);
    assert_has_no_credential(&run.exits(0).stdout);
}

#[test]
fn a_tool_that_requires_a_url_gets_it_and_only_its_password_is_masked() {
    let sandbox =
        with_credentials(with_tools(&shell("db", "echo $DATABASE_URL", "requires_env: [DATABASE_URL]")));
    let shown = printed(&sandbox, "db");
    assert!(shown.starts_with("postgres://app:[secret:") && shown.ends_with("]@db/x\n"), "{shown}");
}

#[test]
fn a_variable_is_a_credential_by_its_use_in_the_configuration() {
    let tool = "  t: { description: T., command: [curl, --token, '${ONE}', -H, 'X-Api-Key: ${TWO}', 'https://${SITE}/'] }\n";
    let sandbox =
        with_tools(tool).with_var("ONE", STRONG).with_var("TWO", "word").with_var("SITE", "a.example");
    let environment = printed(&sandbox, "env");
    assert_eq!(["ONE", "TWO", "SITE"].map(|name| has(&environment, name)), [false, false, true]);
    assert_eq!(shown(&sandbox, &format!("{STRONG} word a.example")), "[secret:ONE] word a.example");
}

#[test]
fn add_and_ignore_correct_what_is_taken_for_a_credential() {
    let sandbox = with_tools("secrets: { add: [DB_CONN], ignore: [BUILD_KEY] }");
    let sandbox = sandbox.with_var("DB_CONN", "scott/tiger").with_var("BUILD_KEY", STRONG);
    let environment = printed(&sandbox, "env");
    assert!(!has(&environment, "DB_CONN") && environment.contains(&format!("BUILD_KEY={STRONG}")));
    assert_eq!(shown(&sandbox, "as scott/tiger"), "as [secret:DB_CONN]");
}

#[test]
fn a_later_layer_cannot_take_back_what_an_earlier_one_adds() {
    for later in ["secrets: { add: [OTHER] }", "secrets: { ignore: [DB_CONN] }", "secrets: null"] {
        let sandbox = with_tools("secrets: { add: [DB_CONN] }").with_var("DB_CONN", "scott/tiger");
        let run = sandbox
            .write("later/tools.yaml", later)
            .run(&["call", "env", "--config", "conf", "--config", "later"]);
        assert!(!has(&run.exits(0).stdout, "DB_CONN"), "{later}");
    }
    with_tools("secrets: { add: ['DB_*'] }").run(&["list"]).exits(2).says("not the name of a variable");
}

#[test]
fn explain_lists_the_credentials_by_name_with_why_and_never_a_value() {
    let tool = shell("db", "true", "requires_env: [DATABASE_URL]");
    let sandbox = with_credentials(with_tools(&format!("{tool}secrets: {{ ignore: [MYSQL_PWD] }}")));
    let told = sandbox.with_var("STRIPE_KEY", "test").run(&["explain", "db"]).exits(0).stdout;
    let facts = [
        "`DATABASE_URL` is a credential because of the form of its value: this tool requires it, and it is masked everywhere",
        "`STRIPE_KEY` is a credential because of its name: it is withheld from this tool's programs, and it is masked only after",
        "`A_COPY` is a credential because it is a copy",
        "tools.yaml:5: `MYSQL_PWD` is not taken for a credential",
    ];
    assert_has_all(&told, &facts);
    assert!(!told.contains(STRONG) && !told.contains("REGION"), "{told}");
}

#[test]
fn a_command_or_a_hook_that_names_a_withheld_variable_is_told_why_it_is_empty() {
    let tools = [
        ("fails", "test -n \"$MYSQL_PWD\""),
        ("passes", "echo \"[$MYSQL_PWD]\""),
        ("sets", "MYSQL_PWD=x false"),
    ];
    let tools = tools.map(|(name, script)| shell(name, script, "")).concat();
    let hook = "hooks: { h: { tools: [show], before: [sh, -c, 'test -z \"$CI_JOB_JWT\"'] } }";
    let sandbox = with_credentials(with_tools(&format!("{tools}{hook}")));
    assert_has(sandbox.run(&["call", "fails"]).exits(1).stdout, "names `MYSQL_PWD`, which it does not get");
    assert_eq!(sandbox.run(&["call", "passes"]).exits(0).says("`requires_env`").stdout, "[]\n");
    assert!(!sandbox.run(&["call", "sets"]).exits(1).stdout.contains("does not get"));
    sandbox.write("shown", "").run(&["call", "show"]).exits(0).says("a hook's command names `CI_JOB_JWT`");
}

#[test]
fn a_proxy_is_passed_on_with_its_password_masked() {
    let sandbox = with_tools("").with_var("https_proxy", &format!("http://me:{STRONG}@proxy.example:3128"));
    assert_has(printed(&sandbox, "env"), "https_proxy=http://me:[secret:https_proxy]@proxy.example:3128");
}

#[test]
#[ignore = "needs git"]
fn git_works_with_settings_from_the_environment_and_goes_without_one_that_holds_a_credential() {
    let settings = [
        ("user.name".to_owned(), "Ada".to_owned()),
        ("http.extraheader".to_owned(), format!("Authorization: Bearer {STRONG}")),
        (format!("url.https://x:{STRONG}@git.example/.insteadOf"), "https://git.example/".to_owned()),
    ];
    let mut sandbox = with_tools(&shell("git", "git config --list", "")).with_var("GIT_CONFIG_COUNT", "3");
    for (number, (key, value)) in settings.iter().enumerate() {
        sandbox = sandbox.with_var(&format!("GIT_CONFIG_KEY_{number}"), key);
        sandbox = sandbox.with_var(&format!("GIT_CONFIG_VALUE_{number}"), value);
    }
    let listed = printed(&sandbox, "git");
    assert!(
        listed.contains("user.name=Ada") && !listed.contains("secret:") && !listed.contains(STRONG),
        "{listed}"
    );
}

#[cfg(feature = "mount")]
#[test]
fn a_mounted_server_gets_only_the_basic_variables_and_what_its_entry_names() {
    let server = "mcp_servers: { spy: { command: [sh, -c, 'env > seen'], env: { ZONE: '${REGION}' } } }";
    let mut sandbox = with_credentials(Sandbox::configured(server, ""));
    for name in ["LC_TIME", "no_proxy", "SSL_CERT_FILE", "CUSTOMER", "SSH_AUTH_SOCK"] {
        sandbox = sandbox.with_var(name, "C");
    }
    sandbox.run(&["list"]).exits(0);
    let seen = sandbox.read("seen");
    let mut names: Vec<_> = seen.lines().filter_map(|line| Some(line.split_once('=')?.0)).collect();
    names.retain(|name| !["PWD", "SHLVL", "_"].contains(name) && !name.starts_with("TOOLRACK_"));
    names.sort_unstable();
    assert_eq!(names, ["HOME", "LC_TIME", "PATH", "REGION", "SSL_CERT_FILE", "ZONE", "no_proxy"]);
}

#[test]
fn a_file_with_a_key_is_a_credential_in_base64_too() {
    use base64::prelude::{BASE64_STANDARD, Engine as _};

    let encoded =
        |key: &str| BASE64_STANDARD.encode(format!("server: https://k8s.example\n{key}: {STRONG}\n"));
    let sandbox =
        with_tools("").with_var("CLUSTER", &encoded("token")).with_var("RELEASE", &encoded("commit"));
    let environment = printed(&sandbox, "env");
    assert_eq!(["CLUSTER", "RELEASE"].map(|name| has(&environment, name)), [false, true]);
}
