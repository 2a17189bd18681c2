package state

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
)

// OnChange is what becomes of a result when a producer changes its entry. It has the values of
// claim.OnChange; under any but these, the result is dropped and the new value is processed.
type OnChange string

// The choices that differ from that.
const (
	// KeepResult stores the result all the same, and leaves an entry done when its input changes.
	KeepResult OnChange = "keep"
	// Latest stores the result beside the new value, which is pending, and keeps it until the next.
	Latest OnChange = "latest"
	// Restart also cancels the handler.
	Restart OnChange = "restart"
)

// HashName is stored in Go's quotes, since it need not be text.
type HashName string

// MarshalText implements encoding.TextMarshaler.
func (n HashName) MarshalText() ([]byte, error) { return []byte(n.quoted()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (n *HashName) UnmarshalText(text []byte) error {
	name, err := strconv.Unquote(string(text))
	*n = HashName(name)
	return err
}

func (n HashName) quoted() string { return strconv.Quote(string(n)) }

// Settings decide what runs and what is written. They are stored with the hash, and only replicas
// that agree on them work at one time.
type Settings struct {
	Sidecar    bool          `json:"sidecar,omitempty"`
	Members    string        `json:"members,omitempty"` // with commas
	OnChange   OnChange      `json:"on_change,omitempty"`
	DeleteDone bool          `json:"delete_done,omitempty"`
	Output     string        `json:"output,omitempty"`
	Then       HashName      `json:"then,omitempty"`
	Split      HashName      `json:"split,omitempty"`
	Every      time.Duration `json:"every,omitempty"`
	Cron       string        `json:"cron,omitempty"`
	Zone       string        `json:"zone,omitempty"`
	Input      string        `json:"input,omitempty"` // paths, with commas
	Revision   string        `json:"revision,omitempty"`
	Where      string        `json:"where,omitempty"` // a test a line
	After      string        `json:"after,omitempty"` // tasks, with commas
	Schedule

	// Guessed says that no replica has stored these, so that each entry's rounds go by its own record.
	Guessed bool `json:"guessed,omitempty"`
}

// Flags gives the settings that are set, by the names of the command's flags.
func (s Settings) Flags() map[string]string {
	when := func(isSet bool, value string) string {
		if isSet {
			return value
		}
		return ""
	}
	flags := map[string]string{
		"marks": when(s.Sidecar, "sidecar"), "members": s.Members, "on-change": string(s.OnChange), "on-done": when(s.DeleteDone, "delete"),
		"output": s.Output, "then": string(s.Then), "every": when(s.Every > 0, s.Every.String()), "cron": s.Cron, "tz": s.Zone,
		"input": s.Input, "revision": s.Revision, "group-by": s.GroupBy, "order-by": s.OrderBy + when(s.Descending, ":desc"),
		"not-before": s.NotBefore, "strict-order": when(s.StrictOrder, "true"),
		"split": string(s.Split), "where": s.Where, "after": s.After,
	}
	maps.DeleteFunc(flags, func(_, value string) bool { return value == "" })
	return flags
}

// Difference says in what other replicas' settings differ from these.
func (s Settings) Difference(theirs Settings) string {
	ourFlags, theirFlags := s.Flags(), theirs.Flags()
	show := func(name, value string) string {
		if value == "" {
			return "no --" + name
		}
		return fmt.Sprintf("--%s %.200q", name, value)
	}
	names := slices.Concat(slices.Collect(maps.Keys(ourFlags)), slices.Collect(maps.Keys(theirFlags)))
	slices.Sort(names)
	var their, our []string
	for _, name := range slices.Compact(names) {
		if ourFlags[name] != theirFlags[name] {
			their, our = append(their, show(name, theirFlags[name])), append(our, show(name, ourFlags[name]))
		}
	}
	return fmt.Sprintf("its replicas have %s, and this one has %s", strings.Join(their, ", "), strings.Join(our, ", "))
}

// HasRounds reports whether entries run again and again.
func (s Settings) HasRounds() bool { return s.Every > 0 || s.Cron != "" }

// IsPlain reports whether a new field is pending with no place, whatever its value.
func (s Settings) IsPlain() bool { return s.Schedule == Schedule{} && s.Where == "" && s.After == "" }

// AllPaths are those of the members that any setting names.
func (s Settings) AllPaths() []string {
	paths := append(s.Paths(), parseInput(s.Input)...)
	list, _ := parseTests(s.Where)
	for _, t := range list {
		paths = append(paths, t.Path)
	}
	return paths
}
