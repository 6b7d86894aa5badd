//! The phone as `adb_client` sees it.

use std::fs;
use std::io::ErrorKind;
use std::net::TcpStream;

use adb_client::ADBDeviceExt;
use adb_client::tcp::ADBTcpDevice;
use fleet_testkit::{Host, Install, Need, Network, Phone, Tool, apk, require};
use ring::digest::{SHA256, digest};
use tempfile::TempDir;

const AF_VSOCK: u8 = 40;

#[test]
fn a_pushed_apk_is_installed_byte_for_byte() {
    require!(Tool::Adbd, Tool::ApkTools, Need::Namespaces);
    let (_host, phone, adb) = connected_phone();
    let app = build(7);
    let sha256 = hex::encode(digest(&SHA256, &app));

    assert_eq!(install(&adb, &app), "Success\n");

    let installed = shell(&adb, &format!("pm path {}", apk::PACKAGE));
    let checksum = shell(&adb, &format!("sha256sum {}", installed.strip_prefix("package:").unwrap()));
    assert!(checksum.starts_with(&sha256), "{checksum}");
    assert_eq!(
        phone.installs(),
        [Install { package: apk::PACKAGE.into(), version: 7, sha256, splits: Vec::new() }]
    );
}

#[test]
fn a_file_that_is_not_an_apk_is_refused() {
    require!(Tool::Adbd, Need::Namespaces);
    let (_host, phone, adb) = connected_phone();

    assert!(install(&adb, b"some text").starts_with("Failure [INSTALL_PARSE_FAILED_NOT_APK"));
    assert_eq!(phone.installs(), []);
}

#[test]
fn a_phone_refuses_installs_for_as_long_as_it_is_told_to() {
    require!(Tool::Adbd, Tool::ApkTools, Need::Namespaces);
    let (_host, phone, adb) = connected_phone();
    let app = build(1);

    phone.refuse("INSTALL_FAILED_INSUFFICIENT_STORAGE");
    assert_eq!(install(&adb, &app), "Failure [INSTALL_FAILED_INSUFFICIENT_STORAGE]\n");
    assert_eq!(phone.installs(), []);

    phone.accept();
    assert_eq!(install(&adb, &app), "Success\n");
}

#[test]
fn a_stopped_phone_comes_back_at_the_same_address_with_its_files() {
    require!(Tool::Adbd, Need::Namespaces);
    let (host, mut phone, adb) = connected_phone();
    shell(&adb, "cd /data/local/tmp && touch kept removed");

    phone.stop();
    assert!(adb.shell_command("true", None, None).is_err());
    assert_eq!(
        host.run(|| TcpStream::connect(phone.address())).unwrap_err().kind(),
        ErrorKind::ConnectionRefused
    );

    phone.restart();
    shell(&connect(&host, &phone), "rm /data/local/tmp/removed");
    assert_eq!(phone.staged_files(), ["kept"]);
}

#[test]
fn a_phone_describes_itself() {
    require!(Tool::Adbd, Need::Namespaces);
    let (_host, _phone, adb) = connected_phone();

    assert_eq!(shell(&adb, "getprop ro.product.model"), "Test Phone\n");
    assert!(shell(&adb, "getprop").contains("[ro.build.version.sdk]: [34]\n"));
}

#[test]
fn a_phone_is_confined() {
    require!(Tool::Adbd, Need::Namespaces);
    let (host, phone, adb) = connected_phone();

    let on_the_bridge = host.run(|| TcpStream::connect((host.address(), phone.address().port())));
    assert_eq!(on_the_bridge.unwrap_err().kind(), ErrorKind::ConnectionRefused);

    assert_eq!(shell(&adb, "stat -c %u /proc/1"), "65534\n");
    assert_eq!(shell(&adb, "echo /*"), "/bin /data /dev /lib /lib64 /proc /system /tools /usr\n");
    assert!(!shell(&adb, "cat /proc/net/dev").contains("eth0"));

    let open_vsock = format!("perl -e 'socket(S, {AF_VSOCK}, 1, 0) or print $!'");
    assert_eq!(shell(&adb, &open_vsock), "Address family not supported by protocol");
}

fn connected_phone() -> (Host, Phone, ADBTcpDevice) {
    let host = Network::new(1).host(0);
    let phone = Phone::start(&host);
    let adb = connect(&host, &phone);
    (host, phone, adb)
}

fn connect(host: &Host, phone: &Phone) -> ADBTcpDevice {
    let no_keys = TempDir::new().unwrap();
    host.run(|| ADBTcpDevice::new_with_custom_private_key(phone.address(), no_keys.path().join("adbkey")))
        .unwrap()
}

fn build(version: u32) -> Vec<u8> {
    let folder = TempDir::new().unwrap();
    let file = folder.path().join("app.apk");
    apk::build_apk(&file, version);
    fs::read(file).unwrap()
}

fn install(adb: &ADBTcpDevice, mut app: &[u8]) -> String {
    adb.push(&mut app, "/data/local/tmp/app.apk").unwrap();
    shell(adb, "pm install -r -t /data/local/tmp/app.apk")
}

fn shell(adb: &ADBTcpDevice, command: &str) -> String {
    let mut output = Vec::new();
    adb.shell_command(command, Some(&mut output), None).unwrap();
    String::from_utf8(output).unwrap()
}
