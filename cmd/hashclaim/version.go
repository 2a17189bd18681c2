package main

import (
	"cmp"
	"runtime/debug"
)

// version is what the go command stamped: the tag, or a pseudo-version with the commit's time and id.
func version() string {
	var stamped string
	if info, ok := debug.ReadBuildInfo(); ok {
		stamped = info.Main.Version
	}
	return cmp.Or(stamped, "(devel)")
}
