//! OpenTofu's envelope around an encrypted state or plan. Keys and ciphers are behind [`Cipher`].

#[cfg(test)]
pub(crate) mod tests;

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::{Deserialize, Serialize};

use crate::{Result, State, StateError, decode, encode};

const ENVELOPE_VERSION: &str = "v0";

/// The version under a spare key, which has OpenTofu refuse the file and not hand it to the method.
const SPARE_KEY_VERSION: &str = "terrane-spare-key-1";

/// A method and its fallbacks. Each error is a clause without a full stop, and holds no secret.
pub trait Cipher: Send + Sync {
    /// False if the first method is `unencrypted`. Nothing is sealed then.
    fn encrypts(&self) -> bool;

    /// Whether any method is `unencrypted`.
    fn accepts_plain_text(&self) -> bool;

    /// Gets the key for [`Cipher::seal`], so that the lack of one shows before there is anything to lose.
    fn prepare(&self) -> Result<(), String>;

    fn seal(&self, text: &[u8]) -> Result<Sealed, String>;

    /// For a method that has stopped working since [`Cipher::prepare`], which had it seal a spare key. This needs
    /// only that key, and [`Cipher::open`] undoes it once the method works again.
    fn seal_with_spare_key(&self, _text: &[u8]) -> Result<Sealed, String> {
        Err("there is no spare key".into())
    }

    fn open(&self, sealed: &Sealed) -> Result<Opened<'static>, String>;
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Sealed {
    /// What each key provider needs to find its key again.
    pub metadata: BTreeMap<String, Vec<u8>>,
    pub data: Vec<u8>,
}

#[derive(Debug)]
pub struct Opened<'a> {
    pub text: Cow<'a, [u8]>,
    /// It is not stored in the way that it would be written now.
    pub by_fallback: bool,
}

/// How one state or plan is encrypted. The default is not at all.
#[derive(Clone, Default)]
pub struct Encryption(Option<Arc<dyn Cipher>>);

impl fmt::Debug for Encryption {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Encryption").field("encrypts", &self.encrypts()).finish()
    }
}

#[derive(Default, Deserialize, Serialize)]
struct Envelope<'a> {
    /// These two are in the clear for stores that look at them.
    #[serde(skip_serializing_if = "Option::is_none")]
    serial: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    lineage: Option<String>,
    meta: Option<BTreeMap<String, String>>,
    #[serde(borrow, default)]
    encrypted_data: Cow<'a, str>,
    #[serde(default)]
    encryption_version: String,
}

impl Envelope<'_> {
    fn of_state(lineage: &str, serial: u64) -> Envelope<'static> {
        Envelope { serial: Some(serial), lineage: Some(lineage.into()), ..Envelope::default() }
    }

    fn around(self, Sealed { metadata, data }: Sealed, version: &str) -> Vec<u8> {
        let envelope = Envelope {
            meta: Some(metadata.into_iter().map(|(name, value)| (name, BASE64_STANDARD.encode(value))).collect()),
            encrypted_data: BASE64_STANDARD.encode(data).into(),
            encryption_version: version.into(),
            ..self
        };
        serde_json::to_vec(&envelope).expect("an envelope has only strings and numbers")
    }

    fn parse(bytes: &[u8]) -> Option<Envelope<'_>> {
        serde_json::from_slice::<Envelope>(bytes).ok().filter(|envelope| !envelope.encryption_version.is_empty())
    }
}

impl Encryption {
    pub fn new(cipher: Arc<dyn Cipher>) -> Encryption {
        Encryption(Some(cipher))
    }

    pub fn is_configured(&self) -> bool {
        self.0.is_some()
    }

    pub fn encrypts(&self) -> bool {
        self.writer().is_some()
    }

    pub fn is_envelope(bytes: &[u8]) -> bool {
        Envelope::parse(bytes).is_some()
    }

    /// Whether the bytes begin as the envelope of a plan does. That of a state begins with its serial.
    pub fn is_sealed_plan(bytes: &[u8]) -> bool {
        bytes.starts_with(b"{\"meta\":")
    }

    /// See [`Cipher::prepare`].
    pub fn prepare(&self) -> Result<()> {
        self.writer().map_or(Ok(()), |cipher| cipher.prepare().map_err(StateError::NotEncrypted))
    }

    /// The bytes to store for a plan, or for any other text.
    pub fn seal<'a>(&self, text: &'a [u8]) -> Result<Cow<'a, [u8]>> {
        self.seal_into(Envelope::default(), text)
    }

    /// Undoes [`Encryption::seal`]. `what` names the bytes at the start of a sentence.
    pub fn open<'a>(&self, bytes: &'a [u8], what: &dyn fmt::Display) -> Result<Opened<'a>> {
        match Envelope::parse(bytes) {
            Some(envelope) => self.open_envelope(&envelope, what),
            None => self.open_plain(bytes, what),
        }
    }

    /// The bytes to store for a state.
    pub fn encode(&self, state: &State) -> Result<Vec<u8>> {
        Ok(self.seal_state(&encode(state), &state.lineage, state.serial)?.into_owned())
    }

    pub(crate) fn seal_state<'a>(&self, text: &'a [u8], lineage: &str, serial: u64) -> Result<Cow<'a, [u8]>> {
        self.seal_into(Envelope::of_state(lineage, serial), text)
    }

    pub(crate) fn seal_state_with_spare_key(&self, text: &[u8], lineage: &str, serial: u64) -> Result<Vec<u8>> {
        let Some(cipher) = self.writer() else { return Ok(text.into()) };
        let sealed = cipher.seal_with_spare_key(text).map_err(StateError::NotEncrypted)?;
        Ok(Envelope::of_state(lineage, serial).around(sealed, SPARE_KEY_VERSION))
    }

    /// A stored state, and its plain text. Only what no key could open is [`StateError::Invalid`].
    pub fn decode<'a>(&self, bytes: &'a [u8], what: &dyn fmt::Display) -> Result<(State, Opened<'a>)> {
        // Without a cipher, a plain state is parsed only once.
        let Some(envelope) = self.0.as_ref().and_then(|_| Envelope::parse(bytes)) else {
            return match decode(bytes) {
                Ok(state) => Ok((state, self.open_plain(bytes, what)?)),
                Err(StateError::Encrypted { .. }) if self.is_configured() => {
                    Err(StateError::Invalid("the fields around its encrypted data are not as they must be".into()))
                }
                Err(StateError::Encrypted { .. }) => Err(StateError::Encrypted { what: what.to_string() }),
                Err(error) => Err(error),
            };
        };
        let opened = self.open_envelope(&envelope, what)?;
        let state = decode(&opened.text)?;
        if envelope.serial.is_some_and(|serial| serial != state.serial)
            || envelope.lineage.is_some_and(|lineage| !lineage.is_empty() && lineage != state.lineage)
        {
            return Err(StateError::Invalid("its serial or lineage is not the one in its encrypted data".into()));
        }
        Ok((state, opened))
    }

    pub(crate) fn open_plain<'a>(&self, text: &'a [u8], what: &dyn fmt::Display) -> Result<Opened<'a>> {
        if self.0.as_ref().is_some_and(|cipher| !cipher.accepts_plain_text()) {
            return Err(StateError::PlainText { what: what.to_string() });
        }
        Ok(Opened { text: text.into(), by_fallback: self.encrypts() })
    }

    fn writer(&self) -> Option<&dyn Cipher> {
        self.0.as_deref().filter(|cipher| cipher.encrypts())
    }

    fn seal_into<'a>(&self, heading: Envelope<'_>, text: &'a [u8]) -> Result<Cow<'a, [u8]>> {
        let Some(cipher) = self.writer() else { return Ok(text.into()) };
        Ok(heading.around(cipher.seal(text).map_err(StateError::NotEncrypted)?, ENVELOPE_VERSION).into())
    }

    fn open_envelope(&self, envelope: &Envelope<'_>, what: &dyn fmt::Display) -> Result<Opened<'static>> {
        let Some(cipher) = &self.0 else { return Err(StateError::Encrypted { what: what.to_string() }) };
        if ![ENVELOPE_VERSION, SPARE_KEY_VERSION].contains(&envelope.encryption_version.as_str()) {
            return Err(StateError::Unsupported(format!(
                "{what} has the encryption version {:?}, and terrane reads only {ENVELOPE_VERSION:?}. Use the program \
                 that wrote it.",
                envelope.encryption_version
            )));
        }
        let bytes = |text: &str| {
            BASE64_STANDARD.decode(text).map_err(|_| StateError::Invalid("its encrypted data is not base64".into()))
        };
        let metadata = envelope.meta.iter().flatten().map(|(name, value)| Ok((name.clone(), bytes(value)?)));
        let metadata = metadata.collect::<Result<_>>()?;
        let sealed = Sealed { metadata, data: bytes(&envelope.encrypted_data)? };
        cipher.open(&sealed).map_err(|cause| StateError::NotDecrypted { what: what.to_string(), cause })
    }
}
