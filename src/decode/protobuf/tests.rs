use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::decode;
use crate::snapshot::Object;

const NODES: &[u8] = include_bytes!("samples/nodes.pb");
const PODS: &[u8] = include_bytes!("samples/pods.pb");

fn read(kind: Kind, body: &[u8], piece: usize) -> Result<Page, ProtobufError> {
    let mut reader = ListReader::new(kind);
    body.chunks(piece).try_for_each(|chunk| reader.push(chunk))?;
    reader.finish()
}

#[test]
fn protobuf_and_json_give_equal_views_however_the_body_is_split() {
    let samples: [(Kind, &[u8], &[u8]); 2] = [
        (Kind::Node, NODES, include_bytes!("samples/nodes.json")),
        (Kind::Pod, PODS, include_bytes!("samples/pods.json")),
    ];
    for (kind, protobuf, json) in samples {
        let expected = decode::list(kind, json).unwrap().objects;
        assert_eq!(expected.len(), 2);
        for piece in [1, 2, 7, 500, usize::MAX] {
            assert_eq!(read(kind, protobuf, piece).unwrap().objects, expected);
        }
    }
}

#[test]
fn the_samples_fill_the_fields_that_are_compared() {
    let nodes = read(Kind::Node, NODES, 100).unwrap().objects;
    let Object::Node(node) = &nodes[1] else { panic!("not a node") };
    assert_eq!(node.bit.writer.as_ref().unwrap().co_owners.len(), 1);
    assert!(node.meta.deletion_timestamp.is_some() && node.cordoned_at().is_some() && node.is_ready());
    assert!(node.meta.annotations.keys().count() > 1 && !node.last_writes.is_empty());

    let pods = read(Kind::Pod, PODS, 100).unwrap().objects;
    let Object::Pod(pod) = &pods[1] else { panic!("not a pod") };
    assert!(pod.has_empty_dir && pod.requests_gpu && pod.ready_condition);
    assert_eq!(pod.resource_claims, ["claim-a", "claim-b"]);
    assert_eq!(pod.env["DRIVER_CONFIG_DIGEST"], "first");
    assert_eq!(pod.init_containers.iter().map(|c| c.completed).collect::<Vec<_>>(), [true, false, false]);
}

#[test]
fn the_next_token_is_known_before_the_items_have_arrived() {
    let mut reader = ListReader::new(Kind::Node);
    for byte in include_bytes!("samples/first-page.pb").chunks(1) {
        if reader.continue_token().is_none() {
            reader.push(byte).unwrap();
        }
    }
    assert!(reader.continue_token().is_some() && reader.page.objects.is_empty());
}

#[test]
fn an_empty_list_still_has_a_version() {
    let page = read(Kind::Node, include_bytes!("samples/empty.pb"), 3).unwrap();
    assert!(page.objects.is_empty() && !page.version.is_empty());
}

#[test]
fn a_body_that_is_cut_short_never_passes_for_a_shorter_list() {
    for length in 0..NODES.len() {
        if let Ok(page) = read(Kind::Node, &NODES[..length], 64) {
            assert_eq!(page.objects.len(), 2, "cut at {length}");
        }
    }
}

#[test]
fn a_list_of_another_kind_is_an_error() {
    assert_eq!(read(Kind::Node, PODS, 64).unwrap_err().to_string(), "expected NodeList, but got PodList");
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 2000, ..ProptestConfig::default() })]

    #[test]
    fn damage_has_the_same_effect_however_the_body_is_split(
        pods: bool,
        damage in prop::collection::vec(any::<(prop::sample::Index, u8)>(), 1..4),
        piece in 1..300usize,
    ) {
        let (kind, mut body) = if pods { (Kind::Pod, PODS.to_vec()) } else { (Kind::Node, NODES.to_vec()) };
        for (at, byte) in damage {
            *at.get_mut(&mut body) = byte;
        }
        prop_assert_eq!(read(kind, &body, piece).ok(), read(kind, &body, usize::MAX).ok());
    }
}
