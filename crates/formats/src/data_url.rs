//! Data URLs (RFC 2397), which carry the files of an Ignition config.

use std::borrow::Cow;

use percent_encoding::percent_decode;

use crate::{base64, percent};

pub struct DataUrl<'a> {
    /// All before the data, such as `data:text/plain;base64,`.
    pub header: &'a str,
    data: &'a [u8],
}

impl<'a> DataUrl<'a> {
    pub fn parse(url: &'a [u8]) -> Option<DataUrl<'a>> {
        let (header, data) = url.split_at(url.iter().position(|byte| *byte == b',')? + 1);
        Some(DataUrl { header: str::from_utf8(header).ok().filter(|header| header.starts_with("data:"))?, data })
    }

    fn is_base64(&self) -> bool {
        self.header.ends_with(";base64,")
    }

    /// `None` unless the data is well formed.
    pub fn decode(&self) -> Option<Vec<u8>> {
        if self.is_base64() {
            return base64::decode(self.data).ok();
        }
        percent::decode(self.data).filter(|_| self.data.iter().all(u8::is_ascii_graphic))
    }

    /// What a forgiving reader, such as a browser, makes of the data.
    pub fn guess(&self) -> Option<Vec<u8>> {
        let data = Cow::from(percent_decode(self.data));
        if self.is_base64() { base64::guess(&data) } else { Some(data.into_owned()) }
    }
}
