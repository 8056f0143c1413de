//! The `-XX:` flags. [`table`] declares those that Tenure honours; [`foreign`] knows the rest of HotSpot's.

mod foreign;
mod manual;
mod table;

use std::fmt;

pub use self::foreign::fixed_setting;
pub use self::manual::manual;
pub use self::table::{Flags, TABLE};
use crate::{Result, nearest, refuse};

/// A flag's value.
#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    Bool(bool),
    Unsigned(u64),
    Signed(i64),
    Real(f64),
    Text(String),
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Value::Bool(value) => value.fmt(f),
            Value::Unsigned(value) => value.fmt(f),
            Value::Signed(value) => value.fmt(f),
            Value::Real(value) => value.fmt(f),
            Value::Text(value) => value.fmt(f),
        }
    }
}

impl Value {
    /// HotSpot's name for the type.
    fn type_name(&self) -> &'static str {
        match self {
            Value::Bool(_) => "bool",
            Value::Unsigned(_) => "uintx",
            Value::Signed(_) => "intx",
            Value::Real(_) => "double",
            Value::Text(_) => "ccstr",
        }
    }
}

/// The type of a flag's field.
trait Setting: Sized {
    fn parse(text: &str) -> Option<Self>;
    fn value(&self) -> Value;
}

macro_rules! settings {
    ($($type:ty: $variant:ident, $parse:expr;)*) => {$(
        impl Setting for $type {
            fn parse(text: &str) -> Option<Self> {
                $parse(text)
            }

            fn value(&self) -> Value {
                Value::$variant(self.clone())
            }
        }
    )*};
}

settings! {
    bool: Bool, |text: &str| text.parse().ok();
    u64: Unsigned, parse_size;
    i64: Signed, |text: &str| text.parse().ok();
    f64: Real, |text: &str| text.parse().ok();
    String: Text, |text: &str| Some(text.to_owned());
}

/// A whole number, decimal or with `0x`, with an optional `k`, `m`, `g` or `t`.
pub fn parse_size(text: &str) -> Option<u64> {
    let unit = text.bytes().last().and_then(|last| b"kmgt".iter().position(|&unit| unit == last.to_ascii_lowercase()));
    let (digits, shift) = unit.map_or((text, 0), |unit| (&text[..text.len() - 1], 10 * (unit + 1)));
    let (digits, radix) = digits.strip_prefix("0x").map_or((digits, 10), |digits| (digits, 16));
    u64::from_str_radix(digits, radix).ok()?.checked_mul(1 << shift)
}

enum Rejection {
    Malformed,
    OutOfRange,
}

/// Where a flag's value came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    Default,
    CommandLine,
    Ergonomic,
}

/// One row of the table.
pub struct Flag {
    pub name: &'static str,
    /// The heading that the manual puts it under.
    pub section: &'static str,
    pub about: &'static str,
    /// The collectors that honour it; empty for all.
    pub collectors: &'static [&'static str],
    range: Option<&'static str>,
    get: fn(&Flags) -> Value,
    set: fn(&mut Flags, &str) -> std::result::Result<(), Rejection>,
}

impl Flag {
    pub fn named(name: &str) -> Option<&'static Flag> {
        TABLE.iter().find(|flag| flag.name == name)
    }

    pub fn value(&self, flags: &Flags) -> Value {
        (self.get)(flags)
    }

    pub fn origin(&self, flags: &Flags) -> Origin {
        if flags.is_given(self.name) {
            Origin::CommandLine
        } else if self.value(flags) == self.value(&Flags::default()) {
            Origin::Default
        } else {
            Origin::Ergonomic
        }
    }

    /// The legal values, in words.
    fn range(&self) -> Option<String> {
        self.range.map(|range| range.replace(' ', "").replace("..=", " to ").replace("..", " or more"))
    }

    /// The option that gives the flag its value in `flags`, without `-XX:`.
    pub fn spelling(&self, flags: &Flags) -> String {
        match self.value(flags) {
            Value::Bool(on) => format!("{}{}", if on { '+' } else { '-' }, self.name),
            value => format!("{}={value}", self.name),
        }
    }
}

pub(crate) enum Outcome {
    Done,
    /// With the warning to print.
    Ignored(String),
}

impl Flags {
    /// Whether an option set the flag of this name.
    pub fn is_given(&self, name: &str) -> bool {
        debug_assert!(Flag::named(name).is_some(), "no flag is named {name}");
        self.given.contains(&name)
    }

    /// Applies what follows `-XX:`.
    pub(crate) fn apply(&mut self, option: &str) -> Result<Outcome> {
        let (sign, bare) = match option.split_at_checked(1) {
            Some(("+", bare)) => (Some("true"), bare),
            Some(("-", bare)) => (Some("false"), bare),
            _ => (None, option),
        };
        let (name, value) = bare.split_once('=').map_or((bare, None), |(name, value)| (name, Some(value)));
        let Some(flag) = Flag::named(name) else {
            return match foreign::judge(name, sign != Some("false"))? {
                Some(outcome) => Ok(outcome),
                None if self.ignore_unrecognized_vm_options => Ok(Outcome::Done),
                None => {
                    let hint = nearest(name, TABLE.iter().map(|flag| flag.name).chain(foreign::names()));
                    let hint = hint.map_or("`tenure --help-flags` lists the flags.".into(), |name| {
                        format!("Did you mean '{name}'?")
                    });
                    refuse!("Unrecognized VM option '{bare}'\n{hint}")
                }
            };
        };
        let text = match (flag.value(self), sign, value) {
            (Value::Bool(_), Some(text), None) => text,
            (Value::Bool(_), ..) => {
                refuse!("Improperly specified VM option '{bare}'. Write -XX:+{name} or -XX:-{name}")
            }
            (_, None, Some(text)) => text,
            _ => refuse!("Improperly specified VM option '{bare}'. Write -XX:{name}=VALUE"),
        };
        match (flag.set)(self, text) {
            Ok(()) => {}
            Err(Rejection::Malformed) => {
                refuse!("Improperly specified VM option '{bare}': '{text}' is not a number that it takes")
            }
            Err(Rejection::OutOfRange) => {
                refuse!("VM option {bare} is outside the allowed range: {}", flag.range().unwrap_or_default())
            }
        }
        if !self.is_given(name) {
            self.given.push(flag.name);
        }
        Ok(Outcome::Done)
    }

    /// `-Xss`.
    pub fn thread_stack_bytes(&self) -> usize {
        self.thread_stack_size as usize * 1024
    }

    /// What `-XX:+PrintFlagsFinal` prints.
    pub fn listing(&self) -> String {
        let mut flags: Vec<_> = TABLE.iter().collect();
        flags.sort_by_key(|flag| flag.name);
        let rows = flags.into_iter().map(|flag| {
            let origin = match flag.origin(self) {
                Origin::Default => "default",
                Origin::CommandLine => "command line",
                Origin::Ergonomic => "ergonomic",
            };
            let value = flag.value(self);
            format!("{:>9} {:<40} = {value:<30} {{product}} {{{origin}}}\n", value.type_name(), flag.name)
        });
        std::iter::once("[Global flags]\n".to_owned()).chain(rows).collect()
    }

    /// What `-XX:+PrintCommandLineFlags` prints: the flags that options or ergonomics have set.
    pub fn command_line(&self) -> String {
        let set = TABLE.iter().filter(|flag| flag.origin(self) != Origin::Default);
        set.map(|flag| format!("-XX:{}", flag.spelling(self))).collect::<Vec<_>>().join(" ")
    }
}
