//! A body in the syntax that its `Content-Type` promises. A file in it is read only once the call has been let through.

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;

use reqwest::header::{CONTENT_TYPE, HeaderValue};
use serde_json::{Map, Value};

use super::style::{self, Pair};
use super::{Syntax, Uploads, url};
use crate::sources::writing::{self, Writing};
use crate::sys::http::Request;
use crate::sys::ids::unguessable;
use crate::sys::json::verbatim;
use crate::sys::text::show::excerpt;
use crate::{Context, Error, Result, Verdict};

/// This is the same in every request that does not hold it, so that a recorded test can be run again.
const BOUNDARY: &str = "toolrack-boundary-4f1c9a7e";

pub(super) enum Payload {
    Whole(Content),
    Parts(Vec<Part>),
}

pub(super) enum Content {
    Text(String),
    /// A path as a model gave it.
    File(String),
}

pub(super) struct Part {
    name: String,
    media_type: Option<String>,
    content: Content,
}

impl Payload {
    pub(super) fn raw(value: &Value, writing: &Writing) -> Result<Self> {
        Ok(Self::Whole(if writing.is_file {
            file("body", value)?
        } else {
            Content::Text(writing::text(value))
        }))
    }

    pub(super) fn written(body: &Value, syntax: Syntax, fields: &BTreeMap<String, Writing>) -> Result<Self> {
        let object = body.as_object().filter(|_| !verbatim::is_stand_in(body));
        let text = match (syntax, object, body) {
            (Syntax::Multipart, Some(object), _) => return parts(object, fields).map(Self::Parts),
            (Syntax::Form, Some(object), _) => form(object, fields)?,
            (Syntax::Text, _, Value::String(text)) => text.clone(),
            (Syntax::Json | Syntax::Text, ..) => verbatim::to_string(body),
            (Syntax::Form | Syntax::Multipart | Syntax::Unsupported, ..) => {
                return Err(Error::new(
                    "the tool's `body` cannot be sent as its `Content-Type`: change one of them",
                ));
            }
        };
        Ok(Self::Whole(Content::Text(text)))
    }

    fn files(&self) -> Vec<&str> {
        let contents = match self {
            Self::Whole(content) => vec![content],
            Self::Parts(parts) => parts.iter().map(|part| &part.content).collect(),
        };
        contents
            .into_iter()
            .filter_map(|content| if let Content::File(path) = content { Some(&**path) } else { None })
            .collect()
    }

    /// Judges the reading of its files.
    pub(super) fn verdict(&self, ctx: &Context) -> Result<Verdict> {
        let files = self.files();
        Ok(if files.is_empty() { Verdict::allow() } else { (uploads()?.judge)(&files, ctx) })
    }

    /// Makes it the body of `request`, with the type that suits it unless that has one.
    pub(super) async fn put_in(self, request: &mut Request, ctx: &Context) -> Result<()> {
        let paths: Vec<_> = self.files().into_iter().map(str::to_owned).collect();
        let mut files = Vec::new();
        if !paths.is_empty() {
            let (read, ctx) = (uploads()?.read, ctx.clone());
            files =
                tokio::task::spawn_blocking(move || read(&paths, &ctx)).await.map_err(Error::internal)??;
        }
        let stated = request.headers.get(CONTENT_TYPE).and_then(|kind| kind.to_str().ok());
        let (media_type, bytes) = match self {
            Self::Whole(Content::Text(text)) => {
                (stated.unwrap_or("application/json").to_owned(), text.into_bytes())
            }
            Self::Whole(Content::File(path)) => (stated.unwrap_or(type_of(&path)).to_owned(), files.concat()),
            Self::Parts(parts) => {
                let kind = stated.and_then(|kind| kind.split(';').next()).unwrap_or_default();
                let (boundary, bytes) = multipart(parts, files);
                (format!("{kind}; boundary={boundary}"), bytes)
            }
        };
        let invalid =
            |_| Error::new(format!("`{}` cannot be sent as a `Content-Type`", excerpt(&media_type)));
        request.headers.insert(CONTENT_TYPE, HeaderValue::try_from(&media_type).map_err(invalid)?);
        request.body = Some(bytes.into());
        Ok(())
    }
}

fn uploads() -> Result<Uploads> {
    crate::UPLOADS.ok_or_else(|| {
        Error::new("it would upload a file, and this build of toolrack lacks the cargo feature `files`")
    })
}

fn file(name: &str, path: &Value) -> Result<Content> {
    let not_text = || Error::invalid_arguments(format!("`{}` has to be the path of a file", excerpt(name)));
    path.as_str().map(|path| Content::File(path.to_owned())).ok_or_else(not_text)
}

fn type_of(path: &str) -> &'static str {
    mime_guess::from_path(path).first_raw().unwrap_or("application/octet-stream")
}

/// Writes one field in its style. Its keys may not stand for another of the fields.
fn pairs(name: &str, object: &Map<String, Value>, fields: &BTreeMap<String, Writing>) -> Result<Vec<Pair>> {
    let pairs = style::pairs(name, &object[name], fields.get(name).unwrap_or(&Writing::default()))?;
    style::keep_apart(name, &pairs, object.keys().chain(fields.keys()).map(String::as_str))?;
    Ok(pairs)
}

fn form(object: &Map<String, Value>, fields: &BTreeMap<String, Writing>) -> Result<String> {
    let mut encoded = Vec::new();
    for name in object.keys() {
        encoded.extend(pairs(name, object, fields)?.iter().map(|pair| pair.encoded(url::encode)));
    }
    Ok(encoded.join("&"))
}

fn parts(object: &Map<String, Value>, fields: &BTreeMap<String, Writing>) -> Result<Vec<Part>> {
    let plain = Writing::default();
    let mut parts = Vec::new();
    for (name, value) in object.iter().filter(|(_, value)| !value.is_null()) {
        let writing = fields.get(name).unwrap_or(&plain);
        if writing.is_styled() && !writing.is_file {
            for pair in pairs(name, object, fields)? {
                parts.push(Part {
                    content: Content::Text(pair.unencoded()?),
                    name: pair.name,
                    media_type: None,
                });
            }
            continue;
        }
        let items = value.as_array().filter(|_| writing.is_file || !style::is_json(writing));
        for item in
            items.map_or(std::slice::from_ref(value), Vec::as_slice).iter().filter(|item| !item.is_null())
        {
            let is_nested = (item.is_object() || item.is_array()) && !verbatim::is_stand_in(item);
            let content = match item {
                _ if writing.is_file => file(name, item)?,
                _ if style::is_json(writing) => Content::Text(verbatim::to_string(item)),
                _ => Content::Text(writing::text(item)),
            };
            let media_type =
                writing.media_type.clone().or_else(|| is_nested.then(|| "application/json".into()));
            parts.push(Part { name: name.clone(), media_type, content });
        }
    }
    Ok(parts)
}

/// Returns the boundary and the body. `files` has the bytes of each part that is a file, in order.
fn multipart(parts: Vec<Part>, files: Vec<Vec<u8>>) -> (String, Vec<u8>) {
    // These are the escapes that browsers write in a name.
    let quoted =
        |name: &str| name.replace('"', "%22").replace('\r', "%0D").replace('\n', "%0A").replace('\\', "%5C");
    let mut files = files.into_iter();
    let written = parts.into_iter().map(|Part { name, media_type, content }| {
        let mut head = format!("Content-Disposition: form-data; name=\"{}\"", quoted(&name));
        let (media_type, bytes) = match content {
            Content::Text(text) => (media_type, text.into_bytes()),
            Content::File(path) => {
                let file_name = Path::new(&path).file_name().unwrap_or_default().to_string_lossy();
                head += &format!("; filename=\"{}\"", quoted(&file_name));
                (media_type.or_else(|| Some(type_of(&path).to_owned())), files.next().unwrap_or_default())
            }
        };
        head.extend(media_type.map(|kind| format!("\r\nContent-Type: {}", kind.replace(['\r', '\n'], ""))));
        (head, bytes)
    });
    let written: Vec<_> = written.collect();
    let is_held = written.iter().any(|(_, bytes)| memchr::memmem::find(bytes, BOUNDARY.as_bytes()).is_some());
    let boundary =
        if is_held { format!("toolrack-{}{}", unguessable(), unguessable()) } else { BOUNDARY.to_owned() };
    let mut body = Vec::new();
    for (head, bytes) in written {
        body.extend(format!("--{boundary}\r\n{head}\r\n\r\n").into_bytes());
        body.extend(bytes);
        body.extend(b"\r\n");
    }
    body.extend(format!("--{boundary}--\r\n").into_bytes());
    (boundary, body)
}

impl fmt::Display for Content {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Text(text) => f.write_str(text),
            Self::File(path) => write!(f, "<the file {path:?}>"),
        }
    }
}

impl fmt::Display for Payload {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Whole(content) => content.fmt(f),
            Self::Parts(parts) => {
                let shown = |Part { name, content, .. }: &Part| match content {
                    Content::Text(text) => format!("{name}={text:?}"),
                    file => format!("{name}={file}"),
                };
                f.write_str(&parts.iter().map(shown).collect::<Vec<_>>().join(" "))
            }
        }
    }
}
