//! Just enough HTTP/1.1 to call a provider, on connections that stay open.

use std::cell::RefCell;
use std::collections::HashMap;

use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;

pub struct Response {
    pub status: u32,
    /// Those that a caller should report, in lower case.
    pub headers: HashMap<String, String>,
}

pub struct Client {
    addr: String,
    idle: RefCell<Vec<BufReader<TcpStream>>>,
}

impl Client {
    pub fn new(addr: &str) -> Self {
        Self {
            addr: addr.into(),
            idle: RefCell::default(),
        }
    }

    pub async fn get(&self, key: &str) -> Response {
        let idle = self.idle.borrow_mut().pop();
        let mut socket = match idle {
            Some(socket) => socket,
            None => BufReader::new(TcpStream::connect(&self.addr).await.unwrap()),
        };
        let request = format!("GET /{key} HTTP/1.1\r\nhost: {}\r\n\r\n", self.addr);
        socket.write_all(request.as_bytes()).await.unwrap();

        let first = line(&mut socket).await;
        let status = first.split(' ').nth(1).unwrap().parse().unwrap();
        let mut headers = HashMap::new();
        while let Some((name, value)) = line(&mut socket).await.split_once(':') {
            headers.insert(name.to_ascii_lowercase(), value.trim().to_owned());
        }
        let mut body = vec![0; headers["content-length"].parse().unwrap()];
        socket.read_exact(&mut body).await.unwrap();
        self.idle.borrow_mut().push(socket);

        headers.retain(|name, _| {
            name == "retry-after" || name == "date" || name.contains("ratelimit")
        });
        Response { status, headers }
    }
}

async fn line(socket: &mut BufReader<TcpStream>) -> String {
    let mut line = String::new();
    let length = socket.read_line(&mut line).await.unwrap();
    assert!(length > 0, "the provider closed the connection");
    line
}
