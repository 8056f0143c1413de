//! Why a program has Full GCs: the cause, the evidence, the guilty line, and what to do.
//!
//! A [`History`] sums up a record as it streams by, in bounded memory. `causes` then reads findings off those sums.

mod causes;
mod history;
mod remedies;

use std::fmt;

use serde::Serialize;

pub use self::history::{History, Pauses, SiteTotals};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Cause {
    DynamicTenuring,
    SurvivorOverflow,
    LargeObjects,
    HumongousAllocation,
    GuaranteeFailure,
    PromotionFailure,
    CmsLateStart,
    CmsFragmentation,
    EvacuationFailure,
    Leak,
    ClassLoaderLeak,
    Metaspace,
    Finalizers,
    SoftReferences,
    ExplicitGc,
    DirectBuffers,
    HeapTooSmall,
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct Remedy {
    pub text: String,
    /// To go after the program's own.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub flags: Vec<String>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Finding {
    pub cause: Cause,
    pub summary: String,
    pub evidence: Vec<String>,
    /// `Class.method:line`; `None` where it cannot be known, as from a log.
    pub site: Option<String>,
    pub root_path: Vec<String>,
    pub remedies: Vec<Remedy>,
    pub full_gcs: u64,
    pub pause_seconds: f64,
}

#[derive(Debug, Serialize)]
pub struct Diagnosis {
    /// Worst first.
    pub findings: Vec<Finding>,
    pub overview: String,
    pub notes: Vec<String>,
}

/// A size for a sentence.
pub struct Bytes(pub u64);

impl fmt::Display for Bytes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 as f64 / 1024.0 {
            kb if kb < 1000.0 => write!(f, "{kb:.0} KB"),
            kb if kb < 1000.0 * 1024.0 => write!(f, "{:.1} MB", kb / 1024.0),
            kb => write!(f, "{:.1} GB", kb / 1024.0 / 1024.0),
        }
    }
}

/// A name from the program or from a file, which must not steer a terminal.
pub struct Plain<'a>(pub &'a str);

impl fmt::Display for Plain<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.chars().try_for_each(|letter| {
            if letter.is_control() { write!(f, "{}", letter.escape_default()) } else { write!(f, "{letter}") }
        })
    }
}

impl fmt::Display for Diagnosis {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "GC diagnosis: {}", self.overview)?;
        if self.findings.is_empty() {
            writeln!(f, "Nothing to fix.")?;
        }
        for (finding, number) in self.findings.iter().zip(1..) {
            writeln!(f, "\n{number}. {}: {}", finding.cause, Plain(&finding.summary))?;
            let path = Some(finding.root_path.join(" -> ")).filter(|path| !path.is_empty());
            let remedy = |remedy: &Remedy| {
                if remedy.flags.is_empty() {
                    remedy.text.clone()
                } else {
                    format!("{}  ({})", remedy.flags.join(" "), remedy.text)
                }
            };
            let rows: [(&str, Vec<String>); 4] = [
                ("Site", finding.site.iter().cloned().collect()),
                ("Held by", path.into_iter().collect()),
                ("Evidence", finding.evidence.clone()),
                ("Remedy", finding.remedies.iter().map(remedy).collect()),
            ];
            for (label, lines) in rows {
                lines.iter().enumerate().try_for_each(|(index, line)| {
                    writeln!(f, "   {:<9} {}", if index == 0 { label } else { "" }, Plain(line))
                })?;
            }
        }
        self.notes.iter().try_for_each(|note| writeln!(f, "\nNote: {note}"))
    }
}
