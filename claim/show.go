package claim

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/hashclaim/hashclaim/internal/state"
	"github.com/hashclaim/hashclaim/internal/store"
)

// ErrNotFound is in the error for a field that does not exist.
var ErrNotFound = errors.New("no such field")

// ErrWrongType is in the error for a key that holds something other than a hash.
var ErrWrongType = store.ErrWrongType

// Show reads one entry. On a hash with several tasks and no main one, a client that has no task reads it in the first.
func (c *Client) Show(ctx context.Context, hash, field string) (Info, error) {
	h, err := c.open(ctx, hash, openOptions{anyTask: true})
	if err != nil {
		return Info{}, err
	}
	info, err := h.show(ctx, field)
	if info.Task = h.namedTask(); err != nil || info.Task == "" {
		return info, err
	}
	tasks, err := h.eachTask(ctx)
	infos := map[string]Info{}
	for _, task := range tasks {
		inTask := info
		if task != h {
			if inTask, err = task.show(ctx, field); err != nil {
				break
			}
		}
		inTask.Task, inTask.Value = "", nil
		infos[task.Task] = inTask
	}
	info.Tasks = infos
	return info, err
}

func (h *openHash) show(ctx context.Context, field string) (info Info, err error) {
	page, err := h.Read(ctx, []string{field})
	if err != nil {
		return Info{}, err
	}
	var entry listed
	for entry, err = range h.withResults(ctx, h.judge(&page)) {
		if err != nil {
			return Info{}, err
		}
	}
	if entry.Entry.Value.Missing {
		return Info{}, fmt.Errorf("hash %q: %w: %.200q", h.Name, ErrNotFound, field)
	}
	info = newFullInfo(entry)
	info.Parent = h.parentOf(entry.Entry)
	if entry.History.HasReport {
		info.Checkpoint, err = h.Beside(store.Checkpoint, []string{field}).Next(ctx)
	}
	if err == nil && info.Children != nil {
		info.Children.Hash = string(h.rules.Split)
		info.Children.Fields, err = h.childrenOf(ctx, field)
	}
	if err == nil {
		info.HeldBy, err = h.holdOnEntry(ctx, entry.Status)
	}
	return info, err
}

// parentOf is nil unless the entry is a child.
func (h *openHash) parentOf(e *state.Entry) *Parent {
	for _, p := range cmp.Or(h.stored.Tasks[MainTask], &state.Task{}).Parents {
		if field, isIts := p.FieldIn(e.Parent); isIts {
			return &Parent{string(p.Hash), p.Task, field}
		}
	}
	return nil
}

// childrenOf lists the fields of a parent's children.
func (h *openHash) childrenOf(ctx context.Context, parent string) ([]string, error) {
	lines, err := h.Beside(store.Shapes, []string{parent}).Next(ctx)
	shape, _ := state.ParseShapes(lines)
	return shape.Fields(parent), err
}
