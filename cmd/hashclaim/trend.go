package main

import (
	"fmt"
	"math"
	"time"

	"github.com/hashclaim/hashclaim/claim"
)

// trendSpan is how far back a rate looks, if counts come that often.
const trendSpan = 15 * time.Second

// trend is a hash's latest counts, the oldest first.
type trend []sample

type sample struct {
	at     time.Time
	status claim.Status
	ended  int // entries that have ended since the watch began
}

func openIn(s claim.Status) int { return s.Pending + s.Claimed + s.Waiting }

func (t trend) add(at time.Time, status claim.Status) trend {
	next := sample{at: at, status: status}
	if len(t) > 0 {
		// Producers hide progress in the open count, and --on-done delete hides it in the done one.
		last := t[len(t)-1]
		next.ended = last.ended + max(status.Done+status.Failed-last.status.Done-last.status.Failed, openIn(last.status)-openIn(status), 0)
	}
	for len(t) > 1 && at.Sub(t[1].at) >= trendSpan {
		t = t[1:]
	}
	return append(t, next)
}

// rate is entries ended a second.
func (t trend) rate() (rate float64, known bool) {
	if len(t) < 2 {
		return 0, false
	}
	first, last := t[0], t[len(t)-1]
	return math.Round(100*float64(last.ended-first.ended)/last.at.Sub(first.at).Seconds()) / 100, true
}

// left is how long the open entries take at that rate.
func (t trend) left() (left time.Duration, known bool) {
	status := t[len(t)-1].status
	rate, _ := t.rate()
	switch {
	case openIn(status) == 0:
		return 0, true
	case rate == 0 || status.Paused:
		return 0, false
	}
	return time.Duration(math.Ceil(float64(openIn(status))/rate)) * time.Second, true
}

func (t trend) columns() string {
	rateText, leftText := "-", "-"
	if rate, known := t.rate(); known {
		rateText = perSecond(rate)
	}
	if left, known := t.left(); known {
		leftText = left.String()
	}
	return rateText + "\t" + leftText
}

func perSecond(rate float64) string {
	if rate > 0 && rate < 10 {
		return fmt.Sprintf("%.1f/s", rate)
	}
	return fmt.Sprintf("%.0f/s", rate)
}
