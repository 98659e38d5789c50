//! The checksum that an address or an OCI manifest gives for an archive.

use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::path::Path;

use sha2::Digest;

type Hasher = fn(&mut dyn Read) -> io::Result<String>;

/// Each with the number of hexadecimal digits that it gives.
const ALGORITHMS: [(&str, usize, Hasher); 4] = [
    ("md5", 32, hash::<md5::Md5>),
    ("sha1", 40, hash::<sha1::Sha1>),
    ("sha256", 64, hash::<sha2::Sha256>),
    ("sha512", 128, hash::<sha2::Sha512>),
];

pub(crate) struct Checksum {
    algorithm: &'static str,
    hasher: Hasher,
    digits: String,
}

impl Checksum {
    /// `sha256:DIGITS`, or the digits alone.
    pub fn parse(text: &str) -> Result<Checksum, String> {
        let (named, digits) = text.split_once(':').map_or((None, text), |(name, digits)| (Some(name), digits));
        let fits = |&(name, length, _): &(&str, usize, Hasher)| {
            digits.len() == length && named.is_none_or(|named| named.eq_ignore_ascii_case(name))
        };
        match ALGORITHMS.into_iter().find(fits).filter(|_| digits.chars().all(|c| c.is_ascii_hexdigit())) {
            Some((algorithm, _, hasher)) => Ok(Checksum { algorithm, hasher, digits: digits.to_ascii_lowercase() }),
            None => Err("the checksum is not an md5, sha1, sha256 or sha512 sum in hexadecimal".into()),
        }
    }

    /// Reads the output of `sha256sum` and its kin, with or without `--tag`, or a sum alone.
    pub fn in_list(list: &str, file_name: &str) -> Result<Checksum, String> {
        let is_it = |name: &str| name.trim_start_matches('*').rsplit('/').next() == Some(file_name);
        let digits = list.lines().find_map(|line| match line.split_whitespace().collect::<Vec<_>>()[..] {
            [digits] => Some(digits),
            [digits, name] => is_it(name).then_some(digits),
            [_, name, "=", digits] => is_it(name.trim_matches(['(', ')'])).then_some(digits),
            _ => None,
        });
        Checksum::parse(digits.ok_or_else(|| format!("the list of checksums has none for {file_name}"))?)
    }

    pub fn matches(&self, mut bytes: &[u8]) -> bool {
        (self.hasher)(&mut bytes).is_ok_and(|found| found == self.digits)
    }

    pub fn verify(&self, file: &Path) -> Result<(), String> {
        let Checksum { algorithm, hasher, digits } = self;
        match File::open(file)
            .and_then(|mut file| hasher(&mut file))
            .map_err(|error| format!("the archive cannot be read: {error}"))?
        {
            found if found == *digits => Ok(()),
            found => Err(format!("the archive's {algorithm} checksum is {found}, and should be {digits}")),
        }
    }
}

/// In hexadecimal.
pub(crate) fn hash<D: Digest>(content: &mut dyn Read) -> io::Result<String> {
    let (mut digest, mut buffer) = (D::new(), vec![0; 128 * 1024]);
    loop {
        match content.read(&mut buffer) {
            Ok(0) => return Ok(hex::encode(digest.finalize())),
            Ok(length) => digest.update(&buffer[..length]),
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_gives_the_sum_of_the_named_file() {
        let (right, wrong) = ("a".repeat(64), "b".repeat(64));
        for list in [format!("{wrong}  b.zip\n{right} *./a.zip"), format!("SHA256 (a.zip) = {right}"), right.clone()] {
            assert_eq!(Checksum::in_list(&list, "a.zip").unwrap().digits, right);
        }
        assert!(Checksum::in_list(&format!("{wrong}  b.zip"), "a.zip").is_err());
        assert!(Checksum::parse(&format!("md5:{right}")).is_err());
    }
}
