//! gRPC to one plugin process.

use std::error::Error;
use std::time::Duration;

use prost::Message;
use tonic::client::Grpc;
use tonic::codegen::http::uri::PathAndQuery;
use tonic::transport::{Channel, Endpoint};
use tonic::{Code, Request, Status};
use tonic_prost::ProstCodec;

use super::output::Output;
use super::process::{Process, Program};
use super::{Protocol, wire};
use crate::diagnostic::{Diagnostics, Result};

/// As much as a provider itself accepts.
const MESSAGE_LIMIT: usize = 256 << 20;

/// How long a provider may take to acknowledge a request to stop or to exit.
const GRACE: Duration = Duration::from_secs(2);

/// How many health checks in a row a provider must miss. A pause of loam itself costs it only one.
const MISSED_CHECKS: u32 = 12;

/// The paths of one method.
#[derive(Clone, Copy)]
pub struct Method {
    v5: &'static str,
    v6: &'static str,
}

macro_rules! method {
    ($name:literal) => {
        method!($name, $name)
    };
    ($v5:literal, $v6:literal) => {
        Method { v5: concat!("/tfplugin5.Provider/", $v5), v6: concat!("/tfplugin6.Provider/", $v6) }
    };
}

impl Method {
    pub const SCHEMAS: Self = method!("GetSchema", "GetProviderSchema");
    pub const IDENTITY_SCHEMAS: Self = method!("GetResourceIdentitySchemas");
    pub const VALIDATE_PROVIDER: Self = method!("PrepareProviderConfig", "ValidateProviderConfig");
    pub const VALIDATE_MANAGED: Self = method!("ValidateResourceTypeConfig", "ValidateResourceConfig");
    pub const VALIDATE_DATA: Self = method!("ValidateDataSourceConfig", "ValidateDataResourceConfig");
    pub const VALIDATE_EPHEMERAL: Self = method!("ValidateEphemeralResourceConfig");
    pub const CONFIGURE: Self = method!("Configure", "ConfigureProvider");
    pub const UPGRADE_STATE: Self = method!("UpgradeResourceState");
    pub const UPGRADE_IDENTITY: Self = method!("UpgradeResourceIdentity");
    pub const READ: Self = method!("ReadResource");
    pub const PLAN: Self = method!("PlanResourceChange");
    pub const APPLY: Self = method!("ApplyResourceChange");
    pub const IMPORT: Self = method!("ImportResourceState");
    pub const MOVE: Self = method!("MoveResourceState");
    pub const READ_DATA: Self = method!("ReadDataSource");
    pub const OPEN: Self = method!("OpenEphemeralResource");
    pub const RENEW: Self = method!("RenewEphemeralResource");
    pub const CLOSE: Self = method!("CloseEphemeralResource");
    pub const CALL: Self = method!("CallFunction");
    const STOP: Self = method!("Stop", "StopProvider");
}

const SHUTDOWN: &str = "/plugin.GRPCController/Shutdown";
const HEALTH: &str = "/grpc.health.v1.Health/Check";
const STREAM_STDIO: &str = "/plugin.GRPCStdio/StreamStdio";

pub struct Connection {
    grpc: Grpc<Channel>,
    protocol: Protocol,
    process: Process,
}

impl Connection {
    pub async fn open(program: &Program) -> Result<Self> {
        let (process, handshake) = Process::start(program).await?;
        let connect = async { Endpoint::from_shared(format!("unix://{}", handshake.socket))?.connect().await };
        let channel = connect.await.map_err(|error| process.failure("cannot be reached", root_cause(&error)))?;
        let grpc = Grpc::new(channel).max_decoding_message_size(MESSAGE_LIMIT);
        tokio::spawn(drain_stdio(grpc.clone(), process.output()));
        process.kill_after(silence(grpc.clone(), program.silence_limit));
        Ok(Self { grpc, protocol: handshake.protocol, process })
    }

    pub fn protocol(&self) -> Protocol {
        self.protocol
    }

    pub fn process(&self) -> &Process {
        &self.process
    }

    pub async fn call<R: Message + Default + 'static>(
        &self,
        method: Method,
        request: impl Message + 'static,
    ) -> Result<R> {
        match send(&self.grpc, self.path(method), request).await {
            Ok(reply) => Ok(reply),
            Err(status) => Err(self.explain(method, &status).await),
        }
    }

    /// `None` if the provider is older than the method.
    pub async fn call_if_offered<R: Message + Default + 'static>(
        &self,
        method: Method,
        request: impl Message + 'static,
    ) -> Result<Option<R>> {
        match send(&self.grpc, self.path(method), request).await {
            Ok(reply) => Ok(Some(reply)),
            Err(status) if status.code() == Code::Unimplemented => Ok(None),
            Err(status) => Err(self.explain(method, &status).await),
        }
    }

    pub async fn stop(&self) {
        let _ =
            tokio::time::timeout(GRACE, send::<wire::Empty>(&self.grpc, self.path(Method::STOP), wire::Empty {})).await;
    }

    pub async fn close(&self) {
        let shut_down = async {
            // The provider hangs up without a reply.
            let _ = send::<wire::Empty>(&self.grpc, SHUTDOWN, wire::Empty {}).await;
            self.process.exited().await
        };
        if tokio::time::timeout(GRACE, shut_down).await.is_err() {
            self.process.kill().await;
        }
    }

    fn path(&self, method: Method) -> &'static str {
        match self.protocol {
            Protocol::V5 => method.v5,
            Protocol::V6 => method.v6,
        }
    }

    async fn explain(&self, method: Method, status: &Status) -> Diagnostics {
        let name = self.path(method).rsplit('/').next().unwrap_or_default();
        let hung_up = status.source().is_some() || matches!(status.code(), Code::Unavailable | Code::Internal);
        if hung_up && let Ok(exit) = tokio::time::timeout(GRACE, self.process.exited()).await {
            return self.process.failure("stopped unexpectedly", format!("It ended ({exit}) before answering {name}."));
        }
        self.process.failure("failed a call", format!("{name}: {}", status.message()))
    }
}

/// What a provider prints after its handshake comes by this stream, and blocks it unless someone reads.
async fn drain_stdio(mut grpc: Grpc<Channel>, output: Output) -> Option<()> {
    grpc.ready().await.ok()?;
    let (path, codec) = (PathAndQuery::from_static(STREAM_STDIO), ProstCodec::<_, wire::Printed>::default());
    let mut stream = grpc.server_streaming(Request::new(wire::Empty {}), path, codec).await.ok()?.into_inner();
    loop {
        output.keep(&stream.message().await.ok()??.data);
    }
}

/// Ends when the provider has stopped answering at all. One call may rightly take hours, so calls have no deadline.
async fn silence(grpc: Grpc<Channel>, limit: Duration) -> String {
    let (period, mut missed) = (limit / MISSED_CHECKS, 0);
    while missed < MISSED_CHECKS {
        if missed == 0 {
            tokio::time::sleep(period).await;
        }
        // Any reply will do, even an error.
        let answered = tokio::time::timeout(period, send::<wire::Empty>(&grpc, HEALTH, wire::Empty {})).await.is_ok();
        missed = if answered { 0 } else { missed + 1 };
    }
    format!("killed, as it answered no health check for {limit:?}")
}

async fn send<R: Message + Default + 'static>(
    grpc: &Grpc<Channel>,
    path: &'static str,
    request: impl Message + 'static,
) -> std::result::Result<R, Status> {
    let mut grpc = grpc.clone();
    grpc.ready().await.map_err(|error| Status::from_error(error.into()))?;
    let reply = grpc.unary(Request::new(request), PathAndQuery::from_static(path), ProstCodec::default()).await?;
    Ok(reply.into_inner())
}

fn root_cause(error: &dyn Error) -> String {
    error.source().map_or_else(|| error.to_string(), root_cause)
}
