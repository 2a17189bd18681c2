package store

import (
	"context"
	"strconv"

	"github.com/hashclaim/hashclaim/internal/call"
)

// longestScriptedPage keeps a page that the script has to read to about a millisecond.
const longestScriptedPage = 256

// Place is where a replica stands in a hash's backlog. Its zero value is a start.
type Place struct {
	cursor string // the shared one, as this replica left it
	alone  bool   // nobody else had moved it since the time before
}

// Over reports whether the backlog has ended.
func (p Place) Over() bool { return p.cursor == "0" }

var pageScript = call.Load("page")

// NextPage takes about size entries from the backlog, without claiming them. No other replica gets
// that page. It may leave out an entry that is far past the size limit.
func (h *Hash) NextPage(ctx context.Context, at Place, size int) (pairs []Pair, next Place, err error) {
	size = min(size, longestPage, h.Fitting())
	from, to := "", ""
	if cursor, _ := strconv.ParseUint(at.cursor, 10, 64); at.alone {
		page, err := h.startScan(ctx, cursor, size, false).Wait(ctx)
		if err != nil {
			return nil, Place{}, err
		}
		pairs, from, to = page.pairs, at.cursor, strconv.FormatUint(page.next, 10)
	}

	args := append(h.args(4), from, to, min(size, longestScriptedPage), h.longest.Load())
	err = h.run(ctx, pageScript, h.keys, args, func(r *call.Reply) {
		found := r.Text()
		if next = (Place{cursor: r.Text(), alone: found == at.cursor}); found == from {
			return
		}
		fields, values := r.List(), r.List()
		pairs = make([]Pair, 0, fields.Len())
		for fields.Len() > 0 {
			if field, value := fields.Text(), readValue(values); !value.Withheld() {
				pairs = append(pairs, Pair{field, value.Text})
			}
		}
		noteSizes(h, pairs, func(p *Pair) int { return len(p.Text) })
	})
	return pairs, next, err
}
