//! Hosts reach each other and nothing else, and leave nothing running.

use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::Duration;
use std::{env, fs};

use fleet_testkit::{Host, Need, Network, eventually, require};

use crate::test_process;

#[test]
fn hosts_reach_each_other_from_their_own_addresses() {
    require!(Need::Namespaces);
    let network = Network::new(3);

    let (_near, far) = connect(&network.host(2), &network.host(0));

    assert_eq!(far.peer_addr().unwrap().ip(), network.host(2).address());
}

#[test]
fn each_host_has_its_own_loopback() {
    require!(Need::Namespaces);
    let network = Network::new(2);
    let listener = network.host(0).run(|| TcpListener::bind((Ipv4Addr::LOCALHOST, 0))).unwrap();
    let dial = || TcpStream::connect(listener.local_addr().unwrap());

    assert!(network.host(0).run(dial).is_ok());
    assert_eq!(network.host(1).run(dial).unwrap_err().kind(), ErrorKind::ConnectionRefused);
}

#[test]
fn a_host_has_no_route_beyond_the_bridge() {
    require!(Need::Namespaces);
    let host = Network::new(1).host(0);

    let output = host.enter(Command::new("ip").arg("route")).output().unwrap();

    let routes = String::from_utf8(output.stdout).unwrap();
    let destinations: Vec<_> = routes.lines().filter_map(|route| route.split(' ').next()).collect();
    assert_eq!(destinations, ["10.77.0.0/24"]);
}

#[test]
fn a_cut_link_delays_data_until_it_is_restored() {
    require!(Need::Namespaces);
    let network = Network::new(2);
    let (mut near, mut far) = connect(&network.host(0), &network.host(1));
    far.set_read_timeout(Some(Duration::from_millis(300))).unwrap();

    network.host(1).set_link(false);
    near.write_all(b"x").unwrap();
    assert_eq!(far.read(&mut [0]).unwrap_err().kind(), ErrorKind::WouldBlock);

    network.host(1).set_link(true);
    assert_eq!(eventually("the byte to arrive", || far.read(&mut [0]).ok()), 1);
}

#[test]
fn a_command_runs_on_the_host_as_the_direct_child_and_ends_with_it() {
    require!(Need::Namespaces);
    let host = Network::new(1).host(0);

    let mut child = host.enter(Command::new("sleep").arg("60")).spawn().unwrap();
    assert_eq!(namespace_of(&child.id().to_string()), host.run(|| namespace_of("thread-self")));
    assert_ne!(namespace_of(&child.id().to_string()), namespace_of("thread-self"));

    drop(host);
    assert_eq!(child.wait().unwrap().signal(), Some(9));
}

#[test]
fn killing_the_test_process_ends_what_runs_on_its_hosts() {
    const VICTIM: &str = "FLEET_TESTKIT_VICTIM";
    require!(Need::Namespaces);
    if env::var_os(VICTIM).is_some() {
        return start_a_daemon_and_wait();
    }

    let mut victim = test_process("network::killing_the_test_process_ends_what_runs_on_its_hosts")
        .env(VICTIM, "")
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let daemon = BufReader::new(victim.stderr.take().unwrap()).lines().next().unwrap().unwrap();
    assert!(namespace_of(&daemon).is_some());

    victim.kill().unwrap();
    victim.wait().unwrap();
    eventually("the daemon to end", || namespace_of(&daemon).is_none().then_some(()));
}

/// Writes the daemon's pid to standard error, then waits for standard input to close.
fn start_a_daemon_and_wait() {
    let host = Network::new(1).host(0);
    host.enter(Command::new("sh").args(["-c", "setsid sleep 120 & echo $! >&2"])).status().unwrap();
    io::stdin().read_line(&mut String::new()).unwrap();
}

fn namespace_of(process: &str) -> Option<PathBuf> {
    fs::read_link(format!("/proc/{process}/ns/net")).ok()
}

/// Both ends of a new connection.
fn connect(from: &Host, to: &Host) -> (TcpStream, TcpStream) {
    let listener = to.run(|| TcpListener::bind((to.address(), 0))).unwrap();
    let near = from.run(|| TcpStream::connect(listener.local_addr()?)).unwrap();
    (near, listener.accept().unwrap().0)
}
