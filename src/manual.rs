//! Runs the Rust examples of the manual as doctests.

macro_rules! pages {
    ($($name:ident: $path:literal,)*) => {$(
        #[doc = include_str!(concat!("../", $path))]
        mod $name {}
    )*};
}

pages! {
    agent: "docs/agent.md",
    apis: "docs/apis.md",
    auth: "docs/auth.md",
    architecture: "docs/architecture.md",
    contributing: "docs/contributing.md",
    hermes: "docs/hermes.md",
    reference: "docs/reference.md",
    approval: "docs/approval.md",
    batch: "docs/batch.md",
    execution: "docs/execution.md",
    check: "docs/check.md",
    gate: "docs/gate.md",
    performance: "docs/performance.md",
    arguments: "docs/arguments.md",
    browser: "docs/browser.md",
    builtins: "docs/builtins.md",
    commands: "docs/commands.md",
    serving: "docs/serving.md",
    serving_http: "docs/serving-http.md",
    shaping: "docs/shaping.md",
    skills: "docs/skills.md",
    secrets: "docs/secrets.md",
    security: "docs/security.md",
    terminal: "docs/terminal.md",
    cli: "docs/cli.md",
    configuration: "docs/configuration.md",
    conversations: "docs/conversations.md",
    cron: "docs/cron.md",
    declared_tools: "docs/declared-tools.md",
    formats: "docs/formats.md",
    limits: "docs/limits.md",
    library: "docs/library.md",
    models: "docs/models.md",
    mounting: "docs/mounting.md",
    web: "docs/web.md",
    media: "docs/media.md",
    memory: "docs/memory.md",
    testing: "docs/testing.md",
    tools: "docs/tools.md",
}
