package main

import (
	"errors"
	"strconv"
	"strings"
	"time"
)

// rate is a flag such as 50/s or 3/10s, kept as a number a second.
type rate float64

var rateUnits = map[string]string{
	"s": "1s", "sec": "1s", "second": "1s", "m": "1m", "min": "1m", "minute": "1m", "h": "1h", "hour": "1h", "d": "24h", "day": "24h",
}

func (r *rate) Set(text string) error {
	number, unit, hasUnit := strings.Cut(strings.ReplaceAll(text, " ", ""), "/")
	if !hasUnit {
		unit = "s"
	}
	if span, isWord := rateUnits[unit]; isWord {
		unit = span
	}
	count, countErr := strconv.ParseFloat(number, 64)
	span, spanErr := time.ParseDuration(unit)
	if countErr != nil || spanErr != nil || !(count > 0) || span <= 0 {
		return errors.New("write a positive number and a time, such as 50/s, 100/m or 3/10s")
	}
	*r = rate(count / span.Seconds())
	return nil
}

func (r *rate) String() string {
	if *r == 0 {
		return ""
	}
	return strconv.FormatFloat(float64(*r), 'g', -1, 64) + "/s"
}

func (*rate) Type() string { return "N/TIME" }
