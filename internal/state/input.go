package state

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"slices"
	"strconv"
	"strings"
	"unsafe"

	"github.com/bytedance/sonic/encoder"

	"github.com/hashclaim/hashclaim/internal/state/marks"
)

// inputPaths are the members that make an entry's input. With none it is the whole value, less its inline marks.
type inputPaths []string

func parseInput(paths string) inputPaths {
	if paths == "" {
		return nil
	}
	return strings.Split(paths, ",")
}

// of is a value's input.
func (paths inputPaths) of(doc *marks.Doc) string {
	if paths == nil {
		return doc.Bare()
	}
	return paths.pick(strings.TrimPrefix(doc.Bare(), "\ufeff"))
}

// pick is an object with only these members of another, nested and named as there, in the order of the paths.
// Those that it lacks are left out.
func (paths inputPaths) pick(object string) string {
	var names []string
	values, inner := map[string]string{}, map[string]inputPaths{}
	for _, path := range paths {
		found := marks.Follow(object, path)
		if found.End == "" {
			continue
		}
		if values[found.Name] == "" {
			names = append(names, found.Name)
		}
		values[found.Name], inner[found.Name] = found.Value, append(inner[found.Name], found.Rest)
	}
	members := make([]string, len(names))
	for i, name := range names {
		value := values[name]
		if !slices.Contains(inner[name], "") {
			value = inner[name].pick(value)
		}
		members[i] = encoder.Quote(name) + ":" + value
	}
	return "{" + strings.Join(members, ",") + "}"
}

// keyOf identifies a field's input. It is the idempotency key of its first job.
func keyOf(hash, field, input string) string {
	var room [512]byte
	text := room[:0]
	for _, name := range [...]string{hash, field} {
		text = append(binary.BigEndian.AppendUint64(text, uint64(len(name))), name...)
	}
	sum := sha256.New()
	sum.Write(text)
	sum.Write(unsafe.Slice(unsafe.StringData(input), len(input))) // A large value is not worth a copy.
	return hex.EncodeToString(sum.Sum(room[:0])[:16])
}

func (r *Rules) keyOf(e *Entry, doc *marks.Doc) string { return r.keyUnder(r.input, e, doc) }

func (r *Rules) keyUnder(paths inputPaths, e *Entry, doc *marks.Doc) string {
	if r.Task != MainTask {
		return keyOf(e.Hash+"\x00"+r.Task, e.Field, paths.of(doc))
	}
	return keyOf(e.Hash, e.Field, paths.of(doc))
}

// digestOf is the part of a key that records have. With more digits, a done one would take 96 bytes of Redis's memory, not 80.
func digestOf(key string) string { return key[:min(len(key), 24)] }

// inputKey is that of the entry's present input.
func (s *Status) inputKey() string {
	if s.key == "" {
		s.key = s.rules.keyOf(s.Entry, &s.Doc)
	}
	return s.key
}

func (s *Status) digest() string { return digestOf(s.inputKey()) }

// idempotencyKey is that of the entry's present job.
func (s *Status) idempotencyKey() string {
	if s.History.Job == 0 {
		return s.inputKey()
	}
	return keyOf(s.inputKey(), strconv.Itoa(s.History.Job), "")
}

const checksumLength = 16

// checksum tells one text from another, in a record.
func checksum(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:checksumLength/2])
}

// doneBasis is the basis of a done record. Under KeepResult its digest may be that of an input of long ago.
func (r *Rules) doneBasis() string {
	if r.OnChange == KeepResult {
		return r.basis + "keep"
	}
	return r.basis
}

// isFor reports whether a record is about the entry's present input, by the settings that it was written under. One
// that has no digest, or a digest that cannot be checked, is taken to be.
func (r *Rules) isFor(record *Record, s *Status) bool {
	basis := r.basis
	if record.State == recordDone {
		basis = r.doneBasis()
	}
	switch {
	case !s.isForInputs(record):
		return false
	case record.Digest == "":
		return record.State != recordClaimed || r.Sidecar || s.Doc.Locked() // An overwrite would have taken the marks with it.
	case record.Basis == basis:
		return record.Digest == s.digest()
	default:
		digest, isKnown := r.digestUnder(record.Basis, s)
		return !isKnown || record.Digest == digest
	}
}

// digestUnder is that of the entry's input by the paths of an earlier basis, if those are known.
func (r *Rules) digestUnder(basis string, s *Status) (digest string, isKnown bool) {
	paths, isKnown := r.earlierInputs[basis]
	if !isKnown {
		return "", false
	}
	return digestOf(r.keyUnder(paths, s.Entry, &s.Doc)), true
}

// moveToPresentPaths has a record from under earlier paths go by the present ones, if it is for the entry's present input.
func (s *Status) moveToPresentPaths(record *Record) {
	r := s.rules
	if record.Basis == r.basis {
		return
	}
	if digest, isKnown := r.digestUnder(record.Basis, s); isKnown && record.Digest == digest {
		record.Digest, record.Basis = s.digest(), r.basis
	}
}

// nextJob is what is left of a history once the entry has another input.
func (r *Rules) nextJob(h *History) History {
	next := History{Job: h.Job, Mark: h.Mark, Seen: h.Seen, Reruns: h.Reruns, Edits: h.Edits, Moved: h.Moved, Replaced: h.Replaced, WasDone: h.WasDone, Stale: h.WasDone}
	if (h.Ran || h.Round != 0) && h.Digest != "" {
		next.Job++
	}
	if r.OnChange == Latest && h.HasResult {
		next.HasResult, next.Result, next.Sum, next.Stale = true, h.Result, h.Sum, true
	}
	return next
}
