//! The C names of native methods (JNI specification, "Resolving Native Method Names").

use std::fmt::Write;

use tenure_classfile::{Name, descriptor};

/// The short name and then the long one, less any that would be ambiguous.
pub(super) fn candidates(class: Name<'_>, method: Name<'_>, signature: Name<'_>) -> impl Iterator<Item = String> {
    let short = escape(class).zip(escape(method)).map(|(class, method)| format!("Java_{class}_{method}"));
    let parameters = Name(&signature.0[1..signature.len() - descriptor::result(signature).len() - 1]);
    let long = short.as_ref().zip(escape(parameters)).map(|(short, parameters)| format!("{short}__{parameters}"));
    short.into_iter().chain(long)
}

/// `None` if a part begins with a digit that would read as an escape.
fn escape(name: Name<'_>) -> Option<String> {
    if name.split(|&byte| byte == b'/').any(|part| matches!(part.first(), Some(b'0'..=b'3'))) {
        return None;
    }
    let mut symbol = String::new();
    for unit in name.units() {
        match u8::try_from(unit) {
            Ok(b'/') => symbol.push('_'),
            Ok(b'_') => symbol.push_str("_1"),
            Ok(b';') => symbol.push_str("_2"),
            Ok(b'[') => symbol.push_str("_3"),
            Ok(letter) if letter.is_ascii_alphanumeric() => symbol.push(letter.into()),
            _ => write!(symbol, "_0{unit:04x}").ok()?,
        }
    }
    Some(symbol)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn names(class: &str, method: &str, signature: &str) -> Vec<String> {
        candidates(Name::new(class), Name::new(method), Name::new(signature)).collect()
    }

    #[test]
    fn escapes_what_c_cannot_spell() {
        let expected = ["Java_p_A_00024B_f_1_000e9", "Java_p_A_00024B_f_1_000e9__I_3Lq_C_2"];
        assert_eq!(names("p/A$B", "f_é", "(I[Lq/C;)V"), expected);
    }

    #[test]
    fn a_name_that_reads_as_an_escape_has_no_symbol() {
        assert!(names("p/1A", "f", "()V").is_empty());
    }
}
