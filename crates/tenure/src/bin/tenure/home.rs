//! `--make-home`: a folder that works as `JAVA_HOME`.
//!
//! It links to everything in the JDK but HotSpot and the launchers. `bin/java` is a copy of this executable, and the
//! other launchers are links to that, which it tells apart by the name that it is run under.

use std::ffi::OsStr;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::{fs, io};

use tenure_options::{Jdk, Tool, say};

use crate::Failure;

const TOOLS: &[Tool] = &[
    Tool::new("jar", "jdk.jartool/sun.tools.jar.Main"),
    Tool::new("jarsigner", "jdk.jartool/sun.security.tools.jarsigner.Main"),
    Tool::new("javac", "jdk.compiler/com.sun.tools.javac.Main").compiles(),
    Tool::new("javadoc", "jdk.javadoc/jdk.javadoc.internal.tool.Main").compiles(),
    Tool::new("javap", "jdk.jdeps/com.sun.tools.javap.Main"),
    Tool::new("jcmd", "jdk.jcmd/sun.tools.jcmd.JCmd"),
    Tool::new("jconsole", "jdk.jconsole/sun.tools.jconsole.JConsole"),
    Tool::new("jdb", "jdk.jdi/com.sun.tools.example.debug.tty.TTY"),
    Tool::new("jdeprscan", "jdk.jdeps/com.sun.tools.jdeprscan.Main"),
    Tool::new("jdeps", "jdk.jdeps/com.sun.tools.jdeps.Main"),
    Tool::new("jfr", "jdk.jfr/jdk.jfr.internal.tool.Main"),
    Tool::new("jimage", "jdk.jlink/jdk.tools.jimage.Main"),
    Tool::new("jinfo", "jdk.jcmd/sun.tools.jinfo.JInfo"),
    Tool::new("jlink", "jdk.jlink/jdk.tools.jlink.internal.Main").compiles(),
    Tool::new("jmap", "jdk.jcmd/sun.tools.jmap.JMap"),
    Tool::new("jmod", "jdk.jlink/jdk.tools.jmod.Main"),
    Tool::new("jpackage", "jdk.jpackage/jdk.jpackage.main.Main"),
    Tool::new("jps", "jdk.jcmd/sun.tools.jps.Jps"),
    Tool::new("jrunscript", "java.scripting/com.sun.tools.script.shell.Main").compiles(),
    // Otherwise it runs snippets in a second VM, under a debugger.
    Tool::new("jshell", "jdk.jshell/jdk.internal.jshell.tool.JShellToolProvider").by_default("--execution", "local"),
    Tool::new("jstack", "jdk.jcmd/sun.tools.jstack.JStack"),
    Tool::new("jstat", "jdk.jcmd/sun.tools.jstat.Jstat"),
    Tool::new("jstatd", "jdk.jstatd/sun.tools.jstatd.Jstatd"),
    Tool::new("keytool", "java.base/sun.security.tools.keytool.Main"),
    Tool::new("rmiregistry", "java.rmi/sun.rmi.registry.RegistryImpl"),
    Tool::new("serialver", "jdk.compiler/sun.tools.serialver.SerialVer"),
];

/// The tool that an executable of this name stands for.
pub fn tool_named(executable: &Path) -> Option<&'static Tool> {
    TOOLS.iter().find(|tool| executable.file_name() == Some(OsStr::new(tool.name)))
}

pub fn make(home: &Path, jdk: &Jdk) -> Result<(), Failure> {
    let is_ours = home.join(Jdk::MADE_HOME_MARK).exists();
    if !is_ours && home.symlink_metadata().is_ok() && !fs::read_dir(home).is_ok_and(|mut it| it.next().is_none()) {
        return Err(format!(
            "{} exists, and is not a home that Tenure made. Name a new or empty folder",
            home.display()
        )
        .into());
    }
    // The JDK may itself be a made home, even this one.
    let modules = jdk.home.join("lib/modules").canonicalize()?;
    let installed =
        modules.ancestors().nth(2).filter(|_| jdk.home.join(Jdk::MADE_HOME_MARK).exists()).unwrap_or(&jdk.home);
    let nearest = std::path::absolute(home)?.ancestors().find_map(|folder| folder.canonicalize().ok());
    if nearest.is_some_and(|folder| folder.starts_with(installed)) {
        return Err(format!(
            "{} is inside the JDK, which Tenure leaves unchanged. Name another folder",
            home.display()
        )
        .into());
    }
    fill(home, installed).map_err(|error| format!("{} cannot be made: {error}", home.display()))?;
    say!("Made {}. Set JAVA_HOME to it to run on Tenure.", home.display());
    Ok(())
}

fn fill(home: &Path, jdk: &Path) -> io::Result<()> {
    let bin = home.join("bin");
    fs::create_dir_all(&bin)?;
    fs::write(home.join(Jdk::MADE_HOME_MARK), "Made by `tenure --make-home`, which may make it again.\n")?;
    link_entries(jdk, home, &["bin", "lib"])?;
    link_entries(&jdk.join("lib"), &home.join("lib"), &["server", "client", "zero"])?;
    // A rename, since the old copy may be running.
    fs::copy(std::env::current_exe()?, bin.join(".java"))?;
    fs::rename(bin.join(".java"), bin.join("java"))?;
    let mut tools = TOOLS.iter().filter(|tool| jdk.join("bin").join(tool.name).exists());
    tools.try_for_each(|tool| link(Path::new("java"), &bin.join(tool.name)))
}

fn link_entries(from: &Path, to: &Path, except: &[&str]) -> io::Result<()> {
    fs::create_dir_all(to)?;
    for entry in fs::read_dir(from)? {
        let name = entry?.file_name();
        if except.iter().all(|excepted| name != *excepted) {
            link(&from.join(&name), &to.join(&name))?;
        }
    }
    Ok(())
}

fn link(target: &Path, place: &Path) -> io::Result<()> {
    if place.is_symlink() {
        fs::remove_file(place)?;
    }
    symlink(target, place)
}
