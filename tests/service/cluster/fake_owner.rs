//! An owner of another build. A real instance holds the lease, and advertises this server's address.

use std::sync::{Arc, Mutex};

use bytes::{Buf, Bytes, BytesMut};
use h2::RecvStream;
use h2::server::SendResponse;
use http::{Request, Response};
use prost::Message;
use quota_arbiter::wire::rpc::{ACQUIRE, ACQUIRE_STREAM};
use quota_arbiter::wire::v1::{self, answer, call::Action};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Notify;
use tokio::task::JoinSet;
use tokio_util::task::AbortOnDropHandle;
use tonic::Status;

use super::HOURLY;
use crate::security::raw::framed;
use crate::support::{Server, Setup, Valkey};

pub struct FakeOwner {
    pub address: String,
    state: Arc<State>,
    setup: Setup,
    _running: (Server, Valkey, AbortOnDropHandle<()>),
}

#[derive(Default)]
struct State {
    capabilities: Mutex<Option<String>>,
    next_refusal: Mutex<Option<Status>>,
    received: Mutex<Vec<(String, Bytes)>>,
    end_links: Notify,
}

impl FakeOwner {
    pub async fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap().to_string();
        let state = Arc::new(State::default());
        let served = state.clone();
        let task = AbortOnDropHandle::new(tokio::spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((socket, _)) = listener.accept().await {
                connections.spawn(served.clone().serve(socket));
            }
        }));
        let valkey = Valkey::start(&[]).await;
        // With so many limits the status page keeps no history, so only the tests' calls arrive.
        let idle = (0..300).map(|n| format!("providers.idle{n}.limits = ['1/hour']\n"));
        let setup = Setup::new(&(idle.collect::<String>() + HOURLY)).on(&valkey.url());
        let holder = setup.clone().args(&["--advertise", &address]);
        Self {
            address,
            state,
            setup,
            _running: (holder.start_ready().await, valkey, task),
        }
    }

    /// A real instance, to which this owner has announced `capabilities`.
    pub async fn follower(&self, capabilities: Option<String>) -> Server {
        *self.state.capabilities.lock().unwrap() = capabilities;
        self.setup.start_ready().await
    }

    /// Other requests get an empty response.
    pub fn refuse_next(&self, status: Status) {
        *self.state.next_refusal.lock().unwrap() = Some(status);
    }

    /// Followers then link anew, and take this for the next owner.
    pub fn end_links(&self) {
        self.state.end_links.notify_waiters();
    }

    /// The path and message of each request so far. A call on a stream counts as an Acquire.
    pub fn take_received(&self) -> Vec<(String, Bytes)> {
        std::mem::take(&mut self.state.received.lock().unwrap())
    }
}

impl State {
    async fn serve(self: Arc<Self>, socket: TcpStream) {
        socket.set_nodelay(true).unwrap();
        let mut connection = h2::server::handshake(socket).await.unwrap();
        let mut calls = JoinSet::new();
        while let Some(Ok((request, respond))) = connection.accept().await {
            calls.spawn(self.clone().answer(request, respond));
        }
    }

    async fn answer(
        self: Arc<Self>,
        request: Request<RecvStream>,
        mut respond: SendResponse<Bytes>,
    ) -> Result<(), h2::Error> {
        let (head, mut body) = request.into_parts();
        let (path, mut unread) = (head.uri.path(), BytesMut::new());
        let mut response = Response::builder().header("content-type", "application/grpc");
        if let Some(capabilities) = &*self.capabilities.lock().unwrap() {
            response = response.header("quota-capabilities", capabilities);
        }
        let mut out = respond.send_response(response.body(()).unwrap(), false)?;
        let mut status = Status::ok("");
        if path == ACQUIRE_STREAM {
            while let Some(message) = tokio::select! {
                message = next_message(&mut body, &mut unread) => message,
                () = self.end_links.notified() => None,
            } {
                let calls = v1::AcquireStreamRequest::decode(message).unwrap().calls;
                let answers = calls.into_iter().filter_map(|call| self.acquire(call));
                let answers = answers.collect();
                let message = v1::AcquireStreamResponse { answers }.encode_to_vec();
                out.send_data(framed(&message), false)?;
            }
        } else if let Some(message) = next_message(&mut body, &mut unread).await {
            match self.receive(path, message) {
                Some(refusal) => status = refusal,
                None => out.send_data(framed(&[]), false)?,
            }
        }
        let mut trailers = http::HeaderMap::new();
        status.add_header(&mut trailers).unwrap();
        out.send_trailers(trailers)
    }

    fn acquire(&self, v1::Call { tag, action }: v1::Call) -> Option<v1::Answer> {
        let Some(Action::Request(request)) = action else {
            return None;
        };
        let result = Some(
            match self.receive(ACQUIRE, request.encode_to_vec().into()) {
                Some(refusal) => answer::Result::Error(v1::Error {
                    code: refusal.code().into(),
                    message: refusal.message().into(),
                }),
                None => answer::Result::Response(Default::default()),
            },
        );
        Some(v1::Answer { tag, result })
    }

    fn receive(&self, path: &str, message: Bytes) -> Option<Status> {
        self.received.lock().unwrap().push((path.into(), message));
        self.next_refusal.lock().unwrap().take()
    }
}

async fn next_message(body: &mut RecvStream, unread: &mut BytesMut) -> Option<Bytes> {
    loop {
        if let Some(mut length) = unread.get(1..5)
            && let end = 5 + length.get_u32() as usize
            && unread.len() >= end
        {
            return Some(unread.split_to(end).freeze().slice(5..));
        }
        unread.extend(body.data().await?.ok()?);
    }
}
