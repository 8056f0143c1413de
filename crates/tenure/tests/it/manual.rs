//! The manual: its commands, its links and its translations. `docs/contributing.md` says how blocks are read.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use fancy_regex::Regex;
use libtest_mimic::Trial;

use crate::support::{JDK, TENURE, build, data, files, launcher, run, trial};

const TRANSLATED: [&str; 2] = ["README", "docs/guide"];

fn root() -> PathBuf {
    data("..").canonicalize().unwrap()
}

fn pages() -> Vec<PathBuf> {
    let at_top = fs::read_dir(root()).unwrap().map(|entry| entry.unwrap().path());
    let below = ["benchmarks", "crates", "docs", "tests"].into_iter().flat_map(|it| files(&root().join(it), "md"));
    at_top.filter(|path| path.extension().is_some_and(|it| it == "md")).chain(below).collect()
}

struct Page {
    /// What is outside the blocks.
    prose: String,
    blocks: Vec<Block>,
}

#[derive(Debug, PartialEq)]
struct Block {
    /// What follows the opening fence.
    kind: String,
    text: String,
}

impl Page {
    fn read(path: &Path) -> Self {
        let text = fs::read_to_string(path).unwrap();
        let pieces = || text.split("\n```");
        let blocks = pieces().skip(1).step_by(2).map(|piece| piece.split_once('\n').unwrap());
        let blocks = blocks.map(|(kind, text)| Block { kind: kind.into(), text: text.into() }).collect();
        Self { prose: pieces().step_by(2).collect(), blocks }
    }

    /// The first group of each match in the prose.
    fn find(&self, pattern: &str) -> Vec<String> {
        Regex::new(pattern).unwrap().captures_iter(&self.prose).map(|found| found.unwrap()[1].to_owned()).collect()
    }

    fn links(&self) -> Vec<String> {
        self.find(r"\]\((?!https?:)([^)]+)\)")
    }

    fn anchors(&self) -> Vec<String> {
        let anchor = |title: String| {
            title.to_lowercase().replace(' ', "-").replace(|it: char| !it.is_alphanumeric() && !"-_".contains(it), "")
        };
        self.find(r"(?m)^#+ (.*)$").into_iter().map(anchor).collect()
    }
}

fn matches(shown: &str, line: &str, numbers_vary: bool) -> bool {
    let pieces: Vec<_> = shown.trim_end().split('…').map(fancy_regex::escape).collect();
    let mut pattern = format!("^{}$", pieces.join(".*"));
    if numbers_vary {
        pattern = Regex::new(r"\d+(\\\.\d+)?").unwrap().replace_all(&pattern, "[0-9.]+").into_owned();
    }
    Regex::new(&pattern).unwrap().is_match(line.trim_end()).unwrap()
}

/// Runs a block as a reader at the top of the checkout would.
fn check_session(block: &Block) {
    let folder = tempfile::tempdir().unwrap();
    for name in ["examples", "tests"] {
        symlink(root().join(name), folder.path().join(name)).unwrap();
    }
    let commands: Vec<_> = block.text.lines().filter_map(|line| line.strip_prefix("$ ")).collect();
    assert!(!commands.is_empty(), "the block has no command");
    let path = format!("{}:{}/bin:/usr/bin:/bin", Path::new(TENURE).parent().unwrap().display(), JDK.display());
    let mut shell = launcher("/bin/sh");
    shell.current_dir(&folder).env("PATH", path).env("CLASSPATH", build("../examples", &[]));
    let outcome = run(shell.args(["-ec", &format!("exec 2>&1\n{}", commands.join("\n"))]));
    let (mut lines, numbers_vary) = (outcome.succeeds().out.lines(), block.kind.ends_with("numbers-vary"));
    for shown in block.text.lines().filter(|line| !line.starts_with("$ ") && !["…", ""].contains(&line.trim())) {
        outcome.check(lines.any(|line| matches(shown, line, numbers_vary)), &format!("the line\n{shown}"));
    }
}

fn links_lead_somewhere() {
    for page in pages() {
        for link in Page::read(&page).links() {
            let (file, anchor) = link.split_once('#').unwrap_or((&link, ""));
            let target = if file.is_empty() { page.clone() } else { page.parent().unwrap().join(file) };
            let is_found =
                target.exists() && (anchor.is_empty() || Page::read(&target).anchors().contains(&anchor.into()));
            assert!(is_found, "{} has a broken link to {link}", page.display());
        }
    }
}

fn scripts_exist() {
    for page in pages() {
        for block in Page::read(&page).blocks.iter().filter(|block| block.kind == "sh") {
            let programs = block.text.lines().filter_map(|line| line.split_whitespace().find(|it| !it.contains('=')));
            let is_ours = |it: &&str| it.contains('/') && !it.starts_with(['/', '"']) && !it.starts_with("target/");
            for program in programs.filter(is_ours) {
                let is_executable = |folder: &Path| {
                    fs::metadata(folder.join(program)).is_ok_and(|file| file.permissions().mode() & 0o100 != 0)
                };
                let is_found = is_executable(&root()) || is_executable(page.parent().unwrap());
                assert!(is_found, "{} names {program}, which is not a script", page.display());
            }
        }
    }
}

/// The two have the same commands, outline, links, names and figures.
fn check_translation(name: &str) {
    let [english, chinese] = ["md", "zh.md"].map(|ending| Page::read(&root().join(format!("{name}.{ending}"))));
    let commands = |page: &Page| -> Vec<String> {
        let lines = page.blocks.iter().flat_map(|block| block.text.lines());
        lines.map(|line| line.split(" # ").next().unwrap().trim_end().to_owned()).collect()
    };
    assert_eq!(commands(&english), commands(&chinese));
    let outline = r"(?m)^(#+ |- |\||!)";
    assert_eq!(english.find(outline), chinese.find(outline));
    let facts = |page: &Page| {
        let links = page.links().into_iter().map(|link| link.replace(".zh.md", ".md"));
        let mut facts: Vec<_> = links.chain(page.find(r"`([^`]+)`")).chain(page.find(r"(\d+\.\d+|\d\d+)")).collect();
        facts.sort();
        facts.dedup();
        facts
    };
    assert_eq!(facts(&english), facts(&chinese));
}

pub fn trials() -> Vec<Trial> {
    let mut trials = vec![
        trial("manual::links_lead_somewhere".into(), links_lead_somewhere),
        trial("manual::scripts_exist".into(), scripts_exist),
    ];
    trials.extend(TRANSLATED.map(|name| trial(format!("manual::{name}::translation"), || check_translation(name))));
    for page in pages().into_iter().filter(|page| !page.to_string_lossy().ends_with(".zh.md")) {
        let name = page.strip_prefix(root()).unwrap().with_extension("");
        let sessions = Page::read(&page).blocks.into_iter().filter(|block| block.kind.starts_with("console"));
        trials.extend(sessions.zip(1..).map(|(block, number)| {
            trial(format!("manual::{}::block_{number:02}", name.display()), move || check_session(&block))
        }));
    }
    trials
}
