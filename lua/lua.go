// Package lua embeds the scripts that hashclaim runs in Redis, a file an operation.
package lua

import "embed"

// Files holds the scripts. A line "--#include NAME" stands for the file include/NAME.lua.
// The files' names and contents are not API, and may change in any release.
//
//go:embed *.lua include/*.lua
var Files embed.FS
