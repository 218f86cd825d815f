//! One caller's connection. A thread serves it, so hooks may block.

use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;

use http::header::DATE;
use http::{HeaderMap, StatusCode};
use http_body_util::BodyExt;
use hyper::body::Incoming;
use jiff::SignedDuration;
use jiff::fmt::rfc2822::{DateTimeParser, DateTimePrinter};
use serde_json::{Value, json};

use super::{Action, Fault, Hook, Request, Shared, Test};
use crate::support::process::send_signal;
use crate::support::transport::block_on;
use crate::support::wait::PATIENCE;

/// Headers that describe one connection, not the message.
const PER_HOP: [&str; 4] = ["host", "connection", "content-length", "transfer-encoding"];

pub(super) fn serve(shared: &Shared, stream: &TcpStream) {
    let _ = stream.set_nodelay(true);
    let mut reader = BufReader::new(stream);
    while read_request(&mut reader).and_then(|request| handle(shared, stream, &request)).is_ok() {}
    let _ = stream.shutdown(Shutdown::Both);
}

/// The error that ends the connection.
fn cut<T>() -> io::Result<T> {
    Err(ErrorKind::ConnectionAborted.into())
}

fn read_request(reader: &mut impl BufRead) -> io::Result<Request> {
    let mut head = Vec::new();
    while !head.ends_with(b"\r\n\r\n") {
        if reader.read_until(b'\n', &mut head)? == 0 {
            return cut();
        }
    }
    let mut headers = [httparse::EMPTY_HEADER; 64];
    let mut parsed = httparse::Request::new(&mut headers);
    parsed.parse(&head).map_err(io::Error::other)?;
    let target = parsed.path.unwrap_or_default();
    let (path, query) = target.split_once('?').unwrap_or((target, ""));
    let text = |header: &httparse::Header| String::from_utf8_lossy(header.value).into_owned();
    let mut request = Request {
        method: parsed.method.unwrap_or_default().to_owned(),
        path: path.to_owned(),
        query: query.to_owned(),
        headers: parsed.headers.iter().map(|header| (header.name.to_lowercase(), text(header))).collect(),
        body: Vec::new(),
    };
    assert!(request.header("transfer-encoding").is_none(), "the proxy takes no chunked request bodies");
    let length = request.header("content-length").map_or(Ok(0), str::parse).map_err(io::Error::other)?;
    request.body.resize(length, 0);
    reader.read_exact(&mut request.body)?;
    Ok(request)
}

fn handle(shared: &Shared, mut stream: &TcpStream, request: &Request) -> io::Result<()> {
    let (mut fault, mut before, mut after) = (None, Vec::new(), Vec::new());
    let (mut answer, mut hidden) = (None, Vec::new());
    let mut state = shared.state();
    state.log.push(request.clone());
    let taken =
        state.rules.iter_mut().filter_map(|(when, action)| when.takes(request).then(|| action.clone()));
    for action in taken {
        match action {
            Action::Fault(found) => fault = fault.or(Some(found)),
            Action::Before(hook) => before.push(hook),
            Action::After(hook) => after.push(hook),
            Action::Answer(body) => answer = answer.or(Some(body)),
            Action::Hide(test) => hidden.push(test),
        }
    }
    state.fired += usize::from(fault.is_some()) + before.len() + after.len();
    state.fired += usize::from(answer.is_some()) + hidden.len();
    let (latency, page_size, date_shift) = (state.latency, state.page_size, state.date_shift);
    drop(state);

    std::thread::sleep(latency);
    run_hooks(shared, &before, request);
    match fault {
        Some(Fault::Status(code)) => return refuse(stream, code, None),
        Some(Fault::Throttle(seconds)) => return refuse(stream, 429, Some(seconds)),
        Some(Fault::Stall) => return stream.read_to_end(&mut Vec::new()).and_then(|_| cut()),
        Some(Fault::CutBefore) => return cut(),
        Some(Fault::Delay(time)) => std::thread::sleep(time),
        _ => {}
    }
    if let Some(body) = answer {
        return send_whole(
            stream,
            "HTTP/1.1 200 OK\r\ncontent-type: application/json\r\n",
            body.to_string().as_bytes(),
        );
    }
    let mut forwarded = request.clone();
    if !hidden.is_empty() {
        forwarded.headers.retain(|(name, _)| !name.starts_with("accept"));
    }
    let mut response = forward(shared, &forwarded, page_size)?;
    shift_date(response.headers_mut(), date_shift);
    run_hooks(shared, &after, request);
    match fault {
        Some(Fault::DelayAnswer(time)) => std::thread::sleep(time),
        Some(Fault::CutAfter) => return cut(),
        Some(Fault::SignalAfter(signal)) => {
            let (pid, _) =
                shared.client.lock().unwrap().clone().expect("a process started with .via(&proxy)");
            send_signal(pid, signal);
        }
        _ => {}
    }
    if !hidden.is_empty() {
        return relay_without(stream, response, &hidden);
    }
    relay(stream, response, fault == Some(Fault::CutInBody))
}

fn shift_date(headers: &mut HeaderMap, seconds: i64) {
    let Some(header) = headers.get_mut(DATE) else { return };
    let date = DateTimeParser::new().parse_timestamp(header.as_bytes()).unwrap();
    let shifted = date + SignedDuration::from_secs(seconds);
    *header = DateTimePrinter::new().timestamp_to_rfc9110_string(&shifted).unwrap().parse().unwrap();
}

fn run_hooks(shared: &Shared, hooks: &[Hook], request: &Request) {
    for hook in hooks {
        if catch_unwind(AssertUnwindSafe(|| hook.lock().unwrap()(&shared.api, request))).is_err() {
            shared.state().hook_panicked = true;
        }
    }
}

fn forward(
    shared: &Shared,
    request: &Request,
    page_size: Option<usize>,
) -> io::Result<http::Response<Incoming>> {
    let pairs = request.query.split('&').map(|pair| match page_size {
        Some(size) if pair.starts_with("limit=") => format!("limit={size}"),
        _ => pair.to_owned(),
    });
    let uri = format!("{}{}?{}", shared.api.url, request.path, pairs.collect::<Vec<_>>().join("&"));
    let mut head = http::Request::builder().method(request.method.as_str()).uri(uri.trim_end_matches('?'));
    for (name, value) in request.headers.iter().filter(|(name, _)| !PER_HOP.contains(&name.as_str())) {
        head = head.header(name, value);
    }
    if let (None, Some((_, token))) = (request.header("authorization"), &*shared.client.lock().unwrap()) {
        head = head.header("authorization", format!("Bearer {token}"));
    }
    shared.api.transport.send(head, request.body.clone()).map_err(io::Error::other)
}

fn refuse(stream: &TcpStream, code: u16, retry_after: Option<u32>) -> io::Result<()> {
    let status = StatusCode::from_u16(code).unwrap();
    let reason = match code {
        410 => "Expired".to_owned(),
        422 => "Invalid".to_owned(),
        500 => "InternalError".to_owned(),
        504 => "Timeout".to_owned(),
        _ => status.canonical_reason().unwrap_or_default().replace(' ', ""),
    };
    let mut body = json!({
        "apiVersion": "v1", "kind": "Status", "metadata": {}, "status": "Failure",
        "code": code, "reason": reason, "message": format!("injected fault {code}"),
    });
    let mut head = format!("HTTP/1.1 {status}\r\ncontent-type: application/json\r\n");
    if let Some(seconds) = retry_after {
        body["details"] = json!({"retryAfterSeconds": seconds});
        head += &format!("retry-after: {seconds}\r\n");
    }
    send_whole(stream, &head, body.to_string().as_bytes())
}

fn send_whole(mut stream: &TcpStream, head: &str, body: &[u8]) -> io::Result<()> {
    stream.write_all(&[format!("{head}content-length: {}\r\n\r\n", body.len()).as_bytes(), body].concat())
}

fn head_of(response: &http::Response<Incoming>) -> String {
    let mut head = format!("HTTP/1.1 {}\r\n", response.status());
    for (name, value) in response.headers().iter().filter(|(name, _)| !PER_HOP.contains(&name.as_str())) {
        head += &format!("{name}: {}\r\n", String::from_utf8_lossy(value.as_bytes()));
    }
    head
}

fn relay_without(stream: &TcpStream, response: http::Response<Incoming>, hidden: &[Test]) -> io::Result<()> {
    let head = head_of(&response);
    let Some(Ok(body)) = block_on(PATIENCE, response.into_body().collect()) else { return cut() };
    let body = body.to_bytes();
    let mut list: Value = serde_json::from_slice(&body).unwrap_or_default();
    let Some(Value::Array(items)) = list.get_mut("items") else { return send_whole(stream, &head, &body) };
    items.retain(|item| !hidden.iter().any(|is_hidden| is_hidden(item)));
    send_whole(stream, &head, list.to_string().as_bytes())
}

/// Passes each piece of the body on as it comes, which a watch needs.
fn relay(mut stream: &TcpStream, response: http::Response<Incoming>, break_off: bool) -> io::Result<()> {
    stream.write_all(format!("{}transfer-encoding: chunked\r\n\r\n", head_of(&response)).as_bytes())?;
    let mut body = response.into_body();
    loop {
        let data = match block_on(Duration::from_millis(200), body.frame()) {
            None if has_left(stream)? => return cut(),
            None => continue,
            Some(None) => return stream.write_all(b"0\r\n\r\n"),
            Some(Some(frame)) => frame.map_err(io::Error::other)?.into_data().unwrap_or_default(),
        };
        if data.is_empty() {
            continue;
        }
        let chunk = [format!("{:x}\r\n", data.len()).as_bytes(), &data, b"\r\n"].concat();
        if break_off {
            return stream.write_all(&chunk[..chunk.len() / 2]).and_then(|()| cut());
        }
        stream.write_all(&chunk)?;
    }
}

fn has_left(stream: &TcpStream) -> io::Result<bool> {
    stream.set_nonblocking(true)?;
    let peeked = stream.peek(&mut [0]);
    stream.set_nonblocking(false)?;
    Ok(peeked.map_or_else(|error| error.kind() != ErrorKind::WouldBlock, |length| length == 0))
}
