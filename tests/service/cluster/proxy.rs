//! A network path that a test can cut or slow down.

use std::time::Duration;

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio_util::task::AbortOnDropHandle;

pub struct Proxy {
    pub address: String,
    is_cut: watch::Sender<bool>,
    _task: AbortOnDropHandle<()>,
}

impl Proxy {
    pub async fn to(target: String) -> Self {
        Self::start(target, None).await
    }

    /// Each connection carries at most this many bytes a second, each way.
    pub async fn slow(target: String, rate: u32) -> Self {
        Self::start(target, Some(rate)).await
    }

    async fn start(target: String, rate: Option<u32>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap().to_string();
        let (is_cut, state) = watch::channel(false);
        let task = tokio::spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((near, _)) = listener.accept().await {
                connections.spawn(carry(near, target.clone(), rate, state.clone()));
            }
        });
        Self {
            address,
            is_cut,
            _task: AbortOnDropHandle::new(task),
        }
    }

    /// While cut, bytes are held, and neither end is told. They arrive when it is mended.
    pub fn cut(&self, is_cut: bool) {
        self.is_cut.send_replace(is_cut);
    }
}

async fn carry(
    mut near: TcpStream,
    target: String,
    rate: Option<u32>,
    mut is_cut: watch::Receiver<bool>,
) {
    let mut far = TcpStream::connect(target).await.unwrap();
    let ((from_near, to_near), (from_far, to_far)) = (near.split(), far.split());
    let mut copy = std::pin::pin!(async {
        tokio::try_join!(copy(from_near, to_far, rate), copy(from_far, to_near, rate))
    });
    while is_cut.wait_for(|is_cut| !is_cut).await.is_ok() {
        tokio::select! {
            _ = &mut copy => return,
            _ = is_cut.changed() => {}
        }
    }
}

async fn copy(
    mut from: impl AsyncRead + Unpin,
    mut to: impl AsyncWrite + Unpin,
    rate: Option<u32>,
) -> std::io::Result<()> {
    let mut buffer = vec![0; 16 << 10];
    loop {
        let count = from.read(&mut buffer).await?;
        if count == 0 {
            return to.shutdown().await;
        }
        if let Some(rate) = rate {
            tokio::time::sleep(Duration::from_secs(count as u64) / rate).await;
        }
        to.write_all(&buffer[..count]).await?;
    }
}
