package claim

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/hashclaim/hashclaim/internal/state"
	"github.com/hashclaim/hashclaim/internal/store"
)

// MainTask is the task of a replica that names none.
const MainTask = state.MainTask

// ErrNoTask is in the error for a task that a hash does not have, and for none where it has several but not the main one.
var ErrNoTask = errors.New("no such task")

// Task is one of the handlers that work on each entry of a hash. See [Config.Task].
type Task struct {
	Name string `json:"name"`
	// After and Split are those of its [Config].
	After []string `json:"after,omitzero"`
	Split string   `json:"split,omitzero"`
	// HasRun is false while it is only named, as by another's After.
	HasRun bool `json:"has_run"`
}

// Tasks lists a hash's tasks, the main one first. It is empty if the hash has no other.
func (c *Client) Tasks(ctx context.Context, hash string) ([]Task, error) {
	d, err := c.bare(hash).Describe(ctx, false)
	if err != nil || !d.Tasks.AreNamed() {
		return nil, err
	}
	var tasks []Task
	for _, name := range d.Tasks.Names() {
		s := d.Tasks[name].Settings
		task := Task{Name: name, HasRun: !s.Guessed, Split: string(s.Split)}
		if s.After != "" {
			task.After = strings.Split(s.After, ",")
		}
		tasks = append(tasks, task)
	}
	return tasks, nil
}

// ForTask is a client for one task of each hash, as with [ClientConfig.Task]. It shares this one's connection, and is cheap to make.
func (c *Client) ForTask(name string) *Client {
	config := *c.config
	config.Task = name
	forTask := newClient(c.store, config)
	forTask.defaults = c.defaults
	return forTask
}

// namedTask is empty for a hash that has only the main task.
func (h *openHash) namedTask() string {
	if h.stored.Tasks.AreNamed() {
		return h.Task
	}
	return ""
}

// eachTask is the hash as each of its tasks sees it, the main one first. Only the others are read.
func (h *openHash) eachTask(ctx context.Context) (tasks []*openHash, err error) {
	for _, name := range h.stored.Stored.Tasks() {
		task := h
		if name != h.Task {
			if task, err = h.client.ForTask(name).open(ctx, h.Name, openOptions{}); err != nil {
				return nil, err
			}
		}
		tasks = append(tasks, task)
	}
	return tasks, nil
}

// tasksToActOn are the client's task or, if it names none, all that the hash has, and the main one. Damaged settings do not
// stand in the way. Beside an error it has the main task, whose keys may be there although the hash's key has another type.
func (c *Client) tasksToActOn(ctx context.Context, hash string) (names []string, isAll bool, err error) {
	d, err := c.bare(hash).Describe(ctx, false)
	switch task := c.config.Task; {
	case err != nil && !errors.Is(err, store.ErrDamaged):
		return []string{MainTask}, true, err
	case task == "":
		return slices.Compact(append([]string{MainTask}, d.Stored.Tasks()...)), true, nil
	case !slices.Contains(d.Stored.Tasks(), task):
		return nil, false, errNoTask(hash, task, d)
	default:
		return []string{task}, len(d.Stored.Tasks()) == 1, nil
	}
}

func errNoTask(hash, task string, d *store.Description) error {
	return store.Lasting(fmt.Errorf("hash %q: %w: %s; it has %s, and --task (Client.ForTask) names one", hash, ErrNoTask, task, strings.Join(d.Stored.Tasks(), ", ")))
}

const mostTests = 100

func (c Config) checkTask() error {
	err := cmp.Or(
		checkField("Task", state.CheckTaskName(c.Task)),
		check(c.Task == MainTask || c.Marks == MarksSidecar, "Marks", "must be sidecar for any task but main, which alone may write to the entries"),
		check(len(c.Where) <= mostTests, "Where", "takes at most 100 tests"),
		check(len(c.After) < state.MostTasks, "After", "takes at most 31 tasks"),
	)
	for _, text := range c.Where {
		test, problem := state.ParseTest(text)
		err = cmp.Or(err, checkField("Where", problem), checkPath("Where", test.Path), check(utf8.ValidString(text), "Where", "must be UTF-8"))
	}
	var names []string
	for _, item := range c.after() {
		name := strings.TrimSuffix(item, ":failed")
		err = cmp.Or(err, checkField("After", state.CheckTaskName(name)),
			check(name != c.Task, "After", "names the task itself, which would wait in a circle"),
			check(!slices.Contains(names, name), "After", "has "+name+" both with and without :failed, so no entry could run"))
		names = append(names, name)
	}
	return err
}

func (c Config) after() []string { return sortedSet(c.After) }

func sortedSet(list []string) []string { return slices.Compact(slices.Sorted(slices.Values(list))) }
