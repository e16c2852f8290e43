//! A scripted model on this machine, which speaks any provider's format.

mod history;
mod render;
mod server;

use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Condvar, Mutex};

use serde_json::{Value, json};
use toolrack::Format;
use toolrack::agent::Model;

pub(crate) const PROVIDERS: [Format; 4] =
    [Format::OpenAi, Format::OpenAiResponses, Format::Anthropic, Format::Gemini];

/// It runs on threads of its own. Like a real provider, it answers 400 to a history in which a call
/// lacks its result or an id repeats; the script is not asked about such a request.
pub(crate) struct Mock {
    shared: Arc<Shared>,
    address: String,
}

type Script = dyn Fn(&Value, usize) -> Scripted + Send + Sync;

struct Shared {
    format: Format,
    script: Box<Script>,
    seen: Mutex<Vec<Seen>>,
    grown: Condvar,
    closed: Gate,
}

/// One request.
#[derive(Clone)]
pub(crate) struct Seen {
    pub(crate) target: String,
    /// With their names in lower case.
    pub(crate) headers: Vec<(String, String)>,
    pub(crate) body: String,
    /// The number of the connection that it came on.
    pub(crate) connection: usize,
}

/// Holds replies back until it is released.
#[derive(Clone, Default)]
pub(crate) struct Gate(Arc<(Mutex<bool>, Condvar)>);

/// What the model does with one request.
#[derive(Clone, Default)]
pub(crate) struct Scripted {
    text: String,
    /// Each one's id, name and arguments.
    calls: Vec<(String, String, String)>,
    /// Its text, and its signature.
    reasoning: Option<(String, String)>,
    usage: Option<(u64, u64)>,
    is_cut_off: bool,
    /// Whether it comes as one JSON value, and not as a stream.
    is_plain: bool,
    kind: Kind,
    headers: Vec<(String, String)>,
    gate: Option<Gate>,
}

#[derive(Clone, Default)]
enum Kind {
    #[default]
    Whole,
    Status(u16, String),
    Overflow,
    /// These three stop just before the provider would say that the reply is whole.
    Broken,
    Stalled,
    Failing,
}

impl Mock {
    /// `script` gets each request's body, and its number from 0.
    pub(crate) fn start(
        format: Format,
        script: impl Fn(&Value, usize) -> Scripted + Send + Sync + 'static,
    ) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap().to_string();
        let (seen, grown, closed) = Default::default();
        let shared = Arc::new(Shared { format, script: Box::new(script), seen, grown, closed });
        let served = Arc::clone(&shared);
        std::thread::spawn(move || server::serve(&listener, &served));
        Self { shared, address }
    }

    /// One reply for each request, in order, and then a 400.
    pub(crate) fn script(format: Format, replies: Vec<Scripted>) -> Self {
        let ended = Scripted::status(400, json!({ "error": { "message": "the mock's script has ended" } }));
        Self::start(format, move |_, number| replies.get(number).unwrap_or(&ended).clone())
    }

    pub(crate) fn url(&self) -> String {
        let has_version = matches!(self.shared.format, Format::OpenAi | Format::OpenAiResponses);
        format!("http://{}{}", self.address, if has_version { "/v1" } else { "" })
    }

    pub(crate) fn flags(&self) -> Vec<String> {
        ["--provider", &self.shared.format.to_string(), "--model", "m", "--base-url", &self.url()]
            .map(Into::into)
            .into()
    }

    pub(crate) fn model(&self) -> Model {
        Model::new().provider(self.shared.format).name("m").base_url(self.url())
    }

    pub(crate) fn seen(&self) -> Vec<Seen> {
        self.shared.seen.lock().unwrap().clone()
    }

    /// The bodies of the requests so far.
    pub(crate) fn requests(&self) -> Vec<Value> {
        self.seen().iter().map(|seen| serde_json::from_str(&seen.body).unwrap()).collect()
    }

    /// Blocks until this many requests have come.
    #[track_caller]
    pub(crate) fn wait_for(&self, count: usize) {
        let (seen, patience) = (self.shared.seen.lock().unwrap(), std::time::Duration::from_secs(60));
        let came =
            self.shared.grown.wait_timeout_while(seen, patience, |seen| seen.len() < count).unwrap().0.len();
        assert!(came >= count, "only {came} of {count} requests came");
    }
}

impl Drop for Mock {
    fn drop(&mut self) {
        self.shared.closed.release();
        // This wakes the listener.
        TcpStream::connect(&self.address).ok();
    }
}

impl Seen {
    pub(crate) fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(known, _)| known == name).map(|(_, value)| &**value)
    }
}

impl Gate {
    pub(crate) fn release(&self) {
        *self.0.0.lock().unwrap() = true;
        self.0.1.notify_all();
    }

    fn is_released(&self) -> bool {
        *self.0.0.lock().unwrap()
    }

    fn wait(&self) {
        drop(self.0.1.wait_while(self.0.0.lock().unwrap(), |is_released| !*is_released));
    }
}

impl Scripted {
    pub(crate) fn text(text: impl Into<String>) -> Self {
        Self::default().with_text(text)
    }

    /// Each with its id, name and arguments. Gemini leaves an empty id out.
    pub(crate) fn calls(calls: &[(&str, &str, Value)]) -> Self {
        calls.iter().fold(Self::default(), |reply, (id, name, arguments)| {
            reply.with_call(id, name, &arguments.to_string())
        })
    }

    /// Any status and body. A 200 is sent as it is, too. A retry is asked to come at once.
    pub(crate) fn status(code: u16, body: impl ToString) -> Self {
        Self { kind: Kind::Status(code, body.to_string()), ..Self::default() }
    }

    /// The provider's way to say that the request does not fit in the context.
    pub(crate) fn overflow() -> Self {
        Self { kind: Kind::Overflow, ..Self::default() }
    }

    /// A reply that begins, says nothing, and never ends.
    pub(crate) fn stall() -> Self {
        Self::default().stalled()
    }

    pub(crate) fn with_text(self, text: impl Into<String>) -> Self {
        Self { text: text.into(), ..self }
    }

    /// One more call, with its arguments as text, which only Gemini needs to be JSON.
    pub(crate) fn with_call(mut self, id: &str, name: &str, arguments: &str) -> Self {
        self.calls.push((id.into(), name.into(), arguments.into()));
        self
    }

    pub(crate) fn with_reasoning(self, text: &str, signature: &str) -> Self {
        Self { reasoning: Some((text.into(), signature.into())), ..self }
    }

    /// The default is 10 and 5.
    pub(crate) fn with_usage(self, input: u64, output: u64) -> Self {
        Self { usage: Some((input, output)), ..self }
    }

    pub(crate) fn with_header(mut self, name: &str, value: &str) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }

    /// It ends at the output limit.
    pub(crate) fn cut_off(self) -> Self {
        Self { is_cut_off: true, ..self }
    }

    /// The connection drops after the text and the calls.
    pub(crate) fn broken(self) -> Self {
        Self { kind: Kind::Broken, ..self }
    }

    /// Nothing more comes after the text and the calls.
    pub(crate) fn stalled(self) -> Self {
        Self { kind: Kind::Stalled, ..self }
    }

    /// An error event comes after the text and the calls.
    pub(crate) fn failing(self) -> Self {
        Self { kind: Kind::Failing, ..self }
    }

    /// It comes as one JSON value, as from a server that does not stream.
    pub(crate) fn plain(self) -> Self {
        Self { is_plain: true, ..self }
    }

    /// Nothing is sent until `gate` is released.
    pub(crate) fn held(self, gate: &Gate) -> Self {
        Self { gate: Some(gate.clone()), ..self }
    }

    /// The JSON of each event of the whole reply, or of its one value if it is plain.
    pub(crate) fn events(&self, format: Format) -> Vec<String> {
        let rendered = render::reply(self, format);
        if self.is_plain { vec![rendered.whole] } else { [rendered.opening, rendered.closing].concat() }
    }
}
