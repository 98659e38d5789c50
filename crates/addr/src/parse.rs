//! Reading addresses from text, such as a state file or `-target`.

use std::str::FromStr;

use crate::*;

/// What is left of an address. Errors are phrases that `parse` completes.
struct Cursor<'a>(&'a str);

type Parsed<T> = Result<T, &'static str>;

fn parse<T>(text: &str, kind: &str, read: impl FnOnce(&mut Cursor) -> Parsed<T>) -> Result<T, AddrError> {
    let mut cursor = Cursor(text);
    read(&mut cursor)
        .and_then(|found| if cursor.at_end() { Ok(found) } else { Err("it goes on after its end") })
        .map_err(|why| AddrError(format!("`{text}` is not the address of {kind}: {why}")))
}

impl<'a> Cursor<'a> {
    fn at_end(&self) -> bool {
        self.0.trim_start().is_empty()
    }

    fn eat(&mut self, symbol: char) -> bool {
        self.0.trim_start().strip_prefix(symbol).map(|rest| self.0 = rest).is_some()
    }

    fn take_while(&mut self, accept: impl Fn(char) -> bool) -> &'a str {
        let text = self.0.trim_start();
        let (taken, rest) = text.split_at(text.find(|c| !accept(c)).unwrap_or(text.len()));
        self.0 = rest;
        taken
    }

    fn name(&mut self) -> Parsed<&'a str> {
        let name = self
            .take_while(|c| c.is_ascii_alphanumeric() || c == '_' || c == '-' || !(c.is_ascii() || c.is_whitespace()));
        match name.chars().next() {
            Some(first) if first.is_alphabetic() || first == '_' => Ok(name),
            _ => Err("a name is missing"),
        }
    }

    fn next_name(&mut self) -> Parsed<&'a str> {
        if self.eat('.') { self.name() } else { Err("a dot and a name are missing") }
    }

    fn key(&mut self) -> Parsed<InstanceKey> {
        if !self.eat('[') {
            return Ok(InstanceKey::None);
        }
        let key = if self.eat('"') {
            InstanceKey::String(self.quoted()?)
        } else {
            let index = self.take_while(|c| c.is_ascii_digit()).parse();
            InstanceKey::Int(index.map_err(|_| "a key is a whole number or a string in double quotes")?)
        };
        if self.eat(']') { Ok(key) } else { Err("a key lacks its closing bracket") }
    }

    /// The rest of a string whose opening quote has been read.
    fn quoted(&mut self) -> Parsed<Name> {
        let mut text = Name::new();
        loop {
            match self.character()? {
                '"' => return Ok(text),
                '\\' => text.push(self.escape()?),
                '$' | '%' if self.0.starts_with('{') => return Err("a key cannot hold a template"),
                c @ ('$' | '%') if self.0.starts_with(c) && self.0[1..].starts_with('{') => {
                    text.extend([c, '{']);
                    self.0 = &self.0[2..];
                }
                c => text.push(c),
            }
        }
    }

    fn character(&mut self) -> Parsed<char> {
        let c = self.0.chars().next().ok_or("a key lacks its closing quote")?;
        self.0 = &self.0[c.len_utf8()..];
        Ok(c)
    }

    fn escape(&mut self) -> Parsed<char> {
        const INVALID: &str = "a key has an invalid escape sequence";
        let digits = match self.character()? {
            'n' => return Ok('\n'),
            'r' => return Ok('\r'),
            't' => return Ok('\t'),
            c @ ('"' | '\\') => return Ok(c),
            'u' => 4,
            'U' => 8,
            _ => return Err(INVALID),
        };
        let mut code = 0;
        for _ in 0..digits {
            code = code * 16 + self.character()?.to_digit(16).ok_or(INVALID)?;
        }
        char::from_u32(code).ok_or(INVALID)
    }

    /// The leading module steps, and the name that follows them, if any.
    fn module(&mut self) -> Parsed<(ModuleInstance, Option<&'a str>)> {
        let mut steps = Vec::new();
        while !self.at_end() {
            let word = if steps.is_empty() { self.name()? } else { self.next_name()? };
            if word != "module" {
                return Ok((ModuleInstance(steps.into()), Some(word)));
            }
            steps.push(ModuleStep { name: self.next_name()?.into(), key: self.key()? });
        }
        Ok((ModuleInstance(steps.into()), None))
    }

    fn only_module(&mut self) -> Parsed<ModuleInstance> {
        match self.module()? {
            (module, None) => Ok(module),
            _ => Err("each step has the form module.NAME"),
        }
    }

    fn target(&mut self) -> Parsed<Target> {
        let (module, first) = self.module()?;
        let (mode, type_name) = match first {
            None if module.is_root() => return Err("it is empty"),
            None => return Ok(Target::Module(module)),
            Some("data") => (Mode::Data, self.next_name()?),
            Some("ephemeral") => (Mode::Ephemeral, self.next_name()?),
            Some(type_name) => (Mode::Managed, type_name),
        };
        let resource = Resource { mode, type_name: type_name.into(), name: self.next_name()?.into() };
        Ok(match self.key()? {
            InstanceKey::None => Target::Resource(AbsResource { module, resource }),
            key => Target::Instance(ResourceInstance { module, resource, key }),
        })
    }

    fn instance(&mut self) -> Parsed<ResourceInstance> {
        match self.target()? {
            Target::Module(_) => Err("it names a module"),
            Target::Resource(AbsResource { module, resource }) => {
                Ok(ResourceInstance { module, resource, key: InstanceKey::None })
            }
            Target::Instance(instance) => Ok(instance),
        }
    }

    fn resource(&mut self) -> Parsed<AbsResource> {
        match self.instance()? {
            ResourceInstance { module, resource, key: InstanceKey::None } => Ok(AbsResource { module, resource }),
            _ => Err("it has an instance key"),
        }
    }

    fn provider_config(&mut self) -> Parsed<ProviderConfig> {
        const FORM: &str = "the form is provider[\"HOST/NAMESPACE/NAME\"]";
        let (module, Some("provider")) = self.module()? else { return Err(FORM) };
        let InstanceKey::String(source) = self.key()? else { return Err(FORM) };
        Ok(ProviderConfig {
            module: keyless(&module)?,
            provider: source.parse().map_err(|_| FORM)?,
            alias: if self.eat('.') { Some(self.name()?.into()) } else { None },
        })
    }
}

fn keyless(module: &ModuleInstance) -> Parsed<ModulePath> {
    match module.iter().all(|step| step.key == InstanceKey::None) {
        true => Ok(module.path()),
        false => Err("its modules cannot have instance keys"),
    }
}

macro_rules! from_str {
    ($($address:ty, $kind:literal, $read:expr;)*) => {$(
        impl FromStr for $address {
            type Err = AddrError;

            fn from_str(text: &str) -> Result<Self, AddrError> {
                parse(text, $kind, $read)
            }
        }
    )*};
}

from_str! {
    ModuleInstance, "a module instance", |cursor| cursor.only_module();
    ModulePath, "a module", |cursor| keyless(&cursor.only_module()?);
    Target, "a resource or a module", |cursor| cursor.target();
    ResourceInstance, "a resource instance", |cursor| cursor.instance();
    AbsResource, "a resource", |cursor| cursor.resource();
    ConfigResource, "a resource", |cursor| {
        let AbsResource { module, resource } = cursor.resource()?;
        Ok(ConfigResource { module: keyless(&module)?, resource })
    };
    ProviderConfig, "a provider configuration", |cursor| cursor.provider_config();
    ProviderInstance, "a provider instance", |cursor| {
        Ok(ProviderInstance { config: cursor.provider_config()?, key: cursor.key()? })
    };
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn addresses_read_back_as_written() {
        for text in [
            "a.b",
            "data.a.b[0]",
            "ephemeral.a.b",
            "module.m",
            "a.b[\"\\u200b\u{301}😀\\u00ad\\u2003\\ue000'\"]",
            "module.module[1].module.n[\"x.y]\"].a.b-c[\"é\"]",
            r#"a.b["\n\"\\ $${x} %%{y} $ \u0001\u00a0"]"#,
        ] {
            assert_eq!(text.parse::<Target>().unwrap().to_string(), text);
        }
        let text = "module.m.provider[\"example.com/a/b\"].west[\"k\"]";
        assert_eq!(text.parse::<ProviderInstance>().unwrap().to_string(), text);
        assert_eq!("".parse(), Ok(ModuleInstance::root()));
    }

    #[test]
    fn every_key_survives_writing_and_reading() {
        let alphabet = ['$', '%', '{', '"', '\\', ' ', '\u{301}', '\u{e0001}'];
        let resource: AbsResource = "a.b".parse().unwrap();
        for number in 0..alphabet.len().pow(4) {
            let key = (0..4).map(|place| alphabet[number >> (3 * place) & 7]).collect();
            let instance = resource.instance(InstanceKey::String(key));
            assert_eq!(instance.to_string().parse(), Ok(instance));
        }
    }

    #[test]
    fn malformed_addresses_are_refused() {
        for text in ["", "a", "a.", "a.b.c", "a.b[", "a.b[k]", "a.b[-1]", "a.b[\"k]", "module", "data.a", "a.b[0][1]"] {
            assert!(text.parse::<Target>().is_err(), "{text}");
        }
        assert!("module.m[0].a.b".parse::<ConfigResource>().is_err());
        assert!("a.b[0]".parse::<AbsResource>().is_err());
        assert!("module.m".parse::<ResourceInstance>().is_err());
    }
}
