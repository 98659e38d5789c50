//! How much a reader is shown, and diffs that hold no more than that.

use terrane_addr::ResourceInstance;
use terrane_config::Config;
use terrane_schema::Block;
use terrane_secrets::{Owner, Secrets};
use terrane_value::{Marks, Path, Value};

use crate::causes::Origins;
use crate::diff::inside::Reader;
use crate::diff::{self, Diff, Sight};

/// The resource types whose strings are never decoded begin with this.
const SECRET_TYPES: &str = "kubernetes_secret";

#[derive(Clone, Copy)]
pub struct Disclosure {
    pub show_sensitive: bool,
    pub diff: DiffForm,
}

/// How a string that changes is shown.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum DiffForm {
    /// By the keys of the document in it, and through its encodings.
    #[default]
    Keys,
    /// As it is.
    Text,
}

/// Every value of a plan or a state reaches the reader through this.
pub(crate) struct Censor<'a> {
    pub secrets: Secrets<'a>,
    /// Where the configuration is at hand.
    origins: Option<Origins<'a>>,
}

impl<'a> Censor<'a> {
    pub fn new(secrets: Secrets<'a>, config: Option<&'a Config>) -> Censor<'a> {
        Censor { secrets, origins: config.map(Origins::new) }
    }

    fn reader(&self, shown: Disclosure) -> Option<Reader<'_>> {
        (shown.diff == DiffForm::Keys).then(|| Reader::new(&self.secrets, shown.show_sensitive))
    }

    /// The change to an object. A side without one is null.
    pub fn object(
        &self,
        address: &ResourceInstance,
        block: &Block,
        [before, after]: [&Value; 2],
        replace_paths: &[Path],
        shown: Disclosure,
    ) -> Diff {
        let reader = self.reader(shown).filter(|_| !address.resource.type_name.starts_with(SECRET_TYPES));
        let (sides, copies) = if shown.show_sensitive {
            ([before.unmarked(), after.unmarked()], None)
        } else {
            let owner = Owner { address, origins: &|path| self.origins.as_ref()?.of(address, path) };
            let (sides, copies) = self.secrets.in_object(owner, block, before, after);
            (sides, Some(copies))
        };
        diff::of_object(block, &sides, replace_paths, Sight { copies: copies.as_ref(), reader: reader.as_ref() })
    }

    /// The change to an output. Each side that it has comes with whether it is sensitive.
    pub fn output(&self, sides: [Option<(&Value, bool)>; 2], shown: Disclosure) -> Diff {
        let marked = |(value, is_sensitive): (&Value, bool)| match shown.show_sensitive {
            true => value.unmarked(),
            false => value.clone().with_marks(if is_sensitive { Marks::SENSITIVE } else { Marks::NONE }),
        };
        let [before, after] = sides.map(|side| side.map(marked));
        let (copies, reader) = ((!shown.show_sensitive).then(|| self.secrets.in_outputs()), self.reader(shown));
        diff::of_value(before.as_ref(), after.as_ref(), Sight { copies: copies.as_ref(), reader: reader.as_ref() })
    }
}
