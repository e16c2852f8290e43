//! `registry!` finds tools wherever the compiler finds modules.

use toolrack::{Context, Rack, Withheld, tool};

mod flat;
mod folder;
#[path = "discovery/elsewhere.rs"]
mod moved;

mod inline {
    pub(crate) mod deep;
}

mod r#type {
    use toolrack::tool as llm_tool;

    /// In a module and a function named by keywords, under another name for the attribute.
    #[llm_tool]
    async fn r#match(r#in: u8) -> u8 {
        r#in
    }
}

#[cfg(not(test))]
mod never_built {
    /// Left out.
    #[toolrack::tool]
    fn left_out() {}
}

#[cfg(not(test))]
#[rustfmt::skip]
mod has_no_file;

/// At the registry's own level.
#[tool]
fn beside() {}

/// One of two that are never built together.
#[tool]
#[cfg(test)]
fn either() -> &'static str {
    "test"
}

/// The other.
#[cfg(not(test))]
#[tool]
fn either() -> &'static str {
    "not test"
}

/// A tool only under a condition.
#[cfg_attr(test, tool(name = "re-named"))]
fn conditional() {}

pub(crate) struct Shop {
    stock: u32,
}

toolrack::registry!(Tools);

mod narrower {
    /// Alone in its registry.
    #[toolrack::tool(toolset = "own")]
    fn only() {}

    toolrack::registry!(pub(super) Few);
}

async fn rack() -> Rack {
    Rack::builder().tools(Tools).state(Shop { stock: 4 }).build().await.unwrap()
}

#[tokio::test]
async fn tools_are_found_in_every_kind_of_module_and_get_its_name_as_their_toolset() {
    let rack = rack().await;
    let homes: Vec<_> =
        rack.tool_names().iter().map(|name| format!("{name} {}", rack.toolset_of(name).unwrap())).collect();
    let expected = [
        "beside discovery",
        "either discovery",
        "in_child child",
        "in_deep deep",
        "in_moved moved",
        "in_tools default",
        "match type",
        "only own",
        "opening_hours flat",
        "re-named discovery",
        "stock flat",
    ];
    assert_eq!(homes, expected);
}

#[tokio::test]
async fn a_tool_that_a_cfg_leaves_out_is_listed_as_not_compiled_in() {
    let all = rack().await.availability();
    let tool = all.iter().find(|tool| tool.name() == "left_out").unwrap();
    assert_eq!((tool.withheld(), tool.toolset()), (Some(Withheld::NotCompiled), "never_built"));
    assert_eq!(tool.reason().unwrap(), "it is not compiled in: it needs cfg(not(test))");
    assert!(all.iter().find(|tool| tool.name() == "either").unwrap().is_offered());
}

#[tokio::test]
async fn a_method_gets_its_receiver_from_the_state() {
    let session = rack().await.session().open().await.unwrap();
    assert_eq!(session.call("stock", r#"{"less":1}"#).await.content(), "3");
    assert_eq!(session.call("opening_hours", "").await.content(), "9 to 5");
}

#[tokio::test]
async fn a_registry_can_be_called_directly_with_its_arguments_still_checked() {
    let ctx = Context::test();
    let call =
        async |name, text| Tools.call(name, text, &ctx).await.map(|output| output.content().to_owned());
    assert_eq!(call("either", "").await.unwrap(), "test");
    for text in [r#"{"in":7}"#, r#" { "\u0069n" : 7 } "#, r#"{"in":"7",}"#, r#"{"in":7,"in":7}"#] {
        assert_eq!(call("match", text).await.unwrap(), "7", "{text}");
    }
    for text in
        [r#"{"in":256}"#, r#"{"in":7,"out":1}"#, r#"{"in":7,"in":8}"#, r#"{"in":7} x"#, r#"{"in":7"#, "{}"]
    {
        assert!(call("match", text).await.is_err(), "{text}");
    }
    assert_eq!(
        call("mtach", "").await.unwrap_err().message(),
        "there is no tool called `mtach`; did you mean `match`?"
    );
}

#[test]
fn the_id_enum_maps_names_both_ways() {
    assert_eq!(ToolsId::from_name("re-named"), Some(ToolsId::ReNamed));
    assert!(ToolsId::ALL.iter().all(|id| ToolsId::from_name(id.name()) == Some(*id)));
    assert_eq!(narrower::FewId::ALL, [narrower::FewId::Only]);
}

#[tokio::test]
async fn registries_combine_under_a_prefix_and_a_name_used_twice_is_an_error() {
    toolrack::registry!(Listed = [beside, folder::tools::in_tools]);

    let rack = Rack::builder().tools(Tools).tools(Listed.prefix("billing")).build().await.unwrap();
    assert_eq!(rack.toolset_of("billing_in_tools").unwrap(), "billing");
    let session = rack.session().toolsets(["billing"]).open().await.unwrap();
    assert!(session.call("billing_in_tools", "").await.is_ok());

    let error = Rack::builder().tools(Tools).tools(Listed).build().await.unwrap_err().to_string();
    assert!(error.starts_with("two tools are called `beside`, at tests/it/discovery.rs:"), "{error}");
}
