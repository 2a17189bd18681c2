package store

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"time"

	"github.com/hashclaim/hashclaim/internal/state"
)

// versionOf stands for all that a replica or a script goes by. It leaves out which replicas there are.
func versionOf(tasks state.Tasks) string {
	bare := state.Tasks{}
	for name, task := range tasks {
		bare[name] = &state.Task{Settings: task.Settings, Terms: task.Terms, Overrides: task.Overrides, Parents: task.Parents, MainMarks: task.MainMarks}
	}
	sum := sha256.Sum256([]byte(encode(bare)))
	return hex.EncodeToString(sum[:8])
}

// View is a hash's settings as a caller has last seen them. It never changes.
type View struct {
	Version string // empty if none are stored
	Rules   *state.Rules
	Task    *state.Task // nil if none is stored

	works bool // the caller is a replica, and may work under these
	// tasks are those whose keys each call has, the caller's first, and reads those whose records come with each entry.
	tasks, reads []string
	keys         []string
	limits       scriptLimits
	// These are scriptSettings as JSON: with the version, and without.
	ownSettings, anySettings string
}

// View is the latest.
func (h *Hash) View() *View { return h.view.Load() }

// Use has an operator's calls read the hash by these rules, and write only while it has the settings of the description.
func (h *Hash) Use(rules *state.Rules, d *Description) {
	h.view.Store(h.newView(rules, d.Tasks, d.Version))
}

// scriptSettings are what every script is told of its caller.
type scriptSettings struct {
	Version    string `json:"version,omitempty"`
	ValidUntil int64  `json:"valid_until,omitempty"` // when the first override ends
	Tasks      int    `json:"tasks"`                 // how many tasks' keys the call has

	// These have tasks by their numbers: the main one, those whose records the caller's reads, those that read its own, and those that split.
	Main      int   `json:"main,omitempty"`
	Reads     []int `json:"reads,omitempty"`
	Followers []int `json:"followers,omitempty"`
	Splitting []int `json:"splitting,omitempty"`
	// Parents has the id of each task that has children here.
	Parents []string `json:"parents,omitempty"`

	Largest      int    `json:"largest"` // a longer value is read as its length
	LongestField int    `json:"longest_field"`
	ReceiptMS    int64  `json:"receipt_ms"`
	Caller       string `json:"caller,omitempty"`
	LeaseMS      int64  `json:"lease_ms,omitempty"`
	FreesMemory  bool   `json:"frees_memory,omitempty"` // so claims may go on when Redis has reached maxmemory
}

func (h *Hash) newView(rules *state.Rules, tasks state.Tasks, version string) *View {
	v := &View{Version: version, Rules: rules, Task: tasks[h.Task], reads: tasks.Reads(h.Task)}
	v.tasks = slices.Insert(slices.DeleteFunc(tasks.Names(), func(name string) bool { return name == h.Task }), 0, h.Task)
	v.keys = keysFor(h.store.Prefix, h.Name, v.tasks)
	settings := scriptSettings{
		Tasks: len(v.tasks), Largest: rules.LargestValue(), LongestField: state.LongestField, FreesMemory: rules.FreesMemory(),
		ReceiptMS: receiptLife(rules).Milliseconds(),
	}
	for _, name := range v.reads {
		settings.Reads = append(settings.Reads, v.numberOf(name))
	}
	for _, name := range tasks.Names() {
		if slices.Contains(tasks.Reads(name), h.Task) {
			settings.Followers = append(settings.Followers, v.numberOf(name))
		}
		if tasks[name].Settings.Split != "" {
			settings.Splitting = append(settings.Splitting, v.numberOf(name))
		}
		for _, p := range tasks[name].Parents {
			parent := string(p.Hash)
			settings.Main, settings.Parents, v.keys = v.numberOf(name), append(settings.Parents, p.ID()), append(v.keys, parent)
			for _, kind := range [...]string{"meta", "status", "due"} {
				v.keys = append(v.keys, keyFor(h.store.Prefix, kind, p.Task, parent))
			}
		}
	}
	if replica := h.store.Replica; replica != nil && v.Task != nil {
		settings.Caller, settings.LeaseMS, v.limits = replica.ID, replica.Terms.Lease.Milliseconds(), newScriptLimits(v.Task)
		for _, o := range v.Task.Overrides {
			settings.ValidUntil = min(cmp.Or(settings.ValidUntil, o.Until), cmp.Or(o.Until, settings.ValidUntil))
		}
	}
	v.anySettings, settings.Version = encode(settings), cmp.Or(version, "none")
	v.ownSettings = encode(settings)
	return v
}

// Works reports whether the caller is a replica that has joined the hash, and may work on it.
func (v *View) Works() bool { return v.works }

func (v *View) numberOf(task string) int { return slices.Index(v.tasks, task) + 1 }

// viewOfAll is for a call that needs the keys of these tasks too, and none of their settings.
func (h *Hash) viewOfAll(names []string) *View {
	tasks := state.Tasks{}
	for _, name := range names {
		tasks[name] = &state.Task{}
	}
	return h.newView(h.View().Rules, tasks, "")
}

// Limits are those in force, for the hash and for a group that has none of its own.
func (v *View) Limits() state.Limits {
	if v.Task == nil {
		return state.Limits{}
	}
	return v.Task.LimitsFor("")
}

// IsLimited reports whether the hash or any of its groups has a limit.
func (v *View) IsLimited() bool { return v.limits.isSet }

// RateSlack is how much unused time a rate may make up for: enough for a late call, and a twentieth of a second's worth.
const RateSlack = 50 * time.Millisecond

// scriptLimits are the options of lua/include/limits.lua.
type scriptLimits struct {
	Hash    scopeLimits                   `json:"hash"`
	Group   scopeLimits                   `json:"group"`
	Groups  map[state.GroupID]scopeLimits `json:"groups,omitempty"` // those that have their own
	SlackUS int64                         `json:"slack_us"`
	// MemoryUS is for how long a claim matters to any of the rates.
	MemoryUS float64 `json:"memory_us"`

	isSet bool
}

type scopeLimits struct {
	IntervalUS float64 `json:"interval_us,omitempty"`
	MaxActive  int     `json:"max_active,omitempty"`
}

func newScriptLimits(task *state.Task) scriptLimits {
	l := scriptLimits{SlackUS: RateSlack.Microseconds(), Groups: map[state.GroupID]scopeLimits{}}
	scope := func(rate float64, maxActive int) (s scopeLimits) {
		if s.MaxActive = maxActive; rate > 0 {
			s.IntervalUS = 1e6 / rate
		}
		l.MemoryUS, l.isSet = max(l.MemoryUS, s.IntervalUS+float64(l.SlackUS)), l.isSet || s != scopeLimits{}
		return s
	}
	all := task.LimitsFor("")
	l.Hash, l.Group = scope(all.Rate, all.MaxActive), scope(all.GroupRate, all.GroupMaxActive)
	for _, o := range task.Overrides {
		if own := task.LimitsFor(o.Group); o.Group != "" {
			l.Groups[o.Group] = scope(own.GroupRate, own.GroupMaxActive)
		}
	}
	return l
}
