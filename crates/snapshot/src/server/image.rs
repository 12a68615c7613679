//! A database as it is stored: a folder with an entry for each table, and one for its catalogue.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use assize_record::Hash;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::Error;
use crate::store::objects::Objects;
use crate::tree::{Body, Node, Stamp, Tree};

/// The name of the entry that says what a server or a database has beside its parts.
pub(crate) const NOTES: &str = "";

/// One database.
#[derive(Clone, Debug, Default)]
pub(crate) struct Image {
    pub catalogue: Catalogue,
    /// A view, a type or a function counts as a table with no rows.
    pub tables: BTreeMap<String, Table>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Catalogue {
    /// The database's own name.
    pub name: String,
    /// The statements that make it.
    pub create: Vec<String>,
    /// Each definition's table and key, in an order in which they can be made.
    pub order: Vec<(String, String)>,
    /// It differs once a definition has changed.
    pub mark: u64,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Table {
    pub summary: Summary,
    /// The object with a line for each row.
    pub rows: Hash,
    pub bytes: u64,
    /// It differs once a row has changed.
    pub mark: u64,
}

/// Two tables are equal if this is, whatever the order of their rows.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Summary {
    pub definitions: Vec<Definition>,
    /// Its name in a statement. Empty if it holds no rows.
    pub quoted: String,
    pub columns: Vec<String>,
    /// The type of each, as its engine spells it.
    pub types: Vec<String>,
    /// The places among them of its primary key.
    pub key: Vec<usize>,
    /// A letter for each, where its engine must know more of them.
    pub kinds: String,
    /// Each sequence's last value, and whether that has been used.
    pub counters: BTreeMap<String, (i64, bool)>,
    pub count: u64,
    pub digest: Hash,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Definition {
    pub key: String,
    pub text: String,
    /// It is made after the rows are in, as an index or a trigger is.
    pub is_late: bool,
    /// The kind and the full name of what it makes, if that is dropped by itself.
    pub object: Option<(String, String)>,
}

impl Definition {
    pub fn new(key: &str, text: String, is_late: bool) -> Self {
        Self { key: key.into(), text, is_late, object: None }
    }
}

pub(crate) fn put_json(objects: &Objects, value: &impl Serialize) -> Result<Hash, Error> {
    objects.put([serde_json::to_vec(value).map_err(|it| Error::Corrupt(it.to_string()))?])
}

pub(crate) fn get_json<T: DeserializeOwned>(objects: &Objects, hash: Hash) -> Result<T, Error> {
    serde_json::from_slice(&objects.get(hash)?).map_err(|_| Error::Damaged(hash))
}

/// What the entry [`NOTES`] of a folder says.
pub(crate) fn notes<T: DeserializeOwned + Default>(
    objects: &Objects,
    folder: &Tree,
) -> Result<T, Error> {
    match folder.get(NOTES).map(|node| node.body) {
        Some(Body::Copied(hash)) => get_json(objects, hash),
        _ => Ok(T::default()),
    }
}

/// A number that stands for `text`.
pub(crate) fn mark_of(text: impl AsRef<[u8]>) -> u64 {
    u64::from_le_bytes(Hash::of(text).0.first_chunk().copied().unwrap_or_default())
}

impl Table {
    pub fn load(objects: &Objects, node: &Node) -> Result<Option<Self>, Error> {
        let Body::Table(summary, rows) = node.body else { return Ok(None) };
        let Stamp { size: bytes, inode: mark, .. } = node.stamp;
        Ok(Some(Self { summary: get_json(objects, summary)?, rows, bytes, mark }))
    }

    pub fn store(&self, objects: &Objects) -> Result<Node, Error> {
        let rows = if self.summary.count == 0 { objects.put([b""])? } else { self.rows };
        let body = Body::Table(put_json(objects, &self.summary)?, rows);
        let stamp = Stamp { size: self.bytes, inode: self.mark, ..Stamp::default() };
        Ok(Node { stamp, ..Node::bare(body) })
    }

    /// Takes the rows of `other`.
    pub fn fill_from(&mut self, other: &Self) {
        (self.summary.count, self.summary.digest) = (other.summary.count, other.summary.digest);
        (self.rows, self.bytes, self.mark) = (other.rows, other.bytes, other.mark);
    }
}

impl Image {
    /// None unless `node` is a database that was read.
    pub fn load(objects: &Objects, node: &Node) -> Result<Option<Self>, Error> {
        let Some(folder) = node.listing().map(|it| objects.tree(it)).transpose()? else {
            return Ok(None);
        };
        let mut image = Self { catalogue: notes(objects, &folder)?, ..Self::default() };
        for (name, node) in &folder.0 {
            let table = Table::load(objects, node)?;
            image.tables.extend(table.map(|table| (name.to_string_lossy().into(), table)));
        }
        Ok(Some(image))
    }

    pub fn store(&self, objects: &Objects) -> Result<Node, Error> {
        let catalogue = Node::bare(Body::Copied(put_json(objects, &self.catalogue)?));
        let mut folder = Tree(vec![(NOTES.into(), catalogue)]);
        for (name, table) in &self.tables {
            folder.0.push((name.into(), table.store(objects)?));
        }
        Ok(Node::bare(Body::Folder(objects.put(folder.encode())?)))
    }

    /// Adds a definition of `table`, after all the others.
    pub fn define(&mut self, table: &str, mut definition: Definition) {
        let own = &mut self.tables.entry(table.into()).or_default().summary.definitions;
        while own.iter().any(|other| other.key == definition.key) {
            definition.key.push('\'');
        }
        self.catalogue.order.push((table.into(), definition.key.clone()));
        own.push(definition);
    }

    /// The early or the late definitions, in order, each with its table.
    pub fn definitions(&self, is_late: bool) -> impl Iterator<Item = (&str, &Definition)> {
        self.catalogue.order.iter().filter_map(move |(table, key)| {
            let own = &self.tables.get(table)?.summary.definitions;
            let definition = own.iter().find(|it| it.key == *key && it.is_late == is_late)?;
            Some((table.as_str(), definition))
        })
    }

    /// Puts each definition that only `other` orders after the one that it follows there.
    pub fn order_also(&mut self, other: &[(String, String)]) {
        let own = HashSet::<_>::from_iter(self.catalogue.order.clone());
        let mut following = BTreeMap::<_, Vec<_>>::new();
        let mut last = None;
        for item in other {
            match own.contains(item) {
                true => last = Some(item.clone()),
                false => following.entry(last.clone()).or_default().push(item.clone()),
            }
        }
        let mut order = following.remove(&None).unwrap_or_default();
        for item in std::mem::take(&mut self.catalogue.order) {
            order.push(item.clone());
            order.extend(following.remove(&Some(item)).unwrap_or_default());
        }
        self.catalogue.order = order;
    }

    /// The tables in which it differs from `other`, each as the two have it.
    pub fn differences<'a>(
        &'a self,
        other: &'a Self,
    ) -> Vec<(&'a str, Option<&'a Table>, Option<&'a Table>)> {
        let names = BTreeSet::from_iter(self.tables.keys().chain(other.tables.keys()));
        let all = names.into_iter().map(|it| (&**it, self.tables.get(it), other.tables.get(it)));
        all.filter(|(_, a, b)| a.map(|it| &it.summary) != b.map(|it| &it.summary)).collect()
    }
}
