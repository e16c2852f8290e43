//! An HTTP server on loopback that answers with any bytes. The library's own tests include this file too.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};

/// Answers each request on a thread of its own, and remembers them all.
pub(crate) struct Mock {
    /// `127.0.0.1` and its port.
    pub(crate) host: String,
    requests: Arc<Mutex<Vec<String>>>,
}

impl Mock {
    /// `answer` gets how many requests came before, and the whole of this one, with `\xff` for a byte that is not UTF-8.
    pub(crate) fn new(answer: impl Fn(usize, &str) -> Vec<u8> + Send + Sync + 'static) -> Self {
        let (listener, answer) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::new(answer));
        let mock = Self { host: listener.local_addr().unwrap().to_string(), requests: Arc::default() };
        let requests = Arc::clone(&mock.requests);
        std::thread::spawn(move || {
            for stream in listener.incoming() {
                let (mut stream, mut request) = (BufReader::new(stream.unwrap()), String::new());
                while stream.read_line(&mut request).unwrap() > 2 {}
                let length =
                    request.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
                let mut body = Vec::new();
                (&mut stream).take(length.unwrap_or(0)).read_to_end(&mut body).unwrap();
                for chunk in body.utf8_chunks() {
                    request += &format!("{}{}", chunk.valid(), chunk.invalid().escape_ascii());
                }
                let (mut requests, answer) = (requests.lock().unwrap(), Arc::clone(&answer));
                let count = requests.len();
                requests.push(request.clone());
                // The client may have had enough.
                std::thread::spawn(move || stream.get_mut().write_all(&answer(count, &request)));
            }
        });
        mock
    }

    pub(crate) fn url(&self, path: &str) -> String {
        format!("http://{}{path}", self.host)
    }

    pub(crate) fn requests(&self) -> Vec<String> {
        self.requests.lock().unwrap().clone()
    }
}

/// `head` is the status and any headers.
pub(crate) fn response(head: &str, body: impl AsRef<[u8]>) -> Vec<u8> {
    let (head, body) = (head.replace('\n', "\r\n"), body.as_ref());
    [
        format!("HTTP/1.1 {head}\r\ncontent-length: {}\r\nconnection: close\r\n\r\n", body.len()).as_bytes(),
        body,
    ]
    .concat()
}
