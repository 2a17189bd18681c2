package store

import (
	"context"
	"crypto/sha1"
	"encoding/hex"
	"slices"
	"strings"

	"github.com/hashclaim/hashclaim/internal/call"
	"github.com/hashclaim/hashclaim/internal/state"
)

// AsParent is how the hash of its children lists the task.
func (h *Hash) AsParent() state.Parent {
	return state.Parent{Hash: state.HashName(h.Name), Task: h.Task}
}

// OpenChildren opens the hash that the task splits into, to be read under its own stored settings.
func (h *Hash) OpenChildren(ctx context.Context) (*Hash, error) {
	reader := New(h.store.Redis, h.store.Prefix, nil)
	reader.Budget = h.store.Budget
	children := reader.Open(string(h.View().Rules.Split))
	d, err := children.Describe(ctx, false)
	if err != nil {
		return nil, err
	}
	rules, err := children.completeRules(d.Tasks, h.View().Rules.Terms)
	if err != nil {
		return nil, err
	}
	children.Use(rules, d)
	return children, nil
}

var disownScript = call.Load("disown")

// giveUpChildren makes the task's children ordinary entries of the hash that it has split into, which retention may delete.
func (h *Hash) giveUpChildren(ctx context.Context, split state.HashName) error {
	children := h.store.OpenTask(string(split), state.MainTask)
	d, err := children.Describe(ctx, false)
	if err != nil || !strings.Contains(d.Stored.Parents, h.AsParent().ID()) {
		return err
	}
	for cursor := FirstCursor; cursor != ""; {
		options := encode(map[string]string{"parent": h.AsParent().ID(), "cursor": cursor})
		if err = children.run(ctx, request{script: disownScript, keys: h.keys("status"), options: options}, func(r *call.Reply) { cursor = r.Text() }); err != nil {
			return err
		}
	}
	_, err = children.Amend(ctx, state.Task{}, func(task *state.Task, _ *Description) error {
		task.Parents = slices.DeleteFunc(task.Parents, func(p state.Parent) bool { return p == h.AsParent() })
		return nil
	})
	return err
}

// ReadFamily reads the children of a parent with this shape and size limit, and their long results if all are done.
// It is nil if one of them has moved on meanwhile.
func (h *Hash) ReadFamily(ctx context.Context, parent string, shape state.Shape, maxSize int) (*state.Family, error) {
	family, fields := &state.Family{Shape: shape, MaxSize: maxSize}, shape.Fields(parent)
	var long []string
	for rest := fields; len(rest) > 0; {
		page, err := h.Read(ctx, rest)
		if err != nil {
			return nil, err
		}
		for i := range page.Entries {
			child := page.View.Rules.Judge(&page.Entries[i], page.Now)
			if family.Add(&child); family.Results[len(family.Results)-1].JSON == "" {
				long = append(long, child.Entry.Field)
			}
		}
		rest = rest[len(page.Entries):]
	}
	results := h.Beside(LongResult, long)
	for i, result := range family.Results {
		if result.JSON != "" || !family.IsDone() {
			continue
		}
		text, err := results.Next(ctx)
		if err != nil || !result.Matches(text) {
			return nil, err
		}
		family.SetResult(i, text)
	}
	return family, nil
}

var pruneScript = call.Load("prune")

// Prune deletes these children of a parent in steps, and then forgets its earlier shapes or, if it is gone, all of them. It
// stops once the parent no longer has these shapes, or another task still needs a child. isOver says that it has not.
func (h *Hash) Prune(ctx context.Context, children *Hash, parent, shapes string, fields []string, isGone bool) (isOver bool, err error) {
	sum, keys := sha1.Sum([]byte(shapes)), []string{children.Name}
	for _, task := range children.View().tasks {
		keys = append(keys, children.keysOf(task, "status", "due")...)
	}
	for {
		step := h.firstFields(fields, PageSize)
		fields = fields[len(step):]
		options := encode(struct {
			Parent string `json:"parent"`
			Shapes string `json:"shapes"`
			IsGone bool   `json:"is_gone"`
			IsLast bool   `json:"is_last"`
		}{h.AsParent().ID(), hex.EncodeToString(sum[:]), isGone, len(fields) == 0})
		q := request{script: pruneScript, keys: keys, options: options, list: slices.Concat([]string{parent}, step)}
		if err = h.run(ctx, q, func(r *call.Reply) { isOver = r.Flag() }); err != nil || !isOver || len(fields) == 0 {
			return isOver, err
		}
	}
}
