package store

import (
	"context"

	"github.com/hashclaim/hashclaim/internal/call"
)

// BesideKind is something that stands beside a field's record.
type BesideKind string

// The kinds.
const (
	LongResult BesideKind = "result"
	Report     BesideKind = "report"
	Checkpoint BesideKind = "checkpoint"
	Shapes     BesideKind = "shapes"
)

var readBesideScript = call.Load("read_beside")

// Beside reads one kind of thing for some fields in turn, a call's worth at a time.
type Beside struct {
	hash   *Hash
	task   string
	kind   BesideKind
	unread []string
	texts  []string
}

// Beside does not touch Redis.
func (h *Hash) Beside(kind BesideKind, fields []string) *Beside {
	return h.BesideIn(h.Task, kind, fields)
}

// BesideIn is Beside for any of the hash's tasks.
func (h *Hash) BesideIn(task string, kind BesideKind, fields []string) *Beside {
	return &Beside{hash: h, task: task, kind: kind, unread: fields}
}

// Next is that of the next field, or "" if it has none.
func (b *Beside) Next(ctx context.Context) (text string, err error) {
	if len(b.texts) == 0 {
		v := b.hash.View()
		options := encode(struct {
			Kind BesideKind `json:"kind"`
			Task int        `json:"task"`
		}{b.kind, max(v.numberOf(b.task), 1)})
		var texts []string
		err = b.hash.send(ctx, v, request{script: readBesideScript, options: options, list: b.hash.firstFields(b.unread, BatchSize)}, func(r *call.Reply) {
			for r.Len() > 0 {
				texts = append(texts, readValue(r).Text)
			}
		})
		if err != nil {
			return "", err
		}
		b.texts, b.unread = texts, b.unread[len(texts):]
	}
	text, b.texts = b.texts[0], b.texts[1:]
	return text, nil
}
