//! A ZeroMQ REP socket, with a thread for each client, so that none can block another.

use std::io::{self, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result};
use omq_proto::proto::{Connection, ConnectionConfig, Role};
use omq_proto::{Message, SocketType};

/// The maximum number of clients at a time, and the maximum size of a request in bytes.
const MAX_CLIENTS: usize = 16;
const MAX_REQUEST_BYTES: usize = 1 << 20;
/// How long a client may be silent, or leave a reply unread. ZeroMQ clients reconnect by themselves.
const CLIENT_TIMEOUT: Duration = Duration::from_secs(60);

type Parts = Vec<Vec<u8>>;

/// Starts a thread that passes each request to `handler`.
pub(super) fn serve(
    listener: TcpListener,
    handler: impl Fn(&[Vec<u8>]) -> Parts + Send + Sync + 'static,
) -> io::Result<()> {
    let (handler, thread) = (Arc::new(handler), || thread::Builder::new().name("bt-groot2".into()));
    let accept = move || {
        for client in listener.incoming() {
            match client {
                Ok(client) if Arc::strong_count(&handler) <= MAX_CLIENTS => {
                    let handler = handler.clone();
                    _ = thread().spawn(move || {
                        serve_client(client, &*handler)
                            .inspect_err(|error| log::debug!("A Groot2 client was dropped: {error:#}"))
                    });
                }
                Ok(_) => {}
                // Such as having no file descriptors left, which an immediate retry would not fix.
                Err(_) => thread::sleep(Duration::from_millis(100)),
            }
        }
    };
    thread().spawn(accept).map(drop)
}

fn serve_client(mut client: TcpStream, handler: &impl Fn(&[Vec<u8>]) -> Parts) -> Result<()> {
    client.set_nodelay(true)?;
    client.set_read_timeout(Some(CLIENT_TIMEOUT))?;
    client.set_write_timeout(Some(CLIENT_TIMEOUT))?;
    let mut peer = Connection::new(
        ConnectionConfig::new(Role::Server, SocketType::Rep).max_message_size(MAX_REQUEST_BYTES),
    );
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
            peer.send_message(&Message::multipart(parts.into_iter().chain(handler(&body))))?;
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
