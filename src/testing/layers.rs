//! Holds the source to the layers of docs/architecture.md.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

/// A folder may import only those before it.
const LAYERS: [&str; 17] = [
    "words",
    "fields",
    "snapshot",
    "plan",
    "rules",
    "claim",
    "programs",
    "forecast",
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

/// The paths at the start of `text`: `a::{b, c::d}` gives `a::b` and `a::c::d`.
fn expand_braces(text: &str) -> Vec<Vec<&str>> {
    let is_punctuation = |c: char| !c.is_alphanumeric() && c != '_';
    let (mut paths, mut path, mut braces) = (Vec::new(), Vec::new(), Vec::new());
    for piece in text.split_inclusive(is_punctuation) {
        let name = piece.trim_end_matches(is_punctuation);
        path.extend(Some(name).filter(|name| !name.is_empty()));
        match (&piece[name.len()..], braces.last()) {
            (":", _) => {}
            ("{", _) => braces.push(path.len()),
            (mark @ ("," | "}"), Some(&shared)) => {
                paths.push(path.clone());
                path.truncate(shared);
                braces.pop_if(|_| mark == "}");
            }
            (_, Some(_)) => {}
            (_, None) => break,
        }
    }
    paths.push(path);
    paths
}

/// The modules that a file names through `super::` or `crate::`, other than itself and its parents.
fn imported_modules(file: &str, code: &str) -> BTreeSet<String> {
    let own: Vec<_> = file.trim_end_matches("/mod").split('/').collect();
    let starts = code.match_indices("super::").chain(code.match_indices("crate::"));
    let starts = starts.map(|(at, _)| at).filter(|at| !code[..*at].ends_with("::"));
    let mut modules = BTreeSet::new();
    for path in starts.flat_map(|at| expand_braces(&code[at..])) {
        let mut module = own.clone();
        for name in path {
            match name {
                "crate" => module.clear(),
                "super" => drop(module.pop()),
                name => module.push(name),
            }
            if !own.starts_with(&module) {
                modules.insert(module.join("/"));
            }
        }
    }
    modules
}

/// Each group of files that import each other. A re-export through a mod.rs is not followed.
fn import_cycles(sources: &[(String, Vec<String>)]) -> BTreeSet<Vec<&str>> {
    let imports: BTreeMap<_, _> = sources
        .iter()
        .map(|(file, lines)| (file.as_str(), imported_modules(file, &lines.join("\n"))))
        .collect();
    let reached_from = |start| {
        let (mut reached, mut pending) = (BTreeSet::new(), vec![start]);
        while let Some(file) = pending.pop() {
            let next = imports.get(file).into_iter().flatten().map(String::as_str);
            pending.extend(next.filter(|next| reached.insert(*next)));
        }
        reached
    };
    let reach: BTreeMap<_, _> = imports.keys().map(|&file| (file, reached_from(file))).collect();
    let cycle_of = |file: &str| -> Vec<_> {
        let is_mutual = |other: &&str| reach[file].contains(other) && reach[other].contains(file);
        reach.keys().copied().filter(is_mutual).collect()
    };
    reach.keys().map(|file| cycle_of(file)).filter(|cycle| !cycle.is_empty()).collect()
}

#[test]
fn a_cycle_is_found_however_its_paths_are_written() {
    let sources = [
        ("x/a", "use super::{\n    Shared,\n    b::{One, Two},\n};"),
        ("x/b", "const V: u8 = crate::x::y::c::V;"),
        ("x/y/c", "use super::super::{a, d};"),
        ("x/d", "use super::Shared;"),
        ("x/mod", "pub use crate::x::d::D;"),
    ]
    .map(|(file, code)| (file.to_owned(), vec![code.to_owned()]));
    assert_eq!(import_cycles(&sources), [vec!["x/a", "x/b", "x/y/c"]].into());
}

#[test]
fn no_files_import_each_other() {
    let sources = sources();
    let cycles: Vec<_> = import_cycles(&sources).iter().map(|files| files.join(", ")).collect();
    assert!(cycles.is_empty(), "these files import each other:\n{}", cycles.join("\n"));
}

#[test]
fn only_whole_modules_are_behind_the_cli_feature() {
    let mut gated = Vec::new();
    for (file, lines) in sources() {
        for pair in lines.windows(2).filter(|pair| pair[0].contains("feature = \"cli\"")) {
            gated.push((file.clone(), pair[1].trim_start_matches("pub(crate) ").to_owned()));
        }
    }
    assert!(!gated.is_empty(), "the gates were not found");
    for (file, item) in gated {
        let is_a_module_or_its_export = item.starts_with("mod ") || item.starts_with("use ");
        assert!(file.ends_with("/mod") && is_a_module_or_its_export, "{file}: {item}");
    }
}
