package claim

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/bytedance/sonic"

	"github.com/hashclaim/hashclaim/internal/marks"
	"github.com/hashclaim/hashclaim/internal/rules"
	"github.com/hashclaim/hashclaim/internal/store"
)

// Result is what a handler has to show for an entry. Its zero value is stored as "ok", and so are
// null and the empty string, which would leave the entry undone. A result that cannot be stored
// fails the entry for good.
type Result struct {
	kind resultKind
	text string
	err  error
}

type resultKind int

const (
	textResult resultKind = iota
	jsonResult
	replacement
)

const okResult = `"ok"`

// Text stores s as a JSON string. It must be UTF-8.
func Text(s string) Result { return Result{kind: textResult, text: s} }

var encoder = sonic.Config{SortMapKeys: true}.Froze()

// Value stores v as JSON. A [json.RawMessage] is checked, and stored as written.
func Value(v any) Result {
	if raw, isRaw := v.(json.RawMessage); isRaw {
		return Result{kind: jsonResult, text: strings.Trim(string(raw), " \t\r\n")}
	}
	text, err := encoder.MarshalToString(v)
	return Result{kind: jsonResult, text: text, err: err}
}

// Replace makes raw the new entry, with the result "ok". With inline marks it must be a JSON
// object. It never lands on an entry that a producer has changed meanwhile, whatever
// [Config.OnChange] says.
func Replace(raw []byte) Result { return Result{kind: replacement, text: string(raw)} }

// product is a result that has been checked, ready to be stored.
type product struct {
	result      string     // JSON text
	replacement *marks.Doc // nil unless the entry is replaced
}

func (r Result) check(limits rules.Rules, old *marks.Doc) (product, error) {
	if r.kind == replacement {
		doc, err := limits.Parse(store.Present(r.text))
		if err != nil {
			return product{}, fmt.Errorf("the output cannot be the new entry: %w", err)
		}
		doc.Inherit(old)
		return product{okResult, &doc}, nil
	}

	text, err := r.json()
	size := len(text)
	if r.kind == textResult {
		size -= len(`""`)
	}
	switch {
	case err != nil:
		return product{}, fmt.Errorf("the result cannot be stored: %w", err)
	case !marks.IsResult(text):
		return product{result: okResult}, nil
	case size > limits.MaxSize:
		return product{}, limits.TooLarge("the result", size)
	}
	return product{result: text}, nil
}

func (r Result) json() (string, error) {
	switch {
	case r.err != nil:
		return "", r.err
	case !utf8.ValidString(r.text):
		return "", errors.New("it is not UTF-8; encode binary output, as base64 for example")
	case r.kind == textResult && r.text == "":
		return "", nil
	case r.kind == textResult:
		return encoder.MarshalToString(r.text)
	}
	// sonic.Valid passes some text that strict readers of the entry would refuse.
	if err := json.Unmarshal([]byte(r.text), new(json.RawMessage)); err != nil {
		return "", fmt.Errorf("it is not one JSON value: %w", err)
	}
	return r.text, marks.CheckDepth(r.text)
}
