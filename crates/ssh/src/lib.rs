//! The SSH transport of the `file` and `remote-exec` provisioners. Knows nothing of configuration or the engine.
//!
//! [`dial`] gets a session, with [`credentials`], [`host_key`] and [`proxy`]. On it, [`scp`] uploads and [`command`]
//! runs scripts.

mod command;
mod credentials;
mod dial;
mod host_key;
mod proxy;
mod scp;

use std::time::Duration;

use russh::Channel;
use russh::client::Msg;
use terrane_os::Context;
use terrane_provider::remote::{Connection, Failure, Observer, Platform, Task, Transport};

use crate::dial::{Route, Session};
use crate::scp::{Scp, Upload};

const INTERRUPT_POLL: Duration = Duration::from_millis(50);

/// For the run with this context.
pub struct Ssh(pub Context);

impl Transport for Ssh {
    fn run(&self, connection: &Connection, tasks: &[Task], observer: &dyn Observer) -> Result<(), Failure> {
        let runtime = terrane_os::runtime();
        let runtime = runtime.map_err(|error| Failure::new(format!("The SSH client could not start: {error}.")))?;
        runtime.block_on(async {
            tokio::select! {
                result = work(connection, tasks, observer, &self.0) => result,
                () = interruption(observer) => Err(Failure::new("The run was interrupted.")),
            }
        })
    }
}

async fn interruption(observer: &dyn Observer) {
    while !observer.is_interrupted() {
        tokio::time::sleep(INTERRUPT_POLL).await;
    }
}

async fn work(
    connection: &Connection,
    tasks: &[Task],
    observer: &dyn Observer,
    context: &Context,
) -> Result<(), Failure> {
    let route = Route::new(connection, context).await?;
    let mut session = route.connect(observer).await?;
    for task in tasks {
        let channel = match session.channel().await {
            Ok(channel) => channel,
            // An earlier script may have restarted the network or the machine.
            Err(_) => {
                session = route.connect(observer).await?;
                session.channel().await?
            }
        };
        perform(task, channel, &session, connection.platform, observer, context).await?;
    }
    session.close().await;
    Ok(())
}

async fn perform(
    task: &Task,
    channel: Channel<Msg>,
    session: &Session,
    platform: Platform,
    observer: &dyn Observer,
    context: &Context,
) -> Result<(), Failure> {
    let write = async |channel, kind, destination: &str, name: &str, content: &[u8]| {
        let mut scp = Scp::start(channel, kind, destination, platform).await?;
        scp.bytes(name, content).await?;
        scp.finish().await
    };
    match task {
        Task::Write { content, name, destination } => write(channel, Upload::File, destination, name, content).await,
        Task::Copy { source, destination } if !context.path(source).is_dir() => {
            let mut scp = Scp::start(channel, Upload::File, destination, platform).await?;
            scp.file(&context.locate(source)).await?;
            scp.finish().await
        }
        Task::Copy { source, destination } => {
            let mut scp = Scp::start(channel, Upload::Tree, destination, platform).await?;
            scp.folder(&context.locate(source), &mut Vec::new()).await?;
            scp.finish().await
        }
        Task::CopyContents { source, destination } => {
            let mut scp = Scp::start(channel, Upload::Contents, destination, platform).await?;
            scp.contents(&context.locate(source), &mut Vec::new()).await?;
            scp.finish().await
        }
        Task::Run { script, path } => {
            write(channel, Upload::Script, path, "script", script).await?;
            command::run_script(session.channel().await?, path, platform, session.forwards_agent, observer).await?;
            // The script has done its work, which may have been to shut the machine down.
            let emptied = async { write(session.channel().await?, Upload::File, path, "script", b"").await };
            if emptied.await.is_err() {
                observer.line("The script could not be emptied, and stays on the server.");
            }
            Ok(())
        }
    }
}
