package main

import (
	"fmt"
	"math"
	"slices"

	"github.com/dustin/go-humanize"
)

// samples are measurements of one thing.
type samples []float64

func (s *samples) add(value float64) { *s = append(*s, value) }

func (s samples) median() float64 {
	sorted := slices.Sorted(slices.Values(s))
	return (sorted[(len(s)-1)/2] + sorted[len(s)/2]) / 2
}

// p99 is the least sample that 99% of them do not exceed.
func (s samples) p99() float64 { return slices.Sorted(slices.Values(s))[(len(s)*99+99)/100-1] }

func (s samples) max() float64 { return slices.Max(s) }

// spread is the median, then the range.
func (s samples) spread() string {
	return fmt.Sprintf("%s (%s–%s)", count(s.median()), count(slices.Min(s)), count(s.max()))
}

// count rounds to three digits, which is all that these measurements have.
func count(n float64) string {
	if n <= 0 {
		return "0"
	}
	decimals := 2 - int(math.Floor(math.Log10(n)))
	if decimals > 0 {
		return humanize.FtoaWithDigits(math.Round(n*math.Pow10(decimals))/math.Pow10(decimals), decimals)
	}
	return humanize.Comma(int64(math.Round(n/math.Pow10(-decimals)) * math.Pow10(-decimals)))
}

func exact(n int) string { return humanize.Comma(int64(n)) }

// unknown stands for what this server or system does not tell.
const unknown = "not measured"

func duration(seconds float64) string {
	switch {
	case seconds == 0:
		return unknown
	case seconds < 1e-3:
		return count(seconds*1e6) + " µs"
	case seconds < 1:
		return count(seconds*1e3) + " ms"
	}
	return count(seconds) + " s"
}

func megabytes(bytes float64) string {
	if bytes == 0 {
		return unknown
	}
	return count(bytes/1e6) + " MB"
}

func times(ratio float64) string   { return count(ratio) + " times" }
func percent(share float64) string { return count(share*100) + "%" }
