//! Finds credentials that are written in `tools.yaml` rather than read from a variable.

use crate::engine::ext::inspect::Document;
use crate::engine::ext::secrets::{Part, PartOrigin, holds_known_key, is_stand_in, judge};
use crate::engine::ext::variables::{self, Piece};
use crate::{Code, Diagnostic};

/// A shorter value under a credential's name is more often a choice, such as `none`, than a password.
const MIN_LEN: usize = 6;

pub(super) fn find(yaml: &Document, diagnostics: &mut Vec<Diagnostic>) {
    yaml.each_labelled_text(&mut |pointer, label, text| {
        let written = written_part(&variables::as_written(text));
        let is_prose = pointer.ends_with("/description");
        if holds_known_key(&written) || !is_prose && is_written_credential(label, &written) {
            let help = "put it in a variable or in `.env`, write `${NAME}` here, and replace it if this file was ever shared";
            let origin = yaml.at(pointer);
            diagnostics.push(Diagnostic::error(Code::LiteralSecret, origin, "this looks like a credential", help));
        }
    });
}

/// Whether `text`, as the value of something called `label`, spells out a credential.
fn is_written_credential(label: &str, text: &str) -> bool {
    let is_spelt_out = |part: &Part| match part.place {
        _ if part.text.contains(['{', ' ']) => false,
        PartOrigin::UrlPassword => true,
        _ => part.text.len() >= MIN_LEN && !part.text.starts_with(['$', '-']) && !is_stand_in(&part.text),
    };
    judge(label, text).is_some_and(|credential| credential.parts.iter().any(is_spelt_out))
}

/// Returns `text` with each variable replaced by its default, or else by a mark that no secret has.
fn written_part(text: &str) -> String {
    let piece = |piece| match piece {
        Piece::Text(text) => text,
        Piece::Variable { default, .. } => default.unwrap_or("{}"),
    };
    variables::pieces(text).map_or_else(|_| text.to_owned(), |pieces| pieces.into_iter().map(piece).collect())
}
