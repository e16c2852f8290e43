//! Keeps from the reader what no `catch_unwind` would survive: streams that fill the memory, and
//! references that lead it round in circles until the stack overflows.

use std::iter::successors;

use pdf_extract::content::Content;
use pdf_extract::{Dictionary, Document, Object, ObjectId, Stream};

use super::inflate;

/// For one stream when it is decompressed, and for all that one page draws.
const MAX_BYTES: usize = 16 << 20;

/// LZW is not measured. This much of it cannot grow beyond some 150 MB.
const MAX_LZW: usize = 64 << 10;

const MAX_FILTERS: usize = 3;
const MAX_ANCESTORS: usize = 64;
const MAX_FORM_DEPTH: usize = 12;

/// What drawing a form costs at least, since its fonts may be read anew.
const FORM_COST: usize = 256;

/// The key that marks a stream which was emptied for its size.
const REFUSED: &[u8] = b"ToolrackRefused";

/// Empties a stream that is too large, or an image, whose pixels the reader would take for commands.
pub(super) fn defuse(object: &mut Object) {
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
            b"FlateDecode" => inflate::fits(input, MAX_BYTES),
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

/// `Some` if reading the page comes to an end, within the limits.
pub(super) fn admit(document: &Document, id: ObjectId) -> Option<()> {
    let lineage = successors(document.get_dictionary(id).ok(), |page| dictionary(document, page, b"Parent"));
    let lineage: Vec<_> = lineage.take(MAX_ANCESTORS + 1).collect();
    if lineage.len() > MAX_ANCESTORS {
        return None;
    }
    let (mut drawing, mut commands) = (Drawing { document, room: MAX_BYTES }, Vec::new());
    for part in document.get_page_contents(id) {
        if let Ok(stream) = document.get_object(part).and_then(Object::as_stream) {
            commands.extend(drawing.open(stream)?);
            commands.push(b'\n');
        }
    }
    let resources = lineage.iter().find_map(|page| dictionary(document, page, b"Resources"));
    drawing.follow(&commands, resources, 0)
}

/// Goes through the forms of a page as the reader will.
struct Drawing<'a> {
    document: &'a Document,
    room: usize,
}

impl<'a> Drawing<'a> {
    fn open(&mut self, stream: &Stream) -> Option<Vec<u8>> {
        let commands = stream.decompressed_content().unwrap_or_else(|_| stream.content.clone());
        self.room = self.room.checked_sub(commands.len() + FORM_COST)?;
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
            let commands = self.open(form)?;
            self.follow(
                &commands,
                dictionary(self.document, &form.dict, b"Resources").or(resources),
                depth + 1,
            )?;
        }
        Some(())
    }
}

fn dictionary<'a>(document: &'a Document, within: &'a Dictionary, key: &[u8]) -> Option<&'a Dictionary> {
    within.get_deref(key, document).and_then(Object::as_dict).ok()
}
