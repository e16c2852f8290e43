//! `sessions`: the stored conversations.

use std::path::Path;

use super::console::{self, Stop};
use crate::StoreError;
use crate::agent::{Conversation, Conversations};

const TITLE_LEN: usize = 60;

#[derive(clap::Args)]
pub(super) struct Flags {
    #[command(subcommand)]
    action: Option<Action>,
    /// Use the conversations of this scope, not those that have none
    #[arg(long, value_name = "NAME", global = true)]
    scope: Option<String>,
    /// List as a JSON array
    #[arg(long, global = true)]
    json: bool,
    /// List at most this many
    #[arg(long, value_name = "N", global = true)]
    limit: Option<usize>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Show the conversations, the latest first; this is the default
    List,
    /// Print conversations with their messages, as JSON Lines
    Export {
        /// Their ids, or the starts of them
        #[arg(value_name = "ID", required_unless_present = "all")]
        ids: Vec<String>,
        /// All of the scope, the latest first
        #[arg(long, conflicts_with = "ids")]
        all: bool,
    },
    /// Remove conversations, and overwrite their text
    Delete {
        /// Their ids, or the starts of them
        #[arg(value_name = "ID", required = true)]
        ids: Vec<String>,
    },
}

pub(super) fn run(flags: &Flags, data_dir: &Path) -> Result<(), Stop> {
    let store = Conversations::open(data_dir, flags.scope.as_deref())?;
    let limit = flags.limit.unwrap_or(usize::MAX);
    match &flags.action {
        None | Some(Action::List) => list(&store.list(limit)?, flags)?,
        Some(Action::Export { all: true, .. }) => {
            for listed in store.list(limit)? {
                match store.export(&listed.id) {
                    // The conversation has been deleted since it was listed.
                    Err(StoreError::NoSuchConversation { .. }) => {}
                    export => console::print_json(&export?)?,
                }
            }
        }
        Some(_) if flags.limit.is_some() => {
            return Err(Stop::unusable("`--limit` goes with `list` and `export --all`, not with ids"));
        }
        Some(Action::Export { ids, .. }) => {
            for id in whole_ids(&store, ids)? {
                console::print_json(&store.export(&id)?)?;
            }
        }
        Some(Action::Delete { ids }) => {
            for id in whole_ids(&store, ids)? {
                console::tell("deleted", store.delete(&id)?);
            }
        }
    }
    Ok(())
}

/// Gives each whole id once. All are looked up first, so that a mistake in one leaves nothing half done.
fn whole_ids(store: &Conversations, ids: &[String]) -> Result<indexmap::IndexSet<String>, StoreError> {
    ids.iter().map(|id| Ok(store.part(id, 0..=0)?.0.id)).collect()
}

fn list(conversations: &[Conversation], flags: &Flags) -> Result<(), Stop> {
    if flags.json {
        return console::print_json(&conversations);
    }
    if conversations.is_empty() && flags.limit != Some(0) {
        console::note("no conversation is stored in this scope");
    }
    let line = |conversation: &Conversation| {
        let Conversation { id, source, .. } = conversation;
        let details = format!("{}  {source:<5} {:>13}", conversation.when(), conversation.length());
        console::one_line(&format!("{id}  {details}  {}", conversation.title(TITLE_LEN))) + "\n"
    };
    console::print(&conversations.iter().map(line).collect::<String>())
}
