package rules_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hashclaim/hashclaim/internal/marks"
	"github.com/hashclaim/hashclaim/internal/rules"
	"github.com/hashclaim/hashclaim/internal/store"
	"github.com/hashclaim/hashclaim/model"
)

// A drain that ended on such an entry would leave "Locked":true in it.
func TestFailureThatIsNotWrittenYetIsOpen(t *testing.T) {
	names, err := marks.NewNames(nil)
	require.NoError(t, err)
	const deadline = 1798196401000
	v := rules.Rules{Names: names, MaxSize: 1 << 20, Lease: time.Second}.Judge("orders", &store.Entry{
		Field: "poison", Value: store.Present(`{"v":4,"Locked":true,"LockedTime":1798196400}`), Deadline: deadline,
		Record: store.Record{State: store.RecordClaimed, LeaseMS: 1000, Alone: true, History: store.History{Attempts: 3, Lost: 2}},
	}, deadline+1)
	assert.Equal(t, model.Failed, v.State)
	assert.True(t, v.Open())
}
