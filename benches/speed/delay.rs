//! A proxy on loopback that makes the API server seem far away.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

/// The URL of a proxy that adds `round_trip` to every exchange with `url`, and to connecting. It
/// limits no bandwidth, and lasts as long as the process.
pub fn proxy(url: &str, round_trip: Duration) -> String {
    let address = url.trim_start_matches("https://").to_owned();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("https://{}", listener.local_addr().unwrap());
    thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let connected = Instant::now() + round_trip;
            let server = TcpStream::connect(&address).unwrap();
            relay(&client, &server, connected, round_trip / 2);
            relay(&server, &client, connected, round_trip / 2);
        }
    });
    url
}

fn relay(from: &TcpStream, to: &TcpStream, connected: Instant, delay: Duration) {
    let [mut from, mut to] = [from, to].map(|stream| stream.try_clone().unwrap());
    to.set_nodelay(true).unwrap();
    let (sender, in_flight) = mpsc::channel();
    thread::spawn(move || {
        let mut buffer = vec![0; 1 << 16];
        while let Ok(length @ 1..) = from.read(&mut buffer) {
            let due = Instant::now().max(connected) + delay;
            sender.send((due, buffer[..length].to_vec())).ok();
        }
    });
    thread::spawn(move || {
        for (due, bytes) in in_flight {
            thread::sleep(due.saturating_duration_since(Instant::now()));
            to.write_all(&bytes).ok();
        }
        to.shutdown(Shutdown::Write).ok();
    });
}
