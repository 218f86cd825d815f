//! What `why` says of each incident in `tests/fixtures/incidents`, read offline at a terminal of 80 by 24.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::thread;

use crate::support::*;

const COLUMNS: u16 = 80;
const ROWS: u16 = 24;
/// A finding may name a whole fleet, and a few of its nodes show enough.
const MOST_FROM_FINDINGS: usize = 3;
const THREADS: usize = 4;

/// Both tests look at the same screens.
static INCIDENTS: LazyLock<Vec<Incident>> = LazyLock::new(ask_about_all);

struct Incident {
    name: String,
    story: String,
    screens: Vec<Screen>,
}

struct Screen {
    subject: String,
    text: String,
}

/// An incident's files in a working folder, so that no command shows a path.
struct Dump {
    sandbox: Sandbox,
    flags: &'static str,
}

impl Dump {
    fn of(folder: &Path) -> Self {
        let sandbox = Sandbox::new();
        sandbox.write("cluster.json", fs::read(folder.join("cluster.json")).unwrap());
        let Ok(config) = fs::read(folder.join("config.yaml")) else {
            return Dump { sandbox, flags: "-f cluster.json" };
        };
        sandbox.write("config.yaml", config);
        Dump { sandbox, flags: "-f cluster.json --config config.yaml" }
    }

    fn command(&self, arguments: &str) -> Invocation {
        self.sandbox.nodemaint(&format!("{arguments} {}", self.flags))
    }

    /// What `status` lists, and then what `doctor` names. If neither has anything, the first node.
    fn subjects(&self) -> Vec<String> {
        let listed = self.command("status -o name").run().stdout;
        let mut subjects: Vec<_> = listed.lines().map(str::to_owned).collect();
        let most = subjects.len() + MOST_FROM_FINDINGS;
        for subject in self.named_by_findings() {
            if subjects.len() < most && !subjects.contains(&subject) {
                subjects.push(subject);
            }
        }
        if subjects.is_empty() {
            subjects.push(self.first_node());
        }
        subjects
    }

    fn named_by_findings(&self) -> Vec<String> {
        let doctor = self.command("doctor -o json").run();
        // A configuration with a mistake gets an error in place of findings, and the screen of `why` shows it too.
        if doctor.stdout.is_empty() {
            return Vec::new();
        }
        let mut names = Vec::new();
        for finding in doctor.items() {
            let objects = finding["subjects"].as_array().unwrap().iter().chain([&finding["object"]]);
            names.extend(objects.filter_map(Value::as_str).map(str::to_owned));
        }
        names.retain(|name| name.starts_with("node/") || name.starts_with("mcp/"));
        names
    }

    fn first_node(&self) -> String {
        let list: Value = serde_json::from_str(&self.sandbox.read("cluster.json")).unwrap();
        let node = list["items"].as_array().unwrap().iter().find(|item| item["kind"] == "Node").unwrap();
        format!("node/{}", node["metadata"]["name"].as_str().unwrap())
    }

    fn why(&self, subject: &str) -> Screen {
        let subject = subject.trim_start_matches("node/").to_owned();
        let output = self.command(&format!("why {subject}")).terminal_of_size(COLUMNS, ROWS).wait();
        Screen { subject, text: output.stdout }
    }
}

fn ask_about(folder: &Path) -> Incident {
    let dump = Dump::of(folder);
    Incident {
        name: folder.file_name().unwrap().to_string_lossy().into_owned(),
        story: fs::read_to_string(folder.join("story.txt")).unwrap(),
        screens: dump.subjects().iter().map(|subject| dump.why(subject)).collect(),
    }
}

fn ask_about_each(folders: &[PathBuf]) -> Vec<Incident> {
    folders.iter().map(|folder| ask_about(folder)).collect()
}

fn ask_about_all() -> Vec<Incident> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/incidents");
    let mut folders: Vec<_> = fs::read_dir(root).unwrap().map(|entry| entry.unwrap().path()).collect();
    folders.retain(|path| path.is_dir());
    folders.sort();
    thread::scope(|scope| {
        let mut threads = Vec::new();
        for share in folders.chunks(folders.len().div_ceil(THREADS)) {
            threads.push(scope.spawn(|| ask_about_each(share)));
        }
        threads.into_iter().flat_map(|thread| thread.join().unwrap()).collect()
    })
}

#[test]
fn why_says_of_each_incident_what_its_snapshot_has() {
    let mut settings = insta::Settings::clone_current();
    settings.set_snapshot_path("snapshots/incidents");
    settings.set_prepend_module_to_snapshot(false);
    settings.set_omit_expression(true);
    let _bound = settings.bind_to_scope();
    for Incident { name, story, screens } in INCIDENTS.iter() {
        let mut page = story.clone();
        for Screen { subject, text } in screens {
            page += &format!("\n$ kubectl nodemaint why {subject}\n{text}");
        }
        insta::assert_snapshot!(name.as_str(), page);
    }
}

/// A command must stay whole to be pasted, so it may be wider than the terminal.
fn is_too_wide(line: &str) -> bool {
    console::measure_text_width(line) > COLUMNS.into() && !line.trim_start().starts_with("kubectl ")
}

#[test]
fn each_screen_of_why_fits_the_terminal() {
    let mut faults = Vec::new();
    for Incident { name, screens, .. } in INCIDENTS.iter() {
        for Screen { subject, text } in screens {
            let lines = text.lines().count();
            let too_wide = text.lines().filter(|line| is_too_wide(line)).count();
            if lines == 0 || lines > ROWS.into() || too_wide > 0 {
                faults.push(format!("{name}, {subject}: {lines} lines, {too_wide} too wide"));
            }
        }
    }
    assert!(faults.is_empty(), "{} screens do not fit:\n{}", faults.len(), faults.join("\n"));
}
