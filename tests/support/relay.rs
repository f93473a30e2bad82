//! Stands in for a Service: it hands each TCP connection to the next of its targets.

use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread::{JoinHandle, spawn};

pub struct Relay {
    pub address: String,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    targets: Vec<String>,
    relayed: usize,
    /// Each client, and the thread that reads it to its end.
    clients: Vec<(TcpStream, JoinHandle<()>)>,
}

impl Relay {
    /// With no targets yet, it drops every connection.
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let relay = Self { address: listener.local_addr().unwrap().to_string(), state: Arc::default() };
        let state = relay.state.clone();
        spawn(move || {
            listener.incoming().flatten().for_each(|client| _ = state.lock().unwrap().relay(client))
        });
        relay
    }

    pub fn set_targets(&self, targets: &[&str]) {
        self.state.lock().unwrap().targets = targets.iter().map(|target| (*target).to_owned()).collect();
    }

    pub fn connections(&self) -> usize {
        self.state.lock().unwrap().relayed
    }

    /// Returns once each client has noticed, so that its next request opens a new connection.
    pub fn hang_up(&self) {
        let clients = std::mem::take(&mut self.state.lock().unwrap().clients);
        for (client, reader) in clients {
            let _ = client.shutdown(Shutdown::Write);
            reader.join().unwrap();
        }
    }
}

impl State {
    fn relay(&mut self, client: TcpStream) -> Option<()> {
        let target = TcpStream::connect(&self.targets[self.relayed.checked_rem(self.targets.len())?]).ok()?;
        self.relayed += 1;
        pump(&target, &client);
        let reader = pump(&client, &target);
        self.clients.push((client, reader));
        Some(())
    }
}

fn pump(from: &TcpStream, to: &TcpStream) -> JoinHandle<()> {
    let (mut from, mut to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
    to.set_nodelay(true).unwrap();
    spawn(move || {
        let _ = std::io::copy(&mut from, &mut to);
        let _ = to.shutdown(Shutdown::Write);
    })
}
