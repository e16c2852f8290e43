//! A model that answers at once: streamed Chat Completions on the loopback interface.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

/// It makes one call in each reply but the last, which repeats all the results.
#[derive(Clone, Copy)]
pub struct Script {
    pub tool: &'static str,
    pub arguments: &'static str,
    pub turns: usize,
}

impl Script {
    /// Serves until the process ends, and gives the base URL.
    pub fn serve(self) -> Result<String> {
        let listener = TcpListener::bind("127.0.0.1:0")?;
        let url = format!("http://{}/v1", listener.local_addr()?);
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                // A connection that fails shows in its client's answer.
                std::thread::spawn(move || self.converse(&stream));
            }
        });
        Ok(url)
    }

    fn converse(self, mut stream: &TcpStream) -> Result<()> {
        stream.set_nodelay(true)?;
        let call = |turn| {
            let function = json!({ "name": self.tool, "arguments": self.arguments });
            let call =
                json!({ "index": 0, "id": format!("call_{turn}"), "type": "function", "function": function });
            response(&json!({ "role": "assistant", "tool_calls": [call] }), "tool_calls")
        };
        let (calls, mut requests) = ((1..self.turns).map(call).collect::<Vec<_>>(), BufReader::new(stream));
        while let Some(body) = next_body(&mut requests)? {
            // Its own time counts against both sides, so only the last request is parsed.
            match calls.get(body.matches("\"tool_call_id\"").count()) {
                Some(call) => stream.write_all(call.as_bytes())?,
                None => stream.write_all(answer(&body)?.as_bytes())?,
            }
        }
        Ok(())
    }
}

fn next_body(requests: &mut impl BufRead) -> Result<Option<String>> {
    let (mut line, mut length) = (String::new(), 0);
    while line != "\r\n" {
        line.clear();
        if requests.read_line(&mut line)? == 0 {
            return Ok(None);
        }
        if let Some((name, value)) = line.split_once(':')
            && name.eq_ignore_ascii_case("content-length")
        {
            length = value.trim().parse()?;
        }
    }
    Ok(Some(std::io::read_to_string(Read::take(requests, length))?))
}

fn answer(body: &str) -> Result<String> {
    let request: Value = serde_json::from_str(body)?;
    ensure!(request["stream"] == true, "the client does not stream");
    let messages = request["messages"].as_array().context("the request has no messages")?;
    let results = messages.iter().filter(|message| message["role"] == "tool");
    let results: Vec<_> = results.filter_map(|message| message["content"].as_str()).collect();
    Ok(response(&json!({ "role": "assistant", "content": results.join(" ") }), "stop"))
}

fn response(delta: &Value, finish: &str) -> String {
    let event = |choices: Value, usage: Value| {
        let chunk = json!({ "id": "reply", "object": "chat.completion.chunk", "created": 0, "model": "m", "choices": choices, "usage": usage });
        format!("data: {chunk}\n\n")
    };
    let events = [
        event(json!([{ "index": 0, "delta": delta, "finish_reason": null }]), Value::Null),
        event(json!([{ "index": 0, "delta": {}, "finish_reason": finish }]), Value::Null),
        event(json!([]), json!({ "prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 15 })),
        "data: [DONE]\n\n".into(),
    ]
    .concat();
    format!(
        "HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ncontent-length: {}\r\n\r\n{events}",
        events.len()
    )
}
