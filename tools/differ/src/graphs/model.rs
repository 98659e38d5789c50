//! A configuration as data that can be edited freely and still gives valid text.
//!
//! A reference counts only while its target stands earlier in the same module. So blocks can be removed and
//! reordered without dangling references or cycles.

use std::collections::BTreeSet;

/// Opens every name in a root module. A batch gives each of its graphs another number in place of the 0.
pub const PREFIX: &str = "g0_";

/// Tells a block from all others in its graph, also after it is renamed.
pub type Id = usize;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Module {
    pub blocks: Vec<Block>,
    /// The text of `moved` and `removed` blocks.
    pub refactorings: Vec<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Kind {
    #[default]
    TerraformData,
    NullResource,
    DataSource,
    Local,
    Variable,
    Output,
    Call,
    Check,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Repetition {
    #[default]
    Single,
    Count(usize),
    ForEach(Vec<char>),
    Enabled(bool),
    /// The instances of another block, by `length` or by `for_each` over it.
    Like(Id),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Term {
    Literal(usize),
    Secret(usize),
    /// `count.index` or `each.key`.
    Key,
    /// `form` chooses among the ways to refer to the target: which attribute, and one instance or all.
    Reference {
        target: Id,
        form: usize,
    },
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Block {
    pub id: Id,
    pub name: usize,
    pub kind: Kind,
    pub repetition: Repetition,
    pub value: Vec<Term>,
    /// Forces a replacement when it changes.
    pub trigger: Vec<Term>,
    pub depends_on: Vec<Id>,
    pub create_before_destroy: bool,
    pub ignore_changes: Option<usize>,
    /// A target, and the form of the reference.
    pub replace_triggered_by: Option<(Id, usize)>,
    pub precondition: Option<Term>,
    pub postcondition: bool,
    pub sensitive: bool,
    pub failure: Option<Failure>,
    /// What a call calls.
    pub module: Module,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Failure {
    Create,
    Destroy,
    /// A provisioner fails with `on_failure = continue`.
    Tolerated,
    Condition,
}

impl Kind {
    pub fn is_managed(self) -> bool {
        matches!(self, Kind::TerraformData | Kind::NullResource)
    }

    /// Whether it has instances and an address that flags and `depends_on` accept.
    pub fn repeats(self) -> bool {
        self.is_managed() || matches!(self, Kind::DataSource | Kind::Call)
    }
}

impl Block {
    pub fn label(&self) -> String {
        format!("{PREFIX}{}", self.name)
    }

    pub fn address(&self) -> String {
        let start = match self.kind {
            Kind::TerraformData => "terraform_data",
            Kind::NullResource => "null_resource",
            Kind::DataSource => "data.null_data_source",
            Kind::Local => "local",
            Kind::Variable => "var",
            Kind::Output => "output",
            Kind::Call => "module",
            Kind::Check => "check",
        };
        format!("{start}.{}", self.label())
    }
}

impl Repetition {
    /// What follows the block's address for each instance.
    pub fn keys(&self) -> Vec<String> {
        match self {
            Repetition::Count(count) => (0..*count).map(|index| format!("[{index}]")).collect(),
            Repetition::ForEach(keys) => keys.iter().map(|key| format!("[\"{key}\"]")).collect(),
            Repetition::Enabled(false) => Vec::new(),
            _ => vec![String::new()],
        }
    }
}

impl Module {
    /// The position of `target`, if the block at `from` may refer to it.
    pub fn visible(&self, from: usize, target: Id) -> Option<usize> {
        self.blocks[..from]
            .iter()
            .position(|block| block.id == target && !matches!(block.kind, Kind::Output | Kind::Check))
    }

    /// The repetition of the block at `at`, with `Like` resolved.
    pub fn repetition(&self, at: usize) -> Repetition {
        match &self.blocks[at].repetition {
            _ if !self.blocks[at].kind.repeats() => Repetition::Single,
            Repetition::Like(_) => self.leader(at).map_or(Repetition::Single, |leader| self.repetition(leader)),
            plain => plain.clone(),
        }
    }

    /// The resource whose instances the block at `at` follows.
    pub fn leader(&self, at: usize) -> Option<usize> {
        let Repetition::Like(target) = self.blocks[at].repetition else { return None };
        self.visible(at, target).filter(|&leader| {
            self.blocks[leader].kind.is_managed()
                && matches!(self.repetition(leader), Repetition::Count(_) | Repetition::ForEach(_))
        })
    }

    /// Adds the address of each instance of a resource or data source, after `path`.
    pub fn add_instances(&self, path: &str, instances: &mut BTreeSet<String>) {
        for (at, block) in self.blocks.iter().enumerate() {
            for key in self.repetition(at).keys() {
                let address = format!("{path}{}{key}", block.address());
                block.module.add_instances(&format!("{address}."), instances);
                instances.extend((block.kind.is_managed() || block.kind == Kind::DataSource).then_some(address));
            }
        }
    }

    pub fn any_block(&self, test: &impl Fn(&Block) -> bool) -> bool {
        self.blocks.iter().any(|block| test(block) || block.module.any_block(test))
    }
}

impl Block {
    /// The value of `ignore_changes`.
    pub fn ignored(&self) -> Option<&'static str> {
        let forms = match self.kind {
            Kind::NullResource => ["all", "[triggers]", "[triggers[\"k0\"]]", "[triggers[\"k1\"]]"],
            _ => ["all", "[input]", "[triggers_replace]", "[input, triggers_replace]"],
        };
        self.ignore_changes.map(|form| forms[form % forms.len()])
    }
}
