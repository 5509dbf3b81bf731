//! Character encodings by their IANA names.
//!
//! `encoding_rs` follows the web, where several names stand for a larger encoding than IANA's: `latin1` for
//! windows-1252, say. Its other names are taken only where the two agree.

use encoding_rs::Encoding;

#[derive(Clone, Copy)]
pub enum Charset {
    Ascii,
    Latin1,
    /// With a byte order mark.
    Utf16,
    Utf16Big,
    Utf16Little,
    Other(&'static Encoding),
}

impl Charset {
    pub fn named(name: &str) -> Option<Self> {
        let name = name.trim().to_ascii_lowercase();
        let label = match name.as_str() {
            "us-ascii" | "us" | "iso646-us" | "ansi_x3.4-1968" | "ibm367" | "cp367" | "csascii" => {
                return Some(Self::Ascii);
            }
            "iso-8859-1" | "iso_8859-1" | "iso_8859-1:1987" | "latin1" | "l1" | "ibm819" | "cp819" | "csisolatin1" => {
                return Some(Self::Latin1);
            }
            "utf-16" | "csutf16" => return Some(Self::Utf16),
            "utf-16be" | "csutf16be" => return Some(Self::Utf16Big),
            "utf-16le" | "csutf16le" => return Some(Self::Utf16Little),
            "csutf8" => "utf-8",
            "latin2" | "latin3" | "latin4" | "latin6" | "cyrillic" | "arabic" | "greek" | "hebrew" | "ms_kanji" => {
                &name
            }
            "cp866" => "ibm866",
            "latin-9" => "iso-8859-15",
            "cp936" | "ms936" | "windows-936" => "gbk",
            _ => {
                let same_name =
                    |found: &&'static Encoding| found.name().eq_ignore_ascii_case(&name) && !name.starts_with("x-");
                return Encoding::for_label_no_replacement(name.as_bytes()).filter(same_name).map(Self::Other);
            }
        };
        Encoding::for_label(label.as_bytes()).map(Self::Other)
    }

    pub fn encode(self, text: &str) -> Option<Vec<u8>> {
        match self {
            Self::Ascii => text.is_ascii().then(|| text.into()),
            Self::Latin1 => text.chars().map(|character| u8::try_from(character).ok()).collect(),
            Self::Utf16 => Self::Utf16Big.encode(&format!("\u{feff}{text}")),
            Self::Utf16Big => Some(text.encode_utf16().flat_map(u16::to_be_bytes).collect()),
            Self::Utf16Little => Some(text.encode_utf16().flat_map(u16::to_le_bytes).collect()),
            Self::Other(encoding) => {
                let (bytes, _, unmappable) = encoding.encode(text);
                (!unmappable && !has_filler(encoding, text)).then(|| bytes.into())
            }
        }
    }

    pub fn decode(self, bytes: &[u8]) -> Option<String> {
        let text = match self {
            Self::Ascii if !bytes.is_ascii() => return None,
            Self::Ascii | Self::Latin1 => encoding_rs::mem::decode_latin1(bytes),
            Self::Utf16 if bytes.starts_with(&[0xff, 0xfe]) => encoding_rs::UTF_16LE.decode_with_bom_removal(bytes).0,
            Self::Utf16 => encoding_rs::UTF_16BE.decode_with_bom_removal(bytes).0,
            Self::Utf16Big => encoding_rs::UTF_16BE.decode_without_bom_handling(bytes).0,
            Self::Utf16Little => encoding_rs::UTF_16LE.decode_without_bom_handling(bytes).0,
            Self::Other(encoding) => {
                Some(encoding.decode_without_bom_handling(bytes).0).filter(|text| !has_filler(encoding, text))?
            }
        };
        (!text.contains(char::REPLACEMENT_CHARACTER)).then(|| text.into())
    }
}

/// The web fills the gaps in one-byte encodings with control characters, which OpenTofu takes as undefined.
fn has_filler(encoding: &'static Encoding, text: &str) -> bool {
    encoding.is_single_byte() && text.contains(|character| ('\u{80}'..='\u{9f}').contains(&character))
}
