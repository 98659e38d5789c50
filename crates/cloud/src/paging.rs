//! Following a listing from page to page.

use std::collections::HashSet;

use crate::{Error, Result};

/// A page has up to a thousand objects.
const MAX_PAGES: usize = 10_000;

/// `page` takes the token of a page, and gives that of the next if there is one.
pub(crate) fn each_page(mut page: impl FnMut(Option<&str>) -> Result<Option<String>>) -> Result<()> {
    let (mut token, mut seen) = (page(None)?, HashSet::new());
    while let Some(next) = token {
        if seen.len() == MAX_PAGES {
            return Err(Error::garbled("the store", &format!("within the limit of {MAX_PAGES} pages")));
        }
        if next.is_empty() || !seen.insert(next.clone()) {
            return Err(Error::garbled("the store", "a page that leads to the next"));
        }
        token = page(Some(&next))?;
    }
    Ok(())
}
