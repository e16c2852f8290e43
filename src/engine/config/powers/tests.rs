use proptest::prelude::*;

use super::Powers;
use crate::engine::config::ConfigFile;

const TOOL: &str = "tools: { t: { command: [x], description: A., parameters: { n: { maximum: 5 } } } }";

fn widenings(below: &str, old: &str, new: &str) -> Vec<String> {
    let [below, old, new] = [below, old, new].map(|text| Powers::of_yaml(text, ConfigFile::Tools));
    new.widenings(&old, &below).into_iter().map(|widening| widening.text).collect()
}

#[test]
fn a_tighter_limit_is_harmless_and_its_removal_is_not() {
    for (loose, tight) in [
        ("", "tools: { t: { approval: ask } }"),
        ("tools: { t: { approval: allow } }", ""),
        ("tools: { t: { approval: ask } }", "tools: { t: { approval: deny } }"),
        ("", "tools: { t: { enabled: no } }"),
        ("", "defaults: { rate_limit: 5/min }"),
        ("defaults: { rate_limit: 9/min }", "defaults: { rate_limit: 5/min }"),
        ("workspace: { sandbox: off }", ""),
        ("", "workspace: { sandbox: read-only }"),
        ("", "workspace: { network: false }"),
        ("", "workspace: { writable: [src] }"),
        ("workspace: { writable: [.] }", "workspace: { writable: [src] }"),
        ("workspace: { writable: [., ~/x] }", "workspace: { writable: [.] }"),
        ("commands: { ask: [make] }", "commands: { deny: [make] }"),
        ("commands: { allow: [a, b] }", "commands: { allow: [b] }"),
        ("network: { allow_hosts: [db] }", ""),
        ("workspace: { readable: [~/.ssh] }", ""),
        ("secrets: { ignore: [A] }", ""),
        ("", "secrets: { add: [A] }"),
        ("tools: { t: { requires_env: [KEY] } }", ""),
        ("hooks: { h: { before: [x], tools: [a] } }", "hooks: { h: { before: [x] } }"),
        ("hooks: { h: { before: [x], guard: false } }", "hooks: { h: { before: [x] } }"),
        ("mcp_servers: { s: { command: [x], approval: ask } }", ""),
        ("default: [a, b]", "default: [a]"),
        ("toolsets: { a: { tools: [x] } }", "toolsets: { a: { tools: [x], exclude: [y] } }"),
        (TOOL, ""),
        (TOOL, &TOOL.replace('5', "4")),
        (TOOL, &TOOL.replace("maximum: 5", "maximum: 5, enum: [1]")),
    ] {
        assert_eq!(widenings("", loose, tight), [""; 0], "{tight}");
        assert_ne!(widenings("", tight, loose), [""; 0], "{loose}");
    }
}

#[test]
fn a_description_a_timeout_and_the_layout_change_nothing() {
    let edited = "# Ours.\nx-a: 1\ntools:\n  t:\n    timeout: 5s\n    description: B.\n    command: ['x']\n    \
                  parameters: { n: { description: N., maximum: 5 } }\nhooks:\n";
    assert_eq!(Powers::of_yaml(edited, ConfigFile::Tools), Powers::of_yaml(TOOL, ConfigFile::Tools));
}

#[test]
fn a_limit_counts_if_it_replaces_a_tighter_one_of_another_place() {
    for (below, new) in [
        ("tools: { t: { approval: deny } }", "tools: { t: { approval: ask } }"),
        ("defaults: { approval: deny }", "tools: { t: { approval: ask } }"),
        ("defaults: { enabled: false }", "tools: { t: { enabled: true } }"),
        ("mcp_servers: { s: { approval: deny } }", "tools: { s__t: { approval: ask } }"),
        ("workspace: { sandbox: read-only }", "workspace: { sandbox: workspace }"),
        ("workspace: { writable: [src] }", "workspace: { writable: [.] }"),
        ("hooks: { h: { before: [x] } }", "hooks: { h: null }"),
        ("toolsets: { a: { exclude: [x] } }", "toolsets: { a: { exclude: null } }"),
    ] {
        assert_eq!(widenings(below, "", new).len(), 1, "{new}");
    }
    assert_eq!(widenings("commands: { deny: [a] }", "", "commands: { deny: [b] }"), [""; 0]);
    assert_eq!(
        widenings("toolsets: { a: { exclude: [x] } }", "", "toolsets: { a: { exclude: [y] } }"),
        [""; 0]
    );
}

#[test]
fn a_difference_shows_the_new_value_but_never_a_credential() {
    let new = "mcp_servers: { s: { url: 'https://a', headers: { Authorization: abc } } }";
    assert_eq!(
        widenings("", "hooks: { h: { after: [x] } }", new),
        [
            "`hooks.h.after` is removed",
            "`mcp_servers.s.headers.Authorization` is new",
            "`mcp_servers.s.url` is new: \"https://a\""
        ]
    );
}

#[test]
fn a_dotenv_counts_for_its_hosts_and_not_for_its_credentials() {
    let powers = |password: &str, host: &str| {
        let mut powers = Powers::default();
        powers.add_variable("API_KEY", password);
        powers.add_variable("DB", &format!("pg://u:{password}@{host}/x"));
        powers.add_variable("SHOP", &format!("Server={host};Password={password}-dummy9;"));
        powers
    };
    assert_eq!(powers("old", "b").widenings(&powers("old", "a"), &Powers::default()).len(), 2);
    assert_eq!(powers("old", "a"), powers("new", "a"));
    assert_eq!(
        powers("old", "b").widenings(&powers("old", "a"), &Powers::default())[0].text,
        "`DB` is now pg://b"
    );
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn stored_powers_equal_their_file_and_hold_none_of_its_values(
        key in "(command|env|approval|settings|url|enum|tools)",
        value in "Z[a-z]{12}",
        form in "(V|\\[V\\]|\\{ a: V \\}|\\[V)",
    ) {
        let text = format!("tools: {{ t: {{ {key}: {} }} }}", form.replace('V', &value));
        let powers = Powers::of_yaml(&text, ConfigFile::Tools);
        let stored = serde_json::to_string(&powers).unwrap();
        prop_assert!(!stored.contains(&value));
        prop_assert_eq!(powers.widenings(&serde_json::from_str(&stored).unwrap(), &Powers::default()), []);
        prop_assert_ne!(powers.widenings(&Powers::default(), &Powers::default()), []);
    }
}
