package main

import (
	"encoding/base64"
	"errors"
	"fmt"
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
	var path tlog.RecordProof
	for _, line := range strings.Split(head, "\n")[3:] {
		hash, err := tlog.ParseHash(line)
		if err != nil {
			return tree, err
		}
		path = append(path, hash)
	}
	extra, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil {
		return tree, err
	}

	lines := strings.Split(string(extra), "\n")
	rotations, bytes := lines[:len(lines)-1], lines[len(lines)-1]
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
	if e, err := signer.openEntry(bytes); err != nil || e.Seq != index || last >= tree.N {
		return tree, errors.New("bad entry")
	}
	return tree, tlog.CheckRecord(path, tree.N, tree.Hash, index, tlog.RecordHash([]byte(bytes)))
}
