package store

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hashclaim/hashclaim/internal/state"
	"github.com/hashclaim/hashclaim/internal/testkit/redistest"
)

func TestDeletesCountAsMadeIfTheyAreWithdrawnAfterTheirReceiptHasExpired(t *testing.T) {
	replica := &Replica{ID: "r", Task: state.MainTask, Terms: state.Terms{MaxSize: 1 << 20, Lease: time.Second}, Named: []string{"orders"}}
	h := New(redistest.Start(t).Client(), "", replica).Open("orders")
	var deletes []state.Change
	for _, field := range []string{"a", "b"} {
		deletes = append(deletes, state.Change{Field: field, Guard: "r.1", Action: state.Delete, Expected: state.Present(strings.Repeat("x", 600<<10))})
	}
	for age, want := range map[time.Duration]Obstacle{0: Refused, time.Hour: ""} {
		whole := &FinalizeRequest{Changes: deletes, receipt: h.receipts.take(), firstSent: time.Now().Add(-age)}
		answers, err := h.Finalize(t.Context(), whole)
		require.NoError(t, err)
		require.Empty(t, answers.Each)

		answers, err = h.Finalize(t.Context(), &FinalizeRequest{Changes: deletes[:1], InDoubt: whole.InDoubt})
		require.NoError(t, err)
		assert.Equal(t, want, answers.Each[0].Obstacle, age)
	}
}
