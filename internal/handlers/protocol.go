package handlers

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"unicode/utf8"

	"github.com/hashclaim/hashclaim/claim"
	"github.com/hashclaim/hashclaim/internal/display"
	"github.com/hashclaim/hashclaim/model"
)

// request is the line that a script gets. Bytes that JSON cannot carry go in a member ending in _base64.
type request struct {
	Hash           string          `json:"hash"`
	HashBase64     []byte          `json:"hash_base64,omitzero"`
	Field          string          `json:"field"`
	FieldBase64    []byte          `json:"field_base64,omitzero"`
	Attempt        int             `json:"attempt"`
	Fence          int64           `json:"fence"`
	IdempotencyKey string          `json:"idempotency_key"`
	Value          json.RawMessage `json:"value,omitzero"`
	ValueBase64    []byte          `json:"value_base64,omitzero"`
}

func requestLine(e model.Entry) (string, error) {
	r := request{
		Hash: e.Hash, HashBase64: unlessText(e.Hash), Field: e.Field, FieldBase64: unlessText(e.Field),
		Attempt: e.Attempt, Fence: e.Fence, IdempotencyKey: e.IdempotencyKey, Value: asJSON(e.Value),
	}
	if r.Value == nil {
		r.ValueBase64 = append([]byte{}, e.Value...) // not nil, even if it is empty
	}
	line, err := display.JSONLine(r)
	return line + "\n", err
}

func unlessText(name string) []byte {
	if utf8.ValidString(name) {
		return nil
	}
	return []byte(name)
}

// answer is the members of a script's answer.
type answer struct {
	members map[string]json.RawMessage
	hasNaN  bool
}

var (
	// An answer has one of decidingMembers, and may have otherMembers. Any further member makes
	// the line chatter, so that a JSON logger's {"level":"warn","error":"…"} decides nothing.
	decidingMembers = []string{"result", "result_base64", "error", "retry_after"}
	otherMembers    = []string{"permanent", "hash", "hash_base64", "field", "field_base64", "attempt", "fence", "idempotency_key", "value", "value_base64"}

	opensLikeAnswer = regexp.MustCompile(`\{\s*["'](result|error)["']\s*:`)
	notANumber      = regexp.MustCompile(`-?\b(NaN|Infinity)\b`)
)

// parseAnswer returns nil for chatter, with the flaw if the line may have been meant as an answer.
func parseAnswer(line []byte) (_ *answer, flaw string) {
	a := &answer{}
	line = bytes.TrimPrefix(line, byteOrderMark)
	if json.Unmarshal(line, &a.members) != nil {
		if !opensLikeAnswer.Match(line) {
			return nil, ""
		}
		// Python writes NaN unasked. The script has answered, and must not be waited for.
		if a.hasNaN = json.Unmarshal(notANumber.ReplaceAll(line, []byte("0")), &a.members) == nil; !a.hasNaN {
			return nil, "it is not one JSON object"
		}
	}
	if !slices.ContainsFunc(decidingMembers, func(name string) bool { return a.members[name] != nil }) {
		return nil, ""
	}
	for name := range a.members {
		if !slices.Contains(decidingMembers, name) && !slices.Contains(otherMembers, name) {
			return nil, fmt.Sprintf("an answer has no member %.40q", name)
		}
	}
	return a, ""
}

// has reports whether a member is there and says something: serializers write unset ones as null.
func (a *answer) has(name string) bool {
	value := string(a.members[name])
	return value != "" && value != "null"
}

// fits reports whether the answer can be e's, by the members that it repeats.
func (a *answer) fits(e *model.Entry) bool {
	differs := func(name, want string) bool {
		return a.has(name) && utf8.ValidString(want) && textOf(a.members[name]) != want
	}
	return a.hasNaN || !differs("idempotency_key", e.IdempotencyKey) && !differs("hash", e.Hash) && !differs("field", e.Field)
}

func (a *answer) outcome(output Output) (claim.Result, error) {
	switch {
	case a.hasNaN:
		return claim.Result{}, claim.Permanent(errors.New("the script's answer has NaN or Infinity, which is not JSON; send null or a string"))
	case !a.isSuccess():
		return claim.Result{}, a.failure()
	case !a.has("result_base64"):
		return output.fromJSON(a.members["result"])
	}
	decoded, err := base64.StdEncoding.DecodeString(textOf(a.members["result_base64"]))
	if err != nil {
		return claim.Result{}, claim.Permanent(fmt.Errorf("the script's result_base64 cannot be decoded: %w", err))
	}
	return output.fromBytes(decoded)
}

// isSuccess lets an empty error pass only beside a result: many exceptions have no message.
func (a *answer) isSuccess() bool {
	if a.has("result") || a.has("result_base64") {
		return slices.Contains([]string{"", "null", "false", `""`}, string(a.members["error"]))
	}
	return a.members["result"] != nil && !a.has("error") && !a.has("retry_after")
}

func (a *answer) failure() error {
	message, permanent := textOf(a.members["error"]), string(a.members["permanent"])
	err := errors.New(cmp.Or(message, "the script gave no result, and no reason"))
	seconds, isWait := parseSeconds(textOf(a.members["retry_after"]))
	switch {
	case permanent == "true":
		return claim.Permanent(err)
	case a.has("permanent") && permanent != "false":
		return fmt.Errorf(`%w ("permanent" was ignored: it must be true or false)`, err)
	case isWait && message == "":
		return later(seconds, nil)
	case isWait:
		return later(seconds, err)
	case a.has("retry_after"):
		return fmt.Errorf(`%w ("retry_after" was ignored: it must be a number of seconds)`, err)
	}
	return err
}
