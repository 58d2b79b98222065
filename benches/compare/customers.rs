//! What it costs to give many customers an amount of their own, and a fair share.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use futures_util::StreamExt;
use quota_arbiter::wire::v1::admin_service_client::AdminServiceClient;
use quota_arbiter::wire::v1::{AcquireRequest, SetLimitRequest};
use tonic::transport::Channel;

use crate::figures::{self, at_most, median};
use crate::growth::{SETTLE, cpu_us_a_call, warm_up};
use crate::load::{Load, grpc};
use crate::servers::{SERVER_CORE, Server, free_address};

const CONFIG: &str = r#"
[providers.warm]
limits = ["1000000000/1ms"]
margin = "0s"

[providers.customers]
pause_per = []
limits = [{ name = "own", rate = "1000/hour", per = ["tenant"] }]

[providers.fair]
limits = ["500/10ms", { rate = "1000/10ms", per = ["tenant"] }]
margin = "0s"
pause_per = []
fair_by = "tenant"
"#;

#[derive(Clone, Copy, Default)]
struct Sample {
    cpu_us: f64,
    /// What the set amounts added.
    bytes_each: f64,
    series: f64,
    restart_s: f64,
}

pub async fn run() {
    let (mut amounts, mut waiting) = (Vec::new(), Vec::new());
    for _ in 0..figures::rounds(3) {
        amounts.push(measure_amounts().await);
        waiting.push(measure_waiting().await);
    }
    let columns = [
        "State",
        "CPU µs a call",
        "Added bytes each",
        "Added series",
        "Restart s",
    ];
    figures::table("Customers", &columns);
    let [few, many] = [(0, 10_000), (1, 100_000)].map(|(at, size)| {
        let of = |figure: fn(&Sample) -> f64| median(amounts.iter().map(|pair| figure(&pair[at])));
        let (cpu_us, bytes_each) = (of(|it| it.cpu_us), of(|it| it.bytes_each));
        let (series, restart_s) = (of(|it| it.series), of(|it| it.restart_s));
        println!(
            "| {size} set amounts | {cpu_us:.2} | {bytes_each:.0} | {series} | {restart_s:.2} |"
        );
        Sample {
            cpu_us,
            bytes_each,
            series,
            restart_s,
        }
    });
    let [short, long] = [(0, 1_000), (1, 10_000)].map(|(at, size)| {
        let cpu_us = median(waiting.iter().map(|pair| pair[at]));
        println!("| {size} waiting tenants | {cpu_us:.2} | | | |");
        cpu_us
    });
    figures::targets();
    at_most("Bytes for a set amount", many.bytes_each, 200.0);
    at_most("Added metric series", many.series, 0.0);
    at_most("Seconds to restart", many.restart_s, 2.0);
    at_most(
        "Ten times the set amounts: CPU a call",
        many.cpu_us / few.cpu_us,
        1.3,
    );
    at_most(
        "Ten times the waiting tenants: CPU a call",
        long / short,
        1.3,
    );
}

fn call(provider: &str, tenant: usize) -> AcquireRequest {
    grpc::labelled(provider, "tenant", format!("tenant-{tenant}"))
}

async fn measure_amounts() -> [Sample; 2] {
    let (small, small_load, few) = with_amounts(10_000).await;
    let (large, large_load, many) = with_amounts(100_000).await;
    let mut pair = [(small, small_load), (large, large_load)];
    let cpu_us = cpu_us_a_call(
        pair.each_mut().map(|(server, load)| (&*server, load)),
        5_000,
    )
    .await;
    [0, 1].map(|at| Sample {
        cpu_us: cpu_us[at],
        restart_s: pair[at].0.restart().as_secs_f64(),
        ..[few, many][at]
    })
}

/// Every customer has a counter before memory is first read.
async fn with_amounts(size: usize) -> (Server, Load, Sample) {
    let http = free_address().to_string();
    let server = Server::arbiter(CONFIG, SERVER_CORE, &["--http-listen", &http]);
    warm_up(&server).await;
    let each = || {
        let mut tenants = 0..;
        grpc::stream(move || call("customers", tenants.next().unwrap() % size))
    };
    Load::new(&server.addr, (1, 200), each)
        .await
        .for_calls(size)
        .await;
    // Setting one amount many times brings the buffers to their working size.
    set_amounts(&server, (0..20_000).map(|_| 0)).await;
    tokio::time::sleep(SETTLE).await;
    let (series, bytes) = (count_series(&http), server.resident_bytes());

    set_amounts(&server, 0..size).await;
    tokio::time::sleep(SETTLE).await;
    let sample = Sample {
        bytes_each: (server.resident_bytes() - bytes) / size as f64,
        series: count_series(&http) - series,
        ..Sample::default()
    };
    let anyone = || grpc::unary(move || call("customers", fastrand::usize(..size)));
    let mut load = Load::new(&server.addr, (4, 32), anyone).await;
    // The server closes connections that have never spoken.
    load.for_calls(128).await;
    (server, load, sample)
}

async fn set_amounts(server: &Server, tenants: impl Iterator<Item = usize>) {
    let endpoint = Channel::from_shared(format!("http://{}", server.addr)).unwrap();
    let client = AdminServiceClient::new(endpoint.connect().await.unwrap());
    let set = async |tenant: usize| {
        let request = SetLimitRequest {
            provider: "customers".into(),
            limit: "own".into(),
            labels: call("", tenant).labels,
            amount: 1_000_000 + tenant as u64,
            ..Default::default()
        };
        client.clone().set_limit(request).await.unwrap();
    };
    futures_util::stream::iter(tenants)
        .for_each_concurrent(64, set)
        .await;
}

fn count_series(host: &str) -> f64 {
    let (mut socket, mut reply) = (TcpStream::connect(host).unwrap(), String::new());
    write!(socket, "GET /metrics HTTP/1.0\r\nhost: {host}\r\n\r\n").unwrap();
    socket.read_to_string(&mut reply).unwrap();
    let count = reply.lines().filter(|it| it.starts_with("quota_")).count();
    assert!(count > 0, "no metrics in {reply}");
    count as f64
}

async fn measure_waiting() -> [f64; 2] {
    let mut pair = [with_waiters(1_000).await, with_waiters(10_000).await];
    cpu_us_a_call(
        pair.each_mut().map(|(server, load)| (&*server, load)),
        50_000,
    )
    .await
}

/// Each waiter that is granted is replaced by the next tenant's, so the queue keeps its length.
async fn with_waiters(size: usize) -> (Server, Load) {
    let server = Server::arbiter(CONFIG, SERVER_CORE, &[]);
    warm_up(&server).await;
    let each = || {
        let mut tenants = 0..;
        grpc::stream(move || AcquireRequest {
            max_wait_ms: 60_000,
            ..call("fair", tenants.next().unwrap() % size)
        })
    };
    let mut load = Load::new(&server.addr, (1, size), each).await;
    load.for_time(Duration::from_secs(1)).await;
    (server, load)
}
