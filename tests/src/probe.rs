//! Asking a host's probes and metrics.

use std::io::{Read, Write};
use std::net::TcpStream;

/// The body of a 200.
pub fn http_get(address: &str, path: &str) -> Option<String> {
    let (mut stream, mut answer) = (TcpStream::connect(address).ok()?, String::new());
    stream.write_all(format!("GET {path} HTTP/1.0\r\n\r\n").as_bytes()).ok()?;
    stream.read_to_string(&mut answer).ok()?;
    answer.split_once("\r\n\r\n").filter(|(head, _)| head.contains(" 200 ")).map(|(_, body)| body.into())
}
