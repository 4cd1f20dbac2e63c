//! A ZeroMQ REP socket, with a thread for each client, so that none can hold up another.

use std::io::{self, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result};
use omq_proto::proto::{Connection, ConnectionConfig, Role};
use omq_proto::{Message, SocketType};

/// The most clients at a time, and the most bytes in a request.
const CLIENTS: usize = 16;
const REQUEST: usize = 1 << 20;
/// How long a client may be silent, or leave a reply unread. ZeroMQ clients reconnect by themselves.
const PATIENCE: Duration = Duration::from_secs(60);

type Parts = Vec<Vec<u8>>;

/// Starts a thread that gives each request to `answer`.
pub(super) fn serve(
    listener: TcpListener,
    answer: impl Fn(&[Vec<u8>]) -> Parts + Send + Sync + 'static,
) -> io::Result<()> {
    let (answer, thread) = (Arc::new(answer), || thread::Builder::new().name("bt-groot2".into()));
    let accept = move || {
        for client in listener.incoming() {
            match client {
                Ok(client) if Arc::strong_count(&answer) <= CLIENTS => {
                    let answer = answer.clone();
                    _ = thread().spawn(move || {
                        converse(client, &*answer)
                            .inspect_err(|error| log::debug!("A Groot2 client was dropped: {error:#}"))
                    });
                }
                Ok(_) => {}
                // Such as having no file descriptors left, which an immediate retry would not mend.
                Err(_) => thread::sleep(Duration::from_millis(100)),
            }
        }
    };
    thread().spawn(accept).map(drop)
}

fn converse(mut client: TcpStream, answer: &impl Fn(&[Vec<u8>]) -> Parts) -> Result<()> {
    client.set_nodelay(true)?;
    client.set_read_timeout(Some(PATIENCE))?;
    client.set_write_timeout(Some(PATIENCE))?;
    let mut peer =
        Connection::new(ConnectionConfig::new(Role::Server, SocketType::Rep).max_message_size(REQUEST));
    let mut buffer = [0; 4096];
    loop {
        while peer.poll_event().is_some() {}
        if peer.has_pending_transmit() {
            let sent = client.write(&peer.poll_transmit())?;
            peer.advance_transmit(sent);
        } else if let Some(request) = peer.poll_message() {
            let mut parts: Parts = request.iter().map(Vec::from).collect();
            // An empty part ends the envelope, which goes back with the reply.
            let body =
                parts.split_off(1 + parts.iter().position(Vec::is_empty).context("it sent no envelope")?);
            peer.send_message(&Message::multipart(parts.into_iter().chain(answer(&body))))?;
        } else if peer.has_pending_input() {
            peer.resume_input()?;
        } else {
            match client.read(&mut buffer)? {
                0 => return Ok(()),
                length => peer.handle_input(buffer[..length].to_vec().into())?,
            }
        }
    }
}
