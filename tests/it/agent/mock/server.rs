//! The mock's HTTP, written by hand so that it can drop or stall a connection anywhere.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;

use serde_json::{Value, json};
use toolrack::Format;

use super::{Kind, Scripted, Seen, Shared, history, render};

pub(super) fn serve(listener: &TcpListener, shared: &Arc<Shared>) {
    let connections = listener.incoming().flatten().take_while(|_| !shared.closed.is_released());
    for (number, stream) in connections.enumerate() {
        let shared = Arc::clone(shared);
        // An error only means that the client has gone.
        std::thread::spawn(move || converse(stream, number, &shared));
    }
}

fn converse(stream: TcpStream, connection: usize, shared: &Shared) -> io::Result<()> {
    stream.set_nodelay(true)?;
    let mut stream = BufReader::new(stream);
    loop {
        let seen = request(&mut stream, connection)?;
        let body: Value = serde_json::from_str(&seen.body).unwrap();
        let is_known = seen.target == render::target(shared.format);
        let mut log = shared.seen.lock().unwrap();
        let number = log.len();
        log.push(seen);
        drop(log);
        shared.grown.notify_all();

        let refuse = |status, message| Scripted::status(status, json!({ "error": { "message": message } }));
        let reply = match history::verify(shared.format, &body) {
            _ if !is_known => refuse(404, "there is no such path or model".to_owned()),
            Err(flaw) => refuse(400, flaw),
            Ok(()) => (shared.script)(&body, number),
        };
        reply.gate.iter().for_each(super::Gate::wait);
        stream.get_mut().write_all(response(&reply, shared.format).as_bytes())?;
        match reply.kind {
            Kind::Broken => return Ok(()),
            Kind::Stalled => return stream.read_to_end(&mut Vec::new()).map(drop),
            _ => {}
        }
    }
}

fn request(stream: &mut BufReader<TcpStream>, connection: usize) -> io::Result<Seen> {
    let mut lines = stream.lines();
    let first = lines.next().ok_or(io::ErrorKind::UnexpectedEof)??;
    let header =
        |line: String| line.split_once(": ").map(|(name, value)| (name.to_lowercase(), value.to_owned()));
    let headers = lines.map_while(|line| header(line.ok()?)).collect();
    let mut seen =
        Seen { target: first.split(' ').nth(1).unwrap().into(), headers, body: String::new(), connection };
    let mut body =
        vec![0; seen.header("content-length").ok_or(io::ErrorKind::UnexpectedEof)?.parse().unwrap()];
    stream.read_exact(&mut body)?;
    seen.body = String::from_utf8(body).unwrap();
    Ok(seen)
}

fn response(reply: &Scripted, format: Format) -> String {
    let mut headers: String =
        reply.headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
    if !headers.contains("retry-after") {
        headers += "retry-after: 0\r\n";
    }
    let at_once = |status: u16, body: &str| {
        format!(
            "HTTP/1.1 {status} Scripted\r\n{headers}content-type: application/json\r\ncontent-length: {}\r\n\r\n{body}",
            body.len()
        )
    };
    let render::Rendered { mut opening, closing, whole } = render::reply(reply, format);
    match &reply.kind {
        Kind::Status(status, body) => return at_once(*status, body),
        Kind::Overflow => return at_once(400, &render::overflow(format).to_string()),
        Kind::Whole if reply.is_plain => return at_once(200, &whole),
        Kind::Whole => {
            opening.extend(closing.into_iter().chain((format == Format::OpenAi).then(|| "[DONE]".into())))
        }
        Kind::Failing => opening.push(render::failure(format).to_string()),
        Kind::Broken | Kind::Stalled => {}
    }
    let mut text =
        "HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked\r\n\r\n".to_owned();
    for data in opening {
        let name = serde_json::from_str::<Value>(&data)
            .ok()
            .and_then(|event| Some(format!("event: {}\n", event["type"].as_str()?)));
        let event = format!("{}data: {data}\n\n", name.unwrap_or_default());
        text += &format!("{:x}\r\n{event}\r\n", event.len());
    }
    if matches!(reply.kind, Kind::Whole | Kind::Failing) { text + "0\r\n\r\n" } else { text }
}
