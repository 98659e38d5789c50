//! State, for `show` and `state show`.

use terrane_addr::ResourceInstance;
use terrane_diag::Result;
use terrane_review::{StateReview, StoredEntry};

use super::deposed_label;
use super::diff::{Keys, Page, Position};
use crate::escape::one_line;
use crate::style::Style;

pub fn state(review: &StateReview<'_>, style: Style) -> Result<String> {
    let (state, mut page) = (review.state, Page::new(style, false));
    if state.instances.is_empty() && state.outputs.is_empty() {
        return Ok("The state is empty.\n".to_owned());
    }
    for address in state.instances.keys() {
        page.instance(address, &review.objects(address, style.disclosure())?);
    }
    if !state.outputs.is_empty() {
        page.push(if page.out.is_empty() { "Outputs:\n\n" } else { "\n\nOutputs:\n\n" });
    }
    for output in review.outputs(style.disclosure()) {
        page.entries(&[output], Keys::Attributes, Position { depth: 0, whole: true }, false);
    }
    Ok(page.out)
}

/// The current object of an instance, and its deposed ones. The state must have it.
pub fn instance(address: &ResourceInstance, review: &StateReview<'_>, style: Style) -> Result<String> {
    let mut page = Page::new(style, false);
    page.instance(address, &review.objects(address, style.disclosure())?);
    Ok(page.out)
}

impl Page {
    fn instance(&mut self, address: &ResourceInstance, objects: &[StoredEntry<'_>]) {
        for object in objects {
            if !self.out.is_empty() {
                self.push("\n");
            }
            let is_tainted = object.is_tainted && object.deposed.is_none();
            let label = if is_tainted { " (tainted)" } else { &deposed_label(object.deposed) };
            self.out.extend([&one_line(&format!("# {address}:{label}")), "\n"]);
            self.resource(&address.resource, &object.diff, true);
        }
    }
}
