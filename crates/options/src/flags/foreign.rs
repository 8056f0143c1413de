//! The flags of HotSpot 8 to 25 that Tenure does not honour. Scripts that carry them should still start.

use super::Outcome;
use crate::{Result, refuse};

/// One name a line.
const WITHOUT_EFFECT: &str = include_str!("without_effect.txt");

/// Flags that ask for what Tenure does anyway, with the setting that does so.
const ALREADY_SO: [(&str, bool); 9] = [
    ("UnlockDiagnosticVMOptions", true),
    ("UnlockExperimentalVMOptions", true),
    ("UseCompressedOops", true),
    ("UseCompressedClassPointers", true),
    ("UseCompactObjectHeaders", true),
    ("CompactStrings", true),
    ("OmitStackTraceInFastThrow", false),
    ("UseLargePages", false),
    ("PrintGCCause", true),
];

/// Flags that ask for something that a program would miss, and what to do instead.
const REFUSED: [(&str, &str); 6] = [
    ("UseZGC", "Tenure has no ZGC. The nearest collector is G1: -XX:+UseG1GC"),
    ("UseShenandoahGC", "Tenure has no Shenandoah. The nearest collector is G1: -XX:+UseG1GC"),
    ("UseEpsilonGC", "Tenure has no Epsilon. The nearest is -XX:+UseSerialGC with a large -Xmn"),
    ("StartFlightRecording", "Tenure has no Flight Recorder"),
    ("UseJVMCICompiler", "Tenure has no JVMCI, so it cannot use Graal as its compiler"),
    ("EnableJVMCI", "Tenure has no JVMCI"),
];

/// The setting of a flag that cannot be changed. Libraries ask for some, to work out the sizes of objects.
pub fn fixed_setting(name: &str) -> Option<bool> {
    let is_missing = name.starts_with("Use") && REFUSED.iter().any(|(flag, _)| *flag == name);
    ALREADY_SO.iter().find(|(flag, _)| *flag == name).map(|&(_, is_on)| is_on).or(is_missing.then_some(false))
}

pub(super) fn names() -> impl Iterator<Item = &'static str> {
    WITHOUT_EFFECT.lines().chain(ALREADY_SO.map(|row| row.0)).chain(REFUSED.map(|row| row.0))
}

/// What to do about a flag that is not in the table; `None` if no HotSpot has it either.
pub(super) fn judge(name: &str, is_on: bool) -> Result<Option<Outcome>> {
    let why = if let Some((_, why)) = REFUSED.iter().find(|(flag, _)| name.split(':').next() == Some(flag)) {
        if is_on {
            refuse!("VM option '{name}' is not supported. {why}");
        }
        return Ok(Some(Outcome::Done));
    } else if ALREADY_SO.contains(&(name, is_on)) {
        return Ok(Some(Outcome::Done));
    } else if matches!(name, "PermSize" | "MaxPermSize") {
        "support was removed in 8.0"
    } else if names().any(|flag| flag == name) {
        "it has no effect in Tenure"
    } else {
        return Ok(None);
    };
    Ok(Some(Outcome::Ignored(format!("Ignoring option {name}; {why}"))))
}

pub(super) fn manual() -> String {
    let already = ALREADY_SO.map(|(name, on)| format!("`{}{name}`", if on { '+' } else { '-' })).join(", ");
    let refused = REFUSED.map(|(name, why)| format!("| `{name}` | {why} |\n")).concat();
    format!(
        "\n## HotSpot's other flags\n\n\
         These ask for what Tenure does anyway, and pass in silence: {already}.\n\n\
         Another {} flags of HotSpot 8 to 25, such as `PermSize` and `UseBiasedLocking`, are accepted with a warning \
         that they have no effect. These stop start-up:\n\n| Flag | Why |\n|---|---|\n{refused}",
        WITHOUT_EFFECT.lines().count()
    )
}
