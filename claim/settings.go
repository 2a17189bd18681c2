package claim

import (
	"cmp"
	"errors"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/hashclaim/hashclaim/internal/state"
)

// settings are those that decide what runs or what is written. Each has one spelling, so that equal ones compare equal.
func (c Config) settings() state.Settings {
	s := state.Settings{
		Sidecar: c.Marks == MarksSidecar, Members: strings.Join(c.Members, ","), DeleteDone: c.OnDone == OnDoneDelete, Output: c.Output,
		Every: c.Every, Cron: strings.Join(strings.Fields(c.Cron), " "), Zone: c.TimeZone, Revision: c.Revision,
		Then: state.HashName(c.Then), Split: state.HashName(c.Split),
		Input: strings.Join(sortedSet(c.Input), ","), Where: strings.Join(sortedSet(c.Where), "\n"), After: strings.Join(c.after(), ","), Schedule: c.schedule(),
	}
	if c.OnChange != OnChangeRerun {
		s.OnChange = state.OnChange(c.OnChange)
	}
	if s.Zone == "UTC" {
		s.Zone = ""
	}
	return s
}

// terms are the settings in which replicas may differ.
func (c Config) terms() state.Terms {
	return state.Terms{
		Limits:  state.Limits{Rate: c.Rate, MaxActive: c.MaxActive, GroupRate: c.GroupRate, GroupMaxActive: c.GroupMaxActive},
		MaxSize: c.MaxSize, Lease: c.Lease, KeepDone: c.KeepDone, KeepFailed: c.KeepFailed,
	}
}

func (c Config) schedule() state.Schedule {
	orderBy, descending := strings.CutSuffix(c.OrderBy, ":desc")
	if !descending {
		orderBy = strings.TrimSuffix(orderBy, ":asc")
	}
	return state.Schedule{GroupBy: c.GroupBy, OrderBy: orderBy, Descending: descending, NotBefore: c.NotBefore, StrictOrder: c.StrictOrder}
}

func (c Config) checkSchedule() error {
	const needsGroups = "needs groups; name their member with --group-by (Config.GroupBy)"
	return cmp.Or(
		checkPath("GroupBy", c.GroupBy), checkPath("OrderBy", c.OrderBy), checkPath("NotBefore", c.NotBefore),
		check(c.OrderBy == "" || c.schedule().OrderBy != "", "OrderBy", "must name a member, as in Priority:desc"),
		check(!otherDirection.MatchString(c.schedule().OrderBy), "OrderBy", "takes its direction as in Priority:desc"),
		check(c.GroupRate == 0 || c.GroupBy != "", "GroupRate", needsGroups),
		check(c.GroupMaxActive == 0 || c.GroupBy != "", "GroupMaxActive", needsGroups),
		check(!c.StrictOrder || c.OrderBy != "", "StrictOrder", "needs an order; name its member with --order-by (Config.OrderBy)"),
		check(!c.StrictOrder || c.Batch == 1, "StrictOrder", "runs a group's entries one at a time, so it cannot go with --batch (Config.Batch)"),
		check(!c.StrictOrder || c.GroupMaxActive <= 1, "StrictOrder", "runs a group's entries one at a time; leave out --group-max-active (Config.GroupMaxActive)"),
	)
}

const mostInputPaths, longestRevision = 100, 256

func (c Config) checkInput() error {
	err := cmp.Or(
		check(len(c.Input) <= mostInputPaths, "Input", "takes at most 100 paths"),
		check(!slices.Contains(c.Input, ""), "Input", "must name members, as in Title,Body.Text"),
		check(utf8.ValidString(c.Revision) && len(c.Revision) <= longestRevision, "Revision", "must be UTF-8, and at most 256 bytes"),
		check(utf8.ValidString(c.Output), "Output", "must be UTF-8"),
	)
	for _, path := range c.Input {
		err = cmp.Or(err, checkPath("Input", path), check(path == strings.TrimSpace(path), "Input", "has a path with a blank at its end or its start; write Title,Body"))
	}
	return err
}

func (c Config) checkRounds() error {
	_, cronErr := state.NewRules(state.Settings{Cron: c.settings().Cron, Zone: c.TimeZone}, state.Terms{})
	field := "Cron"
	if errors.Is(cronErr, state.ErrZone) {
		field = "TimeZone"
	}
	return cmp.Or(
		check(c.Every == 0 || c.Every >= shortestPause, "Every", "must be at least 1ms"),
		check(c.Every == 0 || c.Cron == "", "Cron", "cannot go with --every (Config.Every); leave out one of the two"),
		check(c.Cron == "" || c.settings().Cron != "", "Cron", "must not be blank"),
		check(c.TimeZone == "" || c.Cron != "", "TimeZone", "needs --cron (Config.Cron), whose times it is for"),
		checkField(field, cronErr),
		check(c.roundsField() == "" || c.OnDone != OnDoneDelete, c.roundsField(), "cannot be set when done entries are deleted: there would be no next round"),
	)
}

// roundsField names the field that has entries run again and again, or is empty.
func (c Config) roundsField() string {
	switch {
	case c.Cron != "":
		return "Cron"
	case c.Every != 0:
		return "Every"
	}
	return ""
}

// These are the notations of other tools, which would quietly match no member.
var (
	otherDirection = regexp.MustCompile(`(?i)^-|[: ](a|de)sc(ending)?$`)
	otherPath      = regexp.MustCompile(`^\$?\.|\.$|\[\d*\]|,`)
)

func checkPath(field, path string) error {
	return cmp.Or(
		check(utf8.ValidString(path), field, "must be UTF-8"),
		check(!otherPath.MatchString(path), field, "must be a member's name, or names joined by dots, as in customer.id"),
	)
}
