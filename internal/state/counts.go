package state

import "github.com/hashclaim/hashclaim/model"

// Counts are a task's records in each state but pending, as lua/include/move.lua keeps them.
type Counts map[RecordState]int

// recordStates has the state that each kind of record shows, in the order in which the likeliest to be out of date comes first.
var recordStates = []struct {
	record RecordState
	state  model.State
}{
	{recordWaiting, model.Waiting}, {recordScheduled, model.Waiting}, {recordBlocked, model.Waiting}, {recordForeign, model.Claimed},
	{recordDone, model.Done}, {recordFailed, model.Failed}, {recordInvalid, model.Invalid}, {recordIgnored, model.Ignored},
	{recordSplit, model.Waiting}, {recordClaimed, model.Claimed},
}

func stateOf(record RecordState) model.State {
	for _, kind := range recordStates {
		if kind.record == record {
			return kind.state
		}
	}
	return model.Pending
}

// Add counts an entry, unless it is pending.
func (c Counts) Add(s *Status) {
	if s.kind != recordPending && s.kind != "" {
		c[s.kind]++
	}
}

// Total is the number of records.
func (c Counts) Total() (total int) {
	for _, kind := range recordStates {
		total += c[kind.record]
	}
	return total + c[recordUnread]
}

// Open is how many entries are held, or wait for another attempt or for others. A run at a start time or in a later round does not count.
func (c Counts) Open() int {
	return c[recordClaimed] + c[recordForeign] + c[recordWaiting] + c[recordUnread] + c.Dependent()
}

// Dependent is how many entries wait for other tasks, or for their children.
func (c Counts) Dependent() int { return c[recordBlocked] + c[recordSplit] }

// BackingOff is how many entries wait for another attempt.
func (c Counts) BackingOff() int { return c[recordWaiting] }

// Leased is how many entries our replicas hold.
func (c Counts) Leased() int { return c[recordClaimed] }

// Tally counts a hash of this length by state. Whatever has no record is pending, whether it is queued or we have
// yet to see it, and so are the overdue entries. Records of deleted fields are left out, as far as the length shows them.
func (r *Rules) Tally(counts Counts, length, queued, overdue int) Tally {
	tally, deleted := Tally{model.Pending: length}, max(counts.Total()+queued-length, 0)
	overdue = max(overdue-counts[recordUnread]-counts[recordSplit], 0) // The first are pending anyway, and a look at children is no run.
	known := queued + counts[recordUnread]                             // to be pending, so records of deleted fields must not take their place
	for _, kind := range recordStates {
		count := counts[kind.record]
		if kind.record != recordClaimed && kind.record != recordSplit {
			moved := min(overdue, count)
			count, overdue, known = count-moved, overdue-moved, known+moved
		}
		if kind.state != model.Waiting && kind.state != model.Claimed {
			gone := min(deleted, count)
			count, deleted = count-gone, deleted-gone
		}
		state := kind.state
		if state == model.Done && r.HasRounds() {
			state = model.Waiting
		}
		count = min(count, max(tally[model.Pending]-known, 0))
		tally[state], tally[model.Pending] = tally[state]+count, tally[model.Pending]-count
	}
	return tally
}
