//! `/healthz`, `/readyz` and `/metrics`. A replica that stands by is healthy and ready too.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};

use super::metrics::Metrics;

const MAX_REQUEST_BYTES: u64 = 16 << 10;
const PATIENCE: Duration = Duration::from_secs(10);

pub async fn serve(listener: TcpListener, metrics: Arc<Metrics>) {
    loop {
        match listener.accept().await {
            Ok((stream, _)) => drop(tokio::spawn(tokio::time::timeout(PATIENCE, answer(stream, metrics.clone())))),
            Err(error) => {
                tracing::warn!(%error, "a probe was not accepted");
                tokio::time::sleep(Duration::from_secs(1)).await;
            }
        }
    }
}

async fn answer(mut stream: TcpStream, metrics: Arc<Metrics>) -> io::Result<()> {
    let mut lines = BufReader::new((&mut stream).take(MAX_REQUEST_BYTES)).lines();
    let request = lines.next_line().await?.unwrap_or_default();
    // Closing with the headers unread would reset the connection.
    while lines.next_line().await?.is_some_and(|header| !header.is_empty()) {}
    let (status, kind, body) = match request.split([' ', '?']).nth(1) {
        Some("/healthz" | "/readyz") => ("200 OK", "text/plain", "ok\n".into()),
        Some("/metrics") => ("200 OK", "application/openmetrics-text; version=1.0.0; charset=utf-8", metrics.text()),
        _ => ("404 Not Found", "text/plain", "Try /healthz, /readyz or /metrics.\n".into()),
    };
    let length = body.len();
    let head =
        format!("HTTP/1.1 {status}\r\nContent-Type: {kind}\r\nContent-Length: {length}\r\nConnection: close\r\n");
    stream.write_all(format!("{head}\r\n{body}").as_bytes()).await
}
