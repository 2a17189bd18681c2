package main

import (
	"fmt"
	"iter"
	"time"

	"github.com/hashclaim/hashclaim/claim"
	"github.com/hashclaim/hashclaim/internal/display"
)

// printSummary says what a drain did. Its error is the exit status for entries that were left over.
func (a *app) printSummary(s claim.Summary) error {
	fmt.Fprintf(a.stdout, "this replica: %d done, %d failed, %d retried, %d dropped, %d lost in %v (%.0f done/s)\n",
		s.Done, s.Failed, s.Retried, s.Dropped, s.Lost, s.Elapsed.Round(time.Millisecond), float64(s.Done)/s.Elapsed.Seconds())
	if !s.Drained {
		fmt.Fprintln(a.stdout, "stopped before everything was drained")
	}
	var status error
	for _, h := range s.Hashes {
		name := display.Name(h.Hash)
		if h.Total == 0 && s.Done == 0 {
			fmt.Fprintf(a.stdout, "%s: no entries (the hash does not exist)\n", name)
			continue
		}
		fmt.Fprintf(a.stdout, "%s: %d in all, %d done, %d failed, %d invalid\n", name, h.Total, h.Done, h.Failed, h.Invalid)
		if h.Failed+h.Invalid > 0 {
			fmt.Fprintf(a.stdout, "%s: `hashclaim ls` with --state failed,invalid says why\n", name)
			status = exitStatus(exitUnfinished)
		}
	}
	return status
}

func (a *app) printPreviews(previews iter.Seq2[claim.Preview, error]) error {
	count := 0
	for p, err := range previews {
		if err != nil {
			return err
		}
		count++
		detail := string(p.Result)
		switch {
		case p.Err != nil:
			detail = p.Err.Error()
		case p.Replacement != nil:
			detail = "replaced by " + string(p.Replacement)
		case p.Result == nil:
			detail = "deleted"
		}
		fmt.Fprintf(a.stdout, "%s %s would be %s: %s\n", display.Name(p.Hash), display.Name(p.Field), p.State, display.Text(detail))
	}
	fmt.Fprintf(a.stdout, "dry run: %d pending tried, nothing written\n", count)
	return nil
}
