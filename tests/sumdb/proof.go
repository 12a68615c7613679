package main

import (
	"encoding/base64"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"golang.org/x/mod/sumdb/tlog"
)

// checkProof verifies a proof with the genesis key alone, and returns the tree that it signs.
func checkProof(text string, genesis key) (tree tlog.Tree, err error) {
	head, checkpoint, _ := strings.Cut(text, "\n\n")
	var encoded string
	var index int64
	if _, err := fmt.Sscanf(head, "c2sp.org/tlog-proof@v1\nextra %s\nindex %d", &encoded, &index); err != nil {
		return tree, err
	}
	path, err := parseHashes(strings.Split(head, "\n")[3:])
	if err != nil {
		return tree, err
	}
	extra, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil {
		return tree, err
	}

	lines := strings.Split(string(extra), "\n")
	rotations, bytes := lines[:len(lines)-1], lines[len(lines)-1]
	bridge, texts := "", ""
	if n := len(rotations); n > 0 && strings.HasPrefix(rotations[n-1], `{"attachment":`) {
		texts, rotations = rotations[n-1], rotations[:n-1]
	}
	if len(rotations) > 0 && strings.HasPrefix(rotations[0], "consistency ") {
		bridge, rotations = rotations[0], rotations[1:]
	}
	current, signer, last := genesis, genesis, int64(0)
	for _, line := range rotations {
		rotation, err := current.openEntry(line)
		if err != nil || rotation.Kind != "rotation" || rotation.Seq <= last {
			return tree, errors.New("bad rotation")
		}
		if current, err = current.named(rotation); err != nil {
			return tree, err
		}
		if last = rotation.Seq; last < index {
			signer = current
		}
	}
	if tree, err = current.openCheckpoint(checkpoint); err != nil {
		return tree, err
	}
	e, err := signer.openEntry(bytes)
	if err != nil || e.Seq != index || last >= tree.N {
		return tree, errors.New("bad entry")
	}
	for _, sealed := range e.Attachments {
		if e.V > 1 && sealed.Name == "texts" {
			if err := checkAttachment(texts, e.Seq, sealed.Name, sealed.Hash, map[erased]int64{}); err != nil {
				return tree, err
			}
		}
	}
	if bridge != "" {
		if err := checkConsistency(bridge, tree); err != nil {
			return tree, err
		}
	}
	return tree, tlog.CheckRecord(path, tree.N, tree.Hash, index, tlog.RecordHash([]byte(bytes)))
}

// checkConsistency verifies that the tree in a consistency line is of one history with signed.
func checkConsistency(line string, signed tlog.Tree) error {
	words := strings.Split(line, " ")
	size, err := strconv.ParseInt(words[1], 10, 64)
	if err != nil {
		return err
	}
	hashes, err := parseHashes(words[2:])
	if err != nil || len(hashes) == 0 {
		return errors.New("bad consistency line")
	}
	older, newer := tlog.Tree{N: size, Hash: hashes[0]}, signed
	if older.N > newer.N {
		older, newer = newer, older
	}
	return tlog.CheckTree(hashes[1:], newer.N, newer.Hash, older.N, older.Hash)
}

func parseHashes(words []string) ([]tlog.Hash, error) {
	var hashes []tlog.Hash
	for _, word := range words {
		hash, err := tlog.ParseHash(word)
		if err != nil {
			return nil, err
		}
		hashes = append(hashes, hash)
	}
	return hashes, nil
}
