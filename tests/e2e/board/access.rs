//! Every route of the board, tried by every kind of caller.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use fleet_testkit::{Machine, Tool, require};

use crate::support::{Checkout, Operator, machine, text};

const TAILNET: &str = "home.example.ts.net";
const PAGES: &str = "/ /new /graph /machines /usage /tasks?state=done /tasks/job /tasks/job/transcript /tasks/job/diff \
    /tasks/job/graph /tasks/job/patch /tasks/job/files/SHA/made /live /live/job";
const ACTIONS: [(&str, &str); 4] = [
    ("/new", "goal=true&engine=shell"),
    ("/tasks/job", "verb=comment&text=Hello"),
    ("/machines", "held=false"),
    ("/sign-out", ""),
];

#[derive(Clone)]
struct Caller {
    address: String,
    host: String,
    origin: String,
    cookie: String,
    key: String,
}

impl Caller {
    /// Follows a new link of that operator's.
    fn signed_in(operator: &Machine) -> Self {
        let (stranger, path) = Self::with_link(operator);
        let mut head = String::new();
        stranger.open(&path, None).read_to_string(&mut head).expect("no answer");
        let part = |start, end| {
            head.split(start).nth(1).and_then(|rest| rest.split(end).next()).expect("no sign-in").to_owned()
        };
        Self { cookie: part("set-cookie: ", ";"), key: part("data-key=\"", "\""), ..stranger }
    }

    fn with_link(operator: &Machine) -> (Self, String) {
        let link = text(&operator.json(&["web"])["urls"][0]).replace("http://", "");
        let (address, path) = link.split_at(link.find('/').expect("no path"));
        let (host, origin) = (address.to_owned(), format!("http://{address}"));
        (
            Self { address: address.into(), host, origin, cookie: String::new(), key: String::new() },
            path.into(),
        )
    }

    fn open(&self, path: &str, form: Option<&str>) -> TcpStream {
        let headers = [
            ("host", &self.host),
            ("origin", &self.origin),
            ("cookie", &self.cookie),
            ("fleet-key", &self.key),
        ];
        let headers: String = headers
            .iter()
            .filter(|(_, it)| !it.is_empty())
            .map(|(name, it)| format!("{name}: {it}\r\n"))
            .collect();
        let (method, form) = form.map_or(("GET", ""), |form| ("POST", form));
        let kind = "content-type: application/x-www-form-urlencoded\r\nconnection: close";

        let mut stream = TcpStream::connect(&self.address).expect("cannot connect");
        stream.set_read_timeout(Some(Duration::from_secs(10))).expect("no time-out");
        write!(
            stream,
            "{method} {path} HTTP/1.1\r\n{headers}{kind}\r\ncontent-length: {}\r\n\r\n{form}",
            form.len()
        )
        .expect("cannot ask");
        stream
    }

    fn head(&self, path: &str, form: Option<&str>) -> String {
        head(&mut self.open(path, form))
    }

    fn status(&self, path: &str, form: Option<&str>) -> String {
        self.head(path, form)[9..12].into()
    }
}

fn head(stream: &mut TcpStream) -> String {
    let (mut head, mut byte) = (String::new(), [0]);
    while !head.ends_with("\r\n\r\n") {
        stream.read_exact(&mut byte).expect("no answer");
        head.push(byte[0].into());
    }
    head
}

fn fleet() -> Machine {
    let mut home = machine();
    home.configure(&format!("[web]\nhost = 'https://{}./'", TAILNET.to_uppercase()));
    home.found(&["--name", "home"]);
    home
}

#[test]
fn every_route_takes_a_sign_in_the_boards_host_and_its_origin() {
    require!(Tool::NatsServer);
    let home = fleet();
    Checkout::added(&home, &[], &[]);
    let job = home.work("echo made >made", &["--name", "job", "--artifact", "made"]);
    let pages = PAGES.replace("SHA", text(&job["attempts"][0]["artifacts"][0]["sha256"]));

    let gone = Caller::signed_in(&home);
    assert_eq!(gone.status("/sign-out", Some("")), "200");
    let (owner, (stranger, link)) = (Caller::signed_in(&home), Caller::with_link(&home));
    let link_as_cookie =
        format!("{}={}", owner.cookie.split('=').next().unwrap(), link.trim_start_matches("/sign-in/"));
    let with = |change: fn(&mut Caller)| {
        let mut caller = owner.clone();
        change(&mut caller);
        caller
    };
    let callers = [
        ("stranger", stranger.clone(), ["401", "401"]),
        ("signed out", gone, ["401", "401"]),
        ("a link for a cookie", Caller { cookie: link_as_cookie, ..stranger }, ["401", "401"]),
        ("a cookie without its key", with(|it| it.key.clear()), ["200", "401"]),
        ("no origin", with(|it| it.origin.clear()), ["200", "403"]),
        ("a foreign origin", with(|it| it.origin = "https://other.example".into()), ["403", "403"]),
        ("another port's origin", with(|it| it.origin = "http://127.0.0.1:1".into()), ["403", "403"]),
        ("a hidden origin", with(|it| it.origin = "null".into()), ["403", "403"]),
        (
            "a foreign host",
            with(|it| (it.host, it.origin) = ("other.example".into(), "http://other.example".into())),
            ["403", "403"],
        ),
        (
            "a look-alike",
            with(|it| (it.host, it.origin) = ("localhost.other.example".into(), String::new())),
            ["403", "403"],
        ),
        (
            "the tailnet",
            with(|it| (it.host, it.origin) = (TAILNET.into(), format!("https://{TAILNET}"))),
            ["200", "200"],
        ),
    ];

    for (who, caller, [reading, changing]) in callers {
        for path in pages.split(' ') {
            let head = caller.head(path, None);
            assert_eq!(&head[9..12], reading, "{who} gets {path}");
            assert!(head.contains("content-security-policy: default-src 'none';"), "{head}");
        }
        for (path, form) in ACTIONS {
            assert_eq!(caller.status(path, Some(form)), changing, "{who} posts to {path}");
        }
    }
    assert_eq!(home.json(&["list"]).as_array().unwrap().len(), 2);
}

#[test]
fn link_works_once_and_only_at_the_boards_host() {
    require!(Tool::NatsServer);
    let home = fleet();
    let (caller, link) = Caller::with_link(&home);

    assert_eq!(Caller { host: "other.example".into(), ..caller.clone() }.status(&link, None), "403");
    let head = Caller { host: TAILNET.into(), origin: String::new(), ..caller.clone() }.head(&link, None);

    assert!(head.contains("; HttpOnly; SameSite=Lax; Secure"), "{head}");
    assert_eq!(caller.status(&link, None), "401");
    assert!(text(&home.json(&["web"])["urls"][1]).starts_with(&format!("https://{TAILNET}/sign-in/")));
}

#[test]
fn removing_an_operator_signs_its_browser_out_and_cuts_its_stream() {
    require!(Tool::NatsServer);
    let (home, laptop) = (fleet(), machine());
    laptop.run(&["login", &home.run(&["invite", "--operator"])]);
    let browser = Caller::signed_in(&laptop);
    let mut stream = browser.open("/live", None);
    assert!(head(&mut stream).starts_with("HTTP/1.1 200"));

    home.run(&["operator", "remove", text(&home.json(&["operator", "list"])[1]["name"])]);

    stream.read_to_end(&mut Vec::new()).expect("the stream stayed open");
    assert_eq!(browser.status("/", None), "401");
}
