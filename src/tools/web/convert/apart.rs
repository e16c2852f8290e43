//! Decides which conversions run in a process of their own, and what they may use there.
//!
//! The crates that read PDF and HTML have no limits on memory, and a few bytes can ask them for gigabytes in
//! many ways. So every PDF is read apart, and so is all HTML that is not small.

use std::sync::{PoisonError, RwLock};
use std::time::Duration;

use reqwest::Url;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{ConvertError, IsCancelled, Page, html};
use crate::sys::process::{Allowance, Stopped, Worker};

/// The limits of the `html` module keep a page of this many bytes within some tens of megabytes.
pub(super) const SMALL_BYTES: usize = 256 << 10;

/// This is held for reading while HTML is converted in this process, and for writing during a fork. That
/// conversion takes global locks, which would stay locked for ever in a copy that was made meanwhile.
static FORKING: RwLock<()> = RwLock::new(());

/// Returns what a conversion may use under the settings `max_mib` and `timeout`.
pub(in crate::tools::web) fn allowance(max_mib: usize, timeout: Duration) -> Allowance {
    let page = max_mib.max(20).saturating_mul(1 << 20);
    // A page of a PDF that never ends must leave time for the others.
    Allowance { memory: page.saturating_mul(8), message: page, silence: timeout / 3 }
}

pub(super) fn start<M: Serialize + DeserializeOwned>(
    allowance: Allowance,
    work: impl FnOnce(&mut dyn FnMut(M)),
) -> Result<Worker<M>, ConvertError> {
    let _forking = FORKING.write().unwrap_or_else(PoisonError::into_inner);
    Worker::start(allowance, work).map_err(|error| ConvertError::NoProcess(error.to_string()))
}

/// Converts HTML. If that stops the worker, it tries again with the first third, and so on.
pub(super) fn convert_html(
    whole: &str,
    url: &Url,
    allowance: Allowance,
    is_cancelled: IsCancelled,
) -> Result<Page, ConvertError> {
    // The page comes in one message, which has all of the conversion's time.
    let allowance = Allowance { silence: Duration::MAX, ..allowance };
    let mut part = whole;
    let mut stopped = None;
    let mut page = loop {
        if part.len() <= SMALL_BYTES {
            let _converting = FORKING.read().unwrap_or_else(PoisonError::into_inner);
            break html::convert(part, url, is_cancelled)?;
        }
        let mut worker = start(allowance, |send| send(html::convert(part, url, &|| false)))?;
        match worker.receive(is_cancelled) {
            Ok(converted) => break converted?,
            Err(Stopped::Cancelled) => return Err(ConvertError::Cancelled),
            Err(why) => {
                stopped = Some(why);
                part = &part[..part.floor_char_boundary(part.len() / 3)];
            }
        }
    };
    if let Some(why) = stopped {
        let (read, all) = (part.len() >> 10, whole.len() >> 10);
        page.notes.insert(
            0,
            format!("only the first {read} of its {all} KiB were read, because reading more {why}"),
        );
    }
    Ok(page)
}
