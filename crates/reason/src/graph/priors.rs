//! Finds and ranks the earlier acts that bear on an intent.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::path::Path;

use assize_encoder::{Encoder, Vector};
use assize_graph::{Node, Ranking};
use assize_kernel::{Filed, GraphIndex, INDEXED_WORDS, Kernel, topic};
use assize_record::Hash;
use assize_record::act::Act;
use assize_record::error::{Error, Result};

/// The acts that are compared with an intent, so that a turn costs the same however many there
/// are: the newest, the most built on, and the newest with each of its words.
const NEWEST: usize = 256;
const MOST_BUILT_ON: usize = 128;
const WITH_EACH_WORD: usize = 32;

/// At most `limit` of a project's standing acts that bear on a text, the best first.
pub(crate) fn bearing_on(
    kernel: &Kernel,
    (intent, project): (&str, Option<&str>),
    encoder: &Encoder,
    limit: usize,
) -> Result<Vec<(Filed<Act>, Node, Ranking)>> {
    let (journal, now) = (kernel.journal(), kernel.now());
    let wanted = encoder.encode(intent).map_err(Error::other)?;
    let (mut ranked, mut fresh) = (Vec::new(), Vec::new());
    // Encoding is slow, so it is done once for each act, and with the index free.
    for (node, vector) in kernel.journal().with_graph(|index| candidates(index, intent, project))? {
        let similarity = match vector {
            Some(vector) => vector.similarity(&wanted),
            None => {
                let framing = journal.act_of(&node)?.body.reasoning.framing;
                let vector = encoder.encode(&topic(&framing)).map_err(Error::other)?;
                fresh.push((node.id, vector.to_bytes()));
                vector.similarity(&wanted)
            }
        };
        ranked.extend(assize_graph::rank(&node, similarity, now).map(|rank| (node, rank)));
    }
    kernel.journal().with_graph(|index| keep_vectors(index, &fresh))?;
    ranked.sort_by_key(|(node, ranking)| Reverse((ranking.score, node.seq)));
    let mut best = Vec::new();
    for (node, ranking) in ranked {
        if best.len() == limit {
            break;
        }
        let node = node_of(kernel, node.id)?;
        if node.stands() {
            best.push((journal.act_of(&node)?, node, ranking));
        }
    }
    Ok(best)
}

/// Whether an act is served in `project`: its own or one within that, or any if all that it quotes
/// was ingested for all.
pub(crate) fn belongs_in(act: &Act, project: Option<&str>) -> bool {
    act.served_in().zip(project).is_none_or(|(own, project)| Path::new(project).starts_with(own))
}

/// A committed act, as the graph has it once its sources have been looked at.
pub(crate) fn node_of(kernel: &Kernel, act: Hash) -> Result<Node> {
    (kernel.machine().recheck)(kernel, &[act])?;
    kernel.journal().with_graph(|index| index.act(act))
}

fn candidates(
    index: &GraphIndex,
    intent: &str,
    project: Option<&str>,
) -> Result<Vec<(Node, Option<Vector>)>> {
    // As in `belongs_in`.
    let own = "EXISTS (SELECT 1 FROM projects WHERE projects.seq = acts.seq AND
        (?1 IS NULL OR project = '' OR instr(?1 || '/', project || '/') = 1))";
    let mut nodes =
        index.nodes(&format!("WHERE {own} ORDER BY seq DESC LIMIT ?2"), (project, NEWEST))?;
    if nodes.len() == NEWEST {
        let built_on =
            format!("WHERE authority > 0 AND {own} ORDER BY authority DESC, seq DESC LIMIT ?2");
        nodes.extend(index.nodes(&built_on, (project, MOST_BUILT_ON))?);
        for word in assize_graph::words(intent, INDEXED_WORDS) {
            let with_word = format!(
                "WHERE {own} AND seq IN (SELECT seq FROM words WHERE word = ?2 ORDER BY seq DESC LIMIT ?3)"
            );
            nodes.extend(index.nodes(&with_word, (project, word, WITH_EACH_WORD))?);
        }
    }
    let standing = nodes.into_iter().filter(Node::stands).map(|node| (node.seq, node));
    let sql = "SELECT vector FROM vectors WHERE seq = ? AND encoder = ?";
    let with_vector = |(seq, node)| {
        let found = index.rows::<(Vec<u8>,)>(sql, (seq, assize_encoder::ID))?.pop();
        Ok((node, found.and_then(|(bytes,)| Vector::from_bytes(&bytes))))
    };
    BTreeMap::from_iter(standing).into_iter().map(with_vector).collect()
}

fn keep_vectors(index: &GraphIndex, vectors: &[(Hash, Vec<u8>)]) -> Result<()> {
    index.run("BEGIN", [])?;
    for (id, vector) in vectors {
        let sql = "INSERT OR REPLACE INTO vectors SELECT seq, ?, ? FROM acts WHERE id = ?";
        index.run(sql, (assize_encoder::ID, vector, id.0))?;
    }
    index.run("END", [])
}
