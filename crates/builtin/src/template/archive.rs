//! A tar archive with the very bytes that Go writes, since the `id` of a `template_dir` is a hash of them.

use std::fs::{self, Metadata};

use terrane_os::Status;

const BLOCK: usize = 512;
const NAME_LENGTH: usize = 100;
const PREFIX_LENGTH: usize = 155;
const OWNER_LENGTH: usize = 32;
/// What seven octal digits hold.
const MAX_ID: u32 = 0o7_777_777;

pub(super) struct Archive {
    pub bytes: Vec<u8>,
    users: String,
    groups: String,
}

struct Header([u8; BLOCK]);

impl Header {
    /// `numbers` are the mode, user, group, size and time.
    fn new(kind: u8, name: &str, numbers: [u64; 5]) -> Header {
        let mut header = Header([0; BLOCK]);
        header.text(0, NAME_LENGTH, name);
        for ((offset, length), number) in [(100, 8), (108, 8), (116, 8), (124, 12), (136, 12)].into_iter().zip(numbers)
        {
            header.number(offset, length, number);
        }
        header.0[156] = kind;
        header.0[257..265].copy_from_slice(b"ustar\x0000");
        header
    }

    /// Keeps what is ASCII and fits. A name that is cut short must not come to end in a slash.
    fn text(&mut self, offset: usize, length: usize, text: &str) {
        let ascii: Vec<u8> = text.bytes().filter(u8::is_ascii).collect();
        let kept = &ascii[..ascii.len().min(length)];
        self.0[offset..offset + kept.len()].copy_from_slice(kept);
        if ascii.len() > length && kept.ends_with(b"/") {
            self.0[offset + length - 1] = 0;
        }
    }

    /// A number that does not fit is written as zero.
    fn number(&mut self, offset: usize, length: usize, number: u64) {
        let digits = length - 1;
        let number = if number >> (3 * digits) == 0 { number } else { 0 };
        self.text(offset, length, &format!("{number:0digits$o}"));
    }
}

/// The name of an id in `/etc/passwd` or `/etc/group`, or "".
fn owner_name(table: &str, id: u32) -> &str {
    let id = id.to_string();
    let line = table.lines().find(|line| line.split(':').nth(2) == Some(&id));
    line.and_then(|line| line.split(':').next()).unwrap_or_default()
}

/// The prefix and name fields for a path, if it fits into them.
fn split_path(path: &str) -> Option<(&str, &str)> {
    if !path.is_ascii() {
        return None;
    }
    if path.len() <= NAME_LENGTH {
        return Some(("", path));
    }
    let slash = path[..path.len().min(PREFIX_LENGTH + 1)].rfind('/')?;
    Some((&path[..slash], &path[slash + 1..])).filter(|(_, name)| name.len() <= NAME_LENGTH)
}

/// A line of an extended header, which starts with its own length.
fn record(key: &str, value: &str) -> String {
    let rest = format!(" {key}={value}\n");
    let length = (rest.len()..).find(|length| *length == rest.len() + length.to_string().len());
    format!("{}{rest}", length.expect("some length counts its own digits"))
}

impl Archive {
    pub fn new() -> Archive {
        let [users, groups] = ["/etc/passwd", "/etc/group"].map(|path| fs::read_to_string(path).unwrap_or_default());
        Archive { bytes: Vec::new(), users, groups }
    }

    pub fn add(&mut self, path: &str, metadata: &Metadata, content: &[u8]) {
        let Status { user: uid, group: gid, mode, modified: (seconds, nanoseconds), .. } = Status::of(metadata);
        let (user, group) = (owner_name(&self.users, uid).to_owned(), owner_name(&self.groups, gid).to_owned());
        let fits = |text: &str, length| text.is_ascii() && text.len() <= length;
        let short = split_path(path)
            .filter(|_| uid <= MAX_ID && gid <= MAX_ID && fits(&user, OWNER_LENGTH) && fits(&group, OWNER_LENGTH));
        if short.is_none() {
            let records = [
                (gid > MAX_ID).then(|| record("gid", &gid.to_string())),
                (!fits(&group, OWNER_LENGTH)).then(|| record("gname", &group)),
                (!fits(path, NAME_LENGTH)).then(|| record("path", path)),
                (uid > MAX_ID).then(|| record("uid", &uid.to_string())),
                (!fits(&user, OWNER_LENGTH)).then(|| record("uname", &user)),
            ];
            self.add_extended_header(path, &records.into_iter().flatten().collect::<String>());
        }
        let (prefix, name) = short.unwrap_or(("", path));
        let time = seconds + i64::from(nanoseconds >= 500_000_000);
        let numbers = [(mode & 0o7777).into(), uid.into(), gid.into(), content.len() as u64, time as u64];
        let mut header = Header::new(if metadata.is_dir() { b'5' } else { b'0' }, name, numbers);
        header.text(265, OWNER_LENGTH, &user);
        header.text(297, OWNER_LENGTH, &group);
        // The numbers of a device.
        header.number(329, 8, 0);
        header.number(337, 8, 0);
        header.text(345, PREFIX_LENGTH, prefix);
        self.write(header, content);
    }

    fn add_extended_header(&mut self, path: &str, records: &str) {
        let (directory, file) = path.split_at(path.rfind('/').map_or(0, |slash| slash + 1));
        let name = format!("{directory}PaxHeaders.0/{}", if file == "." { "" } else { file });
        let name: String = name.chars().filter(char::is_ascii).take(NAME_LENGTH).collect();
        self.write(
            Header::new(b'x', name.trim_end_matches('/'), [0, 0, 0, records.len() as u64, 0]),
            records.as_bytes(),
        );
    }

    fn write(&mut self, mut header: Header, content: &[u8]) {
        header.0[148..156].fill(b' ');
        let checksum: u32 = header.0.iter().map(|byte| u32::from(*byte)).sum();
        header.text(148, 8, &format!("{checksum:06o}\0"));
        self.bytes.extend(header.0);
        self.bytes.extend(content);
        self.bytes.resize(self.bytes.len().next_multiple_of(BLOCK), 0);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_path_splits_at_the_last_slash_that_fits() {
        let (long, longer) = ("a".repeat(90), "b".repeat(101));
        assert_eq!(split_path("a/b"), Some(("", "a/b")));
        assert_eq!(split_path(&format!("{long}/{long}/c")), Some((&*long, &*format!("{long}/c"))));
        assert_eq!(split_path(&format!("a/{longer}")), None);
        assert_eq!(split_path("é"), None);
    }

    #[test]
    fn a_record_counts_the_digits_of_its_own_length() {
        assert_eq!(record("path", "é"), "11 path=é\n");
        assert!(record("path", &"a".repeat(91)).starts_with("101 "));
    }
}
