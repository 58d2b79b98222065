//! One gRPC message in and one out. tonic's generated server would give the same answers, at the
//! cost of a stream decoder and three boxed futures.

use std::pin::Pin;
use std::task::{Context, Poll, ready};

use bytes::{BufMut, Bytes, BytesMut};
use http::header::CONTENT_TYPE;
use http::{HeaderMap, HeaderValue};
use hyper::body::{Body, Frame, Incoming};
use prost::Message;
use tonic::Status;
use tonic::metadata::GRPC_CONTENT_TYPE;

use super::MAX_MESSAGE_BYTES;

/// A flag for compression, and the message's length.
const PREFIX_BYTES: usize = 5;

pub async fn read<M: Message + Default>(mut body: Incoming) -> Result<M, Status> {
    let mut bytes = Bytes::new();
    let gather = |context: &mut Context<'_>| {
        while !body.is_end_stream()
            && let Some(frame) = ready!(Pin::new(&mut body).poll_frame(context))
        {
            let frame = frame.map_err(|error| Status::from_error(error.into()))?;
            append(&mut bytes, frame.into_data().unwrap_or_default());
            is_whole(&bytes)?;
        }
        Poll::Ready(Ok::<_, Status>(()))
    };
    std::future::poll_fn(gather).await?;
    if !is_whole(&bytes)? {
        return Err(Status::internal("the request ended before its message did"));
    }
    M::decode(&bytes[PREFIX_BYTES..]).map_err(|error| Status::internal(error.to_string()))
}

/// Most messages come in one frame, which is not copied.
fn append(bytes: &mut Bytes, more: Bytes) {
    if bytes.is_empty() {
        *bytes = more;
    } else {
        let mut joined = BytesMut::from(std::mem::take(bytes));
        joined.put(more);
        *bytes = joined.freeze();
    }
}

/// Fails as soon as the bytes cannot become one message.
fn is_whole(bytes: &[u8]) -> Result<bool, Status> {
    let Some((&[flag, length @ ..], message)) = bytes.split_first_chunk::<PREFIX_BYTES>() else {
        return Ok(false);
    };
    match u32::from_be_bytes(length) as usize {
        _ if flag != 0 => Err(Status::unimplemented(
            "the message is compressed; send it plain",
        )),
        length if length > MAX_MESSAGE_BYTES => Err(Status::out_of_range(format!(
            "the message is too large: {length} bytes, and the limit is {MAX_MESSAGE_BYTES}"
        ))),
        length if length < message.len() => Err(Status::internal("more than one request message")),
        length => Ok(length == message.len()),
    }
}

pub fn respond(reply: Result<impl Message, Status>) -> http::Response<tonic::body::Body> {
    let message = match reply {
        Ok(message) => message,
        Err(status) => return status.into_http(),
    };
    let length = message.encoded_len();
    let mut bytes = Vec::with_capacity(PREFIX_BYTES + length);
    bytes.put_u8(0);
    bytes.put_u32(length as u32);
    // It fails only for lack of room, and a `Vec` grows.
    let _ = message.encode(&mut bytes);
    let mut response = http::Response::new(tonic::body::Body::new(Reply::Message(bytes.into())));
    response
        .headers_mut()
        .insert(CONTENT_TYPE, GRPC_CONTENT_TYPE);
    response
}

/// What is to be sent next.
enum Reply {
    Message(Bytes),
    Status,
    Nothing,
}

impl Body for Reply {
    type Data = Bytes;
    type Error = Status;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        _: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Status>>> {
        let frame = match std::mem::replace(&mut *self, Self::Nothing) {
            Self::Message(bytes) => {
                *self = Self::Status;
                Frame::data(bytes)
            }
            Self::Status => {
                let mut trailers = HeaderMap::with_capacity(1);
                trailers.insert(Status::GRPC_STATUS, HeaderValue::from_static("0"));
                Frame::trailers(trailers)
            }
            Self::Nothing => return Poll::Ready(None),
        };
        Poll::Ready(Some(Ok(frame)))
    }
}
