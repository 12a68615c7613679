// Command sumdb checks an Assize export and its proofs with Go's transparency log packages.
// It follows docs/reference/ledger.md and shares no code with Assize.
// It does not check that JSON is canonical.
package main

import (
	"errors"
	"fmt"
	"os"
)

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "sumdb:", err)
		os.Exit(1)
	}
}

func run(args []string) error {
	if len(args) < 2 {
		return errors.New("usage: sumdb EXPORT KEY PROOF...")
	}
	export, proofs := args[0], args[2:]
	genesis, err := parseKey(args[1])
	if err != nil {
		return err
	}
	text, err := os.ReadFile(export)
	if err != nil {
		return err
	}
	log, err := checkExport(string(text), genesis)
	if err != nil {
		return fmt.Errorf("%s: entry %d: %w", export, log.size, err)
	}
	for _, path := range proofs {
		if text, err = os.ReadFile(path); err != nil {
			return err
		}
		tree, err := checkProof(string(text), genesis)
		if err == nil {
			err = log.extends(tree)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
	}
	fmt.Printf("verified %d entries and %d proofs\n", log.size, len(proofs))
	return nil
}
