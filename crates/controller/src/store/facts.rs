//! Facts, and the index of their words.

use fleet_core::id::TaskId;
use fleet_core::memory::{Fact, Scope};
use fleet_core::search::{Question, by_rarity, indexable};
use rusqlite::{Connection, Params, Result, ToSql};

use super::{History, Json, records};

/// How many of the most relevant are weighed by their age and length, beyond those that are wanted.
const RUNNERS_UP: usize = 100;
/// How many matches are held against a filter at once.
const SIEVE: usize = 512;
/// Up to this many, it is quicker to list the facts that have a tag or a scope than to sieve the matches.
const FEW: usize = 5000;

/// It takes the scopes, the tags, how many of those a fact must have, and whether it must be a person's.
const PASSES: &str = "(?1 = 'null' OR scope IN (SELECT value FROM json_each(?1))) AND by_person >= ?4
    AND (?3 = 0 OR (SELECT count(*) FROM fact_tags WHERE fact = seq AND tag IN (SELECT value FROM json_each(?2))) >= ?3)";

#[derive(Debug, Clone, Default)]
pub(crate) struct Filter {
    /// Unset for all.
    pub(crate) scopes: Option<Vec<Scope>>,
    /// Each once.
    pub(crate) tags: Vec<String>,
    pub(crate) needs_all_tags: bool,
    pub(crate) needs_person: bool,
}

impl Filter {
    /// The parameters of [`PASSES`], and one more.
    fn with(&self, last: impl ToSql) -> impl Params {
        let needed = if self.needs_all_tags { self.tags.len() } else { self.tags.len().min(1) };
        (Json(&self.scopes), Json(&self.tags), needed, self.needs_person, last)
    }
}

pub(super) fn put(db: &Connection, fact: &Fact) -> Result<()> {
    let task = fact.task.map(|task| task.to_string());
    let row = (
        fact.id.to_string(),
        fact.scope.to_string(),
        &fact.doc,
        task,
        fact.time.as_second(),
        fact.author.is_person(),
        Json(fact),
    );
    let sql =
        "INSERT INTO facts (id, scope, doc, task, second, by_person, record) VALUES (?, ?, ?, ?, ?, ?, ?)";
    let seq = db.prepare_cached(sql)?.insert(row)?;

    for tag in &fact.tags {
        db.prepare_cached("INSERT INTO fact_tags VALUES (?, ?)")?.execute((seq, tag))?;
    }
    db.prepare_cached("INSERT INTO fact_words (rowid, words) VALUES (?, ?)")?
        .execute((seq, indexable(&fact.words())))
        .map(drop)
}

impl History<'_> {
    pub(super) fn fact(self, scope: &Scope, name: &str) -> Result<Option<Fact>> {
        let sql = "SELECT record FROM facts WHERE id = ?2 UNION ALL SELECT record FROM facts WHERE scope = ?1 AND doc = ?2";
        Ok(records(self.0, sql, (scope.to_string(), name))?.pop())
    }

    pub(super) fn facts_from(self, task: TaskId) -> Result<usize> {
        self.0
            .prepare_cached("SELECT count(*) FROM facts WHERE task = ?")?
            .query_row([task.to_string()], |row| row.get(0))
    }

    /// Newest first.
    pub(crate) fn facts(self, filter: &Filter, limit: u32) -> Result<Vec<Fact>> {
        let chosen = format!(
            "SELECT seq FROM facts INDEXED BY facts_by_time WHERE {PASSES} ORDER BY second DESC, seq DESC LIMIT ?5"
        );
        let sql = format!("SELECT record FROM facts WHERE seq IN ({chosen}) ORDER BY second DESC, seq DESC");
        records(self.0, &sql, filter.with(limit))
    }

    /// In the order that they were retained, each with its place in that.
    pub(crate) fn facts_after(self, seq: u64, limit: usize) -> Result<Vec<(u64, Fact)>> {
        let mut query = self.0.prepare("SELECT seq, record FROM facts WHERE seq > ? ORDER BY seq LIMIT ?")?;
        query.query_map((seq, limit), |row| Ok((row.get(0)?, row.get::<_, Json<_>>(1)?.0)))?.collect()
    }

    /// Enough to choose the best `wanted` from, each with its relevance.
    pub(crate) fn relevant_facts(
        self,
        question: &Question,
        filter: &Filter,
        wanted: usize,
    ) -> Result<Vec<(Fact, f64)>> {
        let mut search = self.0.prepare_cached("SELECT rowid FROM fact_words WHERE fact_words MATCH ?")?;
        let matches =
            question.phrases().map(|phrase| search.query_map([phrase], |row| row.get(0))?.collect());
        let total = self.0.query_row("SELECT ifnull(max(seq), 0) FROM facts", [], |row| row.get(0))?;
        let mut ranked = by_rarity(matches.collect::<Result<_>>()?, total);
        if let Some(few) = self.few(filter)? {
            ranked.retain(|(seq, _)| few.binary_search(seq).is_ok());
        }

        let mut found = Vec::new();
        for some in ranked.chunks(SIEVE) {
            for (seq, relevance) in self.passing(some, filter)? {
                let fact = records(self.0, "SELECT record FROM facts WHERE seq = ?", [seq])?.pop();
                found.extend(fact.map(|fact| (fact, relevance)));
                if found.len() == wanted + RUNNERS_UP {
                    return Ok(found);
                }
            }
        }
        Ok(found)
    }

    /// In order, and among them all that could pass.
    fn few(self, filter: &Filter) -> Result<Option<Vec<u64>>> {
        let (sql, values): (_, &dyn ToSql) = match &filter.scopes {
            _ if !filter.tags.is_empty() => ("fact FROM fact_tags WHERE tag", &Json(&filter.tags)),
            Some(scopes) => ("seq FROM facts WHERE scope", &Json(scopes)),
            None => return Ok(None),
        };
        let mut query = self
            .0
            .prepare_cached(&format!("SELECT {sql} IN (SELECT value FROM json_each(?)) LIMIT {FEW}"))?;
        let mut seqs: Vec<u64> = query.query_map([values], |row| row.get(0))?.collect::<Result<_>>()?;
        seqs.sort_unstable();
        Ok((seqs.len() < FEW).then_some(seqs))
    }

    fn passing(self, ranked: &[(u64, f64)], filter: &Filter) -> Result<Vec<(u64, f64)>> {
        let sql = format!(
            "SELECT seq FROM facts INDEXED BY facts_with_scope WHERE seq IN (SELECT value FROM json_each(?5)) AND {PASSES} ORDER BY seq"
        );
        let seqs: Vec<_> = ranked.iter().map(|(seq, _)| seq).collect();
        let mut query = self.0.prepare_cached(&sql)?;
        let passed: Vec<u64> =
            query.query_map(filter.with(Json(seqs)), |row| row.get(0))?.collect::<Result<_>>()?;
        Ok(ranked.iter().filter(|(seq, _)| passed.binary_search(seq).is_ok()).copied().collect())
    }
}
