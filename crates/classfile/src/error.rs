//! Why a class file is refused.

/// The Java error to throw.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    Format,
    UnsupportedVersion,
    /// The file describes a module, not a class.
    NoClassDefFound,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct ParseError {
    pub kind: ErrorKind,
    pub message: String,
}

pub(crate) type Result<T> = std::result::Result<T, ParseError>;

impl ParseError {
    #[cold]
    pub(crate) fn format(message: impl std::fmt::Display) -> ParseError {
        ParseError { kind: ErrorKind::Format, message: message.to_string() }
    }
}

/// Returns a `ClassFormatError` unless the condition holds.
macro_rules! require {
    ($condition:expr, $($message:tt)+) => {
        if !$condition {
            return Err($crate::ParseError::format(format_args!($($message)+)));
        }
    };
}

pub(crate) use require;
