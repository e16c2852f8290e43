//! Keeps what variables supply to a tool's pinned arguments out of the errors that a model reads.
//!
//! The checks of arguments quote no pinned value. A handler, a server, a hook or an `assess` function may, since none
//! of them knows that the model did not send it.

use std::sync::Arc;

use crate::engine::catalog::Offer;
use crate::engine::config::variables::{self, Piece};
use crate::engine::tool::Vars;
use crate::sys::text::show::excerpt;

impl Offer {
    /// The session's variables, which also mask those in the pinned values of `tool`; `None` if they have none.
    pub(in crate::engine) fn masking_pins(&self, tool: &str) -> Option<Vars> {
        let parameters = &self.catalog.entries.get(tool)?.policy.arguments.0.as_ref()?.parameters;
        let pins = parameters.values().filter_map(|shaped| shaped.value.as_ref());
        let mut hidden: Option<Vars> = None;
        for pin in pins.filter(|pin| variables::any_in(pin)) {
            variables::each_text(&mut pin.clone(), &mut String::new(), &mut |_, text| {
                self.hide_variables_of(text, hidden.get_or_insert_default());
            });
        }
        Some(hidden?.over(Arc::clone(&self.vars)).sealed(&self.catalog.variables))
    }

    fn hide_variables_of(&self, text: &str, hidden: &mut Vars) {
        let whole = variables::expand(text, &self.vars).unwrap_or_default();
        // A message quotes only the start of a long value.
        let start = Some(excerpt(&whole)).filter(|start| *start != whole);
        for piece in variables::pieces(text).unwrap_or_default() {
            let Piece::Variable { name, .. } = piece else { continue };
            let Some(value) = self.vars.get(name) else { continue };
            hidden.set_secret(name.to_owned(), value.to_owned());
            if let Some(start) = &start {
                hidden.set_secret(format!("{name}.start"), start.clone());
            }
        }
    }
}
