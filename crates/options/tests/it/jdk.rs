use std::fs;
use std::path::Path;

use tenure_options::Jdk;

use crate::host;

fn make_jdk(home: &Path, version: &str) {
    for file in ["bin/java", "lib/modules", "lib/libjava.so"].map(|file| home.join(file)) {
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(file, "").unwrap();
    }
    fs::write(home.join("release"), format!("JAVA_VERSION=\"{version}\"\r\n")).unwrap();
}

#[test]
fn the_option_beats_java_home_which_beats_the_path() {
    let root = tempfile::tempdir().unwrap();
    let homes = ["17.0.1", "17.0.2", "17.0.3"].map(|version| {
        make_jdk(&root.path().join(version), version);
        root.path().join(version)
    });
    let mut host = host();
    assert!(Jdk::find(None, &host).unwrap_err().0.contains("No JDK found"));
    std::os::unix::fs::symlink(homes[0].join("bin/java"), root.path().join("java")).unwrap();
    host.variables.insert("PATH", root.path().into());
    assert_eq!(Jdk::find(None, &host).unwrap().version, "17.0.1");
    host.variables.insert("JAVA_HOME", homes[1].clone().into());
    assert_eq!(Jdk::find(None, &host).unwrap().version, "17.0.2");
    assert_eq!(Jdk::find(Some(&homes[2]), &host).unwrap().version, "17.0.3");
}

#[test]
fn an_unfit_folder_is_refused_with_the_reason() {
    let root = tempfile::tempdir().unwrap();
    let refusal = || Jdk::at(root.path(), "a test").unwrap_err().0;
    assert!(refusal().contains("is not a JDK"));
    fs::create_dir(root.path().join("lib")).unwrap();
    fs::write(root.path().join("lib/rt.jar"), "").unwrap();
    assert!(refusal().contains("is Java 8 or earlier"));
    make_jdk(root.path(), "1.8.0_402");
    assert!(refusal().contains("is Java 1.8.0_402"));
}
