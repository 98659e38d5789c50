//! Deciding whether a server is the one that `host_key` names.

use russh::keys::ssh_key::certificate::CertType;
use russh::keys::{Algorithm, Certificate, HashAlg, PublicKey, PublicKeyOrCertificate};

/// Keys of the host or of an authority: the argument does not say which. With none, any host is accepted.
#[derive(Clone)]
pub struct HostKeys(Vec<PublicKey>);

impl HostKeys {
    /// One key a line.
    pub fn parse(text: Option<&str>) -> Option<HostKeys> {
        let Some(text) = text else { return Some(HostKeys(Vec::new())) };
        let lines = text.lines().map(str::trim).filter(|line| !line.is_empty());
        let keys: Vec<_> = lines.map(|line| PublicKey::from_openssh(line).ok()).collect::<Option<_>>()?;
        (!keys.is_empty()).then_some(HostKeys(keys))
    }

    pub fn are_checked(&self) -> bool {
        !self.0.is_empty()
    }

    /// A server has several keys and shows one, so ask for the kind that can be recognised.
    pub fn sort(&self, algorithms: &mut [Algorithm]) {
        algorithms.sort_by_key(|wanted| {
            !self
                .0
                .iter()
                .any(|key| key.algorithm() == *wanted || (key.algorithm().is_rsa() && wanted.clone().is_rsa()))
        });
    }

    pub fn check(&self, host: &str, shown: &PublicKeyOrCertificate) -> Result<(), String> {
        let (key, certificate) = match shown {
            PublicKeyOrCertificate::PublicKey { key, .. } => (key.key_data(), None),
            PublicKeyOrCertificate::Certificate(certificate) => (certificate.public_key(), Some(certificate)),
        };
        let known = self.0.iter().any(|known| known.key_data() == key);
        if !self.are_checked() || known || certificate.is_some_and(|certificate| self.vouch_for(host, certificate)) {
            return Ok(());
        }
        Err(format!(
            "its host key ({} {}) is not the configured one, and has no valid certificate from it for this host",
            key.algorithm(),
            key.fingerprint(HashAlg::Sha256)
        ))
    }

    fn vouch_for(&self, host: &str, certificate: &Certificate) -> bool {
        let authorities: Vec<_> = self.0.iter().map(|key| key.fingerprint(HashAlg::Sha256)).collect();
        let hosts = certificate.valid_principals();
        // `validate` checks the signature and the dates, and leaves the rest to us.
        certificate.validate(&authorities).is_ok()
            && certificate.cert_type() == CertType::Host
            && certificate.critical_options().is_empty()
            && (hosts.is_empty() || hosts.iter().any(|name| name == host))
    }
}
