//! `fleet observer`

use std::path::{Path, PathBuf};

use fleet_core::name::Name;
use fleet_link::bus::{EVENT_STREAM, EVENTS_API};
use fleet_link::crypto::new_key;
use fleet_link::disk;
use fleet_link::home::Home;
use fleet_link::identity::CONTROLLER_NAME;
use fleet_link::identity::{Credentials, host_and_port};
use fleet_proto::{AddObserverReply, AddObserverRequest, NameRequest};
use serde::Serialize;

use crate::failure::Failure;
use crate::operator;
use crate::output::{BOLD, Cell, DIM, note, print_as, table};

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Write credentials that can read the events and the metrics, and nothing else
    Add {
        name: Name,
        /// A new folder for them
        folder: PathBuf,
    },
    /// List the programs that have such credentials
    List,
    /// Make one's credentials void
    Remove { name: String },
}

/// All that an outside program needs. Its files are named as they are in the folder.
#[derive(Serialize)]
struct Connection {
    metrics: String,
    servers: Vec<String>,
    stream: &'static str,
    api_prefix: &'static str,
    /// Who vouches for the NATS servers, unless the system's own authorities do.
    ca_file: Option<String>,
    user: Option<String>,
    password: Option<String>,
}

pub(crate) async fn run(command: Command, json: bool) -> Result<(), Failure> {
    let mut fleet = operator::connect().await?.fleet();
    match command {
        Command::Add { name, folder } => {
            if std::fs::read_dir(&folder).is_ok_and(|mut entries| entries.next().is_some()) {
                return Err(
                    Failure::new(format!("{} has files in it", folder.display())).hint("name a new folder")
                );
            }
            disk::create_private_dir(&folder)?;
            let key = new_key().map_err(Failure::new)?;
            let request = AddObserverRequest {
                name: name.to_string(),
                public_key: key.public_key_raw().to_vec().into(),
            };
            let connection =
                save(&folder, fleet.add_observer(request).await?.into_inner(), &key.serialize_pem())?;
            print_as(json, &Connection { password: None, ..connection }, describe)?;
            note(format_args!(
                "\nThe credentials are in {}, and connection.json there has all this.",
                folder.display()
            ));
        }
        Command::List => {
            let names = fleet.list_observers(()).await?.into_inner().names;
            print_as(json, &names, |names| table("", names.iter().map(|name| [Cell::new(BOLD, name)])))?;
        }
        Command::Remove { name } => {
            fleet.remove_observer(NameRequest { name: name.clone() }).await?;
            note(format_args!("Removed {name}."));
        }
    }
    Ok(())
}

fn save(folder: &Path, reply: AddObserverReply, key: &str) -> Result<Connection, Failure> {
    let credentials = Credentials(std::path::absolute(folder)?);
    credentials.save(&reply.authority_pem, &reply.certificate_pem, key)?;
    Home::from_env()?.keep_private(folder)?;

    let (bus, name) =
        (reply.bus.unwrap_or_default(), |file: PathBuf| Some(file.file_name()?.display().to_string()));
    let at = |port| reply.hosts.iter().map(move |host| host_and_port(host, port as u16));
    let (servers, ca_file, login) = match bus.cluster {
        None => (at(bus.port).collect(), name(credentials.authority()), None),
        Some(it) => {
            it.authority_pem.iter().try_for_each(|pem| disk::write(&credentials.cluster_authority(), pem))?;
            (
                it.servers,
                it.authority_pem.and(name(credentials.cluster_authority())),
                Some((it.user, it.password)),
            )
        }
    };
    let (user, password) = login.unzip();
    let connection = Connection {
        metrics: format!("https://{}/metrics", at(reply.port).next().unwrap_or_default()),
        servers: servers.iter().map(|server| format!("tls://{server}")).collect(),
        stream: EVENT_STREAM,
        api_prefix: EVENTS_API,
        ca_file,
        user,
        password,
    };
    disk::write_json(&credentials.0.join("connection.json"), &connection)?;
    Ok(connection)
}

fn describe(it: &Connection) -> String {
    let stream = format!("{}, with the API prefix {}", it.stream, it.api_prefix);
    let rows = [
        ("metrics", format!("{}, whose certificate names {CONTROLLER_NAME}", it.metrics)),
        ("nats", it.servers.join(", ")),
        ("stream", stream),
    ];
    table("", rows.map(|(what, value)| [Cell::new(DIM, what), Cell::plain(value)]))
}
