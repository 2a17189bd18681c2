package backoff

import (
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestDelayDoublesUpToTheMaximum(t *testing.T) {
	p := Policy{First: time.Second, Max: 10 * time.Minute}
	for failures, want := range map[int]time.Duration{1: time.Second, 2: 2 * time.Second, 10: 512 * time.Second, 1000: p.Max} {
		distinct := map[time.Duration]bool{}
		for range 100 {
			got := p.Delay(failures)
			assert.InEpsilon(t, want, got, 0.2001)
			assert.LessOrEqual(t, got, p.Max)
			distinct[got] = true
		}
		assert.Greater(t, len(distinct), 1, "jitter")
	}
}

func TestDelayDoesNotOverflow(t *testing.T) {
	assert.Positive(t, Policy{First: time.Hour, Max: math.MaxInt64}.Delay(500))
	assert.Zero(t, Policy{Max: time.Hour}.Delay(500))
}
