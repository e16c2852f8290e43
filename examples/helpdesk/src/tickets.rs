//! Five tools. They are at home in the toolset `tickets`, after this module.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use toolrack::{Context, Error, Result, tool};

/// One company's tickets. Clones share them, as those of a database pool would.
#[derive(Clone, Default)]
pub struct Desk(Arc<Mutex<Vec<Ticket>>>);

#[toolrack::data]
#[derive(Clone)]
pub struct Customer {
    /// Their full name.
    pub name: String,
    /// Where replies go.
    #[schemars(pattern(r"^[^@ ]+@[^@ ]+$"))]
    pub email: String,
}

#[toolrack::data]
#[derive(Clone, Copy, Default)]
#[serde(rename_all = "lowercase")]
pub enum Priority {
    Low,
    #[default]
    Normal,
    Urgent,
}

#[toolrack::data]
#[derive(Clone)]
pub struct Ticket {
    pub id: usize,
    pub subject: String,
    pub customer: Customer,
    pub priority: Priority,
    pub replies: Vec<Reply>,
    pub closed: bool,
}

#[toolrack::data]
#[derive(Clone)]
pub struct Reply {
    pub from: String,
    pub text: String,
}

impl Desk {
    /// Open a ticket for a customer's problem.
    #[tool]
    pub fn open_ticket(
        &self,
        /// The problem, in one line.
        #[arg(min = 1, max = 200)]
        subject: String,
        /// Who has it.
        customer: Customer,
        /// How soon it needs an answer.
        #[arg(default)]
        priority: Priority,
    ) -> String {
        let mut tickets = self.tickets();
        let id = tickets.len() + 1;
        tickets.push(Ticket { id, subject, customer, priority, replies: Vec::new(), closed: false });
        format!("Opened ticket {id}.")
    }

    /// List the open tickets, oldest first.
    #[tool(read_only)]
    pub fn list_tickets(
        &self,
        /// Only those with this text in their subject.
        about: Option<String>,
    ) -> String {
        let about = about.unwrap_or_default().to_lowercase();
        let tickets = self.tickets();
        let lines: Vec<_> = tickets
            .iter()
            .filter(|ticket| !ticket.closed && ticket.subject.to_lowercase().contains(&about))
            .map(|ticket| format!("{}: {}", ticket.id, ticket.subject))
            .collect();
        if lines.is_empty() { "No open ticket was found.".into() } else { lines.join("\n") }
    }

    /// Read a ticket, with its customer and its replies.
    #[tool(read_only)]
    pub fn read_ticket(
        &self,
        /// The ticket's number.
        id: usize,
    ) -> Result<Ticket> {
        Ok(find(&mut self.tickets(), id)?.clone())
    }

    /// Add a reply to an open ticket.
    #[tool(requires_env = ["SUPPORT_ADDRESS"])]
    pub fn reply(
        &self,
        /// The ticket's number.
        id: usize,
        /// What to tell the customer.
        #[arg(min = 1)]
        text: String,
        ctx: &Context,
    ) -> Result<String> {
        // From the session, so each tenant has its own. Without it, a model is not offered this tool.
        let from = ctx.var("SUPPORT_ADDRESS").ok_or("SUPPORT_ADDRESS is not set")?.to_owned();
        let mut tickets = self.tickets();
        let ticket = find(&mut tickets, id)?;
        if ticket.closed {
            return Err(Error::new(format!("ticket {id} is closed: open a new one")));
        }
        ticket.replies.push(Reply { from, text });
        Ok(format!("Replied to {}.", ticket.customer.name))
    }

    /// Close a ticket whose problem is solved.
    #[tool]
    pub fn close_ticket(
        &self,
        /// The ticket's number.
        id: usize,
    ) -> Result<String> {
        find(&mut self.tickets(), id)?.closed = true;
        Ok(format!("Closed ticket {id}."))
    }

    fn tickets(&self) -> MutexGuard<'_, Vec<Ticket>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn find(tickets: &mut [Ticket], id: usize) -> Result<&mut Ticket> {
    let ticket = tickets.iter_mut().find(|ticket| ticket.id == id);
    ticket.ok_or_else(|| Error::new(format!("there is no ticket {id}")))
}
