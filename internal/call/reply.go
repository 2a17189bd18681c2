package call

import (
	"cmp"
	"encoding/json"
	"fmt"
)

// Reply reads a script's reply item by item. After an item of the wrong type, Err is set.
type Reply struct {
	items []any
	err   *error // shared with nested lists
}

func next[T any](r *Reply) T {
	var item any
	if len(r.items) > 0 {
		item, r.items = r.items[0], r.items[1:]
	}
	value, ok := item.(T)
	if !ok && *r.err == nil {
		*r.err = fmt.Errorf("unexpected reply from a script: %T in place of %T", item, value)
	}
	return value
}

// newReply reads a value that is not a list as a list of one.
func newReply(value any) *Reply {
	items, isList := value.([]any)
	if !isList {
		items = []any{value}
	}
	return &Reply{items: items, err: new(error)}
}

// Decode reads an item that is JSON.
func Decode[T any](r *Reply, into *T) {
	err := json.Unmarshal([]byte(r.Text()), into)
	*r.err = cmp.Or(*r.err, err)
}

// Len is the number of items left.
func (r *Reply) Len() int { return len(r.items) }

// Size is the bytes of the texts that are left, in nested lists too.
func (r *Reply) Size() (size int) {
	for _, item := range r.items {
		switch item := item.(type) {
		case string:
			size += len(item)
		case []any:
			size += (&Reply{items: item}).Size()
		}
	}
	return size
}

// IsText reports whether the next item is a string.
func (r *Reply) IsText() bool {
	if len(r.items) == 0 {
		return false
	}
	_, ok := r.items[0].(string)
	return ok
}

// SkipNil passes the next item if it is nil, and reports whether it did.
func (r *Reply) SkipNil() bool {
	isNil := len(r.items) > 0 && r.items[0] == nil
	if isNil {
		r.items = r.items[1:]
	}
	return isNil
}

// Text reads a string.
func (r *Reply) Text() string { return next[string](r) }

// Int reads an integer.
func (r *Reply) Int() int64 { return next[int64](r) }

// Flag reads 0 or 1.
func (r *Reply) Flag() bool { return r.Int() != 0 }

// List reads a nested list.
func (r *Reply) List() *Reply { return &Reply{items: next[[]any](r), err: r.err} }

// Err reports the first item that had the wrong type.
func (r *Reply) Err() error { return *r.err }
