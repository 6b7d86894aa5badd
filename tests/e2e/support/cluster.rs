//! Somebody's NATS cluster: three servers with TLS of their own, set up as `deploy/nats-cluster.conf` says.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::path::Path;
use std::process::{Child, Stdio};

use fleet_testkit::{Host, Machine, Tool, eventually};
use rustix::process::Signal;

use super::{FLEET, kill, write};

const SERVERS: [u16; 3] = [0, 1, 2];

pub struct Cluster {
    machine: Machine,
    host: Host,
    servers: Vec<Child>,
}

impl Cluster {
    pub fn start(host: Host, program: Tool) -> Self {
        let (machine, address) = (Machine::new(FLEET, Some(host.clone())), host.address());
        let tls =
            rcgen::generate_simple_self_signed([address.to_string()]).expect("cannot make a certificate");
        let example = include_str!("../../../deploy/nats-cluster.conf");
        let example =
            example.replace("accounts {", "accounts {\n  SHOP: { users: [{ user: shop, password: shop }] }");
        let routes = SERVERS.map(|n| format!("'nats://{address}:622{n}'")).join(", ");

        let start = |n| {
            let folder = machine.folder().join(format!("nats{n}"));
            let own = format!("server_name: n{n}\nlisten: '{address}:422{n}'\nhttp: '127.0.0.1:822{n}'");
            let cluster = format!("cluster {{ name: shop, listen: '{address}:622{n}', routes: [{routes}] }}");
            write(&folder.join("nats.conf"), format!("{own}\n{cluster}\n{example}"));
            write(&folder.join("server.pem"), tls.cert.pem());
            write(&folder.join("server-key.pem"), tls.signing_key.serialize_pem());
            write(&folder.join("fleet-rights.conf"), "");
            let mut server = machine.command(program.path());
            server.args(["--config", "nats.conf", "--log", "log"]).current_dir(&folder).stderr(Stdio::null());
            let server = server.spawn().expect("cannot start nats-server");
            let is_ready = || {
                fs_err::read_to_string(folder.join("log")).is_ok_and(|log| log.contains("Server is ready"))
            };
            eventually("a server to be ready", || is_ready().then_some(server.id()));
            server
        };
        Self { servers: SERVERS.map(start).into(), machine, host }
    }

    /// For the controller's `config.toml`, if nobody reloads the cluster for it.
    pub fn settings(&self) -> String {
        let servers = SERVERS.map(|n| format!("{}:422{n}", self.host.address()));
        format!(
            "[nats]\nservers = {servers:?}\nca_file = '{}/nats0/server.pem'\n",
            self.machine.folder().display()
        )
    }

    /// A command that loads the file that `$FLEET_RIGHTS` names.
    pub fn reload(&self) -> String {
        let each = self.servers.iter().zip(SERVERS).map(|(server, n)| {
            let folder = self.machine.folder().display();
            format!("cp \"$FLEET_RIGHTS\" {folder}/nats{n}/fleet-rights.conf && kill -HUP {}", server.id())
        });
        each.collect::<Vec<_>>().join(" && ")
    }

    pub fn load(&self, rights: &Path) {
        let mut shell = self.machine.command("sh");
        assert!(
            shell
                .args(["-c", &self.reload()])
                .env("FLEET_RIGHTS", rights)
                .status()
                .is_ok_and(|it| it.success())
        );
    }

    /// Which server that user is connected to.
    pub fn server_of(&self, user: &str) -> Option<usize> {
        let connections = |n| {
            let mut stream = TcpStream::connect(format!("127.0.0.1:822{n}"))?;
            stream.write_all(b"GET /connz?auth=1 HTTP/1.0\r\n\r\n")?;
            let mut page = String::new();
            stream.read_to_string(&mut page).map(|_| page)
        };
        self.host.run(|| SERVERS.iter().position(|n| connections(n).is_ok_and(|page| page.contains(user))))
    }

    /// It isn't waited for, so that its id stays its own.
    pub fn kill(&self, server: usize) {
        kill(self.servers[server].id(), Signal::KILL);
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        for (server, n) in self.servers.iter_mut().zip(SERVERS) {
            let _ = server.kill().and_then(|()| server.wait());
            if std::thread::panicking() {
                eprintln!(
                    "--- nats{n} said:\n{}",
                    fs_err::read_to_string(self.machine.folder().join(format!("nats{n}/log")))
                        .unwrap_or_default()
                );
            }
        }
    }
}
