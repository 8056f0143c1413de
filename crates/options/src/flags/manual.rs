//! The manual's page of flags, made from the table.

use super::{Flag, Flags, TABLE, Value, foreign};

const OPENING: &str = "# Flags

The `-XX:` flags that Tenure honours. `tenure --help-flags` prints this page, and `-XX:+PrintFlagsFinal` the values
of one run. Write `-XX:+Name` or `-XX:-Name` for a switch and `-XX:Name=VALUE` for the rest. A whole number may end
in `k`, `m`, `g` or `t`. A flag that the chosen collector ignores draws a warning that names those that honour it.
";

/// The page, in Markdown.
pub fn manual() -> String {
    let mut page = OPENING.to_owned();
    for section in TABLE.chunk_by(|a, b| a.section == b.section) {
        page += &format!("\n## {}\n\n| Flag | Default | Meaning |\n|---|---|---|\n", section[0].section);
        page.extend(section.iter().map(row));
    }
    page + &foreign::manual()
}

fn row(flag: &Flag) -> String {
    let default = match flag.value(&Flags::default()) {
        Value::Bool(on) => if on { "on" } else { "off" }.to_owned(),
        Value::Unsigned(u64::MAX) => "no limit".to_owned(),
        Value::Unsigned(size @ 1..) if size % (1 << 20) == 0 => format!("{}m", size >> 20),
        value => value.to_string(),
    };
    let range = flag.range().map(|range| format!(" Range: {range}.")).unwrap_or_default();
    let only =
        if flag.collectors.is_empty() { String::new() } else { format!(" Only {}.", flag.collectors.join(", ")) };
    format!("| `{}` | {default} | {}{range}{only} |\n", flag.name, flag.about.trim())
}
