//! A loopback server that gives set replies in order, and keeps the requests.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::mpsc::{Receiver, channel};

pub(super) struct Server {
    pub(super) url: String,
    requests: Receiver<String>,
}

/// A reply from its status with any header lines after it, and its body.
pub(super) fn reply(head: &str, body: impl AsRef<[u8]>) -> Vec<u8> {
    let head = format!("HTTP/1.1 {}\r\nConnection: close\r\n\r\n", head.replace('\n', "\r\n"));
    [head.as_bytes(), body.as_ref()].concat()
}

impl Server {
    pub(super) fn new(replies: impl IntoIterator<Item = Vec<u8>>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let replies = Vec::from_iter(replies);
        let (sender, requests) = channel();
        std::thread::spawn(move || {
            for (reply, stream) in replies.into_iter().zip(listener.incoming()) {
                let mut reader = BufReader::new(stream.unwrap());
                let mut request = String::new();
                while reader.read_line(&mut request).unwrap() > 2 {}
                let length =
                    request.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
                reader.by_ref().take(length.unwrap_or(0)).read_to_string(&mut request).unwrap();
                sender.send(request.replace("\r\n", "\n")).unwrap();
                // A client that has had enough hangs up.
                reader.get_mut().write_all(&reply).ok();
            }
        });
        Self { url, requests }
    }

    /// The requests since this was last asked.
    pub(super) fn requests(&self) -> Vec<String> {
        self.requests.try_iter().collect()
    }
}
