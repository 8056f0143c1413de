//! Finding the JDK whose class library the VM runs.

use std::path::{Path, PathBuf};

use crate::{Error, Host, Result, refuse};

/// The feature releases whose class library Tenure can boot.
const SUPPORTED: &[u32] = &[17, 21, 25];

const CURE: &str = "Install OpenJDK 17, 21 or 25 (on Debian: apt install openjdk-17-jdk-headless), \
                    or name one with --jdk=DIR or JAVA_HOME.";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Jdk {
    /// `java.home`: absolute, without symbolic links.
    pub home: PathBuf,
    /// The feature release: 17.
    pub release: u32,
    /// `17.0.21`.
    pub version: String,
}

impl Jdk {
    /// The file that marks a folder as made by `--make-home`.
    pub const MADE_HOME_MARK: &str = ".tenure-home";

    /// The JDK in `explicit`, else the made home that holds the executable, else `JAVA_HOME`, else that of the `java`
    /// on `PATH`.
    pub fn find(explicit: Option<&Path>, host: &Host) -> Result<Jdk> {
        let home_of = |launcher: &Path| launcher.ancestors().nth(2).map(Path::to_owned);
        if let Some(home) = explicit {
            return Jdk::at(home, "--jdk");
        }
        if let Some(home) = host.executable.as_deref().and_then(home_of)
            && home.join(Jdk::MADE_HOME_MARK).exists()
        {
            return Jdk::at(&home, "the folder of this launcher");
        }
        if let Some(home) = host.variables.get("JAVA_HOME").filter(|home| !home.is_empty()) {
            return Jdk::at(home.as_ref(), "JAVA_HOME");
        }
        let folders = host.variables.get("PATH").into_iter().flat_map(std::env::split_paths);
        let mut launchers = folders.filter_map(|folder| folder.join("java").canonicalize().ok());
        match launchers.find(|java| Some(java) != host.executable.as_ref()).as_deref().and_then(home_of) {
            Some(home) => Jdk::at(&home, "the `java` on PATH").or_else(|error| Jdk::installed().ok_or(error)),
            None => refuse!("No JDK found: JAVA_HOME is not set, and there is no `java` on PATH.\n{CURE}"),
        }
    }

    /// The newest supported JDK among those that the system's packages have installed.
    fn installed() -> Option<Jdk> {
        let homes = std::fs::read_dir("/usr/lib/jvm").ok()?.flatten();
        homes
            .filter_map(|home| Jdk::at(&home.path(), "/usr/lib/jvm").ok())
            .max_by_key(|jdk| (jdk.release, jdk.home.clone()))
    }

    /// The JDK in `home`. `source` says, for messages, where the path came from.
    pub fn at(home: &Path, source: &str) -> Result<Jdk> {
        let unfit = |why: &str| Error(format!("{} (from {source}) {why}. {CURE}", home.display()));
        let home = home.canonicalize().map_err(|error| unfit(&format!("cannot be opened: {error}")))?;
        let facts = std::fs::read_to_string(home.join("release")).unwrap_or_default();
        let version = facts.lines().find_map(|line| line.strip_prefix("JAVA_VERSION="));
        let version =
            version.ok_or_else(|| match ["lib/rt.jar", "jre/lib/rt.jar"].iter().any(|it| home.join(it).exists()) {
                true => unfit("is Java 8 or earlier, which Tenure does not support"),
                false => unfit("is not a JDK: it has no `release` file that gives a version"),
            })?;
        let version = version.trim().trim_matches('"').to_owned();
        let feature = version.strip_prefix("1.").unwrap_or(&version).split(|c: char| !c.is_ascii_digit()).next();
        let release = feature.and_then(|feature| feature.parse().ok()).filter(|release| SUPPORTED.contains(release));
        let release = release.ok_or_else(|| unfit(&format!("is Java {version}, which Tenure does not support")))?;
        match ["lib/modules", "lib/libjava.so"].into_iter().find(|file| !home.join(file).is_file()) {
            Some(file) => Err(unfit(&format!("is not a whole JDK: it lacks {file}"))),
            None => Ok(Jdk { home, release, version }),
        }
    }

    /// The newest class-file version that its library supports.
    pub fn max_major(&self) -> u16 {
        self.release as u16 + 44
    }
}
