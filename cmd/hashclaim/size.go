package main

import (
	"errors"
	"math"
	"strings"

	"github.com/dustin/go-humanize"
)

// byteSize is a flag such as 250, 10KB or 8MiB.
type byteSize int

func (s *byteSize) Set(text string) error {
	size, err := humanize.ParseBytes(text)
	if err != nil || size == 0 || size > math.MaxInt32 {
		return errors.New("not a size such as 250, 10KB or 8MiB")
	}
	*s = byteSize(size)
	return nil
}

func (s *byteSize) String() string {
	if *s == 0 {
		return "0"
	}
	return strings.NewReplacer(".0 ", "", " ", "").Replace(humanize.IBytes(uint64(*s)))
}

func (*byteSize) Type() string { return "size" }
