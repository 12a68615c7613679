package main

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"golang.org/x/mod/sumdb/note"
	"golang.org/x/mod/sumdb/tlog"
)

type key struct {
	note.Verifier
	text string
}

type entry struct {
	Attachments      []struct{ Hash, Name string }
	Body             json.RawMessage
	Chain, Key, Kind string
	Prev             string
	Seq, V           int64
}

func parseKey(text string) (key, error) {
	verifier, err := note.NewVerifier(text)
	return key{verifier, text}, err
}

// openEntry reads the bytes of an entry that k must have signed.
func (k key) openEntry(bytes string) (e entry, err error) {
	const member = `,"sig":"`
	at := strings.LastIndex(bytes, member)
	if at < 0 {
		return e, errors.New("not an entry")
	}
	encoded, rest, _ := strings.Cut(bytes[at+len(member):], `"`)
	signature, err := base64.StdEncoding.Strict().DecodeString(encoded)
	if err != nil || !k.Verify([]byte("assize entry v1\x00"+bytes[:at]+rest), signature) {
		return e, errors.New("bad signature")
	}
	if err := json.Unmarshal([]byte(bytes), &e); err != nil {
		return e, err
	}
	if e.V < 1 || e.V > 2 || e.Key != fmt.Sprintf("%08x", k.KeyHash()) {
		return e, errors.New("wrong version or key id")
	}
	return e, nil
}

// openCheckpoint reads a checkpoint that k must have signed.
func (k key) openCheckpoint(text string) (tree tlog.Tree, err error) {
	signed, err := note.Open([]byte(text), note.VerifierList(k))
	if err != nil {
		return tree, err
	}
	var origin, root string
	if _, err := fmt.Sscanf(signed.Text, "%s\n%d\n%s\n", &origin, &tree.N, &root); err != nil {
		return tree, err
	}
	if origin != k.Name() {
		return tree, errors.New("a checkpoint of another log")
	}
	tree.Hash, err = tlog.ParseHash(root)
	return tree, err
}

// named returns the key that a genesis or a rotation names.
func (k key) named(e entry) (key, error) {
	var body struct{ Key string }
	if err := json.Unmarshal(e.Body, &body); err != nil {
		return k, err
	}
	next, err := parseKey(body.Key)
	if err != nil || next.Name() != k.Name() {
		return k, errors.New("names no key of this log")
	}
	return next, nil
}
