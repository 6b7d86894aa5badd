//! The wiki's pages, versions, links and words, in a database of their own. All of it follows from the repository.

use std::collections::HashMap;
use std::path::PathBuf;

use fleet_core::hash::CommitId;
use fleet_core::rejection::Rejection;
use fleet_core::search::{Question, indexable};
use fleet_core::wiki::{self, PageName};
use rusqlite::{Connection, Params, Row};

use super::news::{News, about};
use crate::Error;
use crate::error::blocking;
use crate::store::Shared;

const ENTRY: &str = "SELECT name, version, object, commit_id, author, second, note, ifnull(is_rules, 0)";
const OF_PAGES: &str = "FROM pages JOIN revisions ON seq = revision";
const OF_REVISIONS: &str = "FROM revisions LEFT JOIN pages ON revision = seq";
const ADD_REVISION: &str =
    "INSERT INTO revisions (key, name, version, object, commit_id, author, second, note)
    SELECT ?1, ?2, ifnull(max(version), 0) + 1, ?3, ?4, ?5, ?6, ?7 FROM revisions WHERE key = ?1";

/// One revision of one page.
#[derive(Debug, Clone)]
pub(crate) struct Entry {
    pub(crate) page: PageName,
    pub(crate) version: u32,
    /// Unset where the page was removed.
    pub(crate) object: Option<String>,
    pub(crate) commit: String,
    pub(crate) author: String,
    pub(crate) second: i64,
    pub(crate) note: String,
    /// It is the page as it stands, and has shared rules.
    pub(crate) is_rules: bool,
}

#[derive(Clone)]
pub(crate) struct Index(Shared);

impl Index {
    pub(super) async fn open(file: PathBuf) -> Result<Self, Error> {
        blocking(move || {
            let db = Connection::open(file)?;
            // What a power cut takes of it is read from the repository again.
            db.execute_batch(
                "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA cache_size = 256;",
            )?;
            db.execute_batch(include_str!("index.sql"))?;
            Ok(Self(Shared::new(db)))
        })
        .await
    }

    pub(super) async fn tip(&self) -> Result<Option<CommitId>, Error> {
        let tip = self.0.transact(|db| rows(db, "SELECT id FROM tip", [], |row| Ok(text(row, 0)?.parse()?)));
        Ok(tip.await?.pop())
    }

    /// Gives the news back, unless a page of it is past its limits or has another's name.
    pub(super) async fn check(&self, news: News) -> Result<News, Error> {
        let check = move |db: &Connection| {
            let mut names = HashMap::new();
            for (page, text) in news.pages.iter().filter_map(|(page, text)| Some((page, text.as_ref()?))) {
                wiki::check_page(text).map_err(|refusal| about(page, refusal))?;
                let standing = current(db, page)?.map(|it| it.page).filter(|it| !news.pages.contains_key(it));
                if let Some(other) = names.insert(page.key(), page.clone()).or(standing) {
                    return Err(Error::from(Rejection::PageClash(other, page.clone())));
                }
            }
            Ok(news)
        };
        self.0.transact(check).await
    }

    pub(super) async fn take(&self, news: News) -> Result<(), Error> {
        self.0.transact(move |db| take(db, &news)).await
    }

    /// By name.
    pub(crate) async fn pages(&self) -> Result<Vec<Entry>, Error> {
        self.entries(format!("{ENTRY} {OF_PAGES} ORDER BY page_key"), []).await
    }

    /// The page of just that name.
    pub(crate) async fn page(&self, name: &PageName) -> Result<Option<(Entry, String)>, Error> {
        let (sql, key) = (format!("{ENTRY}, text {OF_PAGES} WHERE page_key = ?"), name.key());
        Ok(self.0.transact(move |db| rows(db, &sql, [key], entry_with_text)).await?.pop())
    }

    pub(super) async fn rules(&self) -> Result<Vec<(PageName, String)>, Error> {
        let sql = format!("SELECT name, text {OF_PAGES} WHERE is_rules ORDER BY page_key");
        self.0.transact(move |db| rows(db, &sql, [], |row| Ok((text(row, 0)?.parse()?, text(row, 1)?)))).await
    }

    pub(crate) async fn version(&self, name: &PageName, version: u32) -> Result<Option<Entry>, Error> {
        let sql = format!("{ENTRY} {OF_REVISIONS} WHERE key = ? AND version = ?");
        Ok(self.entries(sql, (name.key(), version)).await?.pop())
    }

    /// Whether the page has ever had just that text.
    pub(crate) async fn has_had(&self, name: &PageName, object: &str) -> Result<bool, Error> {
        let sql = format!("{ENTRY} {OF_REVISIONS} WHERE key = ? AND object = ? LIMIT 1");
        Ok(!self.entries(sql, (name.key(), object.to_owned())).await?.is_empty())
    }

    pub(super) async fn has_note_of_person(&self, note: String) -> Result<bool, Error> {
        let sql = format!("{ENTRY} {OF_REVISIONS} WHERE key = ? AND note = ? AND author GLOB 'operator:*'");
        Ok(!self.entries(sql, (PageName::log().key(), note)).await?.is_empty())
    }

    /// Newest first.
    pub(crate) async fn log(&self, name: Option<&PageName>, limit: u32) -> Result<Vec<Entry>, Error> {
        let filter = if name.is_some() { "key = ?" } else { "? IS NULL" };
        let sql = format!("{ENTRY} {OF_REVISIONS} WHERE {filter} ORDER BY seq DESC LIMIT ?");
        self.entries(sql, (name.map(PageName::key), limit)).await
    }

    pub(crate) async fn backlinks(&self, name: &PageName) -> Result<Vec<Entry>, Error> {
        let sources = "SELECT source FROM links WHERE target IN (SELECT value FROM json_each(?))";
        let keys = serde_json::Value::from(name.link_keys()).to_string();
        self.entries(format!("{ENTRY} {OF_PAGES} WHERE revision IN ({sources}) ORDER BY page_key"), [keys])
            .await
    }

    /// The best first, each with an excerpt. A word of a page's name counts most.
    pub(crate) async fn search(&self, question: Question, limit: u32) -> Result<Vec<(Entry, String)>, Error> {
        let Some(any) = question.phrases().reduce(|all, phrase| format!("{all} OR {phrase}")) else {
            return Ok(Vec::new());
        };
        let best = "SELECT rowid AS found, bm25(words, 10, 1) AS score FROM words WHERE words MATCH ? ORDER BY 2 LIMIT ?";
        let sql = format!("{ENTRY}, text {OF_PAGES} JOIN ({best}) ON found = revision ORDER BY score");
        let excerpt =
            move |row: &Row| entry_with_text(row).map(|(entry, text)| (entry, question.excerpt(&text)));
        self.0.transact(move |db| rows(db, &sql, (any, limit), excerpt)).await
    }

    async fn entries(&self, sql: String, params: impl Params + Send + 'static) -> Result<Vec<Entry>, Error> {
        self.0.transact(move |db| rows(db, &sql, params, entry)).await
    }
}

fn take(db: &Connection, news: &News) -> Result<(), Error> {
    let mut latest = HashMap::new();
    for revision in &news.revisions {
        for (page, object) in revision.pages() {
            let (commit, author, note) = (revision.commit.to_string(), &revision.author, &revision.subject);
            let row = (page.key(), page.as_str(), object, commit, author, revision.seconds, note);
            let seq = db.prepare_cached(ADD_REVISION)?.insert(row)?;
            latest.insert(page, seq);
        }
    }

    // A page whose name has changed only in its case is removed under the one name before it is added under the other.
    for page in news.pages.keys() {
        let sql =
            "DELETE FROM pages WHERE page_key = ? AND (SELECT name FROM revisions WHERE seq = revision) = ?";
        db.prepare_cached(sql)?.execute((page.key(), page.as_str()))?;
    }
    for (page, text) in news.pages.iter().filter_map(|(page, text)| Some((page, text.as_ref()?))) {
        add_page(db, latest[page], page, text)?;
    }
    Ok(db.execute("REPLACE INTO tip VALUES (1, ?)", [news.tip.to_string()]).map(drop)?)
}

fn add_page(db: &Connection, revision: i64, page: &PageName, text: &str) -> rusqlite::Result<()> {
    db.prepare_cached("INSERT INTO pages VALUES (?, ?, ?, ?)")?.execute((
        revision,
        page.key(),
        wiki::is_rules(text),
        text,
    ))?;
    for link in wiki::links(text) {
        db.prepare_cached("INSERT OR IGNORE INTO links VALUES (?, ?)")?.execute((revision, link.key()))?;
    }
    let words = (revision, indexable(page.as_str()), indexable(text));
    db.prepare_cached("INSERT INTO words (rowid, title, body) VALUES (?, ?, ?)")?.execute(words).map(drop)
}

fn current(db: &Connection, name: &PageName) -> Result<Option<Entry>, Error> {
    Ok(rows(db, &format!("{ENTRY} {OF_PAGES} WHERE page_key = ?"), [name.key()], entry)?.pop())
}

fn rows<T>(
    db: &Connection,
    sql: &str,
    params: impl Params,
    read: impl FnMut(&Row) -> Result<T, Error>,
) -> Result<Vec<T>, Error> {
    db.prepare_cached(sql)?.query_and_then(params, read)?.collect()
}

fn text(row: &Row, column: usize) -> rusqlite::Result<String> {
    row.get(column)
}

fn entry(row: &Row) -> Result<Entry, Error> {
    let (name, version, object, commit, author, second, note, is_rules): (String, _, _, _, _, _, _, _) =
        row.try_into()?;
    Ok(Entry { page: name.parse()?, version, object, commit, author, second, note, is_rules })
}

fn entry_with_text(row: &Row) -> Result<(Entry, String), Error> {
    Ok((entry(row)?, text(row, 8)?))
}
