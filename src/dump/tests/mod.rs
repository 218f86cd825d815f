//! Builders that the tests of `dump` share.

mod archives;
mod cut_values;
mod errors;
mod forms;
mod layouts;
mod mutation;
mod pastes;
mod saved;

use std::io::{Cursor, Write};

use serde_json::{Value, json};

use super::{Dump, DumpError};
use crate::snapshot::{Kind, Node, Object, ObjectRef, Query};

fn fixture(name: &str) -> String {
    let path = format!("{}/tests/fixtures/dumps/{name}", env!("CARGO_MANIFEST_DIR"));
    // git may check text out with CRLF.
    std::fs::read_to_string(path).unwrap().replace("\r\n", "\n")
}

fn parse(bytes: impl AsRef<[u8]>) -> Result<Dump, DumpError> {
    super::parse("dump", bytes.as_ref())
}

fn error_of(bytes: impl AsRef<[u8]>) -> String {
    parse(bytes).map(drop).unwrap_err().to_string()
}

type Files = [(&'static str, String)];

fn load_folder(files: &Files) -> Result<Dump, DumpError> {
    let folder = tempfile::tempdir().unwrap();
    for (name, content) in files {
        let path = folder.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, content).unwrap();
    }
    super::load(&[folder.path().to_owned()])
}

fn gzip(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::best());
    encoder.write_all(bytes.as_ref()).unwrap();
    encoder.finish().unwrap()
}

fn tar(files: &[(&str, impl AsRef<[u8]>)]) -> Vec<u8> {
    let mut archive = tar::Builder::new(Vec::new());
    for (name, content) in files {
        let mut header = tar::Header::new_gnu();
        header.set_size(content.as_ref().len() as u64);
        archive.append_data(&mut header, name, content.as_ref()).unwrap();
    }
    archive.into_inner().unwrap()
}

fn zip(files: &[(&str, impl AsRef<[u8]>)]) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, content) in files {
        archive.start_file(*name, zip::write::SimpleFileOptions::default()).unwrap();
        archive.write_all(content.as_ref()).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

fn api_version(kind: Kind) -> String {
    let resource = kind.resource();
    format!("{}/{}", resource.group, resource.version).trim_start_matches('/').to_owned()
}

/// `path` is `name` or `namespace/name`.
fn object(kind: Kind, path: &str) -> Value {
    let (namespace, name) = path.split_once('/').unwrap_or(("", path));
    let metadata = json!({"namespace": namespace, "name": name});
    json!({"apiVersion": api_version(kind), "kind": kind.resource().kind, "metadata": metadata})
}

fn list(items: &[Value]) -> String {
    json!({"apiVersion": "v1", "kind": "List", "items": items}).to_string()
}

/// As the API serves it: only the list names the kind, and here only after its items.
fn typed_list(kind: Kind, paths: &[&str]) -> String {
    let items: Vec<_> =
        paths.iter().map(|path| json!({"metadata": object(kind, path)["metadata"]})).collect();
    let name = format!("{}List", kind.resource().kind);
    format!(r#"{{"apiVersion":"{}","items":{},"kind":"{name}"}}"#, api_version(kind), json!(items))
}

fn one_node() -> String {
    object(Kind::Node, "gpu-1").to_string()
}

impl Dump {
    fn covers(&self, query: Query) -> bool {
        self.snapshot.gap(&query).is_none()
    }

    fn names(&self, kind: Kind) -> Vec<&str> {
        self.snapshot.matching(&Query::all(kind)).iter().map(|object| object.meta().name.as_str()).collect()
    }

    fn node(&self, name: &str) -> &Node {
        let Some(Object::Node(node)) = self.snapshot.get(&ObjectRef::node(name)) else { panic!("no {name}") };
        node
    }
}
