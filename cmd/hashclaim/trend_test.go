package main

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/hashclaim/hashclaim/claim"
)

func TestTrend(t *testing.T) {
	for name, c := range map[string]struct {
		counts []claim.Status // ten seconds apart
		want   string
	}{
		"one count":              {[]claim.Status{{Pending: 900}}, "-\t-"},
		"a drain":                {[]claim.Status{{Pending: 900}, {Pending: 790, Claimed: 10, Done: 90, Failed: 10}}, "10/s\t1m20s"},
		"done entries deleted":   {[]claim.Status{{Pending: 900}, {Pending: 875}}, "2.5/s\t5m50s"},
		"producers keep up":      {[]claim.Status{{Pending: 100}, {Pending: 100, Done: 500}}, "50/s\t2s"},
		"a retry is no progress": {[]claim.Status{{Failed: 100}, {Pending: 100}}, "0/s\t-"},
		"paused":                 {[]claim.Status{{Pending: 900}, {Pending: 800, Done: 100, Paused: true}}, "10/s\t-"},
		"old work is forgotten":  {[]claim.Status{{Pending: 900}, {Done: 900}, {Done: 900}, {Done: 900}}, "0/s\t0s"},
	} {
		var counts trend
		for i, status := range c.counts {
			counts = counts.add(time.Unix(int64(10*i), 0), status)
		}
		assert.Equal(t, c.want, counts.columns(), name)
	}
}
