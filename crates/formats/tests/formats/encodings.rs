//! Base64, gzip and data URLs.

use terrane_formats::{DataUrl, base64, gzip};

#[test]
fn a_guess_at_base64_needs_no_padding_but_clear_spare_bits() {
    let read = |text: &str| [base64::decode(text).ok(), base64::guess(text.as_bytes())];
    let a = || Some(b"a".to_vec());
    assert_eq!(read("YQ\r\n==\n"), [a(), a()]);
    assert_eq!(read("YQ"), [None, a()]);
    assert_eq!(read("YR=="), [a(), None]);
    assert_eq!(read("Y Q=="), [None, None]);
    assert_eq!(base64::decode_url(&base64::encode_url(&[0xfb, 0xff])).unwrap(), [0xfb, 0xff]);
}

#[test]
fn a_malformed_data_url_can_still_be_guessed_at() {
    let read = |url: &str| {
        let url = DataUrl::parse(url.as_bytes()).unwrap();
        [url.decode(), url.guess()].map(|bytes| bytes.map_or("none".into(), |bytes| String::from_utf8(bytes).unwrap()))
    };
    assert_eq!(read("data:,a%20b,c"), ["a b,c", "a b,c"]);
    assert_eq!(read("data:text/plain;base64,YQ=="), ["a", "a"]);
    assert_eq!(read("data:;base64,YQ%3D%3D"), ["none", "a"]);
    assert_eq!(read("data:,a b"), ["none", "a b"]);
    assert_eq!(read("data:,5%"), ["none", "5%"]);
    assert!(DataUrl::parse(b"data:text").is_none() && DataUrl::parse(b"http://a,b").is_none());
}

#[test]
fn gzip_unpacks_all_members_up_to_a_limit() {
    let packed = [gzip::compress(b"abc", true), gzip::compress(b"de", false)].concat();
    assert_eq!(gzip::decompress(&packed, 5).unwrap().unwrap(), b"abcde");
    assert_eq!(gzip::decompress(&packed, 4).unwrap(), None);
    assert_eq!(gzip::decompress(&packed[..packed.len() - 1], usize::MAX).unwrap_err().unpacked, 5);
}
