//! The tokens of LLVM's textual IR.

use logos::Logos;

#[derive(Logos, Clone, Copy, Debug, PartialEq)]
#[logos(skip r"[ \t\r\n]+")]
#[logos(skip(r";[^\r\n]*", allow_greedy = true))]
#[logos(subpattern name = r#"([-a-zA-Z$._0-9]+|"[^"\n]*")"#)]
pub(super) enum Token {
    #[regex(r"%(?&name)")]
    Local,
    #[regex(r"@(?&name)")]
    Global,
    #[regex(r"![-a-zA-Z$._0-9]*")]
    Metadata,
    /// A group of attributes, or a debug record.
    #[regex(r"#[a-z_0-9]+")]
    Hash,
    #[regex(r"(?&name):")]
    Label,
    #[regex(r"[a-zA-Z$_.][a-zA-Z$._0-9]*")]
    Word,
    #[regex(r"-?[0-9]+")]
    Integer,
    #[regex(r"[-+]?[0-9]+\.[0-9]*([eE][-+]?[0-9]+)?|0x[0-9A-Za-z]+")]
    Float,
    #[regex(r#"c?"[^"]*""#)]
    Text,
    #[regex(r"[=,*|^(){}\[\]<>]")]
    Mark,
    /// Also stands for a character that starts no token.
    End,
}

/// The bytes of a string or a name, without its quotes and escapes.
pub(super) fn unquote(text: &str) -> Vec<u8> {
    let Some((_, inner)) = text.strip_suffix('"').and_then(|text| text.split_once('"')) else { return text.into() };
    let (mut rest, mut bytes) = (inner.as_bytes(), Vec::new());
    while let Some((&byte, tail)) = rest.split_first() {
        let code = tail.get(..2).and_then(|digits| u8::from_str_radix(str::from_utf8(digits).ok()?, 16).ok());
        let (byte, skipped) = match (byte, tail.first(), code) {
            (b'\\', Some(b'\\'), _) => (byte, 1),
            (b'\\', _, Some(code)) => (code, 2),
            _ => (byte, 0),
        };
        bytes.push(byte);
        rest = &tail[skipped..];
    }
    bytes
}

pub(super) fn name(text: &str) -> String {
    String::from_utf8_lossy(&unquote(text)).into_owned()
}
