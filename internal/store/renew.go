package store

import (
	"context"

	"github.com/hashclaim/hashclaim/internal/call"
)

// Renewal names a lease, and the fields still held under it.
type Renewal struct {
	Lease  string
	Fields []string
}

var renewScript = call.Load("renew")

// Renew extends leases. It returns the time and, for each lease, a code for each field: OK,
// Refused or NoRecord. A lease was extended if any of its codes is OK.
func (h *Hash) Renew(ctx context.Context, renewals []Renewal) (now int64, codes [][]Code, err error) {
	args := append(h.args(2+3*len(renewals)), h.options.Lease.Milliseconds(), h.options.MaxActive > 0)
	for _, r := range renewals {
		args = append(args, r.Lease).List(r.Fields)
	}
	err = h.run(ctx, renewScript, h.keys, args, func(r *call.Reply) {
		now = r.Int()
		for range renewals {
			codes = append(codes, []Code(r.Text()))
		}
	})
	return now, codes, err
}
