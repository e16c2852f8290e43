//! Refuses the plainest streams that fill the memory, and forms that never end, before pdf-extract meets
//! them. The worker would survive neither, and only a few workers are started for one document.

use std::io::{self, Read};
use std::iter::successors;

use flate2::bufread::DeflateDecoder;
use pdf_extract::content::Content;
use pdf_extract::{Dictionary, Document, Object, ObjectId, Stream};

use super::drawing;

/// The limit for one decompressed stream, and for all the streams that one page draws.
const MAX_BYTES: usize = 16 << 20;

/// An LZW stream is not measured. One of this size cannot grow beyond some 150 MB.
const MAX_LZW: usize = 64 << 10;

const MAX_FILTERS: usize = 3;
const MAX_ANCESTORS: usize = 64;
const MAX_FORM_DEPTH: usize = 12;

/// Drawing a form counts as at least this many bytes, since its fonts may be read again.
const FORM_COST: usize = 256;

/// The key that marks a stream which was emptied for its size.
const REFUSED: &[u8] = b"ToolrackRefused";

/// Empties a stream that is too large, or an image, whose pixels pdf-extract would take for commands.
pub(super) fn empty_if_unsafe(object: &mut Object) {
    let Object::Stream(stream) = object else { return };
    if !stream.dict.get(b"Subtype").and_then(Object::as_name).is_ok_and(|name| name == b"Image") {
        if fits(stream) {
            return;
        }
        stream.dict.set(REFUSED, true);
    }
    stream.set_plain_content(Vec::new());
}

fn fits(stream: &Stream) -> bool {
    let filters = stream.filters().unwrap_or_default();
    let mut decoded = None;
    for (step, &filter) in (1..).zip(&filters) {
        let input: &Vec<u8> = decoded.as_ref().unwrap_or(&stream.content);
        let fits = match filter {
            b"FlateDecode" => inflates_within(input, MAX_BYTES),
            b"LZWDecode" => input.len() <= MAX_LZW,
            _ => input.len() <= MAX_BYTES,
        };
        if !fits || step > MAX_FILTERS {
            return false;
        } else if step < filters.len() {
            let mut layer = Stream::new(stream.dict.clone(), input.clone());
            layer.dict.set("Filter", Object::Name(filter.to_vec()));
            decoded = Some(layer.decompressed_content().unwrap_or_default());
        }
    }
    true
}

/// Tells whether a zlib stream gives at most `limit` bytes, up to its end or its first error. The output is
/// not kept. Like pdf-extract, this accepts a damaged header.
pub(super) fn inflates_within(zlib: &[u8], limit: usize) -> bool {
    const BEST_RATIO: usize = 1032;
    if zlib.len() <= limit / BEST_RATIO {
        return true;
    }
    let mut output = DeflateDecoder::new(zlib.get(2..).unwrap_or_default()).take(limit as u64 + 1);
    // An error only ends the count, since pdf-extract will report it.
    io::copy(&mut output, &mut io::sink()).ok();
    output.limit() > 0
}

/// Returns a page's commands without its drawing, unless they or their forms are past the limits.
pub(super) fn commands_of_page(document: &Document, id: ObjectId) -> Option<Vec<u8>> {
    let ancestors =
        successors(document.get_dictionary(id).ok(), |page| dictionary(document, page, b"Parent"));
    let ancestors: Vec<_> = ancestors.take(MAX_ANCESTORS + 1).collect();
    if ancestors.len() > MAX_ANCESTORS {
        return None;
    }
    let mut walker = FormWalker { document, budget: MAX_BYTES };
    let mut commands = Vec::new();
    for part in document.get_page_contents(id) {
        if let Ok(stream) = document.get_object(part).and_then(Object::as_stream) {
            commands.extend(walker.decompress(stream)?);
            commands.push(b'\n');
        }
    }
    let resources = ancestors.iter().find_map(|page| dictionary(document, page, b"Resources"));
    let commands = drawing::remove(&commands);
    walker.follow(&commands, resources, 0)?;
    Some(commands)
}

/// Goes through the forms of a page as pdf-extract will, and counts their bytes.
struct FormWalker<'a> {
    document: &'a Document,
    budget: usize,
}

impl<'a> FormWalker<'a> {
    fn decompress(&mut self, stream: &Stream) -> Option<Vec<u8>> {
        let commands = stream.decompressed_content().unwrap_or_else(|_| stream.content.clone());
        self.budget = self.budget.checked_sub(commands.len() + FORM_COST)?;
        (!stream.dict.has(REFUSED)).then_some(commands)
    }

    fn follow(&mut self, commands: &[u8], resources: Option<&'a Dictionary>, depth: usize) -> Option<()> {
        if memchr::memmem::find(commands, b"Do").is_none() {
            return Some(());
        } else if depth == MAX_FORM_DEPTH {
            return None;
        }
        let operations = Content::decode(commands).ok()?.operations;
        for operation in operations.iter().filter(|operation| operation.operator == "Do") {
            let forms = dictionary(self.document, resources?, b"XObject")?;
            let name = operation.operands.first()?.as_name().ok()?;
            let form = forms.get_deref(name, self.document).and_then(Object::as_stream).ok()?;
            let commands = self.decompress(form)?;
            let own_resources = dictionary(self.document, &form.dict, b"Resources");
            self.follow(&commands, own_resources.or(resources), depth + 1)?;
        }
        Some(())
    }
}

fn dictionary<'a>(document: &'a Document, within: &'a Dictionary, key: &[u8]) -> Option<&'a Dictionary> {
    within.get_deref(key, document).and_then(Object::as_dict).ok()
}
