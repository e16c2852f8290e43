//! Where an image comes from: a file, the web or a data URL.

use std::path::PathBuf;
use std::time::Duration;

use percent_encoding::percent_decode_str;
use reqwest::Url;
use tokio::sync::Mutex;

use super::blocking;
use super::picture::Picture;
use crate::sys::text::show::excerpt;
use crate::tools::file::whole::{Concerns, Readable};
use crate::tools::net::Guard;
use crate::tools::net::fetch::{Wanted, fetch};
use crate::{Context, Error, Result, Verdict};

const MAX_MIB: usize = 50;

/// The request names the formats, since a server that is offered anything tends to choose AVIF.
const WANTED: Wanted = Wanted {
    accept: "image/png, image/jpeg, image/webp, image/gif, */*;q=0.1",
    max_mib: MAX_MIB,
    timeout: Duration::from_secs(60),
};

enum Source {
    File(Readable),
    /// A URL on the web, or a data URL.
    Url(String),
}

/// The images that one call names, each with its name for messages.
pub(super) struct Sources {
    all: Vec<(String, Source)>,
    pub(super) verdict: Verdict,
}

/// This lock is held while an image is decoded, so that a session has the pixels of only one in memory.
#[derive(Default)]
struct DecodeLock;

impl Sources {
    pub(super) fn of<'a>(given: impl IntoIterator<Item = &'a str>, ctx: &Context) -> Self {
        let guard = Guard::of(ctx);
        let mut paths = Concerns::default();
        let mut refusals = Vec::new();
        let mut all = Vec::new();
        for given in given {
            all.push(match path_of(given) {
                Some(path) => (excerpt(given), Source::File(paths.reading(&path.to_string_lossy(), ctx))),
                None if data_of(given).is_some() => ("the data URL".into(), Source::Url(given.into())),
                None => {
                    refusals.extend(guard.denial(given));
                    (excerpt(given), Source::Url(given.to_owned()))
                }
            });
        }
        let verdict =
            if refusals.is_empty() { paths.verdict() } else { Verdict::deny(refusals.join("; and ")) };
        Self { all, verdict }
    }

    pub(super) fn count(&self) -> usize {
        self.all.len()
    }

    /// Loads each image, in a form that providers take.
    pub(super) async fn load(self, ctx: &Context) -> Result<Vec<Picture>> {
        ctx.ensure_approved(&self.verdict)?;
        let mut pictures = Vec::new();
        for (name, source) in self.all {
            let picture = source.load(ctx).await;
            pictures.push(picture.map_err(|why| Error::new(format!("cannot use {name}: {why}")))?);
        }
        Ok(pictures)
    }
}

impl Source {
    async fn load(self, ctx: &Context) -> Result<Picture> {
        let bytes = match self {
            Self::File(file) => blocking(|| file.read(MAX_MIB)).await?,
            Self::Url(url) => download(&url, ctx).await?,
        };
        let turn = ctx.shared::<Mutex<DecodeLock>>().lock_owned().await;
        blocking(move || {
            let _turn = turn;
            Picture::fitted(bytes)
        })
        .await
    }
}

/// The file that `given` names, unless it is a URL of another kind than `file:`.
pub(super) fn path_of(given: &str) -> Option<PathBuf> {
    let scheme = given.trim().split_once("://").map(|(scheme, _)| scheme);
    match scheme.filter(|scheme| scheme.chars().all(|c| c.is_ascii_alphanumeric())) {
        Some(scheme) if scheme.eq_ignore_ascii_case("file") => Url::parse(given).ok()?.to_file_path().ok(),
        Some(_) => None,
        None => data_of(given).is_none().then(|| given.into()),
    }
}

/// Returns what follows `data:` in a data URL.
fn data_of(url: &str) -> Option<&str> {
    let (scheme, rest) = url.trim().split_at_checked(5)?;
    scheme.eq_ignore_ascii_case("data:").then_some(rest)
}

/// Returns the bytes of a data URL, or fetches any other URL through the guard. The type that it claims is
/// ignored.
pub(super) async fn download(url: &str, ctx: &Context) -> Result<Vec<u8>> {
    let Some(data) = data_of(url) else {
        return Ok(fetch(url, &WANTED, &mut (), ctx).await?.bytes);
    };
    let (header, body) = data.split_once(',').ok_or("it has no comma; write data:image/png;base64,DATA")?;
    let body: Vec<u8> = percent_decode_str(body).collect();
    if header.to_ascii_lowercase().ends_with(";base64") { from_base64(body) } else { Ok(body) }
}

pub(super) fn from_base64(text: Vec<u8>) -> Result<Vec<u8>> {
    crate::sys::text::show::from_base64(text)
        .map_err(|cause| Error::new(format!("its base64 is damaged or cut off ({cause})")))
}
