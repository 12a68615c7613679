//! Finds and ranks the earlier acts that bear on an intent.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use assize_encoder::{Encoder, Vector};
use assize_graph::{Node, Ranking};
use assize_record::act::{Act, Framing};
use assize_record::{Hash, Timestamp};
use rusqlite::OptionalExtension;

use super::index::{Index, WORDS, topic};
use crate::{Filed, Kernel, Result};

/// The acts that are compared with an intent, so that a turn costs the same however many there
/// are: the newest, the most built on, and the newest with each of its words.
const NEWEST: usize = 256;
const MOST_BUILT_ON: usize = 128;
const WITH_EACH_WORD: usize = 32;

impl Kernel {
    /// At most `limit` standing acts that bear on a framing, the best first.
    pub(crate) fn priors(
        &self,
        framing: &Framing,
        encoder: &Encoder,
        limit: usize,
    ) -> Result<Vec<(Filed<Act>, Node, Ranking)>> {
        self.bearing_on(&topic(framing), encoder, limit)
    }

    /// The same, for any text.
    pub(crate) fn bearing_on(
        &self,
        intent: &str,
        encoder: &Encoder,
        limit: usize,
    ) -> Result<Vec<(Filed<Act>, Node, Ranking)>> {
        let (journal, now) = (self.journal(), Timestamp::now());
        let wanted = encoder.encode(intent)?;
        let (mut ranked, mut fresh) = (Vec::new(), Vec::new());
        // Encoding is slow, so it is done once for each act, and with the index free.
        for (node, vector) in self.with_graph(|index| index.candidates(intent))? {
            let similarity = match vector {
                Some(vector) => vector.similarity(&wanted),
                None => {
                    let framing = journal.act_of(&node)?.body.reasoning.framing;
                    let vector = encoder.encode(&topic(&framing))?;
                    fresh.push((node.id, vector.to_bytes()));
                    vector.similarity(&wanted)
                }
            };
            ranked.extend(assize_graph::rank(&node, similarity, now).map(|rank| (node, rank)));
        }
        self.with_graph(|index| index.keep_vectors(&fresh))?;
        ranked.sort_by_key(|(node, ranking)| Reverse((ranking.score, node.seq)));
        let best = ranked.into_iter().take(limit);
        best.map(|(node, ranking)| Ok((journal.act_of(&node)?, node, ranking))).collect()
    }

    /// A committed act, as the graph has it.
    pub(crate) fn node(&self, act: Hash) -> Result<Node> {
        self.with_graph(|index| index.act(act))
    }
}

impl Index {
    fn candidates(&self, intent: &str) -> Result<Vec<(Node, Option<Vector>)>> {
        let mut nodes = self.nodes("ORDER BY seq DESC LIMIT ?", [NEWEST])?;
        if nodes.len() == NEWEST {
            let built_on = "WHERE authority > 0 ORDER BY authority DESC, seq DESC LIMIT ?";
            nodes.extend(self.nodes(built_on, [MOST_BUILT_ON])?);
            for word in assize_graph::words(intent, WORDS) {
                let with_word =
                    "WHERE seq IN (SELECT seq FROM words WHERE word = ? ORDER BY seq DESC LIMIT ?)";
                nodes.extend(self.nodes(with_word, (word, WITH_EACH_WORD))?);
            }
        }
        let standing = nodes.into_iter().filter(Node::stands).map(|node| (node.seq, node));
        let mut query =
            self.db.prepare("SELECT vector FROM vectors WHERE seq = ? AND encoder = ?")?;
        let with_vector = |(seq, node)| {
            let found = query.query_row((seq, assize_encoder::ID), |row| row.get::<_, Vec<u8>>(0));
            Ok((node, found.optional()?.and_then(|bytes| Vector::from_bytes(&bytes))))
        };
        BTreeMap::from_iter(standing).into_iter().map(with_vector).collect()
    }

    fn keep_vectors(&self, vectors: &[(Hash, Vec<u8>)]) -> Result<()> {
        let transaction = self.db.unchecked_transaction()?;
        for (id, vector) in vectors {
            let sql = "INSERT OR REPLACE INTO vectors SELECT seq, ?, ? FROM acts WHERE id = ?";
            self.run(sql, (assize_encoder::ID, vector, id.0))?;
        }
        Ok(transaction.commit()?)
    }
}
