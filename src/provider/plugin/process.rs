//! Starting a plugin process, and making sure that it ends.

use std::fmt;
use std::fs::Permissions;
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::{Arc, OnceLock, mpsc};
use std::time::Duration;

use futures::FutureExt;
use futures::future::{BoxFuture, Shared};
use rustix::process::{Pid, Signal};
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};
use tokio::process::{Child, Command};
use tokio::sync::oneshot;
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

use super::Protocol;
use super::output::Output;
use crate::address::ProviderSource;
use crate::diagnostic::{Diagnostic, Diagnostics, Result};

/// Tells a provider that it was started as a plugin. It is the same for all, and no secret.
const MAGIC_COOKIE: &str = "d602bf8f470bc67ca7faa0386276bbdd4330efaf76d1a219cb4d6991ca9872b2";

/// A socket's path may have about 100 bytes, of which the folder and the socket take 30.
const LONGEST_TEMP_DIR: usize = 64;

const LONGEST_HANDSHAKE: u64 = 8192;

/// How long to wait for the end of the output after an exit. A grandchild may hold the pipe open.
const LAST_WORDS: Duration = Duration::from_millis(200);

/// Executables above this size tend to have heaps that are too large to let grow fivefold.
const LARGE_EXECUTABLE: u64 = 64 << 20;

/// The level of all of the SDK's logs, then those of its parts.
const SDK_LOGS: [&str; 5] =
    ["TF_LOG_SDK", "TF_LOG_SDK_FRAMEWORK", "TF_LOG_SDK_HELPER_SCHEMA", "TF_LOG_SDK_MUX", "TF_LOG_SDK_PROTO"];

pub struct Program {
    pub source: ProviderSource,
    pub executable: PathBuf,
    pub working_dir: PathBuf,
    /// How long it may give no sign of life, at its start or later.
    pub silence_limit: Duration,
}

pub struct Handshake {
    pub protocol: Protocol,
    pub socket: String,
    /// The provider trusts whoever connects, so the socket lies in a private folder that goes once loam has.
    _folder: TempDir,
}

/// Killed when dropped, and by the kernel if loam dies.
pub struct Process {
    name: String,
    output: Output,
    kill: CancellationToken,
    /// Why loam gave up on it.
    verdict: Arc<OnceLock<String>>,
    exit: Shared<BoxFuture<'static, String>>,
}

impl Process {
    pub async fn start(program: &Program) -> Result<(Self, Handshake)> {
        let name = program.source.short();
        let cannot_start = |what: &dyn fmt::Display, error| {
            Diagnostic::error(format!("Provider {name} cannot start")).detail(format!("{what}: {error}"))
        };
        let folder = socket_folder().map_err(|error| cannot_start(&"A folder for its socket", error))?;
        let spawned = async { spawn(command(program, folder.path())?).await };
        let (mut child, parent) = spawned.await.map_err(|error| cannot_start(&program.executable.display(), error))?;

        let (output, kill) = (Output::default(), CancellationToken::new());
        let (stdout, stderr) = child.stdout.take().zip(child.stderr.take()).expect("both are piped");
        let stderr = tokio::spawn(output.clone().drain(stderr));
        let verdict = Arc::<OnceLock<String>>::default();
        let given = verdict.clone();
        let exit = tokio::spawn(supervise(child, parent, stderr, kill.clone()));
        let exit = exit.map(move |exit| given.get().cloned().or(exit.ok()).unwrap_or_default());
        let process = Self { name, output, kill, verdict, exit: exit.boxed().shared() };

        let (mut stdout, mut line) = (BufReader::new(stdout), Vec::new());
        let first_line = async {
            if !matches!((&mut stdout).take(LONGEST_HANDSHAKE).read_until(b'\n', &mut line).await, Ok(1..)) {
                return Err(format!("It ended ({}) before its handshake.", process.exited().await));
            }
            parse_handshake(&String::from_utf8_lossy(&line), folder)
        };
        let timeout = program.silence_limit;
        let handshake = tokio::time::timeout(timeout, first_line).await;
        match handshake.unwrap_or_else(|_| Err(format!("It gave no handshake within {timeout:?}."))) {
            Ok(handshake) => {
                tokio::spawn(process.output().drain(stdout));
                Ok((process, handshake))
            }
            Err(detail) => {
                process.output.keep(&line);
                process.kill().await;
                Err(process.failure("cannot start", detail))
            }
        }
    }

    /// Waits for the process to end, and says how it did.
    pub async fn exited(&self) -> String {
        self.exit.clone().await
    }

    /// Fails once the process has ended.
    pub fn check_running(&self) -> Result<()> {
        let exit = self.exit.clone().now_or_never();
        exit.map_or(Ok(()), |exit| Err(self.failure("stopped unexpectedly", format!("It has ended ({exit})."))))
    }

    pub async fn kill(&self) {
        self.kill.cancel();
        self.exited().await;
    }

    /// Kills the process when `watchdog` gives a reason to.
    pub fn kill_after(&self, watchdog: impl Future<Output = String> + Send + 'static) {
        let (kill, verdict) = (self.kill.clone(), self.verdict.clone());
        tokio::spawn(async move {
            if let Some(reason) = kill.run_until_cancelled(watchdog).await {
                verdict.get_or_init(|| reason);
                kill.cancel();
            }
        });
    }

    pub fn output(&self) -> Output {
        self.output.clone()
    }

    /// An error that ends with the provider's last output.
    pub fn failure(&self, what: &str, mut detail: String) -> Diagnostics {
        let output = self.output.text();
        if !output.is_empty() {
            detail = format!("{detail}\n\nIts last output was:\n{output}");
        }
        Diagnostic::error(format!("Provider {} {what}", self.name)).detail(detail).into()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill.cancel();
    }
}

fn socket_folder() -> io::Result<TempDir> {
    let parent = Some(std::env::temp_dir())
        .filter(|dir| dir.is_absolute() && dir.as_os_str().len() <= LONGEST_TEMP_DIR && dir.is_dir());
    let private = Permissions::from_mode(0o700);
    tempfile::Builder::new().prefix("loam").permissions(private).tempdir_in(parent.unwrap_or("/tmp".into()))
}

fn command(program: &Program, socket_folder: &Path) -> io::Result<Command> {
    let large = program.executable.metadata()?.len() > LARGE_EXECUTABLE;
    let own_log = format!("TF_LOG_PROVIDER_{}", program.source.name.to_uppercase().replace('-', "_"));
    // Logging and garbage collection are more than half of what a call costs a provider.
    let sdk_logs = SDK_LOGS.into_iter().filter(|_| std::env::var_os(SDK_LOGS[0]).is_none());
    let logs = sdk_logs.chain([&*own_log]).map(|name| (name, "off"));
    let tuning = logs.chain([("GOGC", if large { "200" } else { "400" })]);
    let mut command = Command::new(std::path::absolute(&program.executable)?);
    command
        .current_dir(&program.working_dir)
        .env("TF_PLUGIN_MAGIC_COOKIE", MAGIC_COOKIE)
        .env("PLUGIN_PROTOCOL_VERSIONS", "5,6")
        .env("PLUGIN_UNIX_SOCKET_DIR", socket_folder)
        // Inherited when a provider runs loam, this would make the new provider demand TLS.
        .env_remove("PLUGIN_CLIENT_CERT")
        .envs(tuning.filter(|(name, _)| std::env::var_os(name).is_none()))
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .kill_on_drop(true);
    tie_to_parent(&mut command);
    Ok(command)
}

/// Gives the child its own session, where Ctrl-C cannot reach it, and has the kernel kill it with its parent.
#[expect(unsafe_code, reason = "both can be set only between fork and exec")]
fn tie_to_parent(command: &mut Command) {
    let parent = rustix::process::getpid();
    let prepare = move || {
        rustix::process::setsid()?;
        #[cfg(target_os = "linux")]
        rustix::process::set_parent_process_death_signal(Some(Signal::KILL))?;
        let orphaned = rustix::process::getppid() != Some(parent);
        if orphaned { Err(io::ErrorKind::Interrupted.into()) } else { Ok(()) }
    };
    // SAFETY: the closure only makes system calls. It neither allocates nor takes a lock.
    unsafe { command.pre_exec(prepare) };
}

/// The kernel's "parent" is the thread that forked, and the runtime's threads come and go. So each child gets a thread
/// of its own, which lives as long as the returned sender.
async fn spawn(mut command: Command) -> io::Result<(Child, mpsc::Sender<()>)> {
    let (runtime, (reply, spawned)) = (tokio::runtime::Handle::current(), oneshot::channel());
    let (parent, released) = mpsc::channel();
    std::thread::Builder::new().name("provider-parent".into()).spawn(move || {
        let _context = runtime.enter();
        let _ = reply.send(command.spawn());
        let _ = released.recv();
    })?;
    Ok((spawned.await.map_err(io::Error::other)??, parent))
}

async fn supervise(
    mut child: Child,
    _parent: mpsc::Sender<()>,
    stderr: JoinHandle<()>,
    kill: CancellationToken,
) -> String {
    kill.run_until_cancelled(child.wait()).await;
    // There is an id only until the child is reaped, so this cannot hit another process.
    if let Some(group) = child.id().and_then(|id| Pid::from_raw(id.cast_signed())) {
        let _ = rustix::process::kill_process_group(group, Signal::KILL);
    }
    let status = child.wait().await;
    let _ = tokio::time::timeout(LAST_WORDS, stderr).await;
    status.map_or_else(|error| error.to_string(), |status| status.to_string())
}

fn parse_handshake(line: &str, folder: TempDir) -> std::result::Result<Handshake, String> {
    match line.trim_end().split('|').collect::<Vec<_>>()[..] {
        ["1", version, "unix", socket, ref rest @ ..] => {
            let protocol = version.parse().ok().and_then(Protocol::numbered).filter(|_| rest.first() == Some(&"grpc"));
            let protocol = protocol.ok_or(format!("It speaks plugin protocol {version}, and loam speaks 5 and 6."))?;
            Ok(Handshake { protocol, socket: socket.into(), _folder: folder })
        }
        _ => Err("Its first line is not a provider's handshake.".into()),
    }
}
