//! Serving a [`ViewModel`] over HTTP, to this machine only.

use std::io::Cursor;
use std::net::Ipv4Addr;
use std::thread;
use std::time::SystemTime;

use anyhow::{Result, anyhow};
use serde_json::{Value as Json, json};
use tiny_http::{Header, Method, Request, Response};

use super::{MomentQuery, ViewModel};

const SCRIPT: &str = "text/javascript";
const FILES: &[(&str, &str, &str)] = &[
    ("/", "text/html", include_str!("page/index.html")),
    ("/style.css", "text/css", include_str!("page/style.css")),
    ("/main.js", SCRIPT, include_str!("page/main.js")),
    ("/diagram.js", SCRIPT, include_str!("page/diagram.js")),
    ("/camera.js", SCRIPT, include_str!("page/camera.js")),
    ("/panels.js", SCRIPT, include_str!("page/panels.js")),
    ("/status.js", SCRIPT, include_str!("page/status.js")),
    ("/runs.js", SCRIPT, include_str!("page/runs.js")),
    ("/server.js", SCRIPT, include_str!("page/server.js")),
    ("/dom.js", SCRIPT, include_str!("page/dom.js")),
    ("/icon.svg", "image/svg+xml", include_str!("page/icon.svg")),
];

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'";
const HEADERS: [(&str, &str); 4] = [
    ("Content-Security-Policy", POLICY),
    ("Cross-Origin-Resource-Policy", "same-origin"),
    ("X-Content-Type-Options", "nosniff"),
    ("Cache-Control", "no-store"),
];

/// A socket on loopback.
pub struct ViewServer(tiny_http::Server);

impl ViewServer {
    /// Listens on `port`, or with 0 on any that is free.
    pub fn bind(port: u16) -> Result<Self> {
        let server = tiny_http::Server::http((Ipv4Addr::LOCALHOST, port));
        server
            .map(Self)
            .map_err(|error| anyhow!("cannot listen on port {port}: {error}; give another --port"))
    }

    /// The page's address.
    pub fn url(&self) -> String {
        format!("http://{}/", self.0.server_addr())
    }

    /// Serves requests until the process ends.
    pub fn serve(&self, model: &ViewModel) {
        // Tells an open page that another `bt view` now has this port.
        let started = humantime::format_rfc3339_nanos(SystemTime::now()).to_string();
        thread::scope(|scope| {
            for request in self.0.incoming_requests() {
                let response = build_response(&request, model, &started);
                // This blocks until the client has read the response, and sent any body that it announced.
                _ = thread::Builder::new().spawn_scoped(scope, || request.respond(response));
            }
        });
    }
}

fn build_response(request: &Request, model: &ViewModel, started: &str) -> Response<Cursor<Vec<u8>>> {
    let (code, kind, body) = match content(request, model) {
        Ok((kind, body)) => (200, kind, body),
        Err((code, reason)) => (code, "text/plain", format!("{reason}\n")),
    };
    let kind = format!("{kind}; charset=utf-8");
    let headers = HEADERS.into_iter().chain([("Content-Type", kind.as_str()), ("Server-Started", started)]);
    let headers = headers.filter_map(|(name, value)| Header::from_bytes(name, value).ok());
    headers.fold(Response::from_data(body).with_status_code(code), Response::with_header)
}

fn content(request: &Request, model: &ViewModel) -> Result<(&'static str, String), (u16, &'static str)> {
    // Another site could point its own host name at this address (DNS rebinding), and so read the page.
    let host = request.headers().iter().find(|header| header.field.equiv("Host"));
    let name =
        host.map(|host| host.value.as_str()).map(|host| host.rsplit_once(':').map_or(host, |(name, _)| name));
    if !matches!(name, Some("127.0.0.1" | "localhost" | "[::1]")) {
        return Err((403, "This page is only served as localhost or 127.0.0.1."));
    }
    if !matches!(request.method(), Method::Get | Method::Head) {
        return Err((405, "This page is read-only: use GET."));
    }
    let (path, query) = request.url().split_once('?').unwrap_or((request.url(), ""));
    let query = || parse_query(query).ok_or((400, "The only queries are at=NUMBER and run=NUMBER."));
    let json = |data: Result<Json>| {
        let data = data.unwrap_or_else(|error| json!({"error": format!("{error:#}")}));
        Ok(("application/json", data.to_string()))
    };
    match (path, FILES.iter().find(|(name, ..)| *name == path)) {
        (_, Some((_, kind, text))) => Ok((kind, text.to_string())),
        ("/ping", _) => json(Ok(Json::Null)),
        ("/source", _) => json(Ok(model.source())),
        ("/tree", _) => json(model.tree(query()?)),
        ("/state", _) => json(model.state(query()?)),
        _ => Err((404, "There is no such page.")),
    }
}

fn parse_query(query: &str) -> Option<MomentQuery> {
    let mut parsed = MomentQuery { run: None, at: usize::MAX };
    for pair in query.split_terminator('&') {
        match pair.split_once('=')? {
            ("at", number) => parsed.at = number.parse().ok()?,
            ("run", number) => parsed.run = Some(number.parse().ok()?),
            _ => return None,
        }
    }
    Some(parsed)
}
