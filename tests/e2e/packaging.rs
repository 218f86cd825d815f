//! The krew manifest and archives, held against krew's rules.

use std::collections::BTreeMap;
use std::fs;
use std::io::Read;
use std::os::unix::fs::symlink;
use std::path::Path;

use crate::support::*;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");
const URL: &str = "https://example.invalid/tools/nodemaint";
const VERSION: &str = concat!("v", env!("CARGO_PKG_VERSION"));

fn package(sandbox: &Sandbox) -> Invocation {
    sandbox.program(Path::new(ROOT).join("krew/package.sh")).args(["--out", "dist"])
}

fn yaml(text: &str) -> Value {
    serde_yaml::from_str(text).unwrap()
}

/// Checks a platform's checksum, and returns its archive's files with their modes.
fn unpack(sandbox: &Sandbox, platform: &Value) -> BTreeMap<String, (u32, Vec<u8>)> {
    let uri = platform["uri"].as_str().unwrap();
    let name = uri.strip_prefix(&format!("{URL}/releases/download/{VERSION}/")).expect(uri);
    assert!(name.ends_with(".tar.gz"), "{name}");
    let bytes = fs::read(sandbox.path("dist").join(name)).unwrap();
    let digest = ring::digest::digest(&ring::digest::SHA256, &bytes);
    assert_eq!(
        platform["sha256"],
        digest.as_ref().iter().map(|byte| format!("{byte:02x}")).collect::<String>()
    );

    let mut archive = tar::Archive::new(flate2::read::GzDecoder::new(&bytes[..]));
    let files = archive.entries().unwrap().map(Result::unwrap).map(|mut entry| {
        assert!(entry.header().entry_type().is_file(), "krew unpacks no links");
        let mut content = Vec::new();
        entry.read_to_end(&mut content).unwrap();
        (entry.path().unwrap().display().to_string(), (entry.header().mode().unwrap(), content))
    });
    files.collect()
}

/// Puts `binary` where kubectl looks for the plugin, as krew does.
fn link(sandbox: &Sandbox, binary: &Path) {
    let link = sandbox.bin().join("kubectl-nodemaint");
    fs::remove_file(&link).unwrap();
    symlink(binary.canonicalize().expect("an installed binary"), link).unwrap();
}

#[test]
fn the_targets_of_the_release_workflow_make_a_manifest_that_follows_krews_rules() {
    let sandbox = Sandbox::new();
    let workflow = yaml(include_str!("../../.github/workflows/release.yaml"));
    let builds = workflow["jobs"]["build"]["strategy"]["matrix"]["include"].as_array().unwrap();
    let targets: Vec<&str> = builds.iter().map(|build| build["target"].as_str().unwrap()).collect();
    // Each stand-in binary holds its target's name, which shows where it ends up.
    let requests =
        targets.iter().map(|target| format!("{target}={}", sandbox.write(target, target).display()));
    package(&sandbox)
        .args(requests)
        .env("GITHUB_SERVER_URL", "https://example.invalid")
        .env("GITHUB_REPOSITORY", "tools/nodemaint")
        .run()
        .success();

    let text = sandbox.read("dist/nodemaint.yaml");
    assert!(!text.contains('@'), "a placeholder is left:\n{text}");
    let manifest = yaml(&text);
    assert_eq!(manifest["apiVersion"], "krew.googlecontainertools.github.com/v1alpha2");
    assert_eq!((&manifest["kind"], &manifest["metadata"]), (&json!("Plugin"), &json!({"name": "nodemaint"})));
    let field = |name: &str| manifest["spec"][name].as_str().unwrap();
    assert_eq!((field("version"), field("homepage")), (VERSION, URL));
    assert!((1..=50).contains(&field("shortDescription").len()) && !field("shortDescription").contains('\n'));
    assert!(!field("description").is_empty() && !field("description").contains("kubectl nodemaint"));
    assert!(field("caveats").contains("kubectl nodemaint completion"));

    let expected = [
        ("linux", "amd64", "x86_64-unknown-linux-musl", "kubectl-nodemaint"),
        ("linux", "arm64", "aarch64-unknown-linux-musl", "kubectl-nodemaint"),
        ("darwin", "amd64", "x86_64-apple-darwin", "kubectl-nodemaint"),
        ("darwin", "arm64", "aarch64-apple-darwin", "kubectl-nodemaint"),
        ("windows", "amd64", "x86_64-pc-windows-msvc", "kubectl-nodemaint.exe"),
        ("windows", "arm64", "aarch64-pc-windows-msvc", "kubectl-nodemaint.exe"),
    ];
    let platforms = manifest["spec"]["platforms"].as_array().unwrap();
    assert_eq!(platforms.len(), expected.len());
    for (platform, (os, arch, target, bin)) in platforms.iter().zip(expected) {
        assert_eq!(platform["selector"], json!({"matchLabels": {"os": os, "arch": arch}}));
        assert_eq!(platform["bin"], bin);
        assert_eq!(platform.get("files"), None, "all files are installed, the licence among them");
        let files = BTreeMap::from([
            ("LICENSE".to_owned(), (0o644, include_bytes!("../../LICENSE").to_vec())),
            (bin.to_owned(), (0o755, target.as_bytes().to_vec())),
        ]);
        assert!(unpack(&sandbox, platform) == files, "the wrong files are in the archive for {target}");
    }
}

#[test]
fn kubectl_runs_the_plugin_from_the_unpacked_archive() {
    let sandbox = Sandbox::new();
    package(&sandbox).args(["--url", URL, &format!("x86_64-unknown-linux-gnu={BINARY}")]).run().success();
    let manifest = yaml(&sandbox.read("dist/nodemaint.yaml"));
    assert_eq!(manifest["spec"]["platforms"].as_array().unwrap().len(), 1, "only what was built is listed");
    sandbox.shell("mkdir store && tar -xzf dist/*.tar.gz -C store").run().success();
    link(&sandbox, &sandbox.path("store").join(manifest["spec"]["platforms"][0]["bin"].as_str().unwrap()));
    sandbox.kubectl("nodemaint status --demo").run().success().stdout_has("orphaned");
    sandbox.kubectl("nodemaint completion").run().success().stdout_has("#!");
}

#[test]
fn packaging_names_a_bad_argument_and_writes_nothing() {
    let sandbox = Sandbox::new();
    sandbox.write("binary", "");
    let (gnu, musl) = ("x86_64-unknown-linux-gnu=binary", "x86_64-unknown-linux-musl=binary");
    let cases: [(&[&str], &str); 8] = [
        (&[gnu], "pass --url"),
        (&["--url"], "--url needs a value"),
        (&["--url", "example.invalid", gnu], "not example.invalid"),
        (&["--url", URL, "--fast"], "unknown option --fast"),
        (&["--url", URL, "x86_64-unknown-freebsd=binary"], "not for Linux, macOS or Windows"),
        (&["--url", URL, "i686-pc-windows-msvc=binary"], "not for x86_64 or aarch64"),
        (&["--url", URL, gnu, musl], "two targets are for linux-amd64"),
        (&["--url", URL, gnu, "aarch64-apple-darwin=absent"], "no binary at absent"),
    ];
    for (arguments, message) in cases {
        package(&sandbox).args(arguments).run().code(2).stderr_has(message);
        assert!(!sandbox.path("dist").exists());
    }
}

#[test]
#[ignore = "needs an installed copy: .ci/install-check makes three, and runs this for each"]
fn an_installed_plugin_shows_the_demo_and_frees_an_orphaned_node() {
    let folder =
        std::env::var_os("NODEMAINT_INSTALLED").expect("NODEMAINT_INSTALLED names the binary's folder");
    let cluster = Cluster::new();
    link(cluster.sandbox(), &Path::new(&folder).join("kubectl-nodemaint"));
    cluster.sandbox().kubectl("nodemaint status --demo").run().success().stdout_has("orphaned");

    cluster.orphaned_node("gpu-1");
    cluster.kubectl("nodemaint reset gpu-1 --yes").run().success();
    let node = cluster.node("gpu-1");
    assert!(!node.is_cordoned() && node.markers("cordon_").is_empty(), "{node:?}");
}
