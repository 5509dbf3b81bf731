//! A loopback proxy before the test cluster's API server, which loses and delays what a test tells it to.

use std::sync::{Arc, Mutex};

use kube::{Client, Config};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio_util::sync::CancellationToken;

#[derive(Clone, Debug)]
pub struct Call {
    pub method: String,
    /// The last segment of the path: an object's name, or the kind that is created.
    pub name: String,
    pub size: usize,
}

#[derive(Clone)]
pub enum Verdict {
    Pass,
    /// The connection closes, and the server hears nothing.
    LoseRequest,
    /// The server acts, and the connection closes.
    LoseReply,
    /// The server acts, and the client is told that it failed.
    FailReply,
    /// The client is told that it has no right, and the server hears nothing.
    Forbid,
    /// The request reaches the server once the token is cancelled, whether or not the client still waits.
    Delay(CancellationToken),
}

type Judge = Box<dyn FnMut(&Call) -> Verdict + Send>;

struct Shared {
    judge: Judge,
    calls: Vec<Call>,
}

/// It serves until the test's runtime ends.
#[derive(Clone)]
pub struct Proxy {
    pub client: Client,
    shared: Arc<Mutex<Shared>>,
}

impl Proxy {
    pub async fn new(server: Client) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let config = Config::new(format!("http://{}", listener.local_addr().unwrap()).parse().unwrap());
        let shared = Arc::new(Mutex::new(Shared { judge: Box::new(|_| Verdict::Pass), calls: Vec::new() }));
        let proxy = Self { client: loam::cluster::client(config).unwrap(), shared: shared.clone() };
        tokio::spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                tokio::spawn(serve(stream, server.clone(), shared.clone()));
            }
        });
        proxy
    }

    pub fn judge(&self, judge: impl FnMut(&Call) -> Verdict + Send + 'static) {
        self.shared.lock().unwrap().judge = Box::new(judge);
    }

    /// The calls since this was last asked.
    pub fn take_calls(&self) -> Vec<Call> {
        std::mem::take(&mut self.shared.lock().unwrap().calls)
    }
}

async fn serve(stream: TcpStream, server: Client, shared: Arc<Mutex<Shared>>) -> Option<()> {
    let mut stream = BufReader::new(stream);
    loop {
        let request = read_request(&mut stream).await?;
        let name = request.uri().path().rsplit('/').next()?.to_owned();
        let call = Call { method: request.method().to_string(), name, size: request.body().len() };
        let verdict = {
            let mut shared = shared.lock().unwrap();
            shared.calls.push(call.clone());
            (shared.judge)(&call)
        };
        match &verdict {
            Verdict::LoseRequest => return None,
            Verdict::Forbid => {
                reply(&mut stream, 403, r#"{"status":"Failure","code":403,"message":"forbidden"}"#).await?;
                continue;
            }
            Verdict::Delay(until) => until.cancelled().await,
            _ => {}
        }
        let (code, body) = match (server.request_text(request).await, verdict) {
            (_, Verdict::LoseReply) => return None,
            (_, Verdict::FailReply) => (500, r#"{"status":"Failure","code":500,"message":"timed out"}"#.to_owned()),
            (Ok(body), _) => (200, body),
            (Err(kube::Error::Api(status)), _) => (status.code, serde_json::to_string(&status).unwrap()),
            (Err(_), _) => return None,
        };
        reply(&mut stream, code, &body).await?;
    }
}

async fn reply(stream: &mut BufReader<TcpStream>, code: u16, body: &str) -> Option<()> {
    let reply = format!("HTTP/1.1 {code} -\r\ncontent-length: {}\r\n\r\n{body}", body.len());
    stream.write_all(reply.as_bytes()).await.ok()
}

async fn read_request(stream: &mut BufReader<TcpStream>) -> Option<http::Request<Vec<u8>>> {
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") {
        stream.read_line(&mut head).await.ok().filter(|&read| read > 0)?;
    }
    let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    let mut body = vec![0; length.unwrap_or(0)];
    stream.read_exact(&mut body).await.ok()?;
    let mut words = head.split(' ');
    let request = http::Request::builder().method(words.next()?).uri(words.next()?);
    request.header("content-type", "application/json").body(body).ok()
}
