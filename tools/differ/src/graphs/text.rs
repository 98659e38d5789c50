//! Writes a graph as configuration files.

use super::model::{Block, Failure, Kind, Module, PREFIX, Repetition, Term};

/// The name and text of each file.
pub fn files(root: &Module) -> Vec<(String, String)> {
    let is_secret = |term: &Term| matches!(term, Term::Secret(_));
    let secrets = root.any_block(&|block| block.sensitive || block.value.iter().chain(&block.trigger).any(is_secret));
    let mut files = vec![(format!("{PREFIX}main.tf"), module_text(root, secrets))];
    add_called(root, "", &mut files);
    files
}

fn add_called(module: &Module, folder: &str, files: &mut Vec<(String, String)>) {
    for call in module.blocks.iter().filter(|block| block.kind == Kind::Call) {
        let folder = format!("{folder}{}/", call.label());
        files.push((format!("{folder}main.tf"), module_text(&call.module, false)));
        add_called(&call.module, &folder, files);
    }
}

fn module_text(module: &Module, hide_outputs: bool) -> String {
    let blocks = (0..module.blocks.len()).map(|at| Place { module, at, block: &module.blocks[at] }.text(hide_outputs));
    blocks.chain(module.refactorings.iter().cloned()).collect()
}

/// The text of one block.
pub fn of_block(module: &Module, at: usize) -> String {
    Place { module, at, block: &module.blocks[at] }.text(false)
}

fn nested(header: &str, lines: &[String]) -> String {
    let body: String = lines.iter().flat_map(|line| line.lines()).map(|line| format!("  {line}\n")).collect();
    format!("{header} {{\n{body}}}\n")
}

fn condition(header: &str, subject: &str, holds: bool) -> String {
    let operator = if holds { "!=" } else { "==" };
    // The hash keeps the result unknown for as long as the subject is.
    nested(
        header,
        &[format!("condition = md5(jsonencode({subject})) {operator} \"\""), "error_message = \"No.\"".into()],
    )
}

/// A block, with the module that gives its references their meaning.
struct Place<'a> {
    module: &'a Module,
    at: usize,
    block: &'a Block,
}

impl Place<'_> {
    fn text(&self, hide_outputs: bool) -> String {
        let (block, label) = (self.block, self.block.label());
        let mut lines = Vec::from_iter(self.repetition());
        let value = self.value(&block.value);
        let header = match block.kind {
            Kind::TerraformData => {
                lines.extend((!block.value.is_empty()).then(|| format!("input = {value}")));
                let trigger = self.value(&block.trigger);
                lines.extend((!block.trigger.is_empty()).then(|| format!("triggers_replace = {trigger}")));
                "resource \"terraform_data\""
            }
            Kind::NullResource => {
                lines.push(format!("triggers = {}", self.strings(&block.value)));
                "resource \"null_resource\""
            }
            Kind::DataSource => {
                lines.push(format!("inputs = {}", self.strings(&block.value)));
                "data \"null_data_source\""
            }
            Kind::Local => return nested("locals", &[format!("{label} = {value}")]),
            Kind::Check => {
                let assertion = condition("assert", &format!("[path.module, {value}]"), block.failure.is_none());
                return nested(&format!("check \"{label}\""), &[assertion]);
            }
            Kind::Variable => {
                lines.push(format!("default = \"d{}\"", block.value.len()));
                lines.extend(block.sensitive.then(|| "sensitive = true".into()));
                lines.extend(block.postcondition.then(|| condition("validation", &block.address(), true)));
                return nested(&format!("variable \"{label}\""), &lines);
            }
            Kind::Output => {
                lines.push(format!("value = {value}"));
                lines.extend((block.sensitive || hide_outputs).then(|| "sensitive = true".into()));
                lines.extend(self.precondition());
                "output"
            }
            Kind::Call => {
                lines.push(format!("source = \"./{label}\""));
                let variables = block.module.blocks.iter().filter(|inner| inner.kind == Kind::Variable);
                let given = variables.zip(block.value.iter().chain(&block.trigger));
                lines.extend(given.map(|(variable, term)| format!("{} = {}", variable.label(), self.term(term))));
                "module"
            }
        };
        lines.extend(self.depends_on());
        lines.extend(self.lifecycle());
        lines.extend(self.provisioner());
        nested(&format!("{header} \"{label}\""), &lines)
    }

    fn repetition(&self) -> Option<String> {
        let leader = self.module.leader(self.at).map(|leader| self.module.blocks[leader].address());
        Some(match (self.module.repetition(self.at), leader) {
            (Repetition::Count(_), Some(leader)) => format!("count = length({leader})"),
            (Repetition::Count(count), None) => format!("count = {count}"),
            (Repetition::ForEach(_), Some(leader)) => format!("for_each = {leader}"),
            (Repetition::ForEach(keys), None) => {
                format!("for_each = toset({:?})", keys.iter().map(char::to_string).collect::<Vec<_>>())
            }
            _ => return None,
        })
    }

    fn depends_on(&self) -> Option<String> {
        let targets = self.block.depends_on.iter().filter_map(|&target| self.module.visible(self.at, target));
        let targets = targets.map(|at| &self.module.blocks[at]).filter(|target| target.kind.repeats());
        let addresses: Vec<String> = targets.map(Block::address).collect();
        (!addresses.is_empty()).then(|| format!("depends_on = [{}]", addresses.join(", ")))
    }

    fn precondition(&self) -> Option<String> {
        let term = self.block.precondition.as_ref()?;
        // A condition must refer to something.
        Some(condition("precondition", &format!("[path.module, {}]", self.term(term)), true))
    }

    fn lifecycle(&self) -> Option<String> {
        let (block, mut lines) = (self.block, Vec::new());
        if let Repetition::Enabled(enabled) = self.module.repetition(self.at) {
            lines.push(format!("enabled = {enabled}"));
        }
        if block.kind.is_managed() {
            lines.extend(block.create_before_destroy.then(|| "create_before_destroy = true".into()));
            lines.extend(block.ignored().map(|ignored| format!("ignore_changes = {ignored}")));
            lines.extend(self.replacement_trigger().map(|target| format!("replace_triggered_by = [{target}]")));
        }
        if block.kind.is_managed() || block.kind == Kind::DataSource {
            lines.extend(self.precondition());
            let fails = block.failure == Some(Failure::Condition);
            lines.extend((block.postcondition || fails).then(|| condition("postcondition", "self.id", !fails)));
        }
        (!lines.is_empty()).then(|| nested("lifecycle", &lines))
    }

    fn replacement_trigger(&self) -> Option<String> {
        let (target, form) = self.block.replace_triggered_by?;
        let at = self.module.visible(self.at, target).filter(|&at| self.module.blocks[at].kind.is_managed())?;
        let (address, key) = (self.module.blocks[at].address(), self.key_into(at, form / 4)?);
        let attribute = if self.module.blocks[at].kind == Kind::NullResource { "triggers" } else { "output" };
        Some(match form % 4 {
            0 => address,
            1 => format!("{address}{key}"),
            2 => format!("{address}{key}.id"),
            _ => format!("{address}{key}.{attribute}"),
        })
    }

    fn provisioner(&self) -> Option<String> {
        let mut lines = vec!["command = \"exit 1\"".to_owned()];
        match self.block.failure.filter(|_| self.block.kind.is_managed())? {
            Failure::Create => {}
            Failure::Destroy => lines.push("when = destroy".into()),
            Failure::Tolerated => lines.push("on_failure = continue".into()),
            Failure::Condition => return None,
        }
        Some(nested("provisioner \"local-exec\"", &lines))
    }

    fn value(&self, terms: &[Term]) -> String {
        let parts: Vec<String> = terms.iter().map(|term| self.term(term)).collect();
        match &parts[..] {
            [] => "null".into(),
            [only] => only.clone(),
            [first, second] => format!("{{ k0 = {first}, k1 = {second} }}"),
            _ => format!("[{}]", parts.join(", ")),
        }
    }

    fn strings(&self, terms: &[Term]) -> String {
        let entry = |(index, term): (usize, &Term)| match term {
            Term::Reference { .. } => format!("k{index} = jsonencode({})", self.term(term)),
            _ => format!("k{index} = {}", self.term(term)),
        };
        format!("{{ {} }}", terms.iter().enumerate().map(entry).collect::<Vec<_>>().join(", "))
    }

    fn term(&self, term: &Term) -> String {
        match *term {
            Term::Literal(number) => format!("\"v{number}\""),
            Term::Secret(number) => format!("sensitive(\"v{number}\")"),
            Term::Key => self.own_key().unwrap_or("\"key\"").into(),
            Term::Reference { target, form } => {
                let text = self.module.visible(self.at, target).and_then(|at| self.reference(at, form));
                text.unwrap_or_else(|| "\"none\"".into())
            }
        }
    }

    fn own_key(&self) -> Option<&'static str> {
        match self.module.repetition(self.at) {
            Repetition::Count(_) => Some("count.index"),
            Repetition::ForEach(_) => Some("each.key"),
            _ => None,
        }
    }

    /// Selects an instance of the block at `at`: the one of the same key where there always is one.
    fn key_into(&self, at: usize, form: usize) -> Option<String> {
        let repetition = self.module.repetition(at);
        match self.own_key() {
            Some(key) if repetition == self.module.repetition(self.at) => Some(format!("[{key}]")),
            _ => repetition.keys().into_iter().cycle().nth(form),
        }
    }

    fn reference(&self, at: usize, form: usize) -> Option<String> {
        let target = &self.module.blocks[at];
        let address = target.address();
        let attributes = match target.kind {
            Kind::TerraformData => [".id", ".output", ".input", ".id", ".output", ""].map(String::from).into(),
            Kind::NullResource => [".id", ".triggers", ".id", ""].map(String::from).into(),
            // Never the whole object: one of its attributes is random.
            Kind::DataSource => [".outputs", ".inputs", ".id"].map(String::from).into(),
            Kind::Call => {
                let outputs = target.module.blocks.iter().filter(|inner| inner.kind == Kind::Output);
                let mut names: Vec<String> = outputs.map(|output| format!(".{}", output.label())).collect();
                names.extend((!names.is_empty()).then(String::new));
                names
            }
            _ => return Some(address),
        };
        let attribute = attributes.iter().cycle().nth(form / 4)?;
        let key = self.key_into(at, form / 2).filter(|_| form.is_multiple_of(2));
        Some(match (self.module.repetition(at), key) {
            (_, Some(key)) => format!("{address}{key}{attribute}"),
            (Repetition::Single, None) => format!("{address}{attribute}"),
            (Repetition::ForEach(_), None) => format!("{{ for k, v in {address} : k => v{attribute} }}"),
            (_, None) => format!("{address}[*]{attribute}"),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reference_counts_only_while_its_target_stands_earlier() {
        let counted = Block { id: 1, name: 1, repetition: Repetition::Count(2), ..Block::default() };
        let value = vec![Term::Reference { target: 1, form: 1 }];
        let local = Block { id: 2, name: 2, kind: Kind::Local, value, ..Block::default() };
        let mut module = Module { blocks: vec![counted, local], ..Module::default() };
        assert_eq!(
            files(&module)[0].1,
            "resource \"terraform_data\" \"g0_1\" {\n  count = 2\n}\nlocals {\n  g0_2 = terraform_data.g0_1[*].id\n}\n"
        );
        module.blocks.swap(0, 1);
        assert!(files(&module)[0].1.starts_with("locals {\n  g0_2 = \"none\"\n}\n"));
    }
}
