package store

import (
	"context"
	"slices"

	"github.com/hashclaim/hashclaim/internal/call"
)

var finishScript = call.Load("finish")

// finish tries the shortcut of lua/finish.lua, and reports whether it made the changes.
func (h *Hash) finish(ctx context.Context, q *FinalizeRequest) (made bool, err error) {
	changes := q.Changes
	// A large change may be sent again under another number, which only its record can tell.
	if h.options.MaxActive > 0 || changes[0].Size() > BatchBytes ||
		slices.ContainsFunc(changes, func(c Change) bool { return c.FirstDeadline == 0 }) {
		return false, nil
	}

	args := appendLeases(append(h.args(16+3*len(changes)), q.sequence, h.receiptLife()), changes)
	if args = append(args, len(changes)); !h.isSidecar() {
		args = appendValues(args, changes)
	} else if unchanged, err := h.areUnchanged(ctx, changes); unchanged {
		args = h.appendRecords(args, changes)
	} else {
		return false, err
	}
	err = h.run(ctx, finishScript, h.outcomeKeys, args, func(r *call.Reply) { made = r.Flag() })
	return made, err
}

func appendLeases(args call.Args, changes []Change) call.Args {
	latest := map[string]*Change{}
	for i := range changes {
		latest[changes[i].Lease] = &changes[i]
	}
	args = append(args, len(latest))
	for _, c := range latest {
		args = append(args, c.Lease, c.FirstDeadline, c.Field, c.Last)
	}
	return args
}

func appendValues(args call.Args, changes []Change) call.Args {
	for i := range changes {
		args = append(args, changes[i].Field)
	}
	for i := range changes {
		args = append(args, changes[i].Expected.Text)
	}
	for i := range changes {
		if changes[i].Action == Swap {
			args = append(args, changes[i].Value)
		}
	}
	return args
}

func (h *Hash) appendRecords(args call.Args, changes []Change) call.Args {
	for i := range changes {
		c := &changes[i]
		record, result := h.encodeWithResult(*c.Record, c.Result, c.DoneAt)
		if args = append(args, recordMark+c.Field, record); result != "" {
			args = append(args, resultMark+c.Field, result)
		}
	}
	return args
}

func (h *Hash) areUnchanged(ctx context.Context, changes []Change) (bool, error) {
	fields := make([]string, len(changes))
	for i := range changes {
		fields[i] = changes[i].Field
	}
	values, err := h.readPlainly(ctx, h.Name, fields)
	if IsWrongType(err) {
		return false, nil
	}
	for i, value := range values {
		if value == "" || value != changes[i].Expected.Text {
			return false, nil
		}
	}
	return err == nil, err
}
