//! Character encodings by their IANA names.
//!
//! `encoding_rs` follows the web's rules, under which `latin1` means Windows-1252 and UTF-16 cannot be written. So
//! the names and those few encodings are ours, and the large tables are the crate's. Those of DOS are `yore`'s.

use encoding_rs::{self as web, Encoding};
use yore::code_pages::{CP437, CP850, CP852, CP855, CP860, CP862, CP863, CP865};

#[derive(Clone, Copy)]
pub enum Charset {
    Ascii,
    Latin1,
    /// An ISO 8859 part: control codes at 0x80 to 0x9F, and above them the characters of this encoding.
    Iso(&'static Encoding),
    /// A Windows code page, whose unassigned bytes the web reads as control codes.
    Windows(&'static Encoding),
    Web(&'static Encoding),
    /// The character of each byte in an IBM code page, and the bytes in which this variant of it differs.
    CodePage(fn(u8) -> char, &'static [(u8, char)]),
    /// Big-endian with a byte order mark; when read, the mark decides.
    Utf16,
    Utf16Big,
    Utf16Little,
}

use Charset::{CodePage, Iso, Web, Windows};

/// Each encoding's names and aliases, separated by spaces.
static NAMES: &[(&str, Charset)] = &[
    ("UTF-8 csUTF8", Web(&web::UTF_8_INIT)),
    ("UTF-16 csUTF16", Charset::Utf16),
    ("UTF-16BE csUTF16BE", Charset::Utf16Big),
    ("UTF-16LE csUTF16LE", Charset::Utf16Little),
    (
        "US-ASCII iso-ir-6 ANSI_X3.4-1968 ANSI_X3.4-1986 ISO_646.irv:1991 ISO646-US us IBM367 cp367 csASCII",
        Charset::Ascii,
    ),
    ("ISO-8859-1 ISO_8859-1:1987 ISO_8859-1 iso-ir-100 latin1 l1 IBM819 CP819 csISOLatin1", Charset::Latin1),
    ("ISO-8859-2 ISO_8859-2:1987 ISO_8859-2 iso-ir-101 latin2 l2 csISOLatin2", Windows(&web::ISO_8859_2_INIT)),
    ("ISO-8859-3 ISO_8859-3:1988 ISO_8859-3 iso-ir-109 latin3 l3 csISOLatin3", Windows(&web::ISO_8859_3_INIT)),
    ("ISO-8859-4 ISO_8859-4:1988 ISO_8859-4 iso-ir-110 latin4 l4 csISOLatin4", Windows(&web::ISO_8859_4_INIT)),
    ("ISO-8859-5 ISO_8859-5:1988 ISO_8859-5 iso-ir-144 cyrillic csISOLatinCyrillic", Windows(&web::ISO_8859_5_INIT)),
    ("ISO-8859-6 ISO_8859-6:1987 ISO_8859-6 iso-ir-127 ECMA-114 ASMO-708 arabic", Windows(&web::ISO_8859_6_INIT)),
    ("csISOLatinArabic ISO-8859-6-E ISO_8859-6-E csISO88596E", Windows(&web::ISO_8859_6_INIT)),
    ("ISO-8859-6-I ISO_8859-6-I csISO88596I", Windows(&web::ISO_8859_6_INIT)),
    ("ISO-8859-7 ISO_8859-7:1987 ISO_8859-7 iso-ir-126 ELOT_928 ECMA-118", Windows(&web::ISO_8859_7_INIT)),
    ("greek greek8 csISOLatinGreek", Windows(&web::ISO_8859_7_INIT)),
    ("ISO-8859-8 ISO_8859-8:1988 ISO_8859-8 iso-ir-138 hebrew csISOLatinHebrew", Windows(&web::ISO_8859_8_INIT)),
    ("ISO-8859-8-E ISO_8859-8-E csISO88598E ISO-8859-8-I ISO_8859-8-I csISO88598I", Windows(&web::ISO_8859_8_INIT)),
    ("ISO-8859-9 ISO_8859-9:1989 ISO_8859-9 iso-ir-148 latin5 l5 csISOLatin5", Iso(&web::WINDOWS_1254_INIT)),
    ("ISO-8859-10 ISO_8859-10:1992 iso-ir-157 latin6 l6 csISOLatin6", Windows(&web::ISO_8859_10_INIT)),
    ("ISO-8859-13 csISO885913", Windows(&web::ISO_8859_13_INIT)),
    ("ISO-8859-14 ISO_8859-14:1998 ISO_8859-14 iso-ir-199 latin8 l8", Windows(&web::ISO_8859_14_INIT)),
    ("iso-celtic csISO885914", Windows(&web::ISO_8859_14_INIT)),
    ("ISO-8859-15 ISO_8859-15 Latin-9 csISO885915", Windows(&web::ISO_8859_15_INIT)),
    ("ISO-8859-16 ISO_8859-16:2001 ISO_8859-16 iso-ir-226 latin10 l10 csISO885916", Windows(&web::ISO_8859_16_INIT)),
    ("windows-874 cswindows874", Windows(&web::WINDOWS_874_INIT)),
    ("windows-1250 cswindows1250", Windows(&web::WINDOWS_1250_INIT)),
    ("windows-1251 cswindows1251", Windows(&web::WINDOWS_1251_INIT)),
    ("windows-1252 cswindows1252", Windows(&web::WINDOWS_1252_INIT)),
    ("windows-1253 cswindows1253", Windows(&web::WINDOWS_1253_INIT)),
    ("windows-1254 cswindows1254", Windows(&web::WINDOWS_1254_INIT)),
    ("windows-1255 cswindows1255", Windows(&web::WINDOWS_1255_INIT)),
    ("windows-1256 cswindows1256", Windows(&web::WINDOWS_1256_INIT)),
    ("windows-1257 cswindows1257", Windows(&web::WINDOWS_1257_INIT)),
    ("windows-1258 cswindows1258", Windows(&web::WINDOWS_1258_INIT)),
    ("KOI8-R csKOI8R", Web(&web::KOI8_R_INIT)),
    ("KOI8-U csKOI8U", Web(&web::KOI8_U_INIT)),
    ("macintosh mac csMacintosh", Web(&web::MACINTOSH_INIT)),
    ("IBM037 cp037 ebcdic-cp-us ebcdic-cp-ca ebcdic-cp-wt ebcdic-cp-nl csIBM037", CodePage(ebcdic, &[])),
    ("IBM437 cp437 437 csPC8CodePage437", CodePage(|byte| CP437.decode_byte(byte), &[])),
    ("IBM850 cp850 850 csPC850Multilingual", CodePage(|byte| CP850.decode_byte(byte), &[])),
    ("IBM852 cp852 852 csPCp852", CodePage(|byte| CP852.decode_byte(byte), &[])),
    ("IBM855 cp855 855 csIBM855", CodePage(|byte| CP855.decode_byte(byte), &[])),
    ("IBM00858 CCSID00858 CP00858 PC-Multilingual-850+euro csIBM00858", IBM858),
    ("IBM860 cp860 860 csIBM860", CodePage(|byte| CP860.decode_byte(byte), &[])),
    ("IBM862 cp862 862 csPC862LatinHebrew", CodePage(|byte| CP862.decode_byte(byte), &[])),
    ("IBM863 cp863 863 csIBM863", CodePage(|byte| CP863.decode_byte(byte), &[])),
    ("IBM865 cp865 865 csIBM865", CodePage(|byte| CP865.decode_byte(byte), &[])),
    ("IBM866 cp866 866 csIBM866", Web(&web::IBM866_INIT)),
    ("IBM1047 IBM-1047 csIBM1047", CodePage(ebcdic, IBM037_TO_1047)),
    ("IBM01140 CCSID01140 CP01140 ebcdic-us-37+euro csIBM01140", CodePage(ebcdic, &[(0x9f, '€')])),
    ("Shift_JIS MS_Kanji csShiftJIS", Web(&web::SHIFT_JIS_INIT)),
    ("EUC-JP Extended_UNIX_Code_Packed_Format_for_Japanese csEUCPkdFmtJapanese", Web(&web::EUC_JP_INIT)),
    ("ISO-2022-JP csISO2022JP", Web(&web::ISO_2022_JP_INIT)),
    ("EUC-KR csEUCKR", Web(&web::EUC_KR_INIT)),
    ("GBK CP936 MS936 windows-936 csGBK", Web(&web::GBK_INIT)),
    ("GB18030 csGB18030", Web(&web::GB18030_INIT)),
    ("Big5 csBig5", Web(&web::BIG5_INIT)),
];

/// EBCDIC: the character of each byte, in order.
const IBM037: &str = concat!(
    "\u{0}\u{1}\u{2}\u{3}\u{9c}\u{9}\u{86}\u{7f}\u{97}\u{8d}\u{8e}\u{b}\u{c}\u{d}\u{e}\u{f}",
    "\u{10}\u{11}\u{12}\u{13}\u{9d}\u{85}\u{8}\u{87}\u{18}\u{19}\u{92}\u{8f}\u{1c}\u{1d}\u{1e}\u{1f}",
    "\u{80}\u{81}\u{82}\u{83}\u{84}\u{a}\u{17}\u{1b}\u{88}\u{89}\u{8a}\u{8b}\u{8c}\u{5}\u{6}\u{7}",
    "\u{90}\u{91}\u{16}\u{93}\u{94}\u{95}\u{96}\u{4}\u{98}\u{99}\u{9a}\u{9b}\u{14}\u{15}\u{9e}\u{1a}",
    " \u{a0}âäàáãåçñ¢.<(+|",
    "&éêëèíîïìß!$*);¬",
    "-/ÂÄÀÁÃÅÇÑ¦,%_>?",
    "øÉÊËÈÍÎÏÌ`:#@'=\"",
    "Øabcdefghi«»ðýþ±",
    "°jklmnopqrªºæ¸Æ¤",
    "µ~stuvwxyz¡¿ÐÝÞ®",
    "^£¥·©§¶¼½¾[]¯¨´×",
    "{ABCDEFGHI\u{ad}ôöòóõ",
    "}JKLMNOPQR¹ûüùúÿ",
    "\\÷STUVWXYZ²ÔÖÒÓÕ",
    "0123456789³ÛÜÙÚ\u{9f}",
);

const IBM037_TO_1047: &[(u8, char)] = &[(0x5f, '^'), (0xad, '['), (0xb0, '¬'), (0xba, 'Ý'), (0xbb, '¨'), (0xbd, ']')];
const IBM858: Charset = CodePage(|byte| CP850.decode_byte(byte), &[(0xd5, '€')]);

fn ebcdic(byte: u8) -> char {
    IBM037.chars().nth(byte.into()).expect("the table has every byte")
}

impl Charset {
    pub fn named(name: &str) -> Option<Charset> {
        let has_name = |names: &str| names.split(' ').any(|known| known.eq_ignore_ascii_case(name.trim()));
        NAMES.iter().find(|(names, _)| has_name(names)).map(|(_, charset)| *charset)
    }

    /// `None` if the encoding lacks one of the characters.
    pub fn encode(self, text: &str) -> Option<Vec<u8>> {
        match self {
            Charset::Utf16 => {
                Some([0xfeff].into_iter().chain(text.encode_utf16()).flat_map(u16::to_be_bytes).collect())
            }
            Charset::Utf16Big => Some(text.encode_utf16().flat_map(u16::to_be_bytes).collect()),
            Charset::Utf16Little => Some(text.encode_utf16().flat_map(u16::to_le_bytes).collect()),
            Web(encoding) => {
                // The web's encoders substitute look-alikes, such as a backslash for the yen sign.
                let (bytes, ..) = encoding.encode(text);
                (self.decode(&bytes)? == text).then(|| bytes.into_owned())
            }
            _ => {
                let characters = self.characters();
                text.chars().map(|c| characters.iter().position(|&own| own == Some(c)).map(|byte| byte as u8)).collect()
            }
        }
    }

    /// `None` if the bytes are not text in this encoding.
    pub fn decode(self, bytes: &[u8]) -> Option<String> {
        let strictly = |encoding: &'static Encoding, bytes| {
            encoding.decode_without_bom_handling_and_without_replacement(bytes).map(String::from)
        };
        match (self, bytes) {
            (Charset::Utf16, [0xff, 0xfe, rest @ ..]) | (Charset::Utf16Little, rest) => strictly(web::UTF_16LE, rest),
            (Charset::Utf16, [0xfe, 0xff, rest @ ..]) | (Charset::Utf16 | Charset::Utf16Big, rest) => {
                strictly(web::UTF_16BE, rest)
            }
            (Web(encoding), _) => strictly(encoding, bytes),
            _ => {
                let characters = self.characters();
                bytes.iter().map(|&byte| characters[usize::from(byte)]).collect()
            }
        }
    }

    /// The character of each byte, for an encoding with one byte per character.
    fn characters(self) -> Vec<Option<char>> {
        let character = |byte: u8| match self {
            CodePage(_, changes) if let Some((_, changed)) = changes.iter().find(|(at, _)| *at == byte) => {
                Some(*changed)
            }
            CodePage(character, _) => Some(character(byte)),
            _ if byte.is_ascii() => Some(byte.into()),
            Charset::Latin1 => Some(byte.into()),
            Iso(_) if byte < 0xa0 => Some(byte.into()),
            Iso(encoding) | Windows(encoding) => Web(encoding).decode(&[byte])?.chars().find(|c| !c.is_control()),
            _ => None,
        };
        (0..=u8::MAX).map(character).collect()
    }
}
