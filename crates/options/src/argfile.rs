//! Splitting text into arguments: `@argfiles`, and the environment variables that hold options.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use crate::{Error, Result, refuse};

/// The largest argument file, in bytes.
const LIMIT: u64 = 64 << 20;

/// The arguments in a file.
pub(crate) fn read(path: &Path) -> Result<Vec<Vec<u8>>> {
    let mut bytes = Vec::new();
    let read = File::open(path).and_then(|file| file.take(LIMIT + 1).read_to_end(&mut bytes));
    read.map_err(|error| Error(format!("could not open `{}': {error}", path.display())))?;
    if bytes.len() as u64 > LIMIT {
        refuse!("Argument file `{}' is larger than {} MB", path.display(), LIMIT >> 20);
    }
    let bytes = match bytes.as_slice() {
        [0xef, 0xbb, 0xbf, rest @ ..] => rest.to_vec(),
        [0xff, 0xfe, rest @ ..] => from_utf16(rest, u16::from_le_bytes),
        [0xfe, 0xff, rest @ ..] => from_utf16(rest, u16::from_be_bytes),
        _ => bytes,
    };
    if bytes.contains(&0) {
        refuse!("Argument file `{}' is not text: it holds a NUL byte. Save it as UTF-8", path.display());
    }
    Ok(split_file(&bytes))
}

fn from_utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Vec<u8> {
    String::from_utf16_lossy(&bytes.as_chunks().0.iter().copied().map(unit).collect::<Vec<_>>()).into_bytes()
}

/// The grammar of the `java` manual: `#` starts a comment, quotes group and end with the line, and within quotes a
/// backslash escapes a character or joins the next line.
fn split_file(text: &[u8]) -> Vec<Vec<u8>> {
    let ends_line = |byte: &u8| matches!(byte, b'\n' | b'\r');
    let mut bytes = text.iter().copied().peekable();
    let (mut arguments, mut word, mut quote) = (Vec::new(), None::<Vec<u8>>, None);
    while let Some(byte) = bytes.next() {
        match (byte, quote) {
            _ if ends_line(&byte) || quote.is_none() && byte.is_ascii_whitespace() => {
                arguments.extend(word.take());
                quote = None;
            }
            (b'#', None) => {
                // As under `java`, a comment swallows the word that it touches.
                word = None;
                bytes.find(ends_line);
            }
            (b'"' | b'\'', None) => {
                word.get_or_insert_default();
                quote = Some(byte);
            }
            _ if quote == Some(byte) => quote = None,
            (b'\\', Some(_)) => match bytes.next() {
                Some(escaped) if !ends_line(&escaped) => word.get_or_insert_default().push(match escaped {
                    b'n' => b'\n',
                    b'r' => b'\r',
                    b't' => b'\t',
                    b'f' => b'\x0c',
                    other => other,
                }),
                _ => while bytes.next_if(u8::is_ascii_whitespace).is_some() {},
            },
            _ => word.get_or_insert_default().push(byte),
        }
    }
    arguments.extend(word);
    arguments
}

/// The grammar of `JAVA_TOOL_OPTIONS` and its kin: white space separates, quotes group, and nothing escapes.
pub(crate) fn split_variable(name: &str, text: &[u8]) -> Result<Vec<Vec<u8>>> {
    let (mut arguments, mut word, mut quote) = (Vec::new(), None::<Vec<u8>>, None);
    for &byte in text {
        match (byte, quote) {
            (_, None) if byte.is_ascii_whitespace() => arguments.extend(word.take()),
            (b'"' | b'\'', None) => quote = Some(byte),
            _ if quote == Some(byte) => quote = None,
            _ => word.get_or_insert_default().push(byte),
        }
    }
    if quote.is_some() {
        refuse!("Unmatched quote in environment variable {name}");
    }
    arguments.extend(word);
    Ok(arguments)
}
