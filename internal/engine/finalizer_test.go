package engine

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

// Each change moves its entry from the record that the call has read, so two would count it twice.
func TestACallHasOneChangeOfAnEntry(t *testing.T) {
	j := tasksOf(t, newHash(), "a")[0].jobs[0]
	j.reportFor(nil)
	pending := pendingWrites{writes: []write{{job: j, kind: writeMarksAndRecord}, {job: j, kind: writeReport}}}

	first := pending.nextBatch(nil, 1000)
	assert.Equal(t, []write{{job: j, kind: writeMarksAndRecord}}, first.writes)
	pending.end(first)
	assert.Equal(t, []write{{job: j, kind: writeReport}}, pending.nextBatch(nil, 1000).writes)
}
