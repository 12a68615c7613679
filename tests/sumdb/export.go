package main

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"golang.org/x/mod/sumdb/tlog"
)

type erased struct {
	Name string
	Seq  int64
}

// ledger is an export, as far as it has been read.
type ledger struct {
	unread  string
	key     key
	size    int64
	hashes  []tlog.Hash
	chains  map[string]string
	awaited map[erased]int64
}

func checkExport(text string, genesis key) (*ledger, error) {
	l := &ledger{unread: text, key: genesis, chains: map[string]string{}, awaited: map[erased]int64{}}
	if header := l.line(); header != `{"export":"assize-ledger","v":1}` && header != `{"export":"assize-ledger","v":2}` {
		return l, errors.New("not an export of format 1 or 2")
	}
	for !strings.HasPrefix(l.unread, `{"checkpoint":`) {
		if err := l.readEntry(); err != nil {
			return l, err
		}
	}
	var last struct{ Checkpoint string }
	if err := json.Unmarshal([]byte(l.line()), &last); err != nil {
		return l, err
	}
	tree, err := l.key.openCheckpoint(last.Checkpoint)
	if err != nil {
		return l, err
	}
	if tree.N != l.size || l.unread != "" || len(l.awaited) > 0 {
		return l, errors.New("entries or erasures are missing, or lines follow the checkpoint")
	}
	return l, l.extends(tree)
}

func (l *ledger) line() (line string) {
	line, l.unread, _ = strings.Cut(l.unread, "\n")
	return line
}

func (l *ledger) readEntry() error {
	bytes := l.line()
	e, err := l.key.openEntry(bytes)
	if err != nil {
		return err
	}
	if e.Seq != l.size || e.Prev != l.chains[e.Chain] || (e.Seq == 0) != (e.Kind == "genesis") {
		return errors.New("out of place")
	}
	if err := l.applyKind(e); err != nil {
		return err
	}
	for _, sealed := range e.Attachments {
		if err := checkAttachment(l.line(), e.Seq, sealed.Name, sealed.Hash, l.awaited); err != nil {
			return err
		}
	}
	id := tlog.RecordHash([]byte(bytes))
	hashes, err := tlog.StoredHashesForRecordHash(l.size, id, l)
	l.hashes = append(l.hashes, hashes...)
	l.chains[e.Chain] = fmt.Sprintf("%x", id[:])
	l.size++
	return err
}

func (l *ledger) applyKind(e entry) (err error) {
	switch e.Kind {
	case "genesis":
		if named, err := l.key.named(e); err != nil || named.text != l.key.text {
			return errors.New("the genesis names another key")
		}
	case "rotation":
		l.key, err = l.key.named(e)
	case "erasure":
		var body struct{ Erased []erased }
		err = json.Unmarshal(e.Body, &body)
		for _, gone := range body.Erased {
			if l.awaited[gone] != e.Seq {
				return fmt.Errorf("%v is not marked as erased", gone)
			}
			delete(l.awaited, gone)
		}
	}
	return err
}

// checkAttachment verifies the line of an attachment of the entry seq, or notes its erasure.
func checkAttachment(line string, seq int64, name, hash string, awaited map[erased]int64) error {
	var found struct {
		Attachment, Salt, Text string
		ErasedBy               int64 `json:"erased_by"`
	}
	if json.Unmarshal([]byte(line), &found) != nil || found.Attachment != name {
		return fmt.Errorf("attachment %q is missing", name)
	}
	if found.ErasedBy > seq && found.Salt+found.Text == "" {
		awaited[erased{name, seq}] = found.ErasedBy
		return nil
	}
	salt, err := base64.StdEncoding.DecodeString(found.Salt)
	sum := sha256.Sum256(append(salt, found.Text...))
	if err != nil || len(salt) != 32 || fmt.Sprintf("%x", sum) != hash {
		return fmt.Errorf("attachment %q was changed", name)
	}
	return nil
}

// extends recomputes the root of the first tree.N entries.
func (l *ledger) extends(tree tlog.Tree) error {
	if tree.N > l.size {
		return errors.New("the checkpoint is newer than the export")
	}
	if root, err := tlog.TreeHash(tree.N, l); err != nil || root != tree.Hash {
		return errors.New("the checkpoint has another root than the export")
	}
	return nil
}

// ReadHashes implements tlog.HashReader.
func (l *ledger) ReadHashes(indexes []int64) (hashes []tlog.Hash, err error) {
	for _, index := range indexes {
		hashes = append(hashes, l.hashes[index])
	}
	return hashes, nil
}
