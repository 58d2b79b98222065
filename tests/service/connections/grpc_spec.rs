//! Compression and content types, as the gRPC specification has them.

use std::io::Write;

use flate2::Compression;
use flate2::write::GzEncoder;
use prost::Message;
use quota_arbiter::wire::v1::{AcquireResponse, AcquireStreamRequest, AcquireStreamResponse};
use tonic::Code;

use super::*;
use crate::security::raw::{ACQUIRE, HEALTH, STREAM, first_message, framed};
use crate::support::{assert_fails, outcome, tagged};

const OTHER_PATHS: [&str; 3] = [
    "/quota.v1.QuotaService/Report",
    "/quota.v1.QuotaService/GetStatus",
    "/quota.v1.AdminService/Resume",
];

fn flagged(flag: u8, message: &[u8]) -> Bytes {
    [&[flag], &framed(message)[1..]].concat().into()
}

fn gzipped(message: &[u8]) -> Bytes {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(message).unwrap();
    flagged(1, &encoder.finish().unwrap())
}

/// It reads as any request that names a provider.
fn named() -> Vec<u8> {
    call("other").encode_to_vec()
}

fn batch() -> Vec<u8> {
    let calls = vec![tagged(1, call("other"))];
    AcquireStreamRequest { calls }.encode_to_vec()
}

async fn connect_with(server: &Server, name: &'static str, value: &str) -> Raw {
    Raw::connect(&server.grpc).await.with(name, value)
}

#[tokio::test]
async fn every_call_may_be_gzipped_message_by_message() {
    let server = Setup::new(CONFIG).start();
    let raw = connect_with(&server, "grpc-encoding", "gzip").await;
    for body in [gzipped(&named()), framed(&named())] {
        let answer = raw.call(ACQUIRE, body).await.unwrap();
        assert!(AcquireResponse::decode(answer).unwrap().granted());
    }
    let throttle = [named(), vec![9 << 3, 1]].concat();
    for (path, message) in OTHER_PATHS.into_iter().zip([throttle, named(), named()]) {
        raw.call(path, gzipped(&message)).await.unwrap();
    }
    raw.call(HEALTH, gzipped(&[])).await.unwrap();
    let answers = raw.call(STREAM, gzipped(&batch())).await.unwrap();
    let mut answers = AcquireStreamResponse::decode(answers).unwrap().answers;
    assert!(outcome(answers.remove(0)).unwrap().granted());
}

#[tokio::test]
async fn a_stream_is_read_however_its_messages_are_cut_into_frames() {
    let server = Setup::new(CONFIG).start();
    let raw = connect_with(&server, "grpc-encoding", "gzip").await;
    let bytes = [gzipped(&batch()), framed(&[]), framed(&batch())].concat();
    for size in 1..=bytes.len() {
        let (response, mut request) = raw.open(STREAM).await.unwrap();
        for frame in bytes.chunks(size) {
            request.send_data(frame.to_vec().into(), false).unwrap();
        }
        request.send_data(Bytes::new(), true).unwrap();
        let mut answers = soon(response).await.unwrap().into_body();
        while let Some(data) = soon(answers.data()).await {
            let read = data.unwrap().len();
            answers.flow_control().release_capacity(read).unwrap();
        }
        let trailers = answers.trailers().await.unwrap().unwrap();
        assert_eq!(trailers["grpc-status"], "0", "frames of {size}");
    }
    let used = server.caller().await.used("other").await;
    assert_eq!(used, [2 * bytes.len() as u64]);
}

#[tokio::test]
async fn bad_compression_is_refused_by_name_on_every_call() {
    let server = Setup::new(CONFIG).start();
    let gzip = connect_with(&server, "grpc-encoding", "gzip").await;
    let snappy = connect_with(&server, "grpc-encoding", "snappy").await;
    let plain = Raw::connect(&server.grpc).await;
    let (too_large, not_gzip) = (gzipped(&vec![0; MIB + 1]), flagged(1, &named()));
    for path in [ACQUIRE, STREAM, HEALTH].into_iter().chain(OTHER_PATHS) {
        let cases = [
            (&gzip, &too_large, Code::OutOfRange, "once decompressed"),
            (&gzip, &not_gzip, Code::Internal, "not valid gzip"),
            (&gzip, &flagged(2, &[]), Code::Internal, "flag"),
            (&plain, &not_gzip, Code::Internal, "grpc-encoding"),
        ];
        for (raw, body, code, words) in cases {
            assert_fails(raw.call(path, body.clone()).await, code, words);
        }
        let refused = snappy.call(path, not_gzip.clone()).await;
        assert_fails(refused, Code::Unimplemented, "use gzip");
        let (response, mut request) = snappy.open(path).await.unwrap();
        request.send_data(not_gzip.clone(), true).unwrap();
        let response = soon(response).await.unwrap();
        assert_eq!(response.headers()["grpc-accept-encoding"], "identity,gzip");
    }
    snappy.call(ACQUIRE, framed(&named())).await.unwrap();
}

#[tokio::test]
async fn a_content_type_other_than_grpcs_gets_415_and_spends_nothing() {
    let server = Setup::new(CONFIG).start();
    let message = framed(&named());
    for kind in ["text/plain", "application/json", "application/grpc-web", ""] {
        let raw = connect_with(&server, "content-type", kind).await;
        for path in [ACQUIRE, STREAM, HEALTH, "/"] {
            let (response, _request) = begin(&raw, path, &message).await;
            let response = soon(response).await.unwrap();
            assert_eq!(response.status(), 415, "{kind} at {path}");
            assert!(response.headers().contains_key("grpc-message"));
        }
    }
    assert_eq!(server.caller().await.used("other").await, [0]);
    for kind in [
        "application/grpc+proto",
        "application/grpc; charset=utf-8",
        "Application/GRPC",
    ] {
        let raw = connect_with(&server, "content-type", kind).await;
        let (response, mut request) = raw.open(ACQUIRE).await.unwrap();
        request.send_data(message.clone(), true).unwrap();
        soon(first_message(response)).await.unwrap();
    }
}
