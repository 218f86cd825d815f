//! Holds the source to the layers of docs/architecture.md.

use std::path::Path;

/// A folder may import only those before it.
const LAYERS: [&str; 16] = [
    "words",
    "fields",
    "snapshot",
    "plan",
    "rules",
    "claim",
    "programs",
    "diagnose",
    "transition",
    "decode",
    "dump",
    "cluster",
    "library",
    "engine",
    "report",
    "cli",
];

/// The folders that hold the model and the loop.
const CORE: [&str; 7] = ["claim", "diagnose", "plan", "transition", "engine", "library", "words"];

/// The operations and findings that exist for one program.
const ABOUT_A_PROGRAM: [&str; 3] = ["diagnose/findings/", "transition/requestors/", "transition/upgrade/"];

const PROGRAMS: [&str; 16] = [
    "kured",
    "skyhook",
    "nodewright",
    "nvsentinel",
    "sriov",
    "medik8s",
    "flatcar",
    "karpenter",
    "autoscaler",
    "clusterapi",
    "drivermanager",
    "systemupgrade",
    "::machineconfig",
    "nvidia",
    "mellanox",
    "ofed",
];

/// Each file's path below src/, with its lines of code. Tests and comments are left out.
fn sources() -> Vec<(String, Vec<String>)> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let files = walkdir::WalkDir::new(&root).into_iter().map(|entry| entry.unwrap().into_path());
    let read = |path: std::path::PathBuf| {
        let name = path.strip_prefix(&root).unwrap().to_str()?.strip_suffix(".rs")?.to_owned();
        let text = std::fs::read_to_string(&path).unwrap();
        let code = text.split("#[cfg(test)]\nmod tests {").next()?.lines();
        let lines = code.filter(|line| !line.trim_start().starts_with("//")).map(str::to_owned).collect();
        (!name.contains("test") && !["lib", "main"].contains(&name.as_str())).then_some((name, lines))
    };
    files.filter_map(read).collect()
}

fn layer(path: &str) -> &str {
    path.split('/').next().unwrap()
}

fn upward_imports(path: &str, line: &str) -> bool {
    let own = LAYERS.iter().position(|name| *name == layer(path)).expect("add the new folder to LAYERS");
    LAYERS[own + 1..].iter().any(|above| line.contains(&format!("crate::{above}::")))
        || line.contains("crate::{")
}

fn names_a_program(path: &str, line: &str) -> bool {
    let is_core = CORE.contains(&layer(path)) && !ABOUT_A_PROGRAM.iter().any(|one| path.starts_with(one));
    let letters = line.to_lowercase().replace(['_', '-'], "");
    is_core && PROGRAMS.iter().any(|program| letters.contains(program))
}

fn assert_none(is_wrong: fn(&str, &str) -> bool) {
    let sources = sources();
    assert!(sources.len() > 100, "the sources were not found");
    let lines = sources.iter().flat_map(|(path, lines)| lines.iter().map(move |line| (path, line)));
    let wrong: Vec<_> = lines
        .filter(|(path, line)| is_wrong(path, line))
        .map(|(path, line)| format!("{path}: {line}"))
        .collect();
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn no_folder_imports_upward() {
    assert!(upward_imports("claim/model", "use crate::programs::kured;"));
    assert_none(upward_imports);
}

#[test]
fn the_core_names_no_program() {
    assert!(names_a_program("claim/model", "ClaimId::ClusterApi => true,"));
    assert_none(names_a_program);
}
